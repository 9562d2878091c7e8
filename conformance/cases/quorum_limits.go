package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
)

var atLeastOnce = []any{"x-dead-letter-strategy", "at-least-once", "x-overflow", "reject-publish"}

// fillUntilRefused publishes 100-byte messages one at a time until one is nacked, and gives those that were acked.
func fillUntilRefused(t *story, ch *channel, q string) (kept []string) {
	const most = 12
	for _, label := range series(1, most) {
		if ch.Put(q, label, sized(100)); ch.Verdicts()[0] == nack {
			break
		}
		kept = append(kept, label)
	}
	t.Between("acked", len(kept), 0, most-1)
	return kept
}

// resumes fills a queue until it refuses, drains it, and expects the same publisher to be acked again.
func resumes(t *story, limit ...any) {
	ch, q := limitedQueue(t, append(limit, "x-overflow", "reject-publish")...)
	ch.TakeAll(q, fillUntilRefused(t, ch, q)...)
	t.Until("an ack", func() bool {
		ch.Put(q, "later")
		return ch.Verdicts()[0] == ack
	})
	ch.Take(q, "later")
	ch.Empty(q)
}

var quorumOverflow = group{
	Path: "quorum/overflow", Source: page("quorum-queues#length-limit"), On: quorum, Needs: feature.MaxLength | feature.Confirms,
	Cases: []testCase{{
		Name: "resumes",
		Rule: "A publisher that was refused for length is acked again once the queue has drained.",
		Run:  func(t *story) { resumes(t, "x-max-length", 2) },
	}, {
		Name: "resumes-by-bytes",
		Rule: "A queue over its byte limit refuses, and acks the same publisher again once it has drained.",
		Run:  func(t *story) { resumes(t, "x-max-length-bytes", 250) },
	}, {
		Name: "every-publisher",
		Rule: "A full queue also refuses a publisher that comes later.",
		Run: func(t *story) {
			ch, q := limitedQueue(t, "x-max-length", 2, "x-overflow", "reject-publish")
			fillUntilRefused(t, ch, q)
			t.Between("acked", len(fillUntilRefused(t, t.Channel().Confirm(), q)), 0, 2)
		},
	}},
}

var quorumDeadLetters = group{
	Path: "quorum/at-least-once", Source: page("quorum-queues#dead-lettering"), On: quorum, Needs: feature.DeadLetter | feature.MaxLength,
	Cases: []testCase{{
		Name: "same-record",
		Rule: "With the at-least-once strategy, dead letters arrive with the same record of their death.",
		Run: func(t *story) {
			ch := t.Channel()
			q, dead := deadLettering(ch, atLeastOnce...)
			ch.Put(q, "m1", persistent)
			ch.Get(q, "m1").Discard()
			ch.Take(dead, "m1").DiedOnce(q, "rejected")
		},
	}, {
		Name: "waits-for-target",
		Rule: "A dead letter that has nowhere to go is kept, and tried again within minutes.",
		Run: func(t *story) {
			t.NeedVirtualClock()
			ch := t.Channel()
			q := ch.Queue("q", deadLetterTo(t.Name("dead"), atLeastOnce...)...)
			ch.Put(q, "m1", persistent)
			ch.Get(q, "m1").Discard()
			ch.Quiet()
			dead := ch.ClassicQueue("dead")
			t.Sleep(7 * minute)
			ch.Holds(dead, "m1")
		},
	}, {
		Name: "counts-towards-limit", Needs: feature.Confirms,
		Rule: "Dead letters that are kept count towards the length limit of their queue.",
		Run: func(t *story) {
			ch, q := limitedQueue(t, deadLetterTo(t.Name("missing"), append([]any{"x-max-length", 2}, atLeastOnce...)...)...)
			t.Until("a nack", func() bool {
				if ch.Put(q, "m1"); ch.Verdicts()[0] == nack {
					return true
				}
				ch.Get(q, "m1").Discard()
				return false
			})
		},
	}, {
		Name: "needs-reject-publish",
		Rule: "Without x-overflow reject-publish the strategy is ignored, and the oldest message is dead-lettered as ever.",
		Run: func(t *story) {
			ch := t.Channel()
			q, dead := deadLettering(ch, "x-dead-letter-strategy", "at-least-once", "x-max-length", 1)
			ch.PutAll(q, "m1", "m2", "m3")
			diedOnce(ch.Holds(dead, "m1", "m2"), q, "maxlen")
		},
	}, {
		Name: "invalid", Source: unpromised(page("quorum-queues#dead-lettering")),
		Rule: "An unknown x-dead-letter-strategy is refused with 406.",
		Run:  func(t *story) { refusesArguments(t, "x-dead-letter-strategy", "exactly-once") },
	}},
}
