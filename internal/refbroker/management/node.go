package management

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/refbroker/broker"
)

const (
	nodeName = "rabbit@conform"
	// Clients switch features on by this name, as they do in the AMQP handshake.
	productName = "RabbitMQ"
)

func version(r *request) (any, error) { return r.version(), nil }

func (r *request) version() string { return r.broker.Profile().Release.String() }

func overview(r *request) (any, error) {
	var exchanges, ready, unacked, channels, consumers int
	vhosts := r.vhosts(r.monitors())
	for _, vhost := range vhosts {
		exchanges += len(r.broker.Exchanges(vhost))
	}
	queues, connections := r.queuesOf(vhosts), r.visibleConnections()
	for _, q := range queues {
		ready, unacked = ready+q.Ready, unacked+q.Unacked
	}
	for _, c := range connections {
		channels, consumers = channels+len(c.Channels), consumers+len(c.Consumers)
	}
	totals := object{"queues": len(queues), "exchanges": exchanges, "connections": len(connections), "channels": channels}
	row := object{
		"product_name": productName, "product_version": r.version(), "rabbitmq_version": r.version(), "management_version": r.version(),
		"cluster_name": r.broker.ClusterName(), "default_queue_type": r.defaultQueueType(), "rates_mode": "none",
		"exchange_types": each(r.broker.ExchangeTypes(), func(name string) object { return object{"name": name, "enabled": true} }),
		"object_totals":  totals,
		"queue_totals":   object{"messages": ready + unacked, "messages_ready": ready, "messages_unacknowledged": unacked},
		"message_stats":  object{},
	}
	if r.monitors() {
		row["node"], row["listeners"], totals["consumers"] = nodeName, r.listeners(), consumers
	}
	return row, nil
}

func (r *request) listeners() []object {
	describe := func(protocol string, address any, secure bool) object {
		host, port := hostAndPort(fmt.Sprint(address))
		return object{"node": nodeName, "protocol": protocol, "ip_address": host, "port": port, "tls": secure}
	}
	protocol := "amqp"
	if r.api.TLS {
		protocol = "amqp/ssl"
	}
	own, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return []object{describe(protocol, r.api.AMQP, r.api.TLS), describe("http", own, false)}
}

func showClusterName(r *request) (any, error) { return object{"name": r.broker.ClusterName()}, nil }

func setClusterName(r *request) (any, error) {
	if err := administrators(r); err != nil {
		return nil, err
	}
	r.body.require("name")
	if name := r.body.name("name"); r.body.err == nil {
		r.broker.SetClusterName(name)
	}
	return nil, r.body.err
}

func (r *request) describeNode() object {
	return object{
		"name": nodeName, "type": "disc", "running": true, "being_drained": false, "partitions": []string{},
		"mem_alarm": r.broker.Alarmed(broker.MemoryAlarm), "disk_free_alarm": r.broker.Alarmed(broker.DiskAlarm),
	}
}

func listNodes(r *request) (any, error) { return r.list([]object{r.describeNode()}) }

func showNode(r *request) (any, error) {
	if r.names["node"] != nodeName {
		return nil, errNotFound
	}
	return r.describeNode(), nil
}

func healthy(*request) (any, error) { return object{"status": "ok"}, nil }

func unhealthy(reason string, details object) error {
	details["status"], details["reason"] = "failed", reason
	return &reply{status: http.StatusServiceUnavailable, body: details}
}

func checkAliveness(r *request) (any, error) {
	if !r.vhostExists() {
		return nil, errNotFound
	}
	return object{"status": "ok"}, r.onChannel(func(*broker.Direct) error { return nil })
}

func checkQuorum(*request) (any, error) {
	return object{"status": "ok", "reason": "single node cluster"}, nil
}

func (r *request) alarms() (alarms []object) {
	for alarm, resource := range []string{broker.MemoryAlarm: "memory", broker.DiskAlarm: "disk"} {
		if r.broker.Alarmed(broker.Alarm(alarm)) {
			alarms = append(alarms, object{"node": nodeName, "resource": resource})
		}
	}
	return alarms
}

func checkAlarms(where string) handler {
	return func(r *request) (any, error) {
		if alarms := r.alarms(); len(alarms) > 0 {
			return nil, unhealthy("There are alarms in effect "+where, object{"alarms": alarms})
		}
		return healthy(r)
	}
}

func (r *request) ofListeners(key string) (values []any) {
	for _, listener := range r.listeners() {
		values = append(values, listener[key])
	}
	return values
}

func checkPort(r *request) (any, error) {
	ports := r.ofListeners("port")
	switch port, err := strconv.Atoi(r.names["port"]); {
	case err != nil:
		return nil, badRequest("Invalid port")
	case !slices.Contains(ports, any(port)):
		return nil, unhealthy("No active listener", object{"missing": port, "ports": ports})
	default:
		return object{"status": "ok", "port": port}, nil
	}
}

var protocolAliases = map[string]string{"amqp091": "amqp", "amqp0-9-1": "amqp", "amqp0.9.1": "amqp", "amqps": "amqp/ssl", "management": "http"}

func checkProtocols(r *request) (any, error) {
	protocols := r.ofListeners("protocol")
	var missing []string
	for name := range strings.SplitSeq(strings.ToLower(r.names["protocols"]), ",") {
		if usual, isAlias := protocolAliases[name]; isAlias {
			name = usual
		}
		if !slices.Contains(protocols, any(name)) {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return nil, unhealthy("No active listener", object{"missing": missing, "protocols": protocols})
	}
	return object{"status": "ok", "protocols": protocols}, nil
}
