package cases

import (
	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

func putPersistent(ch *channel, q string, labels ...string) {
	for _, label := range labels {
		ch.Put(q, label, persistent)
	}
}

// perhapsAgain marks labels whose redelivered flag is open, as it is for everything after a restart.
func perhapsAgain(labels ...string) []string { return suffixed(labels, "?") }

func durableExchange(ch *channel, t *story, short, kind string, arguments ...any) string {
	ch.Call(&wire.ExchangeDeclare{Exchange: t.Name(short), Type: kind, Durable: true, Arguments: table(arguments...)})
	return t.Name(short)
}

// staysGone lets three persistent messages reach the disk, removes them, and expects none after a restart.
func staysGone(t *story, remove func(ch *channel, q string)) {
	ch, q := queueWith(t)
	putPersistent(ch, q, "m1", "m2", "m3")
	ch.Count(q, 3)
	t.Sleep(diskPause)
	remove(ch, q)
	ch.Conn().Goodbye()
	t.Sleep(diskPause)
	t.Restart()
	ch.Holds(q)
}

// Each restart costs a real broker seconds, so these cases each look at several things.
var durability = group{Path: "durability", Source: page("queues#durability"), Cases: []testCase{{
	Name: "restart/persistent-messages", Source: spec("queue.declare, rule persistence"), Controls: target.CanRestart, On: both,
	Rule: "A durable queue comes back with its persistent messages, whole and in order, the unacknowledged among them.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		putPersistent(ch, q, "m1")
		ch.Put(q, "m2", properties(everyProperty), sized(threeFrames))
		putPersistent(ch, q, "m3")
		ch.Count(q, 3)
		ch.Get(q, "m1")
		t.Restart()
		ch.Count(q, 3)
		ch.Holds(q, "m1*", "m2?", "m3?")
	},
}, {
	Name: "restart/settled-stay-gone", Source: spec("basic.ack"), Controls: target.CanRestart, On: both,
	Rule: "What was acknowledged, rejected or purged does not come back.",
	Run: func(t *story) {
		staysGone(t, func(ch *channel, q string) {
			ch.Get(q, "m1").Ack()
			ch.Get(q, "m2").Discard()
			ch.Call(&wire.QueuePurge{Queue: q})
		})
	},
}, {
	Name: "restart/no-ack-stay-gone", Source: spec("domain no-ack"), Controls: target.CanRestart, On: both,
	Rule: "What was taken with no-ack, by get or by a consumer, does not come back.",
	Run: func(t *story) {
		staysGone(t, func(ch *channel, q string) {
			ch.Take(q, "m1")
			ch.Subscribe(noAckConsumer(q, "c1")).Receives("m2", "m3")
		})
	},
}, {
	Name: "restart/topology", Source: spec("queue.bind, rule durable-exchange"), Controls: target.CanRestart,
	Rule: "Durable exchanges and their bindings to durable queues come back; what was deleted, unbound or exclusive does not.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x, deletedExchange, deletedQueue := durableExchange(ch, t, "x", "direct"), durableExchange(ch, t, "deleted", "direct"), ch.Queue("deleted")
		ch.Bind(q, x, "kept")
		ch.Bind(q, x, "unbound")
		ch.Unbind(q, x, "unbound")
		ch.Call(&wire.ExchangeDelete{Exchange: deletedExchange})
		ch.Call(&wire.QueueDelete{Queue: deletedQueue})
		if t.Has(feature.ExclusiveQueue) {
			ch.Declare(&wire.QueueDeclare{Queue: t.Name("exclusive"), Durable: true, Exclusive: true})
		}
		t.Restart()
		ch.Publish(x, "unbound", "m1")
		ch.Publish(x, "kept", "m2")
		ch.Holds(q, "m2")
		ch.Answers(passiveExchange(deletedExchange), wire.NotFound)
		ch.Answers(passiveQueue(deletedQueue), wire.NotFound)
		ch.Answers(passiveQueue(t.Name("exclusive")), wire.NotFound)
	},
}, {
	Name: "restart/transient-things", Controls: target.CanRestart,
	Rule: "Transient queues, and transient messages in classic queues, are lost. A transient exchange costs no message, and survives from RabbitMQ 4.2 on.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x := ch.Exchange("x", "fanout")
		ch.Bind(q, x, "")
		if t.Profile.TransientQueues {
			ch.Bind(ch.Declare(&wire.QueueDeclare{Queue: t.Name("transient")}).Queue, x, "")
		}
		ch.Publish(x, "", "m1")
		ch.Publish(x, "", "m2", persistent)
		ch.Count(q, 2)
		t.Restart()
		ch.Holds(q, "m2?")
		ch.Answers(passiveQueue(t.Name("transient")), wire.NotFound)
		ch.Answers(passiveExchange(x), acceptedIf(t.Profile.TransientExchangesSurvive, wire.NotFound), wire.NotFound)
	},
}, {
	Name: "restart/clients-are-told", Source: unpromised(page("connections")), Controls: target.CanRestart,
	Rule: "A broker that stops cleanly closes its connections with 320.",
	Run: func(t *story) {
		conn := t.Channel().Conn()
		t.Restart()
		conn.Fails(wire.ConnectionForced)
	},
}, {
	Name: "restart/arguments", Controls: target.CanRestart, Needs: feature.TTL | feature.DeadLetter | feature.Priority,
	Rule: "Queue arguments stay in force, priorities keep their order, and a TTL is not forgotten.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-max-priority", 5)
		ch.Put(q, "low", persistent, priority(1), expiration(50))
		ch.Put(q, "middle", persistent, priority(3))
		ch.Put(q, "high", persistent, priority(5))
		ch.Count(q, 3)
		t.Restart()
		t.Sleep(100)
		ch.TakeAll(q, "high?", "middle?")
		ch.Empty(q)
		ch.Take(dead, "low?").DiedOnce(q, "expired")
	},
}, {
	Name: "crash/confirmed-survive", Source: page("confirms#when-publishes-are-confirmed"), Controls: target.CanCrash, Needs: feature.Confirms, On: both,
	Rule: "Every persistent message that was confirmed is in each of its durable queues after a crash.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		x := durableExchange(ch, t, "x", "fanout")
		queues := keys(ch.BoundQueue("q1", x, ""), ch.BoundQueue("q2", x, ""))
		t.Sleep(declarePause)
		for _, label := range series(1, 499) {
			ch.Publish(x, "", label, persistent)
		}
		ch.Publish(x, "", "m500", persistent, sized(threeFrames))
		ch.Acked()
		t.Crash()
		for _, q := range queues {
			ch.Count(q, 500)
			ch.Consume(q, q).Receives(perhapsAgain(series(1, 500)...)...)
		}
	},
}, {
	Name: "crash/committed-survive", Source: page("semantics#tx"), Controls: target.CanCrash, Needs: feature.Tx,
	Rule: "Committed persistent messages survive a crash, held ones as redeliveries, and uncommitted ones do not.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		t.Sleep(declarePause)
		putPersistent(tx, q, "m1", "m2")
		commit(tx)
		plain.Get(q, "m1")
		putPersistent(tx, q, "m3")
		tx.Fence()
		t.Crash()
		plain.Holds(q, "m1*", "m2?")
	},
}, {
	Name: "crash/quorum-keeps-transient", Source: page("quorum-queues#feature-matrix"), Controls: target.CanCrash, Needs: feature.Confirms, On: quorum,
	Rule: "A quorum queue keeps confirmed messages whatever their delivery mode.",
	Run: func(t *story) {
		ch, q := limitedQueue(t)
		t.Sleep(declarePause)
		putAcked(ch, q, 0, "m1", "m2")
		t.Crash()
		ch.Count(q, 2)
		ch.Holds(q, "m1?", "m2?")
	},
}}}

// In milliseconds.
const (
	// diskPause gives a broker that writes lazily time to do so.
	diskPause = 500
	// declarePause lets a declaration reach the disk, which declare-ok does not promise. RabbitMQ 4.2.5 forgets a
	// quorum queue's contents if it is killed within about a second of declaring it.
	declarePause = 3000
)

// blocked raises the alarm and publishes until the broker says that the connection is blocked.
// It gives the labels of what it published.
func blocked(t *story, ch *channel, q string) []string {
	t.SetAlarm(true)
	var labels []string
	t.Until("connection.blocked", func() bool {
		labels = series(1, len(labels)+1)
		ch.Put(q, labels[len(labels)-1])
		t.Sleep(200)
		return ch.Conn().HasUnread(wire.IDConnectionBlocked)
	})
	reason := ch.Conn().On(0).Expect(wire.IDConnectionBlocked).(*wire.ConnectionBlocked).Reason
	t.Demand("reason", reason != "", "connection.blocked with a reason", "an empty reason")
	return labels
}

func unblocked(t *story, ch *channel) {
	t.SetAlarm(false)
	ch.Conn().On(0).Expect(wire.IDConnectionUnblocked)
}

var alarms = group{Path: "alarm", Source: page("connection-blocked"), Needs: feature.Blocked, Cases: []testCase{{
	Name: "holds-publishes", Controls: target.CanAlarm, Needs: feature.Confirms,
	Rule: "A publisher is told that it is blocked and is not read. Once unblocked, all that it sent is acked and queued.",
	Run: func(t *story) {
		ch, q := limitedQueue(t)
		labels := blocked(t, ch, q)
		sibling := ch.Conn().On(ch.Number + 1)
		sibling.Send(&wire.ChannelOpen{})
		ch.Put(q, "held")
		t.Sleep(200)
		sibling.NothingYet()
		unblocked(t, ch)
		sibling.Expect(wire.IDChannelOpenOk)
		ch.Acked()
		ch.Holds(q, append(labels, "held")...)
	},
}, {
	Name: "spares-consumers", Source: page("alarms"), Controls: target.CanAlarm,
	Rule: "During an alarm, those who do not publish are not blocked: they can connect, get, consume and acknowledge.",
	Run: func(t *story) {
		early, q := queueWith(t, "a", "b")
		early.Conn().Goodbye()
		idle, publisher := t.Channel(), t.Channel()
		blocked(t, publisher, t.Name("nowhere"))
		idle.Get(q, "a").Ack()
		idle.Quiet()
		t.Channel().Consume(q, "c1").Works("b")
		unblocked(t, publisher)
	},
}, {
	Name: "only-if-announced", Controls: target.CanAlarm,
	Rule: "A client that did not announce connection.blocked is held without being told.",
	Run: func(t *story) {
		reader, q := queueWith(t)
		reader.Conn().Goodbye()
		unaware, witness := t.ConnectWith(client.Options{Properties: noCapabilities}).Channel(), t.Channel()
		blocked(t, witness, t.Name("nowhere"))
		unaware.PutAll(q, "a", "b")
		t.Sleep(200)
		reader.Empty(q)
		unblocked(t, witness)
		reader.Holds(q, "a", "b")
	},
}}}
