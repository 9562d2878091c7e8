package requests

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
)

// Conn is one socket.
type Conn struct {
	// End is when the broker dealt with the connection's end.
	End bound.Span
	// Disturbed means that a fault or an outage hit it, so that the broker may have ended it at any time.
	Disturbed bool
	// Heartbeats means that the broker may drop it for being silent.
	Heartbeats bool
	// HearsCancels means that the client asked to be told when the broker cancels a consumer.
	HearsCancels bool
	// Dropped is the event at which the open connection broke with no close from either side, or 0.
	Dropped int

	channels map[uint16]*Channel
	// lingering are the numbers of the channels that the broker closed, until each is opened again.
	lingering []uint16
	// limitSpansChannels means that the client asked for a prefetch limit that may be the connection's.
	limitSpansChannels              bool
	opened, closing, ended, blocked bool
	ending                          bound.Span
	// alive is the latest moment at which the broker surely had the connection.
	alive bound.Moment
}

func (d *Log) conn(number int) *Conn {
	for len(d.Conns) < max(number, 1) {
		d.Conns = append(d.Conns, &Conn{channels: map[uint16]*Channel{}, ending: bound.NotYet, alive: d.now})
	}
	return d.Conns[max(number, 1)-1]
}

// disturb notes a fault on one connection, or with 0 on all.
func (d *Log) disturb(number int) {
	if number > 0 {
		d.disturbConn(d.conn(number))
		return
	}
	for _, conn := range d.Conns {
		d.disturbConn(conn)
	}
}

func (d *Log) disturbConn(conn *Conn) {
	if d.stirred = true; !conn.ended && !conn.Disturbed {
		conn.Disturbed, conn.alive = true, bound.Max(conn.alive, d.LastQuiet(d.now))
	}
}

func (d *Log) readSocket(conn *Conn, event *history.Event) {
	if conn.ended {
		return
	}
	switch event.Kind {
	case history.SentRaw:
		if conn.opened {
			d.giveUp(d.now.Event)
		}
	case history.Closed:
		d.beginEnd(conn, d.now)
		d.endConn(conn)
	case history.Lost, history.Garbage:
		if conn.opened && !conn.closing {
			conn.Dropped = d.now.Event
		}
		d.beginEnd(conn, bound.Start)
		d.endConn(conn)
	case history.Sent:
		if event.Channel == 0 {
			d.sentOnZero(conn, event.Method)
		} else if !conn.closing {
			d.sent(conn, &event.Command)
		}
	case history.Received:
		if event.Channel == 0 {
			d.receivedOnZero(conn, event.Method)
		} else {
			d.received(conn, &event.Command)
		}
	}
}

func (d *Log) sentOnZero(conn *Conn, method wire.Method) {
	switch method := method.(type) {
	case *wire.Heartbeat:
	case *wire.ConnectionClose:
		d.beginEnd(conn, d.now)
	case *wire.ConnectionCloseOk:
		if !conn.closing {
			d.giveUp(d.now.Event)
		}
		d.endConn(conn)
	default:
		if conn.opened {
			d.giveUp(d.now.Event)
		}
		d.handshake(conn, method)
	}
}

func (d *Log) handshake(conn *Conn, method wire.Method) {
	switch method := method.(type) {
	case *wire.ConnectionStartOk:
		capabilities, _ := wire.Lookup[wire.Table](method.ClientProperties, "capabilities")
		conn.HearsCancels, _ = wire.Lookup[bool](capabilities, "consumer_cancel_notify")
	case *wire.ConnectionTuneOk:
		conn.Heartbeats = method.Heartbeat > 0
	case *wire.ConnectionOpen:
		// Names would mean other things in a second vhost.
		if d.vhost != "" && d.vhost != method.VirtualHost {
			d.giveUp(d.now.Event)
		}
		d.vhost = method.VirtualHost
	}
}

func (d *Log) receivedOnZero(conn *Conn, method wire.Method) {
	switch method := method.(type) {
	case *wire.ConnectionOpenOk:
		conn.opened = true
	case *wire.ConnectionBlocked:
		conn.blocked = true
	case *wire.ConnectionUnblocked:
		conn.blocked = false
	case *wire.ConnectionCloseOk:
		for _, channel := range conn.channels {
			if !conn.Disturbed && !channel.refused {
				channel.handledUpTo(d.now, d.now)
			}
		}
		d.endConn(conn)
	case *wire.ConnectionClose:
		if conn.opened {
			d.refuseConn(conn, method)
		}
		d.beginEnd(conn, bound.Start)
	}
}

func (d *Log) refuseConn(conn *Conn, method *wire.ConnectionClose) {
	closure := &Closure{Event: d.now.Event, Code: method.ReplyCode, Conn: conn, Method: wire.NewMethodID(method.ClassID, method.MethodID)}
	d.Closures = append(d.Closures, closure)
	for _, channel := range d.open {
		if channel.Conn == conn && !channel.ended {
			closure.Suspects = append(closure.Suspects, channel.suspects(closure.Method)...)
			channel.refused = true
			closure.Waiting = slices.Concat(closure.Waiting, channel.awaiting, channel.unhandled)
		}
	}
	slices.SortFunc(closure.Waiting, func(a, b *Request) int { return a.From.Event - b.From.Event })
	if len(closure.Suspects) == 1 {
		closure.Suspects[0].Channel.blame(closure.Suspects, d.now)
	}
}

// beginEnd notes that the connection and its channels may be over from the moment on. Start stands for any
// moment since they were last known to be there.
func (d *Log) beginEnd(conn *Conn, from bound.Moment) {
	conn.closing, d.stirred = true, true
	if !conn.Disturbed {
		conn.alive = bound.Max(conn.alive, d.LastQuiet(d.now))
	} else {
		from = bound.Start
	}
	conn.ending.From = bound.Min(conn.ending.From, bound.Max(from, conn.alive))
	for _, channel := range conn.channels {
		channel.ending.From = bound.Min(channel.ending.From, bound.Max(from, channel.alive))
	}
}

func (d *Log) endConn(conn *Conn) {
	conn.ended, conn.ending.By = true, d.now
	for _, channel := range conn.channels {
		channel.ended, channel.ending.By = true, d.now
	}
}
