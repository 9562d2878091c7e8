package wirecheck

import (
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
)

const (
	classConnection = 10
	leastFrameMax   = 4096
)

func (j *Judge) clientCommand(command wire.Command) {
	id := command.Method.ID()
	switch {
	case id == wire.IDHeartbeat:
	case !sentByClients(id):
		j.violation(MethodAllowed, "the client sent %v, which only a server sends", command)
	case (id.Class() == classConnection) != (command.Channel == 0):
		j.violation(MethodAllowed, "the client sent %s on channel %d", id, command.Channel)
	case command.Channel == 0:
		j.connectionMethod(command.Method)
	case !j.open && j.control.closedByServer == nil:
		j.violation(HandshakeOrder, "the client sent %v before connection.open-ok", command)
	case j.control.closedByClient && id != wire.IDChannelCloseOk:
		j.warning(ConnectionClose, "the client sent %v after its connection.close, so the server discards it", command)
	default:
		j.channelMethod(command)
	}
}

func sentByClients(id wire.MethodID) bool {
	switch id {
	case wire.IDConnectionStartOk, wire.IDConnectionSecureOk, wire.IDConnectionTuneOk, wire.IDConnectionCloseOk,
		wire.IDChannelCloseOk, wire.IDChannelFlowOk, wire.IDBasicCancelOk:
		return true
	case wire.IDConnectionStart, wire.IDConnectionSecure, wire.IDConnectionTune, wire.IDBasicDeliver, wire.IDBasicReturn:
		return false
	}
	return !IsReply(id)
}

// IsReply reports whether the method answers a synchronous request.
func IsReply(id wire.MethodID) bool {
	return strings.HasSuffix(id.String(), "-ok") || id == wire.IDBasicGetEmpty
}

// AwaitsReply reports whether a client that sends the method gets a synchronous reply.
func AwaitsReply(method wire.Method) bool {
	switch id := method.ID(); id {
	case wire.IDHeartbeat, wire.IDBasicPublish, wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicReject, wire.IDBasicRecoverAsync,
		wire.IDConnectionBlocked, wire.IDConnectionUnblocked:
		return false
	default:
		return !IsReply(id) && !slices.ContainsFunc(wire.Arguments(method), func(a wire.Argument) bool {
			return a.Name == "no-wait" && a.Value.Bool()
		})
	}
}

func (j *Judge) connectionMethod(method wire.Method) {
	switch id := method.ID(); id {
	case wire.IDConnectionClose:
		j.control.closedByClient = true
	case wire.IDConnectionCloseOk:
		if !j.control.answerClose() {
			j.violation(ConnectionClose, "the client sent connection.close-ok, and no connection.close awaited one")
		}
	case wire.IDConnectionStartOk, wire.IDConnectionSecureOk, wire.IDConnectionTuneOk, wire.IDConnectionOpen:
		if id != j.awaited {
			j.violation(HandshakeOrder, "the client sent %s out of turn", id)
		}
		j.awaited, j.control.requests = 0, 1
		if tuneOk, ok := method.(*wire.ConnectionTuneOk); ok {
			j.tuned(*tuneOk)
		}
	}
}

func (j *Judge) tuned(agreed wire.ConnectionTuneOk) {
	j.agreed, j.awaited = agreed, wire.IDConnectionOpen
	exceeds := func(asked, offered uint32) bool { return offered != 0 && (asked == 0 || asked > offered) }
	switch {
	case exceeds(agreed.FrameMax, j.offered.FrameMax):
		j.violation(TuneLimits, "the client answered an offer of frame_max %d with %d", j.offered.FrameMax, agreed.FrameMax)
	case exceeds(uint32(agreed.ChannelMax), uint32(j.offered.ChannelMax)):
		j.violation(TuneLimits, "the client answered an offer of channel_max %d with %d", j.offered.ChannelMax, agreed.ChannelMax)
	case agreed.FrameMax != 0 && agreed.FrameMax < leastFrameMax:
		j.violation(TuneLimits, "the client asked for frame_max %d, and the least is %d", agreed.FrameMax, leastFrameMax)
	}
}

func (j *Judge) serverCommand(command wire.Command) {
	switch m := command.Method.(type) {
	case *wire.ConnectionStart:
		j.awaited = wire.IDConnectionStartOk
	case *wire.ConnectionSecure:
		j.awaited = wire.IDConnectionSecureOk
	case *wire.ConnectionTune:
		j.awaited, j.offered = wire.IDConnectionTuneOk, *m
	case *wire.ConnectionOpenOk:
		j.open, j.control.requests = true, 0
	case *wire.ConnectionBlocked:
		j.pulse.blocked = true
	case *wire.ConnectionUnblocked:
		j.pulse.blocked = false
		j.pulse.restart(j.now)
	case *wire.ConnectionClose:
		j.control.closedByServer = &serverClose{at: j.now, awaited: j.control.requests > 0 || j.anyRequest()}
	default:
		if ch := j.channels[command.Channel]; ch != nil {
			j.serverOnChannel(ch, command)
		}
	}
}

func (j *Judge) anyRequest() bool {
	for _, ch := range j.channels {
		if ch.requests > 0 {
			return true
		}
	}
	return false
}

// Unanswered lists the server's closes that await their close-ok, for a caller that can wait for them.
func (j *Judge) Unanswered() (findings []Finding) {
	switch {
	case j.ended || j.client.broken || j.control.closedByClient:
	case j.control.owesCloseOk():
		findings = append(findings, Finding{Check: ConnectionClose, Message: "the client never answered connection.close"})
	case j.control.closedByServer == nil:
		for _, number := range slices.Sorted(maps.Keys(j.channels)) {
			if j.channels[number].owesCloseOk() {
				findings = append(findings, unansweredClose(number))
			}
		}
	}
	return findings
}

func (j *Judge) judgeEnd(byClient bool) {
	j.judgeUnansweredChannels()
	switch closed := j.control.closedByServer; {
	case j.control.closedByClient:
	case j.control.owesCloseOk() && (j.now-closed.at > closeGrace || byClient && closed.awaited):
		j.violation(ConnectionClose, "the client never answered connection.close")
	case !byClient:
	case j.control.owesCloseOk():
		j.warning(ConnectionClose, "the client hung up without answering a connection.close, which it may not have seen")
	case j.client.Incomplete() || len(j.client.Pending()) > 0:
		j.warning(ConnectionClose, "the client hung up in the middle of a frame or message")
	case j.open && closed == nil:
		j.warning(ConnectionClose, "the client hung up without connection.close")
	}
}
