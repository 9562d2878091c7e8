package wirecheck

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

const (
	// closeGrace is how long a close may go unanswered before a slow machine no longer explains it.
	closeGrace = 2 * time.Second
	// provingRoundTrips is how many requests, each made after a reply that followed a close, show that the client read it.
	provingRoundTrips = 2
)

// channel is one life of a channel number. Channel 0 uses it for its close handshake.
type channel struct {
	// requests counts those that await a reply, and repliedAt is the frame count at the last reply.
	requests, repliedAt int
	closedByClient      bool
	closedByServer      *serverClose
	deliveries
}

type serverClose struct {
	at time.Duration
	// frame is the frame count when it was sent, and roundTrips those that the client has made since.
	frame, roundTrips int
	// awaited means that the client was waiting for a reply, and so was reading.
	awaited  bool
	answered bool
}

func (c *channel) owesCloseOk() bool { return c.closedByServer != nil && !c.closedByServer.answered }

func (c *channel) answerClose() bool {
	owed := c.owesCloseOk()
	if owed {
		c.closedByServer.answered = true
	}
	return owed
}

func (j *Judge) channelMethod(command wire.Command) {
	ch := j.channels[command.Channel]
	switch id := command.Method.ID(); {
	case id == wire.IDChannelOpen:
		j.openChannel(command.Channel, ch)
	case ch == nil && id == wire.IDChannelCloseOk:
		j.violation(ChannelClose, "the client sent channel.close-ok on channel %d, which is not open", command.Channel)
	case ch == nil:
		j.violation(ChannelOpen, "the client sent %v, and that channel is not open", command)
	case id == wire.IDChannelCloseOk && ch.answerClose():
		delete(j.channels, command.Channel)
	case id == wire.IDChannelCloseOk:
		j.violation(ChannelClose, "the client sent channel.close-ok on channel %d, and no channel.close awaited one", command.Channel)
	case ch.closedByClient && id != wire.IDBasicCancelOk && id != wire.IDChannelFlowOk:
		j.violation(ChannelOpen, "the client sent %v after its own channel.close", command)
	default:
		j.useChannel(ch, command)
	}
}

func (j *Judge) openChannel(number uint16, old *channel) {
	switch limit := j.agreed.ChannelMax; {
	case old != nil && old.owesCloseOk():
		j.violation(ChannelClose, "the client opened channel %d again without answering its channel.close", number)
	case old != nil && !old.closedByClient:
		j.violation(ChannelOpen, "the client opened channel %d, which is open", number)
	case limit != 0 && number > limit:
		j.violation(ChannelLimit, "the client opened channel %d under a channel_max of %d", number, limit)
	}
	j.channels[number] = &channel{requests: 1}
}

func (j *Judge) useChannel(ch *channel, command wire.Command) {
	if AwaitsReply(command.Method) {
		if ch.requests == 0 {
			j.countRoundTrip(ch.repliedAt)
		}
		ch.requests++
	}
	if command.Method.ID() == wire.IDChannelClose {
		ch.closedByClient = true
	}
	if check, problem := ch.clientSent(command.Method); problem != "" {
		j.violation(check, "the client sent %v, and %s", command, problem)
	}
}

func (j *Judge) countRoundTrip(repliedAt int) {
	j.closing = slices.DeleteFunc(j.closing, func(c *serverClose) bool { return c.answered || c.roundTrips >= provingRoundTrips })
	for _, closed := range j.closing {
		if closed.frame < repliedAt {
			closed.roundTrips++
		}
	}
}

func (j *Judge) serverOnChannel(ch *channel, command wire.Command) {
	switch id := command.Method.ID(); {
	case id == wire.IDChannelClose:
		ch.closedByServer, ch.requests = &serverClose{at: j.now, frame: j.frames}, 0
		j.closing = append(j.closing, ch.closedByServer)
	case id == wire.IDChannelCloseOk:
		// If the closes crossed, the close-ok of the client is still to come.
		if ch.closedByClient && ch.closedByServer == nil {
			delete(j.channels, command.Channel)
		}
	case IsReply(id):
		ch.requests, ch.repliedAt = max(ch.requests-1, 0), j.frames
	}
	ch.serverSent(command.Method)
}

func (j *Judge) judgeUnansweredChannels() {
	for _, number := range slices.Sorted(maps.Keys(j.channels)) {
		ch := j.channels[number]
		if !ch.owesCloseOk() || j.control.closedByServer != nil || j.pulse.blocked {
			continue
		}
		if closed := ch.closedByServer; j.now-closed.at > closeGrace || closed.roundTrips >= provingRoundTrips {
			j.observer.Found(unansweredClose(number))
		}
	}
}

func unansweredClose(number uint16) Finding {
	return Finding{Check: ChannelClose, Message: fmt.Sprintf("the client never answered channel.close on channel %d", number)}
}
