package cases

import (
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// putAcked publishes messages of this size, or with 0 of their label alone, and waits for their acks.
// A full queue's count tells nothing of what it has taken in, so these cases need confirms.
func putAcked(ch *channel, q string, size int, labels ...string) {
	for _, label := range labels {
		if size == 0 {
			ch.Put(q, label)
		} else {
			ch.Put(q, label, sized(size))
		}
	}
	ch.Acked()
}

// overhead is what a message with these properties counts for against x-max-length-bytes, besides its body.
func overhead(t *story, p wire.Properties) int {
	if !t.Quorum || !t.Profile.Quorum.CountsPropertyBytes {
		return 0
	}
	encoded, _ := wire.AppendProperties(nil, &p)
	return len(encoded)
}

func limitedQueue(t *story, arguments ...any) (*channel, string) {
	ch := t.Channel().Confirm()
	return ch, ch.Queue("q", arguments...)
}

var lengthLimit = group{Path: "max-length", Source: page("maxlength"), Needs: feature.MaxLength | feature.Confirms, On: both, Cases: []testCase{{
	Name: "drops-oldest",
	Rule: "A queue holds exactly x-max-length messages, and drops the oldest for a new one, which is acked.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 3)
		putAcked(ch, q, 0, "m1", "m2", "m3")
		ch.Count(q, 3)
		putAcked(ch, q, 0, series(4, 8)...)
		ch.Holds(q, "m6", "m7", "m8")
	},
}, {
	Name: "without-confirms", On: classic,
	Rule: "The limit also holds for a publisher that does not ask for confirms.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 2, "x-overflow", "drop-head")
		plain := ch.Sibling()
		plain.PutAll(q, series(1, 5)...)
		plain.Holds(q, "m4", "m5")
	},
}, {
	Name: "zero",
	Rule: "With a limit of 0, a message reaches a waiting consumer or is dropped.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 0)
		putAcked(ch, q, 0, "m1")
		ch.Empty(q)
		if !t.Quorum {
			consumer := ch.Consume(q, "c1")
			putAcked(ch, q, 0, "m2")
			consumer.Next("m2")
		}
	},
}, {
	Name: "unacked-do-not-count",
	Rule: "Messages that await acknowledgement do not count towards the limit, and are not dropped.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 2)
		putAcked(ch, q, 0, "m1", "m2")
		held := ch.GetAll(q, "m1", "m2")
		putAcked(ch, q, 0, "m3", "m4")
		ch.Holds(q, "m3", "m4")
		held[1].Requeue()
		ch.Holds(q, "m2*")
	},
}, {
	Name: "requeue-into-full", On: classic,
	Rule: "A message requeued into a full queue is the oldest, so it is the one dropped.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 2)
		putAcked(ch, q, 0, "m1")
		held := ch.Get(q, "m1")
		putAcked(ch, q, 0, "m2", "m3")
		held.Requeue()
		ch.Holds(q, "m2", "m3")
	},
}, {
	Name: "bytes",
	Rule: "x-max-length-bytes counts bodies, and in a quorum queue from RabbitMQ 4.3 on properties too: exactly the limit fits, and one byte more drops the oldest.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length-bytes", 3*(100+overhead(t, everyProperty)))
		for _, label := range series(1, 3) {
			ch.Put(q, label, sized(100), properties(everyProperty))
		}
		putAcked(ch, q, 0)
		ch.Count(q, 3)
		putAcked(ch, q, 1, "4")
		ch.Holds(q, "m2", "m3", "4")
	},
}, {
	Name: "bytes-drops-several",
	Rule: "A large message pushes out as many old ones as it takes, and no more.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length-bytes", 1000)
		putAcked(ch, q, 200, series(1, 5)...)
		putAcked(ch, q, 590, "m6")
		ch.Holds(q, "m4", "m5", "m6")
	},
}, {
	Name: "bytes-whole-body",
	Rule: "All the frames of a body count, and a message over the limit by itself empties the queue.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length-bytes", threeFrames-1)
		putAcked(ch, q, 10, "m1")
		putAcked(ch, q, threeFrames, "m2")
		ch.Holds(q)
	},
}, {
	Name: "bytes-are-released",
	Rule: "Bytes stop counting when a message is delivered or purged, and count again when it is requeued.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length-bytes", 2*(100+overhead(t, wire.Properties{})))
		putAcked(ch, q, 100, "m1", "m2")
		ch.Call(&wire.QueuePurge{Queue: q})
		putAcked(ch, q, 100, "m3", "m4")
		ch.Get(q, "m3").Ack()
		ch.Get(q, "m4").Requeue()
		ch.Count(q, 1)
		putAcked(ch, q, 100, "m5")
		ch.Count(q, 2)
		putAcked(ch, q, 100, "m6")
		ch.Holds(q, "m5", "m6")
	},
}, {
	Name: "both-limits",
	Rule: "With both limits, whichever is reached first applies.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 3, "x-max-length-bytes", 250)
		putAcked(ch, q, 10, series(1, 4)...)
		ch.Holds(q, "m2", "m3", "m4")
		putAcked(ch, q, 100, series(5, 7)...)
		ch.Holds(q, "m6", "m7")
	},
}, {
	Name: "invalid", Source: unpromised(page("maxlength")),
	Rule: "A limit that is negative or not an integer, and an unknown x-overflow, are refused with 406.",
	Run: func(t *story) {
		refusesArguments(t, "x-max-length", -1, "5")
		refusesArguments(t, "x-max-length-bytes", -1, 5.0)
		refusesArguments(t, "x-overflow", "drop-tail", 1)
	},
}, {
	Name: "reject-publish/nacks", On: classic, Needs: feature.Mandatory,
	Rule: "A full classic queue nacks each new message, without a return, and takes one again once there is room.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		q := refusing(ch, "q", 2)
		ch.PutAll(q, "m1", "m2", "m3")
		ch.Put(q, "m4", persistent, mandatory)
		ch.Confirmed(ack, ack, nack, nack)
		ch.Get(q, "m1")
		ch.PutAll(q, "m5", "m6")
		ch.Confirmed(ack, nack)
		ch.Holds(q, "m2", "m5")
	},
}, {
	Name: "reject-publish/keeps-what-it-acked",
	Rule: "A queue that refuses holds exactly the messages that it acked, and takes new ones after it is drained.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length", 2, "x-overflow", "reject-publish")
		var kept []string
		for _, label := range series(1, 12) {
			if ch.Put(q, label); ch.Verdicts()[0] == ack {
				kept = append(kept, label)
			}
		}
		t.Between("acked", len(kept), 2, 11)
		ch.TakeAll(q, kept...)
		fresh := t.Channel().Confirm()
		putAcked(fresh, q, 0, "m13")
		fresh.Take(q, "m13")
	},
}, {
	Name: "reject-publish/without-confirms", On: classic,
	Rule: "Without confirms, a refused message is dropped in silence.",
	Run: func(t *story) {
		ch := t.Channel()
		q := refusing(ch, "q", 2)
		ch.PutAll(q, series(1, 4)...)
		ch.Holds(q, "m1", "m2")
	},
}, {
	Name: "reject-publish/bytes", On: classic,
	Rule: "A message that would pass the byte limit is nacked, and a smaller one that fits is then acked.",
	Run: func(t *story) {
		ch, q := limitedQueue(t, "x-max-length-bytes", 100, "x-overflow", "reject-publish")
		ch.Put(q, "m1", sized(60))
		ch.Put(q, "m2", sized(41))
		ch.Put(q, "m3", sized(40))
		ch.Confirmed(ack, nack, ack)
		ch.Holds(q, "m1", "m3")
	},
}, {
	Name: "reject-publish/other-queues-keep-it", On: classic,
	Rule: "A message that one of its queues refuses is nacked once, and the others keep their copies.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		x := ch.Exchange("x", "fanout")
		before, full, after := ch.BoundQueue("a", x, ""), refusing(ch, "full", 1), ch.Queue("z")
		ch.Bind(full, x, "")
		ch.Bind(after, x, "")
		ch.Publish(x, "", "m1", persistent)
		ch.Publish(x, "", "m2", persistent)
		ch.Confirmed(ack, nack)
		ch.Holds(before, "m1", "m2")
		ch.Holds(after, "m1", "m2")
		ch.Holds(full, "m1")
	},
}, {
	Name: "reject-publish/requeue-overfills", Source: unpromised(page("maxlength")), On: classic,
	Rule: "A full queue that refuses publishes still takes back a requeued message.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		q := refusing(ch, "q", 1)
		putAcked(ch, q, 0, "m1")
		held := ch.Get(q, "m1")
		putAcked(ch, q, 0, "m2")
		held.Requeue()
		ch.Count(q, 2)
		ch.Holds(q, "m1*", "m2")
	},
}, {
	Name: "reject-publish/expiry-makes-room", On: classic, Needs: feature.TTL,
	Rule: "A message that expires makes room for another.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		q := refusing(ch, "q", 1)
		ch.Put(q, "m1", expiration(20))
		ch.Acked()
		ch.Count(q, 0)
		putAcked(ch, q, 0, "m2")
		ch.Holds(q, "m2")
	},
}, {
	Name: "reject-publish/no-dead-letter", On: classic, Needs: feature.DeadLetter,
	Rule: "Plain reject-publish does not dead-letter what it refuses.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		q, dead := deadLettering(ch, "x-max-length", 1, "x-overflow", "reject-publish")
		ch.PutAll(q, "m1", "m2")
		ch.Confirmed(ack, nack)
		ch.Get(q, "m1").Discard()
		ch.Holds(dead, "m1")
	},
}, {
	Name: "reject-publish-dlx", Needs: feature.DeadLetter,
	Rule: "reject-publish-dlx nacks the new message and dead-letters it. A quorum queue drops the oldest instead.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		q, dead := deadLettering(ch, "x-max-length", 1, "x-overflow", "reject-publish-dlx")
		keptThenDead, verdict := keys("m1", "m2"), nack
		if t.Quorum && !t.Strict {
			t.Skip("RabbitMQ's documentation says only that quorum queues do not support reject-publish-dlx")
		}
		if t.Quorum {
			slices.Reverse(keptThenDead)
			verdict = ack
		}
		ch.PutAll(q, "m1", "m2")
		ch.Confirmed(ack, verdict)
		ch.Holds(dead, keptThenDead[1])[0].DiedOnce(q, "maxlen")
		ch.Holds(q, keptThenDead[0])
	},
}}}
