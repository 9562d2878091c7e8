package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// comparesArgument expects 406 when a queue is declared again with the argument changed or left out.
func comparesArgument(name string, needs feature.Set, on queueTypes, key string, value, other any) testCase {
	return testCase{
		Name: "other-" + name, Needs: needs, On: on,
		Rule: "Declaring a queue again is refused with 406 if " + key + " is changed, added or left out.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", key, value)
			ch.Answers(t.Declaration("q", key, other), wire.PreconditionFailed)
			ch.Answers(t.Declaration("q"), wire.PreconditionFailed)
			ch.Queue("q", key, value)
			ch.Queue("plain")
			ch.Answers(t.Declaration("plain", key, value), wire.PreconditionFailed)
		},
	}
}

var queueArguments = group{Path: "queue/arguments", Source: page("queues#property-equivalence"), Cases: []testCase{
	comparesArgument("ttl", feature.TTL, both, "x-message-ttl", 60_000, 60_001),
	comparesArgument("expires", feature.QueueExpiry, classic, "x-expires", 600_000, 600_001),
	comparesArgument("max-length", feature.MaxLength, both, "x-max-length", 5, 6),
	comparesArgument("max-length-bytes", feature.MaxLength, classic, "x-max-length-bytes", 500, 501),
	comparesArgument("overflow", feature.MaxLength, classic, "x-overflow", "reject-publish", "drop-head"),
	comparesArgument("dead-letter-exchange", feature.DeadLetter, classic, "x-dead-letter-exchange", "conform-a", "conform-b"),
	comparesArgument("max-priority", feature.Priority, classic, "x-max-priority", 5, 6),
	comparesArgument("single-active-consumer", feature.SingleActiveConsumer, classic, "x-single-active-consumer", true, false),
	comparesArgument("delivery-limit", 0, quorum, "x-delivery-limit", 5, 6),
	{
		Name: "other-dead-letter-key", Needs: feature.DeadLetter,
		Rule: "Declaring a queue again with another x-dead-letter-routing-key is refused with 406.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", deadLetterTo(t.Name("a"))...)
			ch.Answers(t.Declaration("q", deadLetterTo(t.Name("b"))...), wire.PreconditionFailed)
		},
	}, {
		Name: "order-is-free", Needs: feature.TTL | feature.MaxLength,
		Rule: "The order of the arguments does not matter to equivalence.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", "x-max-length", 5, "x-message-ttl", forever)
			ch.Queue("q", "x-message-ttl", forever, "x-max-length", 5)
		},
	}, {
		Name: "integer-width", Risky: true, Needs: feature.MaxLength | feature.Confirms, On: both,
		Rule: "An integer argument has the same effect, and is equivalent, in every width.",
		Run: func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q", "x-max-length", int8(2))
			for _, two := range []any{uint8(2), int16(2), uint16(2), int32(2), uint32(2), int64(2)} {
				ch.Queue("q", "x-max-length", two)
			}
			ch.Confirm().PutAll(q, "m1", "m2", "m3")
			ch.Acked()
			ch.Holds(q, "m2", "m3")
		},
	}, {
		Name: "unknown-ignored", Source: unpromised(page("queues#property-equivalence")), Risky: true, On: both,
		Rule: "Arguments that the broker does not know are accepted, and not compared.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", "x-colour", "red", "owner", wire.NewTable("team", wire.Array{"a", 1.5}))
			ch.Queue("q", "x-colour", "blue")
			ch.Queue("q")
		},
	}, {
		Name: "unknown-queue-type", Source: unpromised(page("queues#optional-arguments")), Needs: feature.Quorum,
		Rule: "An unknown x-queue-type is refused with 406.",
		Run:  func(t *story) { refusesArguments(t, "x-queue-type", "no-such", 1) },
	}, {
		Name: "explicit-classic", Source: unpromised(page("vhosts#default-queue-type")), Needs: feature.Quorum,
		Rule: "x-queue-type classic is equivalent to no type at all.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("implicit")
			ch.Queue("implicit", "x-queue-type", "classic")
			ch.Queue("explicit", "x-queue-type", "classic")
			ch.Queue("explicit")
		},
	}, {
		Name: "queue-mode", Source: unpromised(page("lazy-queues")),
		Rule: "Before RabbitMQ 4.3, x-queue-mode lazy is accepted and an unknown mode refused with 406.",
		Run: func(t *story) {
			onlyIf(t, t.Profile.LegacyQueueArguments, "settled rule for x-queue-mode")
			ch := t.Channel()
			ch.Holds(ch.Queue("lazy", "x-queue-mode", "lazy"))
			ch.Answers(t.Declaration("q", "x-queue-mode", "idle"), wire.PreconditionFailed)
		},
	}, {
		Name: "queue-version", Source: unpromised(page("classic-queues")),
		Rule: "x-queue-version 2 is accepted, and 0 and 3 are refused with 406. From RabbitMQ 4.3 on, so is 1.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("two", "x-queue-version", 2)
			ch.Answers(t.Declaration("zero", "x-queue-version", 0), wire.PreconditionFailed)
			ch.Answers(t.Declaration("three", "x-queue-version", 3), wire.PreconditionFailed)
			ch.Answers(t.Declaration("one", "x-queue-version", 1), acceptedIf(t.Profile.LegacyQueueArguments, wire.PreconditionFailed))
		},
	}, {
		Name: "empty-type", Source: observed,
		Rule: "From RabbitMQ 4.2.8 and 4.3.2 on, an x-queue-type of \"\" or \"undefined\" makes a queue that works.",
		Run: func(t *story) {
			onlyIf(t, t.Profile.EmptyQueueTypeIsNone, "empty x-queue-type")
			ch := t.Channel()
			for _, name := range []string{"", "undefined"} {
				q := ch.Queue("q"+name, "x-queue-type", name)
				ch.Put(q, "m1")
				ch.Holds(q, "m1")
			}
		},
	}, {
		Name: "master-locator", Source: unpromised(page("deprecated-features")),
		Rule: "x-queue-master-locator is accepted before RabbitMQ 4.3, which refuses it with 541.",
		Run: func(t *story) {
			request := t.Declaration("q", "x-queue-master-locator", "client-local")
			t.Channel().Answers(request, acceptedIf(t.Profile.MasterLocator, wire.InternalError))
		},
	},
	{
		Name: "absence-is-no-value", Source: observed, Needs: feature.DeadLetter | feature.FieldTypes,
		Rule: "An argument that a queue lacks equals no value, not even void or the word classic.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q")
			for _, value := range []any{nil, "classic"} {
				ch.Answers(t.Declaration("q", "x-dead-letter-routing-key", value), wire.PreconditionFailed)
			}
		},
	},
	{
		Name: "leader-locator", Source: observed, Needs: feature.Quorum,
		Rule: "From RabbitMQ 4.0 on, a classic queue takes x-queue-leader-locator, with the older value min-masters too. An unknown one is 406.",
		Run: func(t *story) {
			onlyIf(t, t.Profile.ClassicLeaderLocator, "leader locator for classic queues")
			t.Channel().Queue("older", "x-queue-leader-locator", "min-masters")
			refusesArguments(t, "x-queue-leader-locator", "nearest")
		},
	},
}}
