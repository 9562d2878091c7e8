package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

// argumentOnlyKeys are the queue arguments that no policy can set.
var argumentOnlyKeys = []string{"queue-type", "max-priority", "single-active-consumer"}

const reservedPrefix = "amq."

func (l *loader) addExchange(o *object) {
	id := l.identify(o, "exchange")
	exchange := topology.Exchange{
		Vhost: id.vhost, Name: id.name, Type: strings.ToLower(o.name("type")), Durable: o.flag("durable", true),
		AutoDelete: o.flag("auto_delete", false), Internal: o.flag("internal", false), Arguments: o.table("arguments"),
	}
	switch {
	case topology.Predeclared(id.name):
	case !l.isNew(o, id):
	case strings.HasPrefix(id.name, reservedPrefix):
		l.leaveOut(o, "RabbitMQ imports no name that starts with %q", reservedPrefix)
	case !slices.Contains(topology.ExchangeTypes, exchange.Type):
		l.leaveOut(o, "the type %q is not modelled, only %s", exchange.Type, strings.Join(topology.ExchangeTypes, ", "))
	default:
		l.warnOfArguments(o, exchange.Arguments, func(key string) bool { return key == "alternate-exchange" })
		l.loaded[id] = true
		l.Topology.Exchanges = append(l.Topology.Exchanges, exchange)
	}
}

func (l *loader) addQueue(o *object) {
	id := l.identify(o, "queue")
	queue := topology.Queue{
		Vhost: id.vhost, Name: id.name, Durable: o.flag("durable", true),
		AutoDelete: o.flag("auto_delete", false), Arguments: o.table("arguments"),
	}
	queueType := l.settleQueueType(o, &queue)
	exclusive := o.flag("exclusive", false)
	switch {
	case id.name == "":
		o.fail("the name is empty")
	case !l.isNew(o, id):
	case strings.HasPrefix(id.name, reservedPrefix):
		l.leaveOut(o, "RabbitMQ imports no name that starts with %q", reservedPrefix)
	case topology.QueueTypeNamed(queueType) == nil:
		l.leaveOut(o, "the type %.100q is not modelled, only classic and quorum", queueType)
	default:
		if exclusive {
			l.warn(o, "is not exclusive here, since it has no owner")
		}
		l.warnOfArguments(o, queue.Arguments, isHonouredQueueArgument)
		l.loaded[id] = true
		l.Topology.Queues = append(l.Topology.Queues, queue)
	}
}

// settleQueueType returns the queue's type. A queue that is older than its vhost's default type has its own only in
// the "type" field, which then becomes an argument.
func (l *loader) settleQueueType(o *object, queue *topology.Queue) string {
	const key = "x-queue-type"
	listed := strings.ToLower(o.text("type", ""))
	if argument, ok := wire.Lookup[string](queue.Arguments, key); ok {
		return argument
	}
	byDefault := cmp.Or(l.queueTypes[queue.Vhost], "classic")
	if listed == "" || listed == byDefault {
		return byDefault
	}
	queue.Arguments = queue.Arguments.With(key, listed)
	return listed
}

func isHonouredQueueArgument(key string) bool {
	key, prefixed := strings.CutPrefix(key, "x-")
	return prefixed && (slices.Contains(argumentOnlyKeys, key) || broker.HonoursPolicyKey(key))
}

func (l *loader) warnOfArguments(o *object, arguments wire.Table, honoured func(key string) bool) {
	for _, argument := range arguments {
		if !honoured(argument.Key) {
			l.warn(o, "the argument %q has no effect here", argument.Key)
		}
	}
}

func (l *loader) addBinding(o *object) {
	binding := topology.Binding{
		Vhost: l.vhostOf(o), Source: o.name("source"), Destination: o.name("destination"),
		Key: o.short("routing_key", o.text("routing_key", "")), Arguments: o.table("arguments"),
	}
	kind := o.choice("destination_type", "queue", "exchange")
	binding.ToExchange = kind == "exchange"
	o.ignore("properties_key")
	if o.err != nil {
		return
	}
	o.title = fmt.Sprintf("binding of %s %q to exchange %q in vhost %q", kind, binding.Destination, binding.Source, binding.Vhost)
	if binding.Source == "" && !binding.ToExchange && binding.Key == binding.Destination {
		return // Every queue has this binding.
	}
	if l.exists(o, resource{"exchange", binding.Vhost, binding.Source}) && l.exists(o, resource{kind, binding.Vhost, binding.Destination}) {
		l.Topology.Bindings = append(l.Topology.Bindings, binding)
	}
}

// exists reports whether one end of a binding is there, and otherwise leaves the binding out.
func (l *loader) exists(o *object, end resource) bool {
	loaded, defined := l.loaded[end]
	switch {
	case loaded || end.kind == "exchange" && (end.name == topology.TraceExchange || topology.StandardExchanges[end.name] != ""):
		return true
	case defined:
		l.leaveOut(o, "so was %s %q", end.kind, end.name)
	case end.kind == "exchange" && end.name != "" && !strings.HasPrefix(end.name, reservedPrefix):
		l.leaveOut(o, "the file lacks exchange %q (rabbitmqctl exports no internal exchange; the management plugin does)", end.name)
	default:
		l.leaveOut(o, "the file lacks %s %q", end.kind, end.name)
	}
	return false
}
