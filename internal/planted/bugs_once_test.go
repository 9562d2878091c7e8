package planted_test

import (
	"fmt"
	"slices"
	"sync"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// strike lets a bug act on one of its chances in a whole run, and on no other.
type strike struct {
	mutex sync.Mutex
	// skip is how many chances go by first.
	skip int
	// victim names what was struck, in a way that does not depend on the run's prefix.
	victim string
}

// now reports whether this chance is the one.
func (s *strike) now(victim ...any) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.skip--; s.skip != -1 {
		return false
	}
	s.victim = fmt.Sprintln(victim...)
	return true
}

func (s *strike) struck() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.victim
}

// rareBug gives the hooks of a bug that strikes once.
type rareBug struct {
	name  string
	hooks func(*strike) []hook
}

func once(name string, change func(*strike) hook) rareBug {
	return rareBug{name, func(s *strike) []hook { return []hook{change(s)} }}
}

var rareBugs = []rareBug{
	once("a confirmed message is lost", losePublish(true)),
	once("an unconfirmed message is lost", losePublish(false)),
	once("a message is doubled", func(s *strike) hook {
		return request(func(h *hop, m *wire.BasicPublish) {
			if !h.confirming && !h.transactional && s.now(scenario.Identity(h.Content)) {
				h.after = append(h.after, h.Command)
			}
		})
	}),
	once("two publishes are swapped", swapPublishes),
	once("two deliveries are swapped", swapDeliveries),
	once("a confirm is swallowed", swallowConfirm),
	once("a confirm is doubled", func(s *strike) hook {
		return reply(func(h *hop, m *wire.BasicAck) {
			if s.now(h.Channel) {
				h.then(&wire.BasicAck{DeliveryTag: m.DeliveryTag})
			}
		})
	}),
	once("a return is swallowed", func(s *strike) hook {
		return reply(func(h *hop, _ *wire.BasicReturn) { h.dropped = s.now(scenario.Identity(h.Content)) })
	}),
	once("a delivery is swallowed", func(s *strike) hook {
		return reply(func(h *hop, _ *wire.BasicDeliver) { h.dropped = s.now(scenario.Identity(h.Content)) })
	}),
	once("a requeue is discarded", resettle(settlement{requeue: true}, &settlement{ack: true})),
	once("a dead letter is lost", resettle(settlement{}, &settlement{ack: true})),
	once("a rejected message comes back", resettle(settlement{}, &settlement{requeue: true})),
	once("an ack is lost", resettle(settlement{ack: true}, nil)),
	once("a closing channel loses a message", func(s *strike) hook {
		return request(func(h *hop, _ *wire.ChannelClose) {
			if len(h.unacked) > 0 && !h.transactional && s.now(scenario.Identity(h.unacked[0].content)) {
				h.first(&wire.BasicAck{DeliveryTag: h.unacked[0].tag})
			}
		})
	}),
	{"a binding is lost", loseBinding},
	once("a redelivery is not flagged", func(s *strike) hook {
		return forgetRedelivered(func(d *delivery) bool { return *d.redelivered && s.now(scenario.Identity(d.content)) })
	}),
	once("a property changes", func(s *strike) hook {
		return onDelivery(func(h *hop, _ *delivery) {
			if s.now(scenario.Identity(h.Content)) {
				h.Content.AppID = "forged"
			}
		})
	}),
}

// losePublish sends a message nowhere, which the broker confirms all the same.
func losePublish(confirming bool) func(*strike) hook {
	return func(s *strike) hook {
		return request(func(h *hop, m *wire.BasicPublish) {
			if h.confirming == confirming && s.now(scenario.Identity(h.Content)) {
				*m = wire.BasicPublish{RoutingKey: "nowhere"}
				h.Content.Headers = nil
			}
		})
	}
}

// resettle gives the oldest delivery of one kind of settlement another, or with nil none.
func resettle(from settlement, to *settlement) func(*strike) hook {
	return func(s *strike) hook {
		return onSettle(func(h *hop, got settlement) {
			if got.ack != from.ack || got.requeue != from.requeue || !s.now(scenario.Identity(got.covered[0].content), got.covered[0].deliveries) {
				return
			}
			h.settleEach(got.covered, func(i int, tag uint64) wire.Method {
				switch {
				case i > 0:
					return got.single(tag)
				case to == nil:
					return nil
				}
				return to.single(tag)
			})
		})
	}
}

// swapWithNext holds each command that may be swapped until the next one in its direction, which overtakes it if the
// two go the same way and the bug strikes.
func swapWithNext(toBroker bool, holds func(*hop) bool, swap func(first, second *wire.Command)) hook {
	held := map[*relay]*wire.Command{}
	return func(h *hop) {
		if h.toBroker != toBroker {
			return
		}
		first := held[h.relay]
		delete(held, h.relay)
		if first != nil {
			if first.Channel == h.Channel && first.Method.ID() == h.Method.ID() {
				swap(first, &h.Command)
			}
			h.before = append(h.before, *first)
		}
		if h.dropped = holds(h); h.dropped {
			held[h.relay] = new(h.Command)
		}
	}
}

func swapPublishes(s *strike) hook {
	holds := func(h *hop) bool { return h.Method.ID() == wire.IDBasicPublish && !h.confirming && s.struck() == "" }
	return swapWithNext(true, holds, func(first, second *wire.Command) {
		samePath := *first.Method.(*wire.BasicPublish) == *second.Method.(*wire.BasicPublish) && first.Content.Priority == second.Content.Priority
		if samePath && s.now(scenario.Identity(first.Content)) {
			first.Content, second.Content = second.Content, first.Content
		}
	})
}

func swapDeliveries(s *strike) hook {
	holds := func(h *hop) bool {
		return h.Method.ID() == wire.IDBasicDeliver && len(h.relay.down.splitter.Pending()) > 0 && s.struck() == ""
	}
	return swapWithNext(false, holds, func(first, second *wire.Command) {
		a, b := *first.Method.(*wire.BasicDeliver), *second.Method.(*wire.BasicDeliver)
		samePath := a.ConsumerTag == b.ConsumerTag && a.Exchange == b.Exchange && a.RoutingKey == b.RoutingKey && a.Redelivered == b.Redelivered
		if samePath && s.now(scenario.Identity(first.Content)) {
			first.Content, second.Content = second.Content, first.Content
		}
	})
}

// swallowConfirm confirms every publish by itself, so that no later confirm covers the one that is missing.
func swallowConfirm(s *strike) hook {
	type place struct {
		*channelState
		number uint64
	}
	judged := map[place]bool{}
	return func(h *hop) {
		var last uint64
		var multiple, acked bool
		switch m := h.Method.(type) {
		case *wire.ChannelOpenOk:
			for at := range judged {
				judged[at] = judged[at] && at.channelState != h.channelState
			}
		case *wire.BasicAck:
			last, multiple, acked = m.DeliveryTag, m.Multiple, true
		case *wire.BasicNack:
			last, multiple = m.DeliveryTag, m.Multiple
		}
		if h.dropped = !h.toBroker && last > 0; !h.dropped {
			return
		}
		for number := when(multiple, 1, last); number <= last; number++ {
			if at := (place{h.channelState, number}); !judged[at] {
				if judged[at] = true; !s.now(h.Channel, number) {
					h.then(settlement{ack: acked}.single(number))
				}
			}
		}
	}
}

// loseBinding makes an unbind of a bind, and answers as if it had not.
func loseBinding(s *strike) []hook {
	var victim *channelState
	return []hook{
		request(func(h *hop, m *wire.QueueBind) {
			same := func(b wire.QueueBind) bool { return b.Queue == m.Queue && b.Exchange == m.Exchange }
			exists := h.broker.queues[m.Queue] != nil && h.broker.exchanges[m.Exchange] != ""
			if exists && !m.NoWait && !slices.ContainsFunc(h.broker.bindings, same) && s.now(len(m.Queue), len(m.RoutingKey)) {
				h.Method, victim = &wire.QueueUnbind{Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, h.channelState
			}
		}),
		reply(func(h *hop, _ *wire.QueueUnbindOk) {
			if h.channelState == victim {
				h.Method, victim = &wire.QueueBindOk{}, nil
			}
		}),
	}
}
