package management

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
)

func isReserved(name string) bool { return name == "" || strings.HasPrefix(name, "amq.") }

func exportAll(r *request) (any, error) {
	export := r.export("cluster", func(row object) object { return row })
	maps.Copy(export, object{
		"original_cluster_name": r.broker.ClusterName(),
		"users":                 each(r.broker.Users(), describeUser), "permissions": each(r.broker.Permissions(), describePermission),
		"topic_permissions": []object{}, "global_parameters": []object{},
		"vhosts": each(r.broker.Vhosts(), func(v topology.Vhost) object {
			return pick(r.describeVhost(v), "name", "description", "tags", "metadata")
		}),
	})
	if name := r.broker.Profile().ClusterName; name != "" {
		export["global_parameters"] = []object{{"name": "cluster_name", "value": name}}
	}
	return export, nil
}

func exportVhost(r *request) (any, error) {
	v, exists := r.broker.Vhost(r.vhost())
	if !exists {
		return nil, badRequest("vhost_not_found")
	}
	export := r.export("single_virtual_host", func(row object) object {
		delete(row, "vhost")
		return row
	})
	export["original_vhost_name"] = v.Name
	maps.Copy(export, pick(r.describeVhost(v), "description", "metadata"))
	return export, nil
}

// export leaves out what belongs to the broker or to one connection.
func (r *request) export(format string, finish func(object) object) object {
	rows := map[string][]object{"policies": ordinary.rows(r)}
	add := func(section string, row object, keys ...string) {
		rows[section] = append(rows[section], pick(row, append(keys, "vhost", "arguments")...))
	}
	for _, vhost := range r.vhosts(true) {
		for _, p := range operator.in(r, vhost) {
			value := pick(describePolicy(p), "pattern", "definition", "priority", "apply-to")
			add("parameters", object{"vhost": vhost, "component": "operator_policy", "name": p.Name, "value": value}, "component", "name", "value")
		}
		exclusive := map[string]bool{}
		for _, q := range r.broker.QueuesIn(vhost) {
			if exclusive[q.Name] = q.Exclusive; !q.Exclusive {
				add("queues", describeQueue(q), "name", "durable", "auto_delete")
			}
		}
		for _, x := range r.broker.Exchanges(vhost) {
			if !isReserved(x.Name) {
				add("exchanges", describeExchange(x), "name", "type", "durable", "auto_delete", "internal")
			}
			for _, b := range r.broker.BindingsFrom(vhost, x.Name) {
				if b.ToExchange || !exclusive[b.Destination] {
					add("bindings", describeBinding(b), "source", "destination", "destination_type", "routing_key")
				}
			}
		}
	}
	export := object{
		"rabbit_version": r.version(), "rabbitmq_version": r.version(), "product_name": productName, "product_version": r.version(),
		"rabbitmq_definition_format": format,
	}
	for _, section := range []string{"policies", "parameters", "queues", "exchanges", "bindings"} {
		export[section] = each(rows[section], finish)
	}
	return export
}

// sections has each kind of entry after the kinds that it refers to.
var sections = []struct {
	key string
	// ofNode marks what an import into one vhost passes over.
	ofNode bool
	add    func(r *request, vhost string, f *fields) error
}{
	{"users", true, func(r *request, _ string, f *fields) error { return r.setUser(f.name("name"), f) }},
	{"vhosts", true, importVhost},
	{"permissions", true, func(r *request, vhost string, f *fields) error { return r.setPermission(f.text("user"), vhost, f) }},
	{"topic_permissions", true, func(*request, string, *fields) error { return notModelled("topic permissions") }},
	{"global_parameters", true, importGlobalParameter},
	{"exchanges", false, importExchange},
	{"policies", false, func(r *request, vhost string, f *fields) error { return ordinary.set(r, vhost, f.name("name"), f) }},
	{"parameters", false, importParameter},
	{"queues", false, importQueue},
	{"bindings", false, importBinding},
}

// importDefinitions adds to what is there, and stops at the first entry that it cannot add, as RabbitMQ does.
// Package definitions will not do: a file must stand alone, while these entries may refer to what the broker has.
func importDefinitions(r *request) (any, error) {
	_, intoOne := r.names["vhost"]
	if r.namesMissingVhost() {
		return nil, errNoVhost
	}
	if errors.Is(r.body.err, errNotJSON) {
		return nil, badRequest("failed_to_parse_json")
	}
	for _, section := range sections {
		entries := read[[]any](r.body, section.key, "a list")
		if intoOne && section.ofNode || r.body.err != nil {
			continue
		}
		for i, entry := range entries {
			values, isObject := entry.(map[string]any)
			if !isObject {
				continue
			}
			f := &fields{values: values}
			vhost := cmp.Or(r.vhost(), f.text("vhost"))
			if _, exists := r.broker.Vhost(vhost); !exists && !section.ofNode {
				return nil, badRequest("%s, entry %d: there is no vhost %.255q", section.key, i+1, vhost)
			}
			if err := section.add(r, vhost, f); err != nil {
				return nil, located(err, fmt.Sprintf("%s, entry %d: ", section.key, i+1))
			}
		}
	}
	return nil, r.body.err
}

func located(err error, where string) error {
	if refused, is := errors.AsType[*reply](err); is {
		body := refused.body.(object)
		return failure(refused.status, body["error"].(string), fmt.Sprint(where, body["reason"]))
	}
	return failure(http.StatusBadRequest, "bad_request", where+err.Error())
}

func importVhost(r *request, _ string, f *fields) error {
	// An export has the default queue type in the metadata only.
	delete(f.values, "default_queue_type")
	maps.Copy(f.values, f.object("metadata"))
	return r.setVhost(f.name("name"), f)
}

func importGlobalParameter(r *request, _ string, f *fields) error {
	switch name := f.text("name"); {
	case name == "cluster_name":
		r.broker.SetClusterName(f.name("value"))
	case !slices.Contains([]string{"cluster_tags", "internal_cluster_id", "imported_definition_hash"}, name):
		return notModelled("global parameters")
	}
	return f.err
}

func importParameter(r *request, vhost string, f *fields) error {
	if component := f.text("component"); component != "operator_policy" {
		return notModelled(fmt.Sprintf("parameters of the component %.100q", component))
	}
	name, value := f.name("name"), f.object("value")
	return operator.set(r, vhost, name, &fields{values: value, err: f.err})
}

// durable is true unless an entry says otherwise, unlike in a put.
func (f *fields) durable() bool { return !f.has("durable") || f.flag("durable") }

func importExchange(r *request, vhost string, f *fields) error {
	x := topology.Exchange{
		Vhost: vhost, Name: f.text("name"), Type: f.text("type"), Durable: f.durable(), AutoDelete: f.flag("auto_delete"),
		Internal: f.flag("internal"), Arguments: f.table("arguments"),
	}
	if _, exists := r.broker.Exchange(vhost, x.Name); exists || isReserved(x.Name) || f.err != nil {
		return f.err
	}
	return r.broker.Load(topology.Topology{Exchanges: []topology.Exchange{x}})
}

func importQueue(r *request, vhost string, f *fields) error {
	q := topology.Queue{Vhost: vhost, Name: f.name("name"), Durable: f.durable(), AutoDelete: f.flag("auto_delete"), Arguments: f.table("arguments")}
	if _, exists := r.broker.Queue(vhost, q.Name); exists || isReserved(q.Name) || f.err != nil {
		return f.err
	}
	return r.broker.Load(topology.Topology{Queues: []topology.Queue{q}})
}

func importBinding(r *request, vhost string, f *fields) error {
	f.require("source", "destination", "destination_type")
	b := topology.Binding{
		Vhost: vhost, Source: f.text("source"), Destination: f.text("destination"), ToExchange: f.text("destination_type") == "exchange",
		Key: f.text("routing_key"), Arguments: f.table("arguments"),
	}
	if f.err != nil || b.Source == "" {
		return f.err
	}
	return r.broker.Load(topology.Topology{Bindings: []topology.Binding{b}})
}
