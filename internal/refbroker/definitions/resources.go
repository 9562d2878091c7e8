package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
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
	switch o.entry = exchange; {
	case topology.Predeclared(id.name):
	case !l.isNew(o, id):
	case strings.HasPrefix(id.name, reservedPrefix):
		l.leaveOut(&l.Ignored, o, "RabbitMQ imports no name that starts with %q", reservedPrefix)
	case slices.Contains(topology.PluginTypes, exchange.Type):
		// The broker that exported it had the plugin.
		_ = l.Topology.Enable(exchange.Type)
		l.loaded[id] = true
		l.Topology.Exchanges = append(l.Topology.Exchanges, exchange)
	case !slices.Contains(topology.ExchangeTypes, exchange.Type):
		l.leaveOut(&l.Omitted, o, "the type %q is not modelled, only %s", exchange.Type, strings.Join(topology.ExchangeTypes, ", "))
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
	switch o.entry = queue; {
	case id.name == "":
		o.fail("the name is empty")
	case !l.isNew(o, id):
	case strings.HasPrefix(id.name, reservedPrefix):
		l.leaveOut(&l.Ignored, o, "RabbitMQ imports no name that starts with %q", reservedPrefix)
	case topology.QueueTypeNamed(queueType) == nil:
		l.leaveOut(&l.Omitted, o, "the type %.100q is not modelled, only classic and quorum", queueType)
	default:
		if exclusive {
			l.warn(o, "is not exclusive here, since it has no owner")
		}
		l.warnOfArguments(o, queue.Arguments, isHonouredQueueArgument)
		l.loaded[id] = true
		l.Topology.Queues = append(l.Topology.Queues, queue)
	}
}

// settleQueueType returns the queue's type. RabbitMQ goes by the argument and the vhost's default, and never by the
// "type" field. That counts here only if the queue could not be declared without it.
func (l *loader) settleQueueType(o *object, queue *topology.Queue) string {
	listed := strings.ToLower(o.text("type", ""))
	if named, ok := wire.Lookup[string](queue.Arguments, argument.QueueType); ok {
		return named
	}
	byDefault := topology.Classic.Name
	if queue.Durable && !queue.AutoDelete {
		byDefault = cmp.Or(l.queueTypes[queue.Vhost], byDefault)
	}
	if listed == "" || listed == byDefault {
		return byDefault
	}
	p := profile.Default()
	if err := argument.CheckQueue(&p, argument.Resource{Kind: "queue", Name: queue.Name, Vhost: queue.Vhost}, topology.QueueTypeNamed(byDefault), queue.Arguments); err != nil {
		l.refused = append(l.refused, o.id.remark(`its "type" field is ignored: %v`, err).about(*queue))
		queue.Arguments = queue.Arguments.With(argument.QueueType, listed)
		return listed
	}
	ignored := o.id.remark(`it is %s, since RabbitMQ ignores the "type" field; give the argument %s`, byDefault, argument.QueueType)
	l.warn(o, "%s", ignored.Why)
	meant := *queue
	meant.Arguments = queue.Arguments.With(argument.QueueType, listed)
	l.Ignored = append(l.Ignored, ignored.about(meant))
	return byDefault
}

func isHonouredQueueArgument(key string) bool {
	key, prefixed := strings.CutPrefix(key, "x-")
	return prefixed && (slices.Contains(argumentOnlyKeys, key) || policy.HasEffect(key))
}

func (l *loader) warnOfArguments(o *object, arguments wire.Table, honoured func(key string) bool) {
	for _, field := range arguments {
		if !honoured(field.Key) {
			l.warn(o, "the argument %q has no effect here", field.Key)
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
	o.id, o.entry = resource{"binding", binding.Vhost, binding.Source}, binding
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
		l.leaveOut(&l.Omitted, o, "so was %s %q", end.kind, end.name)
	case end.kind == "exchange" && end.name != "" && !strings.HasPrefix(end.name, reservedPrefix):
		l.leaveOut(&l.refused, o, "the file lacks exchange %q (rabbitmqctl exports no internal exchange; the management plugin does)", end.name)
	default:
		l.leaveOut(&l.refused, o, "the file lacks %s %q", end.kind, end.name)
	}
	return false
}
