package management

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

func describeBinding(b topology.Binding) object {
	row := object{
		"vhost": b.Vhost, "source": b.Source, "destination": b.Destination, "destination_type": "queue", "routing_key": b.Key,
		"arguments": shown(b.Arguments), "properties_key": propertiesKey(b),
	}
	if b.ToExchange {
		row["destination_type"] = "exchange"
	}
	return row
}

// propertiesKey tells the bindings between two ends apart: the key, and after a ~ a hash of any arguments.
func propertiesKey(b topology.Binding) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	switch {
	case len(b.Arguments) > 0:
		// They encoded when they were bound.
		encoded, _ := wire.AppendTable(nil, b.Arguments.Sorted())
		return key + "~" + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(encoded)))
	case key == "":
		return "~"
	}
	return key
}

func (r *request) listOfBindings(bindings []topology.Binding) (any, error) {
	return r.list(each(bindings, describeBinding), "vhost", "source", "destination", "routing_key", "properties_key")
}

// impliedBinding is the one that each queue has to the default exchange.
func impliedBinding(vhost, queue string) topology.Binding {
	return topology.Binding{Vhost: vhost, Destination: queue, Key: queue}
}

func (r *request) bindingsFrom(vhost, exchange string) []topology.Binding {
	bindings := r.broker.BindingsFrom(vhost, exchange)
	if exchange == "" {
		for _, q := range r.broker.QueuesIn(vhost) {
			bindings = append(bindings, impliedBinding(vhost, q.Name))
		}
	}
	return bindings
}

func (r *request) bindingsIn(vhosts []string) (bindings []topology.Binding) {
	for _, vhost := range vhosts {
		for _, x := range r.broker.Exchanges(vhost) {
			bindings = append(bindings, r.bindingsFrom(vhost, x.Name)...)
		}
	}
	return bindings
}

func listBindings(r *request) (any, error) {
	return r.listOfBindings(r.bindingsIn(r.vhosts(r.administers())))
}

func listBindingsFromExchange(r *request) (any, error) {
	return r.listOfBindings(r.bindingsFrom(r.vhost(), r.names["exchange"]))
}

func listBindingsToExchange(r *request) (any, error) {
	return r.listOfBindings(r.broker.BindingsTo(r.vhost(), r.names["exchange"], true))
}

// listBindingsToQueue gives the implied binding even of a queue that is missing, as RabbitMQ does.
func listBindingsToQueue(r *request) (any, error) {
	queue := r.names["queue"]
	return r.listOfBindings(append(r.broker.BindingsTo(r.vhost(), queue, false), impliedBinding(r.vhost(), queue)))
}

// ends gives a binding with the source and the destination of the path.
func (r *request) ends() topology.Binding {
	b := topology.Binding{Vhost: r.vhost(), Source: r.names["exchange"]}
	if b.Destination, b.ToExchange = r.names["destination"]; !b.ToExchange {
		b.Destination = r.names["queue"]
	}
	return b
}

func (r *request) bindingsBetween() []topology.Binding {
	ends := r.ends()
	bindings := r.broker.BindingsTo(ends.Vhost, ends.Destination, ends.ToExchange)
	if _, exists := r.queue(); exists {
		bindings = append(bindings, impliedBinding(ends.Vhost, ends.Destination))
	}
	return slices.DeleteFunc(bindings, func(b topology.Binding) bool { return b.Source != ends.Source })
}

func listBindingsBetween(r *request) (any, error) { return r.listOfBindings(r.bindingsBetween()) }

func (r *request) binding() (topology.Binding, bool) {
	// A key is escaped once in a properties_key and again in a path, but clients often leave one of the two out.
	wanted, hash, _ := strings.Cut(r.names["key"], "~")
	if unescaped, err := url.QueryUnescape(wanted); err == nil {
		wanted = unescaped
	}
	for _, b := range r.bindingsBetween() {
		if _, its, _ := strings.Cut(propertiesKey(b), "~"); b.Key == wanted && its == hash {
			return b, true
		}
	}
	return topology.Binding{}, false
}

func showBinding(r *request) (any, error) {
	b, exists := r.binding()
	return found(b, exists, describeBinding)
}

func bind(r *request) (any, error) {
	b := r.ends()
	b.Key, b.Arguments = r.body.text("routing_key"), r.body.table("arguments")
	var method wire.Method = &wire.QueueBind{Exchange: b.Source, Queue: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments}
	if b.ToExchange {
		method = &wire.ExchangeBind{Source: b.Source, Destination: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments}
	}
	if _, err := r.perform(method); err != nil {
		return nil, err
	}
	location := url.QueryEscape(b.Destination) + "/" + url.QueryEscape(propertiesKey(b))
	return nil, &reply{status: http.StatusCreated, header: [2]string{"Location", location}}
}

func unbind(r *request) (any, error) {
	b, _ := r.binding()
	if b.ToExchange {
		return r.perform(&wire.ExchangeUnbind{Source: b.Source, Destination: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments})
	}
	return r.perform(&wire.QueueUnbind{Exchange: b.Source, Queue: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments})
}
