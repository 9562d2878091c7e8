package management

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/conform/conform/internal/refbroker/broker"
)

func connectionName(c broker.ConnInfo) string { return c.Addr + " -> " + c.LocalAddr }

func channelName(c broker.ConnInfo, number uint16) string {
	return fmt.Sprintf("%s (%d)", connectionName(c), number)
}

func hostAndPort(address string) (string, int) {
	parsed, _ := netip.ParseAddrPort(address)
	return parsed.Addr().Unmap().String(), int(parsed.Port())
}

func connectionDetails(c broker.ConnInfo) object {
	host, port := hostAndPort(c.Addr)
	return object{"name": connectionName(c), "peer_host": host, "peer_port": port}
}

// connections gives those that the path picks.
func (r *request) connections() []broker.ConnInfo {
	differs := func(part, value string) bool {
		wanted, named := r.names[part]
		return named && wanted != value
	}
	return slices.DeleteFunc(r.broker.Connections(), func(c broker.ConnInfo) bool {
		_, byChannel := r.names["channel"]
		isNamed := func(ch broker.ChannelInfo) bool { return channelName(c, ch.Number) == r.names["channel"] }
		return differs("vhost", c.Vhost) || differs("user", c.User) || differs("connection", connectionName(c)) ||
			byChannel && !slices.ContainsFunc(c.Channels, isNamed)
	})
}

func (r *request) visibleConnections() []broker.ConnInfo {
	return slices.DeleteFunc(r.connections(), func(c broker.ConnInfo) bool { return !r.monitors() && c.User != r.user.Name })
}

func (r *request) describeConnection(c broker.ConnInfo) object {
	host, port := hostAndPort(c.LocalAddr)
	row := object{
		"vhost": c.Vhost, "user": c.User, "node": nodeName, "type": "network", "protocol": "AMQP 0-9-1", "state": "running",
		"host": host, "port": port, "ssl": c.TLS, "auth_mechanism": c.Mechanism, "connected_at": int(c.Opened.UnixMilli()),
		"channels": len(c.Channels), "channel_max": int(c.Tune.ChannelMax), "frame_max": int(c.Tune.FrameMax), "timeout": int(c.Tune.Heartbeat),
		"client_properties": shown(c.Conn.Properties()),
	}
	maps.Copy(row, connectionDetails(c))
	if name := c.Conn.Name(); name != "" {
		row["user_provided_name"] = name
	}
	if c.Blocked {
		row["state"] = "blocked"
	} else if len(r.alarms()) > 0 {
		row["state"] = "blocking"
	}
	return row
}

func listConnections(r *request) (any, error) {
	return r.pages(each(r.visibleConnections(), r.describeConnection), "vhost", "name")
}

func listConnectionsOfUser(r *request) (any, error) {
	return r.pages(each(r.connections(), func(c broker.ConnInfo) object {
		return pick(r.describeConnection(c), "name", "vhost", "user", "node")
	}), "vhost", "name")
}

func showConnection(r *request) (any, error) {
	for _, c := range r.connections() {
		return r.describeConnection(c), nil
	}
	return nil, errNotFound
}

func closeConnections(r *request) (any, error) {
	for _, c := range r.connections() {
		c.Conn.ForceClose(cmp.Or(r.Header.Get("X-Reason"), "Closed via management plugin"))
	}
	return nil, nil
}

func describeChannel(c broker.ConnInfo, ch broker.ChannelInfo) object {
	return object{
		"name": channelName(c, ch.Number), "number": int(ch.Number), "vhost": c.Vhost, "user": c.User, "node": nodeName, "state": "running",
		"confirm": ch.Confirms, "transactional": ch.Transactional, "prefetch_count": ch.Prefetch, "consumer_count": ch.Consumers,
		"messages_unacknowledged": ch.Unacked, "messages_unconfirmed": ch.Unconfirmed, "connection_details": connectionDetails(c),
	}
}

func listChannels(r *request) (any, error) {
	rows, connections := []object{}, r.visibleConnections()
	if _, ofOne := r.names["connection"]; ofOne && len(connections) == 0 {
		return nil, errNotFound
	}
	for _, c := range connections {
		for _, ch := range c.Channels {
			rows = append(rows, describeChannel(c, ch))
		}
	}
	return r.pages(rows, "vhost", "name")
}

func showChannel(r *request) (any, error) {
	for _, c := range r.connections() {
		at := slices.IndexFunc(c.Channels, func(ch broker.ChannelInfo) bool { return channelName(c, ch.Number) == r.names["channel"] })
		row := describeChannel(c, c.Channels[at])
		row["consumer_details"] = describeConsumers(slices.DeleteFunc(c.Consumers, func(each broker.ConsumerInfo) bool {
			return each.Channel != c.Channels[at].Number
		}))
		return row, nil
	}
	return nil, errNotFound
}

func describeConsumers(consumers []broker.ConsumerInfo) []object {
	connections := map[*broker.Conn]broker.ConnInfo{}
	return each(consumers, func(consumer broker.ConsumerInfo) object {
		c, known := connections[consumer.Conn]
		if !known {
			c = consumer.Conn.Info()
			connections[consumer.Conn] = c
		}
		channel := connectionDetails(c)
		maps.Copy(channel, object{
			"name": channelName(c, consumer.Channel), "number": int(consumer.Channel), "connection_name": connectionName(c), "user": c.User, "node": nodeName,
		})
		status := "up"
		if consumer.Waiting {
			status = "waiting"
		} else if consumer.SingleActive {
			status = "single_active"
		}
		return object{
			"consumer_tag": consumer.Tag, "queue": object{"name": consumer.Queue, "vhost": c.Vhost}, "channel_details": channel,
			"ack_required": !consumer.NoAck, "exclusive": consumer.Exclusive, "prefetch_count": consumer.Prefetch,
			"active": !consumer.Waiting, "activity_status": status, "arguments": shown(consumer.Arguments),
		}
	})
}

func listConsumers(r *request) (any, error) {
	var consumers []broker.ConsumerInfo
	for _, c := range r.visibleConnections() {
		consumers = append(consumers, c.Consumers...)
	}
	return r.list(describeConsumers(consumers), "queue.vhost", "queue.name", "consumer_tag")
}
