package planted_test

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

type bug struct {
	name        string
	conditional bool
	hooks       []hook
}

func always(name string, hooks ...hook) bug    { return bug{name, false, hooks} }
func sometimes(name string, hooks ...hook) bug { return bug{name, true, hooks} }

func allBugs() []bug {
	return slices.Concat(routingBugs, deadLetterBugs, ttlBugs, priorityBugs, requeueBugs, consumerBugs,
		confirmBugs, queueBugs, contentBugs, protocolBugs, durabilityBugs)
}

// hook may change a command on its way.
type hook func(*hop)

// hop is one command between a client and the broker. The state is that before the command.
type hop struct {
	wire.Command
	*channelState
	broker   *brokerState
	relay    *relay
	toBroker bool

	// misread means that another bug has already noted what was published.
	dropped, misread bool
	before, after    []wire.Command
	// frameMax is what the body is cut to.
	frameMax int
}

func request[M wire.Method](change func(*hop, M)) hook { return onMethod(true, change) }
func reply[M wire.Method](change func(*hop, M)) hook   { return onMethod(false, change) }

func onMethod[M wire.Method](toBroker bool, change func(*hop, M)) hook {
	return func(h *hop) {
		if method, ok := h.Method.(M); ok && h.toBroker == toBroker {
			change(h, method)
		}
	}
}

// onDelivery sees basic.deliver and basic.get-ok.
func onDelivery(change func(*hop, *delivery)) hook {
	return func(h *hop) {
		if d := h.delivery(h.Command, h.broker); d != nil {
			change(h, d)
		}
	}
}

// onQueueArguments replaces the arguments of each queue.declare.
func onQueueArguments(change func(wire.Table) wire.Table) hook {
	return request(func(_ *hop, m *wire.QueueDeclare) { m.Arguments = change(m.Arguments) })
}

// ignoreArgument drops a queue argument wherever the others are also given.
func ignoreArgument(key string, beside ...string) hook {
	return onQueueArguments(func(args wire.Table) wire.Table {
		if has(args, beside...) {
			return args.Without(key)
		}
		return args
	})
}

// misreadArgument changes the number that a queue argument has.
func misreadArgument(key string, change func(int64) int64) hook {
	return onQueueArguments(func(args wire.Table) wire.Table {
		if n, ok := args.Int(key); ok && n >= 0 {
			return args.With(key, change(n))
		}
		return args
	})
}

func has(table wire.Table, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { _, found := table.Get(key); return !found })
}

// onBinding changes the key and arguments of each bind and unbind, on exchanges of one type.
func onBinding(exchangeType string, change func(key *string, args *wire.Table)) hook {
	return func(h *hop) {
		apply := func(source string, key *string, args *wire.Table) {
			if h.broker.exchanges[source] == exchangeType {
				change(key, args)
			}
		}
		switch m := h.Method.(type) {
		case *wire.QueueBind:
			apply(m.Exchange, &m.RoutingKey, &m.Arguments)
		case *wire.QueueUnbind:
			apply(m.Exchange, &m.RoutingKey, &m.Arguments)
		case *wire.ExchangeBind:
			apply(m.Source, &m.RoutingKey, &m.Arguments)
		case *wire.ExchangeUnbind:
			apply(m.Source, &m.RoutingKey, &m.Arguments)
		}
	}
}

// misreadProperties makes the broker act on other properties than were published. Consumers still see the
// priority, delivery mode and expiration that were.
func misreadProperties(change func(*hop, *wire.BasicPublish, *wire.Properties)) hook {
	return func(h *hop) {
		if h.Content == nil {
			return
		}
		p := &h.Content.Properties
		if m, isPublish := h.Method.(*wire.BasicPublish); isPublish {
			if !h.misread {
				h.broker.message(h.Content).published, h.misread = new(*p), true
			}
			change(h, m, p)
		} else if was := h.broker.message(h.Content).published; was != nil {
			p.Priority, p.DeliveryMode = was.Priority, was.DeliveryMode
			p.Blank = p.Blank&^wire.FlagPriority | was.Blank&wire.FlagPriority
			if !has(p.Headers, "x-death") {
				p.Expiration = was.Expiration
			}
		}
	}
}

func (h *hop) first(method wire.Method) {
	h.before = append(h.before, wire.Command{Channel: h.Channel, Method: method})
}

func (h *hop) then(method wire.Method) {
	h.after = append(h.after, wire.Command{Channel: h.Channel, Method: method})
}

// aside follows the command with a request on a channel that the client knows nothing of.
func (h *hop) aside(method wire.Method, content *wire.Content) {
	if !h.relay.asideOpen {
		h.relay.asideOpen = true
		h.after = append(h.after, wire.Command{Channel: asideChannel, Method: &wire.ChannelOpen{}})
	}
	h.after = append(h.after, wire.Command{Channel: asideChannel, Method: method, Content: content})
}

// settlement is an ack, nack or reject in one shape.
type settlement struct {
	ack, multiple, requeue bool
	// covered are the deliveries that it settles, oldest first.
	covered []*delivery
}

// onSettle sees each valid ack, nack and reject.
func onSettle(change func(*hop, settlement)) hook {
	return func(h *hop) {
		if s := h.settlement(h.Method); h.toBroker && len(s.covered) > 0 {
			change(h, s)
		}
	}
}

// settleEach replaces the command by one settlement for each delivery. A nil method leaves that one unsettled.
func (h *hop) settleEach(deliveries []*delivery, method func(i int, tag uint64) wire.Method) {
	h.dropped = true
	for i, d := range deliveries {
		if m := method(i, d.tag); m != nil {
			h.then(m)
		}
	}
}

func (s settlement) single(tag uint64) wire.Method {
	if s.ack {
		return &wire.BasicAck{DeliveryTag: tag}
	}
	return &wire.BasicNack{DeliveryTag: tag, Requeue: s.requeue}
}

// loseWhere turns the return or rejection of some deliveries into an ack.
func loseWhere(requeue bool, lost func(*delivery) bool) hook {
	return onSettle(func(h *hop, s settlement) {
		if s.ack || s.requeue != requeue || !slices.ContainsFunc(s.covered, lost) {
			return
		}
		h.settleEach(s.covered, func(i int, tag uint64) wire.Method {
			if lost(s.covered[i]) {
				return &wire.BasicAck{DeliveryTag: tag}
			}
			return s.single(tag)
		})
	})
}
