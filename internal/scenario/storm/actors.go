package storm

import (
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
)

var plain = &scenario.Plain{}

// publisher sends a few bursts. It waits for each confirm, for batches or for none, or else uses transactions.
func (s *storm) publisher(at generate.Place) {
	// A channel keeps its mode from one phase to the next, so each mode has channels of its own.
	var mode scenario.Step
	switch {
	case s.Maybe(feature.Tx, s.tx):
		mode.Tx, at.Channel = plain, 5
	case s.Maybe(feature.Confirms, s.confirm):
		mode.Confirm = plain
	default:
		at.Channel = 4
	}
	for burst, fresh := s.Between(1, 4), true; burst > 0; burst-- {
		if fresh && (mode.Tx != nil || mode.Confirm != nil) {
			s.Add(at, mode)
		}
		s.pause(at)
		s.Add(at, s.burst(mode.Confirm != nil))
		if mode.Tx != nil {
			s.Add(at, generate.Pick(s.Builder, scenario.Step{Commit: plain}, scenario.Step{Commit: plain}, scenario.Step{Rollback: plain}))
		}
		if fresh = s.Percent(s.leaves / 3); fresh {
			s.leave(at)
		}
	}
}

func (s *storm) burst(confirming bool) scenario.Step {
	to := generate.Pick(s.Builder, s.addresses...)
	publish := &scenario.Publish{Exchange: to.exchange, Key: to.key, Size: s.Size(), Properties: s.Properties()}
	if to.draw != nil {
		to.draw(publish)
	} else if s.Percent(s.misses) {
		publish.Exchange, publish.Key = "", "nowhere"
	}
	publish.Mandatory = s.Maybe(feature.Mandatory, s.mandatory)
	if s.Maybe(feature.TTL, s.expiration) {
		publish.Properties.Expiration = strconv.Itoa(generate.Pick(s.Builder, ttls...))
	}
	if s.Maybe(feature.Priority, s.priority) {
		publish.Properties.Priority = generate.Pick(s.Builder, s.priorities...)
	}
	if s.Percent(60) {
		publish.Properties.DeliveryMode = wire.Persistent
	}
	step := scenario.Step{Publish: publish, Repeat: generate.Pick(s.Builder, 0, 0, 2, 2, 3, 4, 6, 9)}
	switch style := s.Below(4); {
	case step.Repeat > 0 && style == 0:
		step.Every = time.Millisecond
	case confirming && style == 1:
		publish.Window = s.Between(1, 3)
	case confirming && style == 2:
		publish.Batch = s.Between(1, 4)
	}
	return step
}

// leave ends the channel or its connection, in order or not.
func (s *storm) leave(at generate.Place) {
	switch s.Weighted(2, 1, 2) {
	case 0:
		s.Add(at, scenario.Step{CloseChannel: plain})
	case 1:
		s.Add(at, scenario.Step{Disconnect: &scenario.Disconnect{}})
	default:
		s.Add(at, scenario.Step{Disconnect: &scenario.Disconnect{Abrupt: true}})
	}
}

// consumer takes from queues by subscribing and by getting, and now and then lets go of what it holds.
func (s *storm) consumer(at generate.Place) {
	for range s.Between(1, 3) {
		from := generate.Pick(s.Builder, s.sources...)
		s.pause(at)
		if s.Percent(25) && (!from.kind.KeepsConsumers || !from.singleActive) {
			s.get(at, from)
			continue
		}
		tag := s.subscribe(at, from)
		if !s.Percent(s.leaves) {
			continue
		}
		s.pause(at)
		switch {
		case s.Maybe(feature.Recover, 25):
			s.Add(at, scenario.Step{Recover: plain})
		case s.Percent(45):
			s.Add(at, scenario.Step{Cancel: &scenario.Cancel{Consumer: tag}})
		default:
			s.leave(at)
		}
	}
}

func (s *storm) get(at generate.Place, from queue) {
	get := &scenario.Get{Queue: from.name, NoAck: s.Percent(s.noAck)}
	if !get.NoAck {
		get.Answer = generate.Pick(s.Builder, scenario.Ack, scenario.Hold, s.refusal())
	}
	s.Add(at, scenario.Step{Get: get, Repeat: generate.Pick(s.Builder, 0, 2, 4), Every: s.milliseconds(0, 1, 3)})
}

func (s *storm) subscribe(at generate.Place, from queue) (tag string) {
	// Each consumer has a tag of its own, since in a storm nobody knows whether an earlier one is still there.
	tag = "c" + strconv.Itoa(len(s.Scenario.Steps))
	consume := &scenario.Consume{Queue: from.name, Consumer: tag, NoAck: s.Percent(s.noAck)}
	if s.Maybe(feature.Prefetch, 75) {
		s.Add(at, scenario.Step{Qos: &scenario.Qos{Prefetch: generate.Pick[uint16](s.Builder, 1, 1, 2, 3, 5)}})
	}
	if !from.unranked && s.Maybe(feature.ConsumerPriority, s.consumerPriority) {
		consume.Args = wire.NewTable("x-priority", s.Integer(s.Between(-1, 2)))
	}
	if !consume.NoAck {
		s.habits(consume)
	}
	s.Add(at, scenario.Step{Consume: consume})
	return tag
}

func (s *storm) habits(consume *scenario.Consume) {
	consume.Work, consume.Parallel = s.milliseconds(0, 0, 1, 1, 3, 8), s.Percent(30)
	consume.Answers = []scenario.Answer{scenario.Ack}
	switch s.Weighted(6, 1, 2, 1) {
	case 1:
		consume.Answers = []scenario.Answer{scenario.Hold, scenario.AckMultiple}
	case 2:
		consume.Answers, consume.Limit = []scenario.Answer{s.refusal(), scenario.Ack, s.refusal()}, s.Between(3, 12)
	case 3:
		consume.Limit = s.Between(1, 3)
	}
	if s.Percent(s.rejects + s.requeues) {
		consume.Poison = &scenario.Poison{Every: s.Between(0, 3), Answer: s.refusal(), Laps: generate.Pick(s.Builder, 1, 2, 3, 3, 4, 5)}
	}
}

// refusal draws a way to turn a delivery down, with or without requeue as the odds have it.
func (s *storm) refusal() scenario.Answer {
	choices := []scenario.Answer{scenario.Reject, scenario.Nack, scenario.Nack, scenario.NackMultiple}
	if s.Weighted(s.rejects+1, s.requeues+1) == 1 {
		choices = []scenario.Answer{scenario.RejectRequeue, scenario.NackRequeue, scenario.NackRequeue, scenario.NackRequeueMultiple}
	}
	if !s.Has(feature.Nack) {
		return choices[0]
	}
	return generate.Pick(s.Builder, choices...)
}

// inspector counts queues while the others work, and at times purges one.
func (s *storm) inspector(purgePercent int) {
	at := generate.Place{Actor: "inspector"}
	for range s.Between(1, 3) {
		name := generate.Pick(s.Builder, s.queues...).name
		s.pause(at)
		if s.Percent(purgePercent) {
			s.Add(at, scenario.Step{Purge: &scenario.Purge{Queue: name}})
		} else {
			s.Add(at, scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: name, Passive: true}})
		}
	}
}
