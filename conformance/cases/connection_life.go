package cases

import (
	"time"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

var connectionOpen = group{Path: "connection/open", Cases: []testCase{{
	Name: "unknown-vhost", Source: spec("connection.open, field virtual-host"),
	Rule: "An unknown virtual host is refused; RabbitMQ says 530.",
	Run: func(t *story) {
		conn, answer := loggedIn(t)
		conn.On(0).Send(answer)
		conn.On(0).Answers(&wire.ConnectionOpen{VirtualHost: t.Name("nowhere")}, wire.NotAllowed,
			anyConnectionError, wire.AccessRefused+script.OnConnection, hangup)
	},
}, {
	Name: "replies-are-empty", Source: observed,
	Rule: "The reserved fields of connection.open-ok and channel.open-ok are empty.",
	Run: func(t *story) {
		conn, answer := loggedIn(t)
		conn.On(0).Send(answer)
		conn.On(0).Replies(&wire.ConnectionOpen{VirtualHost: t.Login().Vhost}, &wire.ConnectionOpenOk{})
		conn.On(1).Replies(&wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	},
}, {
	Name: "twice", Source: section("3.1.2"),
	Rule: "A second connection.open is a connection error; RabbitMQ says 504.",
	Run: func(t *story) {
		t.Connect().On(0).Answers(&wire.ConnectionOpen{VirtualHost: t.Login().Vhost}, wire.ChannelError, anyConnectionError)
	},
}, {
	Name: "pipelined", Source: observed,
	Rule: "tune-ok, connection.open and channel.open may come in one write.",
	Run: func(t *story) {
		conn, answer := loggedIn(t)
		conn.Raw(join(methodFrame(0, answer), methodFrame(0, &wire.ConnectionOpen{VirtualHost: t.Login().Vhost}), methodFrame(1, &wire.ChannelOpen{})),
			"tune-ok, connection.open and channel.open in one write")
		conn.On(0).Expect(wire.IDConnectionOpenOk)
		conn.On(1).Expect(wire.IDChannelOpenOk)
	},
}, {
	Name: "handshake-is-over", Source: observed, Risky: true,
	Rule: "On an open connection, a second start-ok or tune-ok, or a close-ok that answers nothing, is a connection error 504.",
	Run: func(t *story) {
		offer := t.Connect().Tune
		for _, method := range []wire.Method{
			client.StartOk(t.Login(), noCapabilities), &wire.ConnectionCloseOk{},
			&wire.ConnectionTuneOk{ChannelMax: offer.ChannelMax, FrameMax: offer.FrameMax, Heartbeat: t.Login().Heartbeat},
		} {
			conn := t.Connect()
			conn.On(0).Send(method)
			conn.Fails(wire.ChannelError)
		}
	},
}, {
	Name: "comes-next", Source: observed, Risky: true,
	Rule: "After tune-ok, an update-secret or a close in place of connection.open is a connection error 504.",
	Run: func(t *story) {
		for _, method := range []wire.Method{&wire.ConnectionUpdateSecret{NewSecret: "new"}, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess}} {
			conn, answer := loggedIn(t)
			conn.On(0).Send(answer)
			conn.On(0).Answers(method, wire.ChannelError)
		}
	},
}}}

// provokeClose opens the channel again, and gives the broker's connection.close without answering it.
func provokeClose(ch *channel) *wire.ConnectionClose {
	ch.Send(&wire.ChannelOpen{})
	return ch.Conn().On(0).Expect(wire.IDConnectionClose).(*wire.ConnectionClose)
}

var connectionClose = group{Path: "connection/close", Source: spec("connection.close"), Cases: []testCase{{
	Name: "handshake",
	Rule: "connection.close is answered with close-ok, also while channels are open.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Sibling()
		ch.Conn().Goodbye()
	},
}, {
	Name: "with-error-code",
	Rule: "A client may close with an error code of its own, and gets close-ok all the same.",
	Run: func(t *story) {
		t.Connect().On(0).Call(&wire.ConnectionClose{ReplyCode: wire.InternalError, ReplyText: "client trouble", ClassID: 60, MethodID: 60})
	},
}, {
	Name: "names-failing-method", Source: spec("connection.close, fields class-id and method-id"),
	Rule: "A connection error names the class and method that caused it.",
	Run: func(t *story) {
		ch := t.Channel()
		closing := provokeClose(ch)
		ch.Conn().Abandon()
		t.Equal("failing-method", wire.NewMethodID(closing.ClassID, closing.MethodID).String(), "channel.open")
	},
}, {
	Name: "discards-until-close-ok", Source: spec("connection.close, rule stability"),
	Rule: "After its own connection.close the broker discards requests, and ends the socket on close-ok.",
	Run: func(t *story) {
		ch := t.Channel()
		conn, other := ch.Conn(), ch.Sibling()
		provokeClose(ch)
		other.Send(t.Declaration("late"))
		conn.On(0).Send(&wire.ConnectionCloseOk{})
		conn.Fails(hangup)
		t.Channel().Answers(passiveQueue(t.Name("late")), wire.NotFound)
	},
}, {
	Name: "crossed", Source: spec("connection.close, rule stability"),
	Rule: "A close that crosses the broker's own is answered with close-ok.",
	Run: func(t *story) {
		ch := t.Channel()
		provokeClose(ch)
		ch.Conn().Goodbye()
	},
}, {
	Name: "keeps-earlier-publishes", Source: section("4.7"), On: both,
	Rule: "Messages published just before a clean close all reach their queue.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		publisher := t.Channel()
		publisher.PutAll(q, series(1, 20)...)
		publisher.Conn().Goodbye()
		ch.Holds(q, series(1, 20)...)
	},
}, {
	Name: "error-spares-others", Source: section("4.8"),
	Rule: "A connection error leaves other connections and their consumers alone.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		consumer := ch.Consume(q, "c1")
		t.Channel().Answers(&wire.ChannelOpen{}, wire.ChannelError, anyConnectionError)
		ch.Put(q, "m1")
		consumer.Next("m1")
	},
}, {
	Name: "discards-own-methods", Source: unpromised(spec("connection.close, rule stability")), Risky: true,
	Rule: "After its own connection.close the broker discards other methods of class connection, and still answers a close.",
	Run: func(t *story) {
		ch := t.Channel()
		provokeClose(ch)
		ch.Conn().On(0).Send(&wire.ConnectionOpen{VirtualHost: t.Login().Vhost})
		ch.Conn().Goodbye()
	},
}, {
	Name: "socket-left-open", Source: observed,
	Rule: "A closed connection gives its deliveries back even if the client keeps the socket.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		leaver := t.Channel()
		leaver.Get(q, "m1")
		leaver.Conn().On(0).Call(&wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
		leaver.Conn().Abandon()
		ch.Take(q, "m1*")
	},
}}}

// beating connects with a heartbeat of one second, or longer on a slow machine, and gives that in milliseconds.
func beating(t *story) (*script.Conn, int) {
	return t.ConnectWith(client.Options{Heartbeat: uint16(t.Scaled(1))}), t.Scaled(1000)
}

// survivesOn calls keepAlive four times an interval, for four intervals, and then expects the channel to work.
func survivesOn(t *story, keepAlive func(ch *channel)) {
	conn, interval := beating(t)
	ch, watch := conn.Channel(), t.Watch()
	watch.Within(interval*9/2, func() {
		for beat := range 16 {
			keepAlive(ch)
			watch.SleepUntil((beat + 1) * interval / 4)
		}
		ch.Fence()
	})
}

var heartbeats = group{Path: "heartbeat", Source: section("4.2.7"), Needs: feature.Heartbeat, Cases: []testCase{{
	Name: "sent-when-idle", Waits: 3 * time.Second,
	Rule: "An idle broker keeps sending heartbeats, well before a client would give it up.",
	Run: func(t *story) {
		conn, interval := beating(t)
		for range 3 {
			conn.On(0).Send(&wire.Heartbeat{})
			t.Watch().Within(2*interval, conn.AwaitHeartbeat)
		}
	},
}, {
	Name: "twice-an-interval", Source: page("heartbeats#heartbeats-interval"), Waits: 4 * time.Second,
	Rule: "An idle broker sends a heartbeat about every half interval.",
	Run: func(t *story) {
		conn, interval := beating(t)
		conn.On(0).Send(&wire.Heartbeat{})
		conn.AwaitHeartbeat()
		watch := t.Watch()
		watch.Within(interval*9/2, func() {
			for range 6 {
				conn.On(0).Send(&wire.Heartbeat{})
				conn.AwaitHeartbeat()
			}
		})
		watch.NotBefore(interval)
	},
}, {
	Name: "silent-client-dropped", Waits: 3 * time.Second,
	Rule: "A silent client is dropped without a close method, after about two intervals.",
	Run: func(t *story) {
		conn, interval := beating(t)
		watch := t.Watch()
		conn.Channel()
		watch.Within(4*interval, func() { conn.Fails(hangup) })
		watch.NotBefore(interval * 3 / 2)
	},
}, {
	Name: "dropped-client-requeues", Source: section("4.5"), Waits: 3 * time.Second,
	Rule: "The unacknowledged messages of a client that missed its heartbeats go back to the queue.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		conn, interval := beating(t)
		t.Watch().Within(2*interval, func() { conn.Channel().Consume(q, "c1").Receives("m1", "m2") })
		conn.Abandon()
		ch.HoldsInAnyOrder(q, "m1*", "m2*")
	},
}, {
	Name: "keep-client-alive", Waits: 4 * time.Second,
	Rule: "A client that sends only heartbeats stays connected.",
	Run: func(t *story) {
		survivesOn(t, func(ch *channel) { ch.Conn().On(0).Send(&wire.Heartbeat{}) })
	},
}, {
	Name: "traffic-counts", Waits: 4 * time.Second,
	Rule: "Any traffic from the client stands in for heartbeats.",
	Run: func(t *story) {
		survivesOn(t, func(ch *channel) { ch.Put(t.Name("nowhere"), "m1") })
	},
}, {
	Name: "off", Source: spec("connection.tune-ok, field heartbeat"), Waits: 3 * time.Second,
	Rule: "With a heartbeat of 0 the broker sends none, and keeps a silent client.",
	Run: func(t *story) {
		login := t.Login()
		login.Heartbeat = 0
		conn := t.ConnectWith(client.Options{Login: &login}).Channel().Conn()
		t.Sleep(3000)
		t.Equal("heartbeats", conn.Heartbeats, 0)
	},
}, {
	Name: "unasked",
	Rule: "A heartbeat frame is harmless when heartbeats are off.",
	Run:  func(t *story) { t.Channel().Conn().On(0).Send(&wire.Heartbeat{}) },
}, {
	Name: "inside-content",
	Rule: "Heartbeats may come between the frames of a message.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		beat := methodFrame(0, &wire.Heartbeat{})
		method, header, body := contentFrames(ch, t.Compose("", q, "m1", sized(100)), 50)
		ch.Conn().Raw(join(method, beat, header, beat, body[0], beat, body[1]), "a publish with heartbeats between its frames")
		ch.Holds(q, "m1")
	},
}, {
	Name: "on-a-channel",
	Rule: "A heartbeat on a channel other than 0 is a connection error; RabbitMQ says 505.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(&wire.Heartbeat{})
		ch.Conn().Fails(wire.UnexpectedFrame, wire.FrameError, wire.CommandInvalid)
	},
}}}
