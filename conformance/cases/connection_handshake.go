package cases

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// silentDrop is how long RabbitMQ keeps a client waiting before it drops a bad handshake.
const silentDrop = 3 * time.Second

var (
	noCapabilities = wire.NewTable("product", "conform")
	asksForClose   = wire.NewTable("capabilities", wire.NewTable("authentication_failure_close", true))
)

// greeted goes as far as connection.start.
func greeted(t *story) (*script.Conn, *wire.ConnectionStart) {
	conn := t.Dial()
	conn.Raw([]byte(wire.ProtocolHeader), "the protocol header")
	return conn, conn.On(0).Expect(wire.IDConnectionStart).(*wire.ConnectionStart)
}

// loggedIn goes as far as connection.tune, and gives the answer that takes the offer with heartbeats off.
func loggedIn(t *story) (*script.Conn, *wire.ConnectionTuneOk) {
	conn, _ := greeted(t)
	offer := conn.On(0).Call(client.StartOk(t.Login(), noCapabilities)).(*wire.ConnectionTune)
	return conn, &wire.ConnectionTuneOk{ChannelMax: offer.ChannelMax, FrameMax: offer.FrameMax, Heartbeat: t.Login().Heartbeat}
}

// refusesTuning expects the end of a handshake in which the client's answer to the offer is out of bounds.
func refusesTuning(t *story, adjust func(*wire.ConnectionTuneOk)) {
	conn, answer := loggedIn(t)
	adjust(answer)
	conn.On(0).Send(answer)
	conn.SendRaw(methodFrame(0, &wire.ConnectionOpen{VirtualHost: t.Login().Vhost}), "connection.open")
	conn.Fails(hangup, anyConnectionError)
}

func passwordLogin(t *story, mechanism string) target.Login {
	login := t.Login()
	if cmp.Or(login.Mechanism, "PLAIN") != "PLAIN" && login.Mechanism != "AMQPLAIN" {
		t.Skip("the URL logs in without a password")
	}
	login.Mechanism = mechanism
	return login
}

func refusesLogin(t *story, login target.Login) {
	conn, _ := greeted(t)
	conn.On(0).Answers(client.StartOk(login, asksForClose), wire.AccessRefused+script.OnConnection)
}

func refusesHeader(t *story, header string) []byte {
	conn := t.Dial()
	conn.Raw([]byte(header), "the bytes "+wire.FormatValue(header))
	conn.Fails(hangup)
	return conn.Header
}

// offers demands a word in a list that is separated by spaces.
func offers(t *story, subject, list, word string) {
	t.Demand(subject, slices.Contains(strings.Fields(list), word), subject+" that include "+word, subject+" "+wire.FormatValue(list))
}

func advertises(name, capability string, needs feature.Set) testCase {
	return testCase{
		Name: name, Needs: needs, Rule: "The server's properties announce the capability " + capability + ".",
		Run: func(t *story) {
			capabilities, _ := wire.Lookup[wire.Table](t.Connect().Start.ServerProperties, "capabilities")
			value, _ := capabilities.Get(capability)
			t.Demand(capability, value == true, "the capability "+capability+" set to true", "capabilities "+capabilities.String())
		},
	}
}

var connectionHeader = group{Path: "connection/header", Source: section("4.2.2"), Cases: []testCase{{
	Name: "unsupported-version",
	Rule: "A header of an unsupported version is answered with the 0-9-1 header, and the socket is closed.",
	Run: func(t *story) {
		t.Equal("protocol-header", string(refusesHeader(t, "AMQP\x00\x00\x09\x02")), wire.ProtocolHeader)
	},
}, {
	Name: "other-protocol",
	Rule: "Bytes of another protocol are answered with a protocol header, and the socket is closed. RabbitMQ 4 sends that of AMQP 1.0.",
	Run: func(t *story) {
		header := string(refusesHeader(t, "HELO a\r\n"))
		t.Demand("protocol-header", strings.HasPrefix(header, "AMQP"), `bytes that start with "AMQP"`, "the bytes "+wire.FormatValue(header))
		if t.Strict {
			t.Equal("protocol-header", header, t.Profile.ForeignHeaderReply)
		}
	},
}, {
	Name: "in-pieces",
	Rule: "The header may come in several TCP segments, and nothing is sent before its last byte.",
	Run: func(t *story) {
		conn := t.Dial()
		for _, piece := range []string{"AM", "QP\x00", "\x00\x09"} {
			conn.Raw([]byte(piece), "a piece of the protocol header")
			t.Sleep(5)
		}
		conn.On(0).NothingYet()
		conn.Raw([]byte{1}, "the last byte of the protocol header")
		conn.On(0).Expect(wire.IDConnectionStart)
	},
}, {
	Name: "older-versions", Source: observed,
	Rule: "The header of AMQP 0-9 is answered with connection.start, and one of an unknown older version like another protocol.",
	Run: func(t *story) {
		conn := t.Dial()
		conn.Raw([]byte("AMQP\x01\x01\x00\x09"), "the header of AMQP 0-9")
		conn.On(0).Expect(wire.IDConnectionStart)
		conn.Drop()
		t.Equal("protocol-header", string(refusesHeader(t, "AMQP\x00\x00\x07\x00")), t.Profile.ForeignHeaderReply)
	},
}, {
	Name: "no-second-try",
	Rule: "A good header that follows a bad one starts no handshake.",
	Run:  func(t *story) { refusesHeader(t, "HELO a\r\n"+wire.ProtocolHeader) },
}}}

var connectionStart = group{Path: "connection/start", Cases: []testCase{{
	Name: "version", Source: spec("connection.start, rule server-support"),
	Rule: "The 0-9-1 header is answered with connection.start for version 0-9.",
	Run: func(t *story) {
		_, start := greeted(t)
		t.Equal("version", fmt.Sprintf("%d-%d", start.VersionMajor, start.VersionMinor), "0-9")
	},
}, {
	Name: "locale", Source: spec("connection.start, rule required-support"),
	Rule: "The locales offered include en_US.",
	Run: func(t *story) {
		_, start := greeted(t)
		offers(t, "locales", start.Locales, "en_US")
	},
}, {
	Name: "server-properties", Source: unpromised(page("connections#capabilities")),
	Rule: "The server's properties name its product, version and platform as strings.",
	Run: func(t *story) {
		_, start := greeted(t)
		for _, key := range []string{"product", "version", "platform"} {
			value, _ := wire.Lookup[string](start.ServerProperties, key)
			t.Demand(key, value != "", "a string named "+key, "server properties "+start.ServerProperties.Without("capabilities").String())
		}
	},
}, {
	Name: "no-client-properties", Source: spec("connection.start-ok, field client-properties"),
	Rule: "A client that sends no properties at all can connect and open a channel.",
	Run:  func(t *story) { t.ConnectWith(client.Options{Properties: wire.Table{}}).Channel() },
}, {
	Name: "unknown-client-properties", Risky: true, Source: page("connections#capabilities"),
	Rule: "Client properties and capabilities that the broker does not know are ignored, whatever their types.",
	Run: func(t *story) {
		t.ConnectWith(client.Options{Properties: wire.NewTable(
			"connection_name", "conform", "weights", wire.Array{1.5, int16(2), nil},
			"capabilities", wire.NewTable("telepathy", true, "level", 3),
		)}).Channel()
	},
}, {
	Name: "wrong-method", Source: section("4.8"), Waits: silentDrop,
	Rule: "A client that skips the login and asks for a virtual host is turned away.",
	Run: func(t *story) {
		conn, _ := greeted(t)
		conn.On(0).AnswersEither(&wire.ConnectionOpen{VirtualHost: t.Login().Vhost}, hangup, anyConnectionError)
	},
}, {
	Name: "skips-tuning", Source: section("4.8"), Waits: silentDrop,
	Rule: "A client that asks for a virtual host without answering connection.tune is turned away.",
	Run: func(t *story) {
		conn, _ := loggedIn(t)
		conn.On(0).AnswersEither(&wire.ConnectionOpen{VirtualHost: t.Login().Vhost}, hangup, anyConnectionError)
	},
}, {
	Name: "channel-before-open", Source: section("4.8"),
	Rule: "No channel can be opened before connection.open.",
	Run: func(t *story) {
		conn, answer := loggedIn(t)
		conn.On(0).Send(answer)
		conn.On(1).AnswersEither(&wire.ChannelOpen{}, anyConnectionError, hangup)
	},
}, {
	Name: "stalled", Source: unpromised(page("networking#handshake-timeout")), Waits: 10 * time.Second,
	Rule: "A client that stops in the handshake is dropped after ten seconds.",
	Run: func(t *story) {
		watch := t.Watch()
		conn, _ := greeted(t)
		watch.SleepUntil(9000)
		conn.Fails(hangup)
		watch.NotBefore(9000)
	},
}}}

var connectionCapabilities = group{Path: "connection/capability", Source: page("connections#capabilities"), Cases: []testCase{
	advertises("publisher-confirms", "publisher_confirms", feature.Confirms),
	advertises("exchange-bindings", "exchange_exchange_bindings", feature.ExchangeBindings),
	advertises("nack", "basic.nack", feature.Nack),
	advertises("cancel-notify", "consumer_cancel_notify", feature.CancelNotify),
	citing(observed, advertises("blocked", "connection.blocked", feature.Blocked)),
	citing(observed, advertises("consumer-priorities", "consumer_priorities", feature.ConsumerPriority)),
	citing(observed, advertises("authentication-failure-close", "authentication_failure_close", feature.AuthFailureClose)),
	citing(observed, advertises("per-consumer-qos", "per_consumer_qos", feature.Prefetch)),
	citing(observed, advertises("direct-reply-to", "direct_reply_to", feature.DirectReplyTo)),
}}

var connectionLogin = group{Path: "connection/login", Source: page("auth-notification"), Cases: []testCase{{
	Name: "plain", Source: page("access-control#mechanisms"),
	Rule: "The mechanism PLAIN is offered and works.",
	Run: func(t *story) {
		login := passwordLogin(t, "PLAIN")
		offers(t, "mechanisms", t.ConnectWith(client.Options{Login: &login}).Start.Mechanisms, "PLAIN")
	},
}, {
	Name: "amqplain", Source: unpromised(page("access-control#mechanisms")),
	Rule: "The mechanism AMQPLAIN is offered and works.",
	Run: func(t *story) {
		login := passwordLogin(t, "AMQPLAIN")
		offers(t, "mechanisms", t.ConnectWith(client.Options{Login: &login}).Start.Mechanisms, "AMQPLAIN")
	},
}, {
	Name: "default-mechanisms", Source: unpromised(page("access-control#mechanisms")),
	Rule: "By default the mechanisms are PLAIN, AMQPLAIN and, from RabbitMQ 4.0 on, ANONYMOUS.",
	Run: func(t *story) {
		passwordLogin(t, "")
		mechanisms := keys("PLAIN", "AMQPLAIN")
		if t.Profile.AnonymousLogin {
			mechanisms = append(mechanisms, "ANONYMOUS")
		}
		_, start := greeted(t)
		sorted := func(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }
		t.Equal("mechanisms", sorted(strings.Fields(start.Mechanisms)), sorted(mechanisms))
	},
}, {
	Name: "wrong-password", Needs: feature.AuthFailureClose,
	Rule: "A client that announced authentication_failure_close is told 403 for a wrong password.",
	Run: func(t *story) {
		login := passwordLogin(t, "PLAIN")
		login.Password = t.Name("wrong")
		refusesLogin(t, login)
	},
}, {
	Name: "unknown-user", Needs: feature.AuthFailureClose, Source: unpromised(page("auth-notification")),
	Rule: "An unknown user is told 403, with AMQPLAIN too.",
	Run: func(t *story) {
		refusesLogin(t, target.Login{User: t.Name("nobody"), Password: t.Name("wrong"), Mechanism: passwordLogin(t, "AMQPLAIN").Mechanism})
	},
}, {
	Name: "wrong-password-silent", Source: section("2.2.4"), Waits: silentDrop,
	Rule: "Without authentication_failure_close, a wrong password ends the socket and nothing more is sent.",
	Run: func(t *story) {
		conn, _ := greeted(t)
		login := passwordLogin(t, "PLAIN")
		login.Password = t.Name("wrong")
		conn.On(0).Answers(client.StartOk(login, noCapabilities), hangup, wire.AccessRefused+script.OnConnection, anyConnectionError)
	},
}, {
	Name: "malformed-response", Source: page("access-control#mechanisms"), Waits: silentDrop,
	Rule: "A PLAIN response that lacks a password logs nobody in.",
	Run: func(t *story) {
		conn, _ := greeted(t)
		response := &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00" + passwordLogin(t, "").User, Locale: "en_US"}
		conn.On(0).AnswersEither(response, hangup, anyConnectionError)
	},
}, {
	Name: "mechanism-not-offered", Source: spec("connection.start-ok, rule validity"), Waits: silentDrop,
	Rule: "A mechanism that was not offered ends the socket, and nothing more is sent.",
	Run: func(t *story) {
		conn, _ := greeted(t)
		conn.On(0).Answers(&wire.ConnectionStartOk{Mechanism: "NO-SUCH", Locale: "en_US"}, hangup)
	},
}, {
	Name: "update-secret", Risky: true, Source: unpromised(page("extensions")),
	Rule: "connection.update-secret with the current password is answered, and the connection goes on.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Conn().On(0).Call(&wire.ConnectionUpdateSecret{NewSecret: passwordLogin(t, "PLAIN").Password, Reason: "renewal"})
	},
}, {
	Name: "malformed-is-not-refused", Source: observed, Needs: feature.AuthFailureClose, Waits: silentDrop,
	Rule: "A response with a part too few or too many ends the socket, even for a client that would be told 403.",
	Run: func(t *story) {
		login := passwordLogin(t, "")
		amqplain := func(pairs ...any) string {
			return string(mustEncode(wire.AppendTable(nil, wire.NewTable(pairs...)))[4:])
		}
		var conns []*script.Conn
		for _, response := range [][2]string{
			{"PLAIN", "\x00" + login.User}, {"PLAIN", login.User + "\x00wrong"}, {"PLAIN", "\x00" + login.User + "\x00wrong\x00more"},
			{"AMQPLAIN", amqplain("LOGIN", login.User)}, {"AMQPLAIN", amqplain("PASSWORD", "wrong")},
		} {
			conn, _ := greeted(t)
			conn.On(0).Send(&wire.ConnectionStartOk{ClientProperties: asksForClose, Mechanism: response[0], Response: response[1], Locale: "en_US"})
			conns = append(conns, conn)
		}
		for _, conn := range conns {
			conn.Fails(hangup)
		}
	},
}, {
	Name: "anonymous-not-offered", Source: observed, Waits: silentDrop,
	Rule: "Before RabbitMQ 4.0, the mechanism ANONYMOUS ends the socket.",
	Run: func(t *story) {
		onlyIf(t, !t.Profile.AnonymousLogin, "rule against ANONYMOUS")
		conn, _ := greeted(t)
		conn.On(0).Answers(&wire.ConnectionStartOk{Mechanism: "ANONYMOUS", Locale: "en_US"}, hangup)
	},
}, {
	Name: "no-second-try", Source: section("2.2.4"), Waits: silentDrop,
	Rule: "After a wrong password, the right one on the same socket logs nobody in.",
	Run: func(t *story) {
		conn, _ := greeted(t)
		right := passwordLogin(t, "PLAIN")
		wrong := right
		wrong.Password = t.Name("wrong")
		conn.Raw(join(methodFrame(0, client.StartOk(wrong, noCapabilities)), methodFrame(0, client.StartOk(right, noCapabilities))),
			"start-ok with a wrong password, and again with the right one")
		conn.Fails(hangup, wire.AccessRefused+script.OnConnection, anyConnectionError)
	},
}}}

var connectionTune = group{Path: "connection/tune", Cases: []testCase{{
	Name: "defaults", Source: unpromised(page("configure#config-items")),
	Rule: "By default the broker offers 2047 channels, frames of 131072 bytes and a heartbeat of 60 seconds.",
	Run: func(t *story) {
		if t.Broker().OwnTuning {
			t.Skip("the broker is set to offer other limits")
		}
		conn, _ := greeted(t)
		p := t.Profile
		conn.On(0).Replies(client.StartOk(t.Login(), noCapabilities), &wire.ConnectionTune{ChannelMax: p.ChannelMax, FrameMax: p.FrameMax, Heartbeat: p.Heartbeat})
	},
}, {
	Name: "frame-max-offer", Source: spec("connection.tune, rule minimum"),
	Rule: "The frame_max offered is unlimited or at least 4096.",
	Run: func(t *story) {
		offer := t.Connect().Tune.FrameMax
		t.Demand("frame-max", offer == 0 || offer >= 4096, "frame-max 0, or at least 4096", fmt.Sprint("frame-max ", offer))
	},
}, {
	Name: "channel-max-above-offer", Source: spec("connection.tune-ok, rule upper-limit"), Waits: silentDrop,
	Rule: "A channel_max above the offer ends the connection; RabbitMQ just drops the socket.",
	Run: func(t *story) {
		refusesTuning(t, func(answer *wire.ConnectionTuneOk) {
			if answer.ChannelMax++; answer.ChannelMax <= 1 {
				t.Skip("the broker offers any number of channels")
			}
		})
	},
}, {
	Name: "frame-max-above-offer", Source: spec("connection.tune-ok, rule upper-limit"), Waits: silentDrop,
	Rule: "A frame_max above the offer ends the connection; RabbitMQ just drops the socket.",
	Run: func(t *story) {
		refusesTuning(t, func(answer *wire.ConnectionTuneOk) {
			if answer.FrameMax++; answer.FrameMax <= 1 {
				t.Skip("the broker offers frames of any size")
			}
		})
	},
}, {
	Name: "channel-max-unlimited", Source: unpromised(page("channels#channel-max")), Waits: silentDrop,
	Rule: "A channel_max of 0, which asks for no limit, is above the offer too.",
	Run: func(t *story) {
		refusesTuning(t, func(answer *wire.ConnectionTuneOk) {
			if answer.ChannelMax == 0 {
				t.Skip("the broker offers any number of channels")
			}
			answer.ChannelMax = 0
		})
	},
}, {
	Name: "frame-max-unlimited", Source: errata(10), Waits: silentDrop,
	Rule: "A frame_max of 0, which asks for no limit, is above the offer too.",
	Run: func(t *story) {
		refusesTuning(t, func(answer *wire.ConnectionTuneOk) {
			if answer.FrameMax == 0 {
				t.Skip("the broker offers frames of any size")
			}
			answer.FrameMax = 0
		})
	},
}, {
	Name: "frame-max-too-small", Source: observed, Waits: silentDrop,
	Rule: "A frame_max one below the least (8192, or 4096 before RabbitMQ 4.1) ends the socket.",
	Run: func(t *story) {
		refusesTuning(t, func(answer *wire.ConnectionTuneOk) { answer.FrameMax = t.Profile.FrameMaxLeast - 1 })
	},
}, {
	Name: "frame-max-least", Source: observed,
	Rule: "The least frame_max (8192, or 4096 before RabbitMQ 4.1) is accepted and then kept to.",
	Run: func(t *story) {
		conn := t.ConnectWith(client.Options{FrameMax: t.Profile.FrameMaxLeast})
		ch := conn.Channel()
		q := ch.Queue("q")
		ch.Put(q, "m1", sized(3*conn.FrameMax))
		ch.Take(q, "m1")
		keptFrameMax(t, conn)
	},
}, {
	Name: "heartbeat-above-offer", Source: unpromised(page("heartbeats")), Needs: feature.Heartbeat,
	Rule: "The client may ask for a longer heartbeat than was offered.",
	Run:  func(t *story) { t.ConnectWith(client.Options{Heartbeat: 600}).Channel() },
}, {
	Name: "channel-max-reached", Source: page("channels#channel-max"),
	Rule: "Opening more channels than channel_max is refused with 530, and closed channels do not count.",
	Run: func(t *story) {
		conn := t.ConnectWith(client.Options{ChannelMax: 3})
		conn.Open(1)
		conn.Open(2)
		conn.Open(3).Close()
		conn.Open(3)
		conn.On(4).Answers(&wire.ChannelOpen{}, wire.NotAllowed, anyConnectionError)
	},
}, {
	Name: "channel-max-counts-channels", Source: observed,
	Rule: "channel_max limits how many channels are open, not their numbers.",
	Run:  func(t *story) { t.ConnectWith(client.Options{ChannelMax: 10}).Open(11) },
}, {
	Name: "no-second-try", Source: observed, Waits: silentDrop,
	Rule: "After a tune-ok that is out of bounds, a good one does not save the connection.",
	Run: func(t *story) {
		conn, answer := loggedIn(t)
		tiny := *answer
		tiny.FrameMax = 1
		conn.Raw(join(methodFrame(0, &tiny), methodFrame(0, answer), methodFrame(0, &wire.ConnectionOpen{VirtualHost: t.Login().Vhost})),
			"tune-ok with a frame_max of 1, a good tune-ok and connection.open")
		conn.Fails(hangup)
	},
}}}
