package cases

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// putRanked publishes messages whose labels end in their priority, such as "a/5". One with no slash has none.
func putRanked(ch *channel, q string, labels ...string) {
	for _, label := range labels {
		var options []option
		if _, rank, ranked := strings.Cut(label, "/"); ranked {
			level, _ := strconv.Atoi(rank)
			options = append(options, priority(uint8(level)))
		}
		ch.Put(q, label, options...)
	}
}

// ranked declares a priority queue with these messages ready in it.
func ranked(t *story, levels int, labels ...string) (*channel, string) {
	ch := t.Channel()
	q := ch.Queue("q", "x-max-priority", levels)
	putRanked(ch, q, labels...)
	ch.Count(q, len(labels))
	return ch, q
}

var priorities = group{Path: "priority", Source: page("priority"), Needs: feature.Priority, Cases: []testCase{{
	Name: "highest-first",
	Rule: "A get takes the highest priority first, and every level is distinct.",
	Run: func(t *story) {
		ch, q := ranked(t, 5, "a/1", "b/4", "c/0", "d/5", "e/2", "f/3")
		ch.Holds(q, "d/5", "b/4", "f/3", "e/2", "a/1", "c/0")
	},
}, {
	Name: "fifo-within-level",
	Rule: "A consumer gets a backlog by priority, and within each level in order of arrival.",
	Run: func(t *story) {
		var published []string
		byLevel := make([][]string, 3)
		for n := range 90 {
			published = append(published, fmt.Sprintf("m%d/%d", n, n%3))
			byLevel[n%3] = append(byLevel[n%3], published[n])
		}
		ch, q := ranked(t, 2, published...)
		consumer := ch.Consume(q, "c1")
		consumer.Receives(byLevel[2]...)
		consumer.Receives(byLevel[1]...)
		consumer.Receives(byLevel[0]...)
	},
}, {
	Name: "missing-is-zero",
	Rule: "A message without a priority ranks with those of 0.",
	Run: func(t *story) {
		ch, q := ranked(t, 5, "a", "b/0", "c", "d/1")
		ch.Holds(q, "d/1", "a", "b/0", "c")
	},
}, {
	Name: "capped",
	Rule: "A priority above x-max-priority ranks with the maximum, and the property stays as published.",
	Run: func(t *story) {
		ch, q := ranked(t, 3, "a/2", "b/3", "c/255", "d/4", "e/3")
		ch.Holds(q, "b/3", "c/255", "d/4", "e/3", "a/2")
	},
}, {
	Name: "255-levels", Risky: true,
	Rule: "With x-max-priority 255, priorities past 9 and past 127 keep their order.",
	Run: func(t *story) {
		// RabbitMQ makes a folder for each level, which takes a busy disk many seconds.
		t.Watch().Within(minute, func() {
			ch, q := ranked(t, 255, "a/9", "b/10", "c/127", "d/128", "e/254", "f/255")
			ch.Holds(q, "f/255", "e/254", "d/128", "c/127", "b/10", "a/9")
		})
	},
}, {
	Name: "needs-the-argument",
	Rule: "A classic queue without x-max-priority ignores priorities.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		putRanked(ch, q, "a/0", "b/9", "c/5")
		ch.Count(q, 3)
		ch.Holds(q, "a/0", "b/9", "c/5")
	},
}, {
	Name: "across-persistence",
	Rule: "Priority holds among persistent, transient, small and large messages alike.",
	Run: func(t *story) {
		ch, q := ranked(t, 5)
		ch.Put(q, "m1", priority(1))
		ch.Put(q, "m2", priority(3), persistent)
		ch.Put(q, "m3", priority(5), sized(threeFrames))
		ch.Put(q, "m4", priority(3), headers("h", "1"), expiration(forever))
		ch.Count(q, 4)
		ch.Holds(q, "m3", "m2", "m4", "m1")
	},
}, {
	Name: "overtakes-only-the-waiting", Needs: feature.Prefetch,
	Rule: "A high priority overtakes what waits in the queue, and not what a consumer has prefetched.",
	Run: func(t *story) {
		ch, q := ranked(t, 5, "a/1", "b/1", "c/1", "d/1")
		consumer := ch.Prefetch(2).Consume(q, "c1")
		held := getsJust(consumer, "a/1", "b/1")
		putRanked(ch, q, "e/5")
		ch.Count(q, 3)
		ch.Quiet()
		held[0].Ack()
		consumer.Works("e/5", "c/1", "d/1")
	},
}, {
	Name: "requeue-keeps-level",
	Rule: "A requeued message goes to the front of its own level, on every lap, and not ahead of a higher one.",
	Run: func(t *story) {
		ch, q := ranked(t, 5, "a/3", "b/3", "c/1")
		ch.Get(q, "a/3").Requeue()
		ch.Count(q, 3)
		held := ch.Get(q, "a/3*")
		putRanked(ch, q, "d/4")
		ch.Count(q, 3)
		held.Requeue()
		ch.Count(q, 4)
		ch.Holds(q, "d/4", "a/3*", "b/3", "c/1")
	},
}, {
	Name: "close-sorts-again",
	Rule: "Messages that were delivered in order of arrival are sorted by priority when their channel closes.",
	Run: func(t *story) {
		ch, q := ranked(t, 5)
		consumer := ch.Consume(q, "c1")
		for _, label := range keys("a/1", "b/5", "c/3", "d/9") {
			putRanked(ch, q, label)
			consumer.Next(label)
		}
		ch.Close()
		ch.Count(q, 4)
		ch.Holds(q, "b/5*", "d/9*", "c/3*", "a/1*")
	},
}, {
	Name: "requeue-at-depth", Needs: feature.Nack | feature.Prefetch,
	Rule: "After a deep window is nacked as a whole, a higher priority that came meanwhile is delivered first.",
	Run: func(t *story) {
		low := suffixed(series(1, 150), "/1")
		ch, q := ranked(t, 5, low...)
		consumer := ch.Prefetch(150).Consume(q, "c1")
		consumer.Receives(low...)
		putRanked(ch, q, "urgent/5")
		ch.Count(q, 1)
		consumer.Cancel()
		ch.Send(&wire.BasicNack{Multiple: true, Requeue: true})
		ch.Count(q, 151)
		ch.Subscribe(noAckConsumer(q, "c2")).Receives(append(keys("urgent/5"), again(low)...)...)
	},
}, {
	Name: "counts-all-levels",
	Rule: "Message counts and a purge cover every level.",
	Run: func(t *story) {
		ch, q := ranked(t, 5, "a/0", "b/3", "c/5")
		ch.Replies(&wire.QueuePurge{Queue: q}, &wire.QueuePurgeOk{MessageCount: 3})
		ch.Holds(q)
	},
}, {
	Name: "drop-head-drops-highest", Needs: feature.MaxLength | feature.Confirms,
	Rule: "The length limit drops from the head, which is the highest priority.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-priority", 5, "x-max-length", 2)
		putRanked(ch, q, "a/1", "b/5", "c/3")
		ch.Acked()
		ch.Holds(q, "c/3", "a/1")
	},
}, {
	Name: "full-refuses-any", Needs: feature.MaxLength | feature.Confirms,
	Rule: "A full reject-publish queue refuses a high priority too.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		q := refusing(ch, "q", 2, "x-max-priority", 5)
		putRanked(ch, q, "a/1", "b/2", "c/5")
		ch.Confirmed(ack, ack, nack)
		ch.Holds(q, "b/2", "a/1")
	},
}, {
	Name: "expired-are-skipped", Needs: feature.TTL,
	Rule: "An expired message is not delivered, at whatever level it waited.",
	Run: func(t *story) {
		ch, q := ranked(t, 5)
		// First, since RabbitMQ sets no timer for a message that jumps to the head of a queue.
		ch.Put(q, "high", priority(5), expiration(30))
		putRanked(ch, q, "a/3", "b/0")
		ch.Put(q, "low", priority(1), expiration(30))
		t.Sleep(t.Scaled(brief))
		t.ByNow(func() { ch.Holds(q, "a/3", "b/0") })
	},
}, {
	Name: "of-dead-letters", Needs: feature.DeadLetter,
	Rule: "A dead letter keeps its priority, uncapped, and is ranked by it in its new queue.",
	Run: func(t *story) {
		ch := t.Channel()
		dead := ch.Queue("dead", "x-max-priority", 9)
		q := ch.Queue("q", deadLetterTo(dead, "x-max-priority", 2)...)
		for _, label := range keys("a/1", "b/5", "c/9") {
			putRanked(ch, q, label)
			ch.Get(q, label).Discard()
		}
		ch.Count(dead, 3)
		ch.Holds(dead, "c/9", "b/5", "a/1")
	},
}, {
	Name: "invalid", Source: unpromised(page("priority")),
	Rule: "An x-max-priority above 255, negative or not an integer is refused with 406.",
	Run:  func(t *story) { refusesArguments(t, "x-max-priority", 256, -1, "5") },
}}}
