package lint

import (
	"maps"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/scenario"
)

// effect is how a script tells whether a setting holds.
type effect struct {
	// value is what the script gives the setting, and beside are the queue's arguments that it needs.
	value  any
	beside wire.Table
	// demand sends messages, and fails unless the queue has the setting.
	demand func(s *script, queue string, kind *topology.QueueType)
}

// The settings that searches name. Each is spelt as in a policy.
const (
	letterExchangeSetting = "dead-letter-exchange"
	letterKeySetting      = "dead-letter-routing-key"
	strategySetting       = "dead-letter-strategy"
	ttlSetting            = "message-ttl"
	overflowSetting       = "overflow"
	limitSetting          = "delivery-limit"
	prioritySetting       = "max-priority"
	retrySetting          = "delayed-retry-min"
	alternateSetting      = argument.AlternateExchange
)

var effects = map[string]effect{
	letterExchangeSetting: {value: witness, demand: demandLetter},
	letterKeySetting:      {value: witness, beside: wire.NewTable(argument.DeadLetterExchange, ""), demand: demandLetter},
	strategySetting: {
		value: "at-least-once", demand: demandKeptLetters,
		beside: wire.NewTable(argument.DeadLetterExchange, "conform-nowhere", lengthArgument, 1, overflowArgument, "reject-publish"),
	},
	ttlSetting:               {value: shortTTL.Milliseconds(), demand: demandLeft(1, 0)},
	"expires":                {value: (2 * settling).Milliseconds(), demand: demandExpiry},
	"max-length":             {value: int64(1), demand: demandLeft(4, 2)},
	"max-length-bytes":       {value: int64(2), demand: demandLeft(4, 2)},
	overflowSetting:          {value: "reject-publish", beside: wire.NewTable(lengthArgument, 1), demand: demandOldestKept},
	limitSetting:             {value: int64(1), demand: demandFewDeliveries(2)},
	retrySetting:             {value: time.Minute.Milliseconds(), beside: wire.NewTable(retryTypeArgument, "all"), demand: demandFewDeliveries(1)},
	prioritySetting:          {value: int64(10), demand: demandOvertaking},
	"single-active-consumer": {value: true, demand: demandOneConsumer},
	alternateSetting:         {value: witness, demand: demandAlternate},
}

// settings lists those that have an effect.
var settings = slices.Sorted(maps.Keys(effects))

// tryEffect ends a script whose topology gives a queue, or for an alternate exchange an exchange, the effect's value.
func (s *script) tryEffect(e effect, name string, kind *topology.QueueType) {
	if s.remark("The setting has a value that is quick to try."); s.entry.Exchange == "" {
		s.entry.Key = name
	}
	e.demand(s, name, kind)
}

func demandLetter(s *script, queue string, _ *topology.QueueType) {
	s.addWitness()
	s.consume(witness)
	s.send()
	s.answer(queue, scenario.Reject)
	s.wait(settling)
	s.demandSome("dead letters", deliveredTo(witness))
}

func demandAlternate(s *script, exchange string, _ *topology.QueueType) {
	s.addWitness()
	s.demandRoute(scenario.Publish{Exchange: exchange, Key: strayKey})
}

// demandKeptLetters goes by the room that letters without a route take up, since RabbitMQ retries them only after minutes.
func demandKeptLetters(s *script, queue string, _ *topology.QueueType) {
	s.remark("Dead letters that are kept fill the queue, so that it refuses the third message.")
	for range 2 {
		s.send()
		s.answer(queue, scenario.Reject)
		s.wait(settling)
	}
	s.send()
	s.demand(scenario.Step{Expect: &scenario.Expect{Confirmed: &scenario.Confirmed{Acked: 2, Nacked: 1}}})
}

func demandLeft(sent, most int) func(*script, string, *topology.QueueType) {
	return func(s *script, queue string, _ *topology.QueueType) {
		s.publish(s.entry, sent)
		s.wait(settling)
		s.consume(queue)
		s.wait(settling)
		s.demandAtMost("messages left in the queue", scenario.Events{}, most)
	}
}

func demandExpiry(s *script, _ string, kind *topology.QueueType) {
	s.wait(timeToExpire(kind, 2*settling))
	s.entry.Mandatory = true
	s.send()
	s.demandSome("messages that find the queue gone", scenario.Events{Of: scenario.Returns})
}

func demandOldestKept(s *script, queue string, _ *topology.QueueType) {
	s.publish(s.entry, 3)
	s.consume(queue)
	s.wait(settling)
	s.demandSome("copies of the oldest message", scenario.Events{Body: "m1"})
}

func demandFewDeliveries(most int) func(*script, string, *topology.QueueType) {
	return func(s *script, queue string, _ *topology.QueueType) {
		s.add(scenario.Step{Consume: &scenario.Consume{Queue: queue, Answers: []scenario.Answer{scenario.RejectRequeue}, Limit: 4}})
		s.send()
		s.wait(2 * settling)
		s.demandAtMost("deliveries of one message", scenario.Events{}, most)
	}
}

func demandOvertaking(s *script, queue string, _ *topology.QueueType) {
	s.sendLowThenHigh(1, 1, 9)
	s.consume(queue)
	s.demandUrgentWithin(1)
}

const urgent = "urgent"

func (s *script) sendLowThenHigh(backlog int, low, high uint8) {
	p := s.entry
	p.Properties.Priority = low
	s.publish(p, backlog)
	p.Properties.Priority, p.Body = high, urgent
	s.publish(p, 1)
}

func (s *script) demandUrgentWithin(place int) {
	s.add(scenario.Step{Await: &scenario.Await{Events: scenario.Events{Body: urgent}}})
	s.demand(scenario.Step{Measure: &scenario.Measure{
		Name: "place of the urgent message", What: scenario.Position, Events: scenario.Events{Body: urgent}, AtMost: new(float64(place)),
	}})
}

func demandOneConsumer(s *script, queue string, _ *topology.QueueType) {
	for _, tag := range []string{"first", "second"} {
		s.add(scenario.Step{Consume: &scenario.Consume{Queue: queue, Consumer: tag}})
	}
	s.publish(s.entry, 4)
	s.add(scenario.Step{Await: &scenario.Await{Count: 4}})
	s.demandAtMost("deliveries to the second consumer", deliveredTo("second"), 0)
}
