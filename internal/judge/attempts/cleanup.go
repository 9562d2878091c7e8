package attempts

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

const (
	goodbyeWait = time.Second
	// declareWait is for a declare that was under way at the end. A broker finishes it before it answers a close.
	declareWait = 10 * time.Second
)

// CheckCleansUp is the warning about leftovers.
const CheckCleansUp = "cleans-up"

// Leftovers are what a clean-up could not delete.
type Leftovers struct {
	Queues, Exchanges []string
	// Unreachable means that the broker took no connection, and Refused that it is alive and turned one down.
	Unreachable, Refused bool
	// Slowest is the longest that a delete took, of those that succeeded in the end.
	Slowest time.Duration
}

// Warnings names the leftovers, if there are any.
func (l Leftovers) Warnings() []check.Failure {
	if l.String() == "" {
		return nil
	}
	return []check.Failure{{Check: CheckCleansUp, Message: l.String(), Event: -1}}
}

// String names the leftovers, and is empty if there are none.
func (l Leftovers) String() string {
	var parts []string
	if len(l.Queues) > 0 {
		parts = append(parts, fmt.Sprintf("the queues %q", l.Queues))
	}
	if len(l.Exchanges) > 0 {
		parts = append(parts, fmt.Sprintf("the exchanges %q", l.Exchanges))
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, " and ") + " may be left, since the broker refused to delete them or did not answer"
}

// Delete removes names from a broker, whether or not they are still there. It goes on after the run is cancelled.
func Delete(session target.Session, queues, exchanges []string) Leftovers {
	session.BeginCleanup()
	e := newErrand(session)
	defer e.end()
	return e.deleteAll(names{queues: queues, exchanges: exchanges})
}

// CleanUp ends a client's connections, and deletes all that its history shows it may have made on a shared broker. It
// goes on after the run is cancelled, and adds nothing to the history. Abandoned connections get no goodbye.
// After a case that failed, it does not take the broker's word that a queue is gone.
func CleanUp(c *client.Client, failed bool, abandoned ...*client.Conn) Leftovers {
	made := madeIn(c.History, c.Session.Prefix())
	made.suspect = failed
	sweptLater := c.Session.BeginCleanup()
	c.History, c.OnEvent = new(history.History), nil
	for _, conn := range abandoned {
		conn.Reset()
	}
	patience := goodbyeWait
	if made.underWay {
		patience = declareWait
	}
	orderly := sayGoodbye(c, patience, c.Conns()...)
	if sweptLater {
		return Leftovers{}
	}
	e := newErrand(c.Session)
	defer e.end()
	if made.underWay && (!orderly || made.cutOff) {
		// Nothing tells when a declare ends whose socket has gone, so the names are deleted twice, some time apart.
		e.deleteAll(made)
		_ = c.Sleep(time.Second + e.slowest)
	}
	return e.deleteAll(made)
}

// names are what an attempt may have created.
type names struct {
	queues, exchanges []string
	// underWay means that some declare had no answer at the end, and cutOff that its socket had ended by then.
	underWay, cutOff bool
	// suspect means that the queues may be in a bad state.
	suspect bool
}

// madeIn goes by the requests and not by their answers, since a broker may create what it claims to refuse.
func madeIn(h *history.History, prefix string) (made names) {
	type place struct {
		conn    int
		channel uint16
	}
	nameless, declaring, asked := map[place]bool{}, map[place]bool{}, map[string]bool{}
	for i := range h.Events {
		event := &h.Events[i]
		at := place{event.Conn, event.Channel}
		switch m := event.Method.(type) {
		case *wire.QueueDeclare:
			asked[m.Queue], declaring[at] = true, declaring[at] || !m.Passive && !m.NoWait
			if nameless[at] = nameless[at] || m.Queue == "" && !m.Passive; strings.Contains(m.Queue, prefix) {
				made.queues = appendNew(made.queues, m.Queue)
			}
		case *wire.ExchangeDeclare:
			if strings.Contains(m.Exchange, prefix) {
				made.exchanges = appendNew(made.exchanges, m.Exchange)
			}
		case *wire.QueueDeclareOk:
			if delete(declaring, at); nameless[at] && !asked[m.Queue] {
				made.queues = appendNew(made.queues, m.Queue)
			}
		case *wire.ChannelClose:
			if event.Kind == history.Received {
				delete(declaring, at)
			}
		}
	}
	for at, unanswered := range declaring {
		made.underWay = made.underWay || unanswered
		made.cutOff = made.cutOff || unanswered && slices.ContainsFunc(h.Events, func(e history.Event) bool {
			return e.Conn == at.conn && (e.Kind == history.Closed || e.Kind == history.Lost)
		})
	}
	return made
}

func appendNew(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}

// sayGoodbye closes connections in order where it can, and reports whether the broker answered on all of them.
func sayGoodbye(c *client.Client, patience time.Duration, conns ...*client.Conn) (orderly bool) {
	for _, conn := range conns {
		if conn.Tuned == nil {
			conn.Reset()
		} else if conn.Err() == nil {
			conn.SetReading(true)
			_ = conn.Send(0, client.Goodbye())
		}
	}
	orderly = true
	deadline := c.Now() + patience
	for _, conn := range conns {
		_, err := conn.NextMatching(deadline, func(command wire.Command) bool {
			return command.Method.ID() == wire.IDConnectionCloseOk || command.Method.ID() == wire.IDConnectionClose
		})
		orderly = orderly && !errors.Is(err, client.ErrTimeout)
		conn.Close()
	}
	return orderly
}

func (e *errand) deleteAll(made names) Leftovers {
	queues := slices.DeleteFunc(slices.Clone(made.queues), func(name string) bool { return e.deleteQueue(name, made.suspect) })
	exchanges := slices.DeleteFunc(slices.Clone(made.exchanges), func(name string) bool {
		return e.delete(name, &wire.ExchangeDelete{Exchange: name})
	})
	return Leftovers{queues, exchanges, e.unreachable, e.refused, e.slowest}
}

// deleteQueue deletes a suspect queue twice. One that crashes over the first delete confirms it, and is restarted.
func (e *errand) deleteQueue(name string, suspect bool) bool {
	request := &wire.QueueDelete{Queue: name}
	return e.delete(name, request) && (!suspect || e.delete(name, request))
}

// delete reports whether the name is gone, or will go with a connection that has ended.
func (e *errand) delete(name string, request wire.Method) bool {
	// A queue whose process has just crashed, or is still starting, takes down the connection that deletes it.
	// One with many priorities can take a busy broker a minute.
	const tries, pause, mostTimeouts = 3, 500 * time.Millisecond, 3
	began := e.client.Now()
	for try := range tries {
		// A refusal that has outlasted the tries for one name is not waited out again for the next.
		if e.unreachable || e.refused && try == 0 || e.timeouts >= mostTimeouts {
			break
		}
		_ = e.client.Sleep(time.Duration(try) * pause)
		switch reply := e.call(request).(type) {
		case *wire.QueueDeleteOk, *wire.ExchangeDeleteOk:
			e.slowest = max(e.slowest, e.client.Now()-began)
			return true
		case *wire.ExchangeDeclareOk:
			return false
		case *wire.ChannelClose:
			reserved := reply.ReplyCode == wire.AccessRefused && strings.HasPrefix(name, "amq.")
			return reserved || reply.ReplyCode == wire.NotFound || reply.ReplyCode == wire.ResourceLocked
		case *wire.ConnectionClose:
			if reply.ReplyCode != wire.InternalError {
				return reply.ReplyCode == wire.NotFound
			}
		}
	}
	return false
}
