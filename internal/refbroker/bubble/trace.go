package bubble

import (
	"fmt"
	"strings"
	"sync"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
)

// maxEvents is how many of the latest events a trace keeps at least, and keptBody how much of each body.
const (
	maxEvents = 100_000
	keptBody  = 4096
)

// trace is a middleware that changes nothing, and records what the broker sees and does. It leaves out what differs
// between two runs of the same code: amqp091-go writes tables in map order, and numbers consumer tags per process.
type trace struct {
	// dialing names the next connection.
	dialing string

	mu     sync.Mutex
	events []history.Event
	conns  []string
	tags   map[string]string
	frames int
	healed bool
}

func (t *trace) add(event history.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.events) == 2*maxEvents {
		t.events = append(t.events[:0], t.events[maxEvents:]...)
	}
	t.events = append(t.events, event)
}

func (t *trace) fault(event fault.Event) { t.add(event.History()) }

func (t *trace) note(note history.Note) {
	if note.Kind != history.Depth {
		t.add(history.Event{At: note.At, Kind: history.Inside, Note: &note})
	}
}

func (t *trace) countFrame() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.healed {
		t.frames++
	}
}

func (t *trace) stopCounting() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.healed = true
}

func (t *trace) frameCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.frames
}

func (t *trace) length() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.events)
}

func (t *trace) lines() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := make([]string, len(t.events))
	for i, event := range t.events {
		who := "broker"
		if event.Conn != 0 {
			who = text.Line(t.conns[event.Conn-1])
		}
		lines[i] = fmt.Sprintf("%v %s %s", event.At, who, describe(event))
	}
	return lines
}

func describe(event history.Event) string {
	switch event.Kind {
	case history.Sent:
		return "-> " + event.Command.String()
	case history.Received:
		return "<- " + event.Command.String()
	case history.Fault, history.Crashing, history.Stopping, history.Started, history.AlarmRaised, history.AlarmCleared:
		return "FAULT " + event.Text
	}
	return event.String()
}

func (t *trace) Stopped(bool) {}

func (t *trace) Connect(pipe *simulated.Pipe) simulated.Filter {
	t.mu.Lock()
	t.conns = append(t.conns, t.dialing)
	c := &tracedConn{trace: t, pipe: pipe, number: len(t.conns)}
	t.mu.Unlock()
	c.sent.header = len(wire.ProtocolHeader)
	c.record(history.Event{Kind: history.Dialed})
	return c
}

type tracedConn struct {
	trace          *trace
	pipe           *simulated.Pipe
	number         int
	sent, received decoder
}

type decoder struct {
	header    int
	splitter  wire.Splitter
	assembler wire.Assembler
	broken    bool
}

func (c *tracedConn) record(event history.Event) {
	event.At, event.Conn = c.pipe.Now(), c.number
	c.trace.add(event)
}

func (c *tracedConn) FromClient(data []byte) {
	c.decode(&c.sent, history.Sent, data)
	c.pipe.ToBroker(data)
}

func (c *tracedConn) FromBroker(data []byte) {
	c.decode(&c.received, history.Received, data)
	c.pipe.ToClient(data)
}

func (c *tracedConn) Ended() { c.record(history.Event{Kind: history.Closed}) }

func (c *tracedConn) decode(d *decoder, kind history.Kind, data []byte) {
	if d.broken {
		return
	}
	skipped := min(d.header, len(data))
	d.header -= skipped
	d.splitter.Feed(data[skipped:])
	for {
		frame, ok, err := d.splitter.Next()
		if ok {
			err = c.addFrame(d, kind, frame)
		}
		if d.broken = err != nil; d.broken {
			c.record(history.Event{Kind: history.Garbage, Text: err.Error()})
		}
		if !ok || d.broken {
			return
		}
	}
}

func (c *tracedConn) addFrame(d *decoder, kind history.Kind, frame wire.Frame) error {
	c.trace.countFrame()
	command, complete, err := d.assembler.Add(frame)
	if complete && frame.Type != wire.FrameHeartbeat {
		c.record(history.Event{Kind: kind, Command: c.trace.normalize(command)})
	}
	return err
}

func (t *trace) normalize(command wire.Command) wire.Command {
	switch command.Method.(type) {
	case *wire.ConnectionStart, *wire.ConnectionStartOk:
		// Their tables are long, and the same every time.
		command.Method = command.Method.ID().New()
	}
	command.Method = wire.Redacted(command.Method)
	for _, argument := range wire.Arguments(command.Method) {
		switch value := argument.Value.Addr().Interface().(type) {
		case *wire.Table:
			sortTables(*value)
		case *string:
			if argument.Name == "consumer-tag" && strings.HasPrefix(*value, "ctag-") {
				*value = t.renameTag(*value)
			}
		}
	}
	if content := command.Content; content != nil {
		sortTables(content.Headers)
		if len(content.Body) > keptBody {
			content.Body = fmt.Appendf(nil, "%.24s... %d bytes", content.Body, len(content.Body))
		}
	}
	return command
}

func (t *trace) renameTag(tag string) string {
	if t.tags == nil {
		t.tags = map[string]string{}
	}
	if t.tags[tag] == "" {
		t.tags[tag] = fmt.Sprint("ctag-", len(t.tags)+1)
	}
	return t.tags[tag]
}

func sortTables(value any) {
	switch v := value.(type) {
	case wire.Table:
		copy(v, v.Sorted())
		for _, field := range v {
			sortTables(field.Value)
		}
	case wire.Array:
		for _, item := range v {
			sortTables(item)
		}
	}
}
