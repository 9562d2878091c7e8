package cases

import (
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

func errorCases() (all []fixed) {
	for _, step := range []string{"start-ok", "tune-ok", "open"} {
		all = append(all, newCase("error/handshake/"+step, "connection.close", "A close in answer to connection."+step+" is reported with its code and text.",
			each([]uint16{wire.AccessRefused, wire.NotAllowed, wire.InternalError}, func(code uint16) *scenario.Scenario {
				return script(refuse(conn, "connection."+step, code), connect())
			})...))
	}
	strict := scenario.Gate{DemandCloseOk: true}
	// The thread that fails the open call may close the socket under the one that answers, which no server can time.
	racy := scenario.Gate{DemandCloseOk: true, Rounds: 200}
	softCodes := []uint16{wire.AccessRefused, wire.NotFound, wire.ResourceLocked, wire.PreconditionFailed}
	texts := []string{"", "Größe überschritten – 大きすぎます", strings.Repeat("x", wire.MaxShortString)}
	return append(all,
		newCase("error/handshake/unknown-vhost", "connection.open", "A virtual host that does not exist is reported as the server words it.",
			script(connect("vhost", "no such host")), script(connect("vhost", "/a/b+é%2F"))),
		newCase("error/channel/request", "channel.close", "A refused request fails with the server's code and text, and other channels live on.",
			each(softCodes, func(code uint16) *scenario.Scenario {
				return script(ready(), open(other), refuse(ch, "queue.declare", code), probe(ch), probe(other))
			})...),
		newCase("error/channel/missing-queue", "channel.close", "Each request about a missing queue fails with the broker's own error.",
			each([]steps{
				declare(ch, "missing", "passive", true), call("basic.get", ch, "queue", "missing"), consume(ch, "missing", "c"),
				call("queue.purge", ch, "queue", "missing"), call("queue.bind", ch, "queue", "missing", "exchange", "amq.direct"),
			}, func(request steps) *scenario.Scenario { return script(ready(), request, open(other), probe(other)) })...),
		newCase("error/channel/idle", "channel.close", "A close that answers no request still reaches the application, with its code and text.",
			script(ready(), publish(ch, "", 0, "exchange", "missing"), open(other), probe(other)),
			script(ready(), consume(ch, queue, "c"), closeBy(ch, wire.PreconditionFailed), open(other), probe(other))),
		newCase("error/connection/idle", "connection.close", "The server's close of an idle connection is reported with its code and text.",
			each([]uint16{wire.ConnectionForced, wire.FrameError, wire.NotAllowed, wire.InternalError}, func(code uint16) *scenario.Scenario {
				return script(ready(), consume(ch, queue, "c"), closeBy(conn, code))
			})...),
		newCase("error/connection/close-ok", "connection.close", "The server's close of an open connection is answered with close-ok.",
			scriptWith(strict, ready(), closeBy(conn, wire.ConnectionForced)), scriptWith(strict, ready(), refuse(conn, "queue.declare", wire.InternalError), probe(ch))),
		newCase("error/handshake/close-ok", "connection.close", "The server's close during the handshake is answered with close-ok.",
			scriptWith(racy, refuse(conn, "connection.start-ok", wire.AccessRefused), connect()), scriptWith(racy, connect("vhost", "no such host"))),
		newCase("error/reply-text", "channel.close", "A reply text may be empty, not ASCII, or 255 bytes long.",
			each(texts, func(text string) *scenario.Scenario {
				return script(ready(),
					server(scenario.Server{Do: scenario.ServerRefuse, On: ch, Method: "queue.declare", Code: wire.NotFound, Text: text}), probe(ch),
					server(scenario.Server{Do: scenario.ServerClose, On: conn, Code: wire.ConnectionForced, Text: text}))
			})...),
	)
}
