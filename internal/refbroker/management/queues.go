package management

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var errAccessRefused = notAuthorised("Access refused.")

// onChannel gives work a channel of the user's in the path's vhost, unless the body has a mistake.
func (r *request) onChannel(work func(*broker.Direct) error) error {
	if !r.vhostExists() {
		return errNoVhost
	}
	if r.body.err != nil {
		return r.body.err
	}
	channel, err := r.broker.OpenDirect(r.user.Name, r.vhost())
	if err != nil {
		return errAccessRefused
	}
	defer channel.Close()
	return work(channel)
}

// perform does what a client of the user's could do with the method.
func (r *request) perform(method wire.Method) (any, error) {
	err := r.onChannel(func(channel *broker.Direct) error {
		_, err := channel.Call(method)
		return err
	})
	switch refused, _ := errors.AsType[broker.Refused](err); refused.Code {
	case wire.NotFound:
		return nil, failure(http.StatusNotFound, "not_found", refused.Text)
	case wire.NotImplemented:
		return nil, failure(http.StatusNotImplemented, "not_implemented", refused.Text)
	case wire.AccessRefused, wire.NotAllowed:
		return nil, errAccessRefused
	}
	return nil, err
}

func describeQueue(q broker.QueueInfo) object {
	return withPolicies(object{
		"vhost": q.Vhost, "name": q.Name, "type": q.Type, "durable": q.Durable, "auto_delete": q.AutoDelete, "exclusive": q.Exclusive,
		"arguments": shown(q.Arguments), "node": nodeName, "state": "running", "consumers": len(q.Consumers),
		"messages": q.Ready + q.Unacked, "messages_ready": q.Ready, "messages_unacknowledged": q.Unacked,
		"effective_policy_definition": shown(q.Policies.Definition()),
	}, q.Policies)
}

func (r *request) queuesOf(vhosts []string) (queues []broker.QueueInfo) {
	for _, vhost := range vhosts {
		queues = append(queues, r.broker.QueuesIn(vhost)...)
	}
	return queues
}

func listQueues(r *request) (any, error) {
	return r.pages(each(r.queuesOf(r.vhosts(r.administers())), describeQueue), "vhost", "name")
}

func (r *request) queue() (broker.QueueInfo, bool) {
	return r.broker.Queue(r.vhost(), r.names["queue"])
}

func showQueue(r *request) (any, error) {
	q, exists := r.queue()
	return found(q, exists, func(q broker.QueueInfo) object {
		row := describeQueue(q)
		row["consumer_details"] = describeConsumers(q.Consumers)
		if q.Owner != nil {
			row["owner_pid_details"] = connectionDetails(q.Owner.Info())
		}
		return row
	})
}

func putQueue(r *request) (any, error) {
	f := r.body
	// With no connection to own it, an exclusive queue is only transient.
	durable := f.flag("durable") && !f.flag("exclusive")
	return r.perform(&wire.QueueDeclare{Queue: r.names["queue"], Durable: durable, AutoDelete: f.flag("auto_delete"), Arguments: f.table("arguments")})
}

func deleteQueue(r *request) (any, error) {
	return r.perform(&wire.QueueDelete{Queue: r.names["queue"], IfUnused: r.query.Get("if-unused") == "true", IfEmpty: r.query.Get("if-empty") == "true"})
}

func purgeQueue(r *request) (any, error) {
	if _, exists := r.queue(); !exists {
		return nil, errNotFound
	}
	return r.perform(&wire.QueuePurge{Queue: r.names["queue"]})
}

func describeExchange(x broker.ExchangeInfo) object {
	return withPolicies(object{
		"vhost": x.Vhost, "name": x.Name, "type": x.Type, "durable": x.Durable, "auto_delete": x.AutoDelete, "internal": x.Internal,
		"arguments": shown(x.Arguments),
	}, x.Policies)
}

func listExchanges(r *request) (any, error) {
	return r.pages(r.inVhosts(func(vhost string) []object { return each(r.broker.Exchanges(vhost), describeExchange) }), "vhost", "name")
}

func (r *request) exchange() (broker.ExchangeInfo, bool) {
	return r.broker.Exchange(r.vhost(), r.names["exchange"])
}

func showExchange(r *request) (any, error) {
	x, exists := r.exchange()
	return found(x, exists, describeExchange)
}

func putExchange(r *request) (any, error) {
	f := r.body
	return r.perform(&wire.ExchangeDeclare{
		Exchange: r.names["exchange"], Type: cmp.Or(f.text("type"), topology.Direct), Durable: f.flag("durable"),
		AutoDelete: f.flag("auto_delete"), Internal: f.flag("internal"), Arguments: f.table("arguments"),
	})
}

func deleteExchange(r *request) (any, error) {
	return r.perform(&wire.ExchangeDelete{Exchange: r.names["exchange"], IfUnused: r.query.Get("if-unused") == "true"})
}
