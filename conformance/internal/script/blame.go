package script

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// requestBehind gives what a failure at an event shows as sent. That is the last thing that the case asked for, unless
// the broker has just refused another request, such as one that only looks.
func (t *T) requestBehind(event int) fmt.Stringer {
	if event < 0 || event >= len(t.history.Events) {
		return t.sent
	}
	ending := t.history.Events[event]
	var named wire.MethodID
	switch m := ending.Method.(type) {
	case *wire.ChannelClose:
		named = wire.NewMethodID(m.ClassID, m.MethodID)
	case *wire.ConnectionClose:
		named = wire.NewMethodID(m.ClassID, m.MethodID)
	default:
		if ending.Kind != history.Lost && ending.Kind != history.Garbage {
			return t.sent
		}
	}
	// A close need not name its cause, which is then taken to be the oldest request since the last reply.
	refused, answered := t.sent, false
	for _, e := range slices.Backward(t.history.Events[:event]) {
		switch {
		case e.Conn != ending.Conn || ending.Channel != 0 && e.Channel != ending.Channel:
		case e.Kind == history.Sent && e.Method.ID() == named:
			return e.Command
		case e.Kind == history.SentRaw:
			return t.sent
		case e.Kind == history.Received && isReply(e.Method):
			answered = true
		case e.Kind == history.Sent && !answered:
			refused = e.Command
		}
	}
	return refused
}

// unreadClose finds a close that the case has not taken, since it came where the case was not waiting.
func (t *T) unreadClose() (history.Event, bool) {
	for _, conn := range t.conns {
		for _, event := range conn.Unread() {
			if isClose(event.Method) && !conn.ended {
				return event, true
			}
		}
	}
	return history.Event{}, false
}
