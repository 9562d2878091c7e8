package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

const (
	defaultVhost   = "/"
	reservedPrefix = "amq."
)

type vhost struct {
	broker    *Broker
	name      string
	described topology.Vhost
	// exchanges gains a predeclared one when it is first used.
	exchanges     map[string]*exchange
	queues        map[string]*queue
	replyChannels map[string]*channel
	policies      policy.Set
}

func (b *Broker) addVhost(name string) *vhost {
	if b.vhosts[name] == nil {
		b.vhosts[name] = &vhost{
			broker: b, name: name, described: topology.Vhost{Name: name},
			exchanges: map[string]*exchange{}, queues: map[string]*queue{},
		}
	}
	return b.vhosts[name]
}

// inKeyOrder lists a map's values, so that its own order never shows.
func inKeyOrder[K cmp.Ordered, V any](m map[K]V) []V {
	if len(m) == 0 {
		return nil
	}
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	values := make([]V, len(keys))
	for i, key := range keys {
		values[i] = m[key]
	}
	return values
}

func (v *vhost) queueResource(name string) argument.Resource {
	return argument.Resource{Kind: "queue", Name: name, Vhost: v.name}
}

func (v *vhost) exchangeResource(name string) argument.Resource {
	return argument.Resource{Kind: "exchange", Name: name, Vhost: v.name}
}

// exchange returns nil if there is none of that name.
func (v *vhost) exchange(name string) *exchange {
	if x := v.exchanges[name]; x != nil {
		return x
	}
	exchangeType, internal := topology.StandardExchanges[name], false
	switch {
	case name == "":
		exchangeType = topology.Direct
	case name == topology.TraceExchange, name == topology.LogExchange && v.name == v.broker.config.Logins.Vhost && v.broker.profile.LogExchange:
		exchangeType, internal = topology.Topic, true
	case exchangeType == "":
		return nil
	}
	return v.addExchange(&wire.ExchangeDeclare{Exchange: name, Type: exchangeType, Durable: true, Internal: internal})
}

func (v *vhost) addExchange(m *wire.ExchangeDeclare) *exchange {
	x := &exchange{
		vhost: v, name: m.Exchange, exchangeType: m.Type, matching: matchingOf(m), durable: m.Durable, autoDelete: m.AutoDelete,
		internal: m.Internal, arguments: m.Arguments, reusesName: v.broker.tracing.deleted[m.Exchange],
	}
	x.configure()
	v.exchanges[x.name] = x
	return x
}

// addQueue makes a queue from a declare that has passed every check.
func (v *vhost) addQueue(name string, queueType *topology.QueueType, m *wire.QueueDeclare, owner *Conn) *queue {
	b := v.broker
	var q *queue
	if queueType == topology.Quorum {
		quorum := &quorumQueue{rules: &b.profile.Quorum}
		q, quorum.kind = &quorum.queue, quorum
		q.ready.Weighted, q.ready.CountsProperties = quorum.weighsPriorities(), quorum.rules.CountsPropertyBytes
	} else {
		classic := new(classicQueue)
		q, classic.kind = &classic.queue, classic
	}
	q.broker, q.vhost, q.name, q.queueType, q.serial = b, v, name, queueType, b.nextSerial()
	q.durable, q.autoDelete, q.owner, q.arguments = m.Durable, m.AutoDelete, owner, m.Arguments
	if v.queues[name] = q; owner != nil {
		owner.exclusive.Add(q)
	}
	q.configure(v.policiesFor(name, queueType))
	return q
}
