package cases

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// clockSkew is how far the broker's calendar may be from ours.
const clockSkew = 24 * time.Hour

func deathSummary(m *message, which, queue, reason, exchange string) {
	m.Header("x-"+which+"-death-queue", queue).Header("x-"+which+"-death-reason", reason).Header("x-"+which+"-death-exchange", exchange)
}

func lacksExpiration(m *message) {
	m.Demand("expiration-present", !m.Has(wire.FlagExpiration), m.Label+" without an expiration", "expiration="+wire.FormatValue(m.Expiration))
}

var deathRecord = group{Path: "dead-letter/x-death", Source: page("dlx#effects"), Needs: feature.DeadLetter, On: both, Cases: []testCase{{
	Name: "time", On: classic,
	Rule: "An entry's time is a timestamp, in seconds, of about now.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1", properties(wire.Properties{Timestamp: 1}))
		ch.Get(q, "m1").Discard()
		m := ch.Take(dead, "m1").DiedOnce(q, "rejected")
		entries, _ := wire.Lookup[wire.Array](m.Headers, "x-death")
		var at wire.Timestamp
		for _, entry := range entries {
			latest, _ := entry.(wire.Table)
			at, _ = wire.Lookup[wire.Timestamp](latest, "time")
		}
		now := t.Calendar()
		m.Demand("time", now.Sub(time.Unix(int64(at), 0)).Abs() <= clockSkew, fmt.Sprint("a time within a day of ", now.Unix()), fmt.Sprint("the time ", uint64(at)))
	},
}, {
	Name: "original-expiration", Needs: feature.TTL,
	Rule: "The expiration moves into the entry as original-expiration, so the dead letter does not expire again.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1", expiration(30))
		ch.Count(dead, 1)
		t.Sleep(100)
		m := ch.Holds(dead, "m1")[0].DiedOnce(q, "expired")
		lacksExpiration(m)
	},
}, {
	Name: "expiration-removed-on-reject", Needs: feature.TTL,
	Rule: "The expiration is moved whatever the reason of death.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1", expiration(forever))
		ch.Get(q, "m1").Discard()
		m := ch.Take(dead, "m1").DiedOnce(q, "rejected")
		lacksExpiration(m)
	},
}, {
	Name: "latest-first", Needs: feature.TTL,
	Rule: "Deaths in three queues give three entries, latest first, each with the exchange and key of that time.",
	Run: func(t *story) {
		ch := t.Channel()
		x, dlx := ch.Exchange("x", "fanout"), ch.Exchange("dlx", "fanout")
		third, dead := deadLettering(ch)
		second := ch.Queue("second", deadLetterTo(third, "x-message-ttl", 10)...)
		first := ch.Queue("first", "x-dead-letter-exchange", dlx, "x-dead-letter-routing-key", "k2")
		ch.Bind(first, x, "")
		ch.Bind(second, dlx, "")
		ch.Publish(x, "k1", "m1")
		ch.Get(first, "m1").Discard()
		ch.Get(third, "m1?").Discard()
		ch.Take(dead, "m1").Died(
			death{Queue: third, Reason: "rejected"},
			death{Queue: second, Reason: "expired", Exchange: dlx, Keys: keys("k2")},
			death{Queue: first, Reason: "rejected", Exchange: x, Keys: keys("k1")},
		)
	},
}, {
	Name: "first-and-last", Needs: feature.TTL,
	Rule: "The x-first-death headers are set once, and the x-last-death headers follow each death.",
	Run: func(t *story) {
		ch := t.Channel()
		x, dlx := ch.Exchange("x", "fanout"), ch.Exchange("dlx", "fanout")
		second, dead := deadLettering(ch)
		first := ch.Queue("first", "x-dead-letter-exchange", dlx, "x-message-ttl", 10)
		ch.Bind(first, x, "")
		ch.Bind(second, dlx, "")
		ch.Publish(x, "k", "m1")
		once := ch.Get(second, "m1")
		deathSummary(once, "first", first, "expired", x)
		deathSummary(once, "last", first, "expired", x)
		once.Discard()
		twice := ch.Take(dead, "m1")
		deathSummary(twice, "first", first, "expired", x)
		deathSummary(twice, "last", second, "rejected", dlx)
	},
}, {
	Name: "count-rises",
	Rule: "Dying again in one queue for one reason raises that entry's count, lap after lap, and adds no entry.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", deadLetterTo(t.Name("q"))...)
		ch.Put(q, "m1")
		consumer := ch.Consume(q, "c1")
		consumer.Next("m1").Discard()
		for count := 1; count <= 12; count++ {
			consumer.Next("m1?").Died(death{Queue: q, Reason: "rejected", Count: count}).Discard()
		}
		consumer.Next("m1?")
	},
}, {
	Name: "entry-per-reason", Needs: feature.TTL, On: classic,
	Rule: "Deaths in one queue for two reasons are two entries.",
	Run: func(t *story) {
		ch := t.Channel()
		back := ch.Queue("back", deadLetterTo(t.Name("q"))...)
		q := ch.Queue("q", deadLetterTo(back)...)
		ch.Put(q, "m1", expiration(0))
		ch.Get(back, "m1").Discard()
		ch.Get(q, "m1").Discard()
		ch.Take(back, "m1").Died(
			death{Queue: q, Reason: "rejected"}, death{Queue: back, Reason: "rejected"}, death{Queue: q, Reason: "expired", Expiration: "0"},
		)
	},
}, {
	Name: "survives-requeue",
	Rule: "A requeue leaves x-death as it is.",
	Run: func(t *story) {
		ch := t.Channel()
		dead := ch.Queue("dead")
		q := ch.ClassicQueue("q", deadLetterTo(dead)...)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		for _, label := range keys("m1", "m1*", "m1*") {
			ch.Get(dead, label).DiedOnce(q, "rejected").Requeue()
		}
	},
}, {
	Name: "from-a-client", Source: unpromised(page("dlx#effects")), On: classic,
	Rule: "An x-death that a client publishes is replaced at the next death. Before RabbitMQ 4.0 its count goes on.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		earlier := table("count", 5, "reason", "rejected", "queue", q, "time", wire.Timestamp(1_700_000_000), "exchange", "", "routing-keys", wire.Array{q})
		ch.Put(q, "m1", headers("x-death", wire.Array{earlier}))
		ch.Get(q, "m1").Header("x-death", wire.Array{earlier}).Discard()
		count := 1
		if t.Profile.ContinuesClientDeaths {
			count = 6
		}
		ch.Take(dead, "m1").Died(death{Queue: q, Reason: "rejected", Count: count})
	},
}, {
	Name: "malformed-from-a-client", On: classic, Source: observed,
	Rule: "An x-death of another type from a client does not get in the way of a real death.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1", headers("x-death", "none"), rewritten)
		ch.Get(q, "m1").Discard()
		ch.Take(dead, "m1").DiedOnce(q, "rejected")
	},
}, {
	Name: "older-form-from-a-client", On: classic, Source: observed,
	Rule: "Before RabbitMQ 4.0, a client's x-death entry is kept with its original-expiration, and may give its time as an integer.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.ContinuesClientDeaths, "rule that keeps a client's x-death")
		ch := t.Channel()
		q, dead := deadLettering(ch)
		earlier := table("count", 2, "reason", "expired", "queue", "far", "time", 1_700_000_000, "exchange", "",
			"routing-keys", wire.Array{"far"}, "original-expiration", "50")
		ch.Put(q, "m1", headers("x-death", wire.Array{earlier}), rewritten)
		ch.Get(q, "m1").Discard()
		ch.Take(dead, "m1").Died(death{Queue: q, Reason: "rejected"}, death{Queue: "far", Reason: "expired", Count: 2, Expiration: "50"})
	},
}, {
	Name: "not-seen-by-bindings", On: classic, Source: observed, Needs: feature.HeadersExchange | feature.FieldTypes,
	Rule: "The x-death header is made for consumers, so a headers binding that asks for it attracts no dead letter.",
	Run: func(t *story) {
		ch := t.Channel()
		dlx := ch.Exchange("dlx", "headers")
		picky, all := ch.BoundQueue("picky", dlx, "", "x-match", "all-with-x", "x-death", nil), ch.BoundQueue("all", dlx, "")
		q := ch.Queue("q", "x-dead-letter-exchange", dlx)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		ch.Take(all, "m1")
		ch.StaysEmpty(picky)
	},
}}}

// ring declares queues that each dead-letter to the next, and the last to the first, with a witness that gets
// a copy of every dead letter.
func ring(ch *channel, size int, arguments ...any) (queues []string, witness string) {
	dlx := ch.Exchange("dlx", "direct")
	witness = ch.ClassicQueue("witness")
	for n := range size {
		key, next := fmt.Sprint("k", n), fmt.Sprint("k", (n+1)%size)
		q := ch.Queue(key, append([]any{"x-dead-letter-exchange", dlx, "x-dead-letter-routing-key", next}, arguments...)...)
		ch.Bind(q, dlx, key)
		ch.Bind(witness, dlx, key)
		queues = append(queues, q)
	}
	return queues, witness
}

// expiresOnceAround sends a message round a ring of TTLs, and expects one death in each queue and no more.
func expiresOnceAround(t *story, size int) {
	const ttl = 10
	ch := t.Channel()
	queues, witness := ring(ch, size, "x-message-ttl", ttl)
	ch.Put(queues[0], "m1")
	for _, q := range queues {
		ch.Take(witness, "m1").Header("x-last-death-queue", q)
	}
	t.Sleep(10 * ttl)
	ch.Empty(witness)
	ch.Empty(queues[0])
}

var deadLetterCycles = group{Path: "dead-letter/cycle", Source: page("dlx#dead-letter-cycle"), Needs: feature.DeadLetter, On: both, Cases: []testCase{{
	Name: "own-queue", Needs: feature.TTL,
	Rule: "A message that would expire back into its own queue is dropped; other bound queues still get it.",
	Run:  func(t *story) { expiresOnceAround(t, 1) },
}, {
	Name: "three-queues", Needs: feature.TTL,
	Rule: "A cycle of expiry through several queues ends where it would close.",
	Run:  func(t *story) { expiresOnceAround(t, 3) },
}, {
	Name: "by-length", Needs: feature.MaxLength,
	Rule: "A message pushed out by the length limit does not re-enter the queue and push out the next.",
	Run: func(t *story) {
		ch := t.Channel()
		queues, witness := ring(ch, 1, "x-max-length", 1)
		ch.PutAll(queues[0], "m1", "m2")
		ch.Take(witness, "m1")
		ch.StaysEmpty(witness)
		ch.Holds(queues[0], "m2")
	},
}, {
	Name: "retry-loop", Needs: feature.TTL,
	Rule: "A loop of reject and a waiting queue goes on, waits on every lap, and raises both counts.",
	Run: func(t *story) {
		const delay = 40
		ch := t.Channel()
		wait := ch.Queue("wait", deadLetterTo(t.Name("work"), "x-message-ttl", delay)...)
		work := ch.Queue("work", deadLetterTo(wait)...)
		consumer := ch.Consume(work, "c1")
		ch.Put(work, "m1", properties(everyProperty))
		m := consumer.Next("m1")
		for lap := 1; lap <= 5; lap++ {
			watch := t.Watch()
			m.Discard()
			m = consumer.Next("m1?").Died(death{Queue: wait, Reason: "expired", Count: lap}, death{Queue: work, Reason: "rejected", Count: lap})
			watch.NotBefore(delay)
			deathSummary(m, "first", work, "rejected", "")
		}
	},
}, {
	Name: "earlier-reject-is-no-excuse", Needs: feature.TTL,
	Rule: "A rejection before a message entered a cycle of expiry does not keep that cycle going.",
	Run: func(t *story) {
		ch := t.Channel()
		queues, witness := ring(ch, 1, "x-message-ttl", 10)
		entry := ch.ClassicQueue("entry", deadLetterTo(queues[0])...)
		ch.Put(entry, "m1")
		ch.Get(entry, "m1").Discard()
		ch.Take(witness, "m1")
		t.Sleep(100)
		ch.Empty(witness)
	},
}}}
