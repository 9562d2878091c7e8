package survey

import (
	"context"
	"fmt"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

const queueTypeArgument = "x-queue-type"

// findQueueType declares a queue of no type, and then again with each type until the broker agrees.
func (s *Survey) findQueueType(p *probe) error {
	queue, err := p.declare("q")
	if err != nil {
		return err
	}
	// Cases need all three rights, and the declare has shown one.
	if _, err := p.call(&wire.QueuePurge{Queue: queue}); deniesAccess.MatchString(string(refusalOf(err))) {
		return err
	}
	for _, t := range []*topology.QueueType{topology.Classic, topology.Quorum, topology.Stream} {
		if _, err = p.declare("q", queueTypeArgument, t.Name); err == nil && t != topology.Classic {
			s.queueType = topology.Classic.Name
			s.note("the default queue type is %s, so each queue that names no type was declared as classic", t.Name)
		}
		if !strings.Contains(string(refusalOf(err)), queueTypeArgument) {
			break
		}
	}
	return err
}

// findStandIn asks whether the user may use the two exchanges that nearly every case does: the default one, and
// amq.direct for a round trip. To name a dead-letter exchange takes the same right as to publish to it.
func (s *Survey) findStandIn(p *probe) error {
	if !s.configurable {
		return nil
	}
	// The right to write is the last of the three to be shown. It is checked before the exchange is looked for.
	if _, err := p.call(&wire.QueueBind{Queue: p.name("q"), Exchange: p.name("none")}); err != nil && !refusalOf(err).hasCode(wire.NotFound) {
		return err
	}
	_, err := p.declare("letters", queueTypeArgument, topology.Classic.Name, deadLetterExchange, "")
	if err == nil {
		_, err = p.call(&wire.ExchangeDeclare{Exchange: roundTripExchange, Type: "direct", Passive: true})
	}
	if !deniesAccess.MatchString(string(refusalOf(err))) {
		return err
	}
	// It must outlive the probe, whose clean-up goes by the names under its own prefix.
	session, err := s.broker.Open(context.Background(), target.Setup{})
	if err != nil {
		return err
	}
	name := session.Prefix() + "default"
	session.Close()
	s.standIn = name
	if _, err := p.call(&wire.ExchangeDeclare{Exchange: name, Type: "direct", Durable: true}); err != nil {
		return err
	}
	s.info.DefaultExchangeStandIn = true
	s.note("the user may not use the default exchange or amq.direct, so a direct exchange under the prefix stood in for the default one")
	_, err = p.call(&wire.QueueBind{Queue: p.name("q"), Exchange: name, RoutingKey: "q"})
	return err
}

// findTuning takes the broker's offer in connection.tune as its configuration.
func (s *Survey) findTuning(p *probe) error {
	offer, usual := p.conn.Tune, &s.info.Profile
	var differences []string
	compare := func(name string, offered, expected uint32) {
		if offered != expected {
			differences = append(differences, fmt.Sprintf("%s %d in place of %d", name, offered, expected))
		}
	}
	compare("channel_max", uint32(offer.ChannelMax), uint32(usual.ChannelMax))
	compare("frame_max", offer.FrameMax, usual.FrameMax)
	compare("heartbeat", uint32(offer.Heartbeat), uint32(usual.Heartbeat))
	if s.configurable && len(differences) > 0 {
		usual.ChannelMax, usual.FrameMax, usual.Heartbeat, s.info.OwnTuning = offer.ChannelMax, offer.FrameMax, offer.Heartbeat, true
		s.note("the broker is set to offer %s, and was judged by that", strings.Join(differences, " and "))
	}
	return nil
}

// findDeprecated follows a broker on which deprecated features were denied, or permitted again. Only transient queues
// are refused in words. A global prefetch just stops being global, which without that evidence could be a bug.
func (s *Survey) findDeprecated(ctx context.Context, p *probe) error {
	if !s.configurable {
		return nil
	}
	_, err := p.call(&wire.QueueDeclare{Queue: p.name("transient"), Arguments: typed(topology.Classic)})
	permitted, rules := err == nil, &s.info.Profile
	if permitted == rules.TransientQueues || err != nil && !strings.Contains(string(refusalOf(err)), "deprecated") {
		return err
	}
	rules.TransientQueues = permitted
	features := "transient_nonexcl_queues"
	if found, _ := s.try(ctx, s.findGlobalPrefetch, topology.Classic); found != nil {
		rules.GlobalPrefetch, features = !rules.GlobalPrefetch, features+" and global_qos"
	}
	s.note("the broker differs from its release in whether it permits the deprecated %s, and was judged by that", features)
	return nil
}

// typed gives the arguments of a queue of a type. Further ones alternate keys and values.
func typed(t *topology.QueueType, arguments ...any) wire.Table {
	return wire.NewTable(arguments...).With(queueTypeArgument, t.Name)
}
