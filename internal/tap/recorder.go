package tap

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// The limits of a capture. Past one it keeps its start, which can be replayed, and traffic goes on.
const (
	MaxEvents = 50_000
	// maxCommandBytes bounds the methods and properties, and maxPaddedBytes the bodies as a replay would send them.
	maxCommandBytes = 8 << 20
	maxPaddedBytes  = scenario.MaxBodyBytes / 2
)

// Past these limits a body is replaced by a label.
const (
	maxBodySize  = 64 << 10
	maxBodyBytes = 4 << 20
)

// Capture is what a [Recorder] kept. Times count from the first connection.
type Capture struct {
	History history.History
	// Full means that traffic went on after the capture had reached a limit.
	Full bool
	// Labelled counts the bodies that were too large to keep.
	Labelled int
	// sizes has the true size of each body that was replaced by a label.
	sizes map[*wire.Content]int
	// ownUserID has the messages whose user-id named a user who logged in through the proxy.
	ownUserID map[*wire.Content]bool
}

// Recorder prints and keeps the events of all connections. Set its fields before use.
type Recorder struct {
	// Out, if set, gets a line for each event. Traffic waits for it, so it must not block.
	Out io.Writer
	// OmitBodies replaces each body by a label, which is the same for equal bodies.
	OmitBodies bool
	// OnFull is called once, when the capture reaches a limit.
	OnFull func()

	mu      sync.Mutex
	capture Capture
	start   time.Time
	conns   int
	users   map[string]bool
	// bodies has what is kept of each distinct body.
	bodies                               map[uint64]keptBody
	commandBytes, bodyBytes, paddedBytes int
}

type keptBody struct {
	bytes   []byte
	isLabel bool
}

// Capture returns what was kept. Call it once the proxy has stopped.
func (r *Recorder) Capture() *Capture { return &r.capture }

func connName(conn int) string {
	if conn == 0 {
		return strangersActor
	}
	return "c" + strconv.Itoa(conn)
}

func (r *Recorder) open() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conns++; r.conns == 1 {
		r.start, r.users, r.bodies = time.Now(), map[string]bool{}, map[uint64]keptBody{}
		r.capture.sizes, r.capture.ownUserID = map[*wire.Content]int{}, map[*wire.Content]bool{}
	}
	r.record([]history.Event{{Kind: history.Dialed, Conn: r.conns}})
	return r.conns
}

func (r *Recorder) add(events ...history.Event) {
	if len(events) > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.record(events)
	}
}

func (r *Recorder) record(events []history.Event) {
	var lines bytes.Buffer
	at := time.Since(r.start)
	for _, event := range events {
		event.At = at
		if r.Out != nil {
			r.print(&lines, event)
		}
		if !r.capture.Full {
			r.keep(event)
		}
	}
	if r.Out != nil {
		_, _ = r.Out.Write(lines.Bytes())
	}
}

func (r *Recorder) print(out *bytes.Buffer, event history.Event) {
	arrow, line := "--", ""
	switch event.Kind {
	case history.Sent:
		arrow, line = "->", r.describe(event.Command)
	case history.Received:
		arrow, line = "<-", r.describe(event.Command)
	default:
		line = event.String()
	}
	fmt.Fprintf(out, "%11.6f %s %s %s\n", event.At.Seconds(), connName(event.Conn), arrow, line)
}

func (r *Recorder) describe(command wire.Command) string {
	content := command.Content
	if content == nil || !r.OmitBodies {
		return command.String()
	}
	command.Content = nil
	return strings.TrimSpace(command.String()+" "+wire.FormatProperties(&content.Properties)) + fmt.Sprintf(" size=%d", len(content.Body))
}

func (r *Recorder) keep(event history.Event) {
	h := &r.capture.History
	if event.Method != nil {
		r.noteUser(event.Method)
		event.Method = wire.Redacted(event.Method)
		r.measure(event)
	}
	r.capture.Full = len(h.Events) == MaxEvents || r.commandBytes > maxCommandBytes || r.paddedBytes > maxPaddedBytes ||
		event.Conn > scenario.MaxActors-1
	switch {
	case r.capture.Full:
		if r.OnFull != nil {
			r.OnFull()
		}
	case event.Kind == history.Dialed:
		h.AddConn(event.At, connName(event.Conn))
	default:
		if event.Content != nil {
			r.keepContent(event.Content)
		}
		h.Add(event)
	}
}

func (r *Recorder) measure(event history.Event) {
	encoded, _ := wire.AppendMethod(nil, event.Channel, event.Method)
	r.capture.History.Frames++
	if content := event.Content; content != nil {
		encoded, _ = wire.AppendProperties(encoded, &content.Properties)
		r.paddedBytes += len(content.Body)
		r.capture.History.Frames += 1 + content.BodyFrames
	}
	r.commandBytes += len(encoded)
}

// noteUser remembers who logs in, so that a replay under another login can use its own user-id.
func (r *Recorder) noteUser(method wire.Method) {
	if login, ok := method.(*wire.ConnectionStartOk); ok && login.Mechanism == "PLAIN" {
		if parts := strings.Split(login.Response, "\x00"); len(parts) == 3 {
			r.users[strings.Clone(parts[1])] = true
		}
	}
}

func (r *Recorder) keepContent(content *wire.Content) {
	if r.users[content.UserID] {
		r.capture.ownUserID[content] = true
	}
	size, hash := len(content.Body), xxhash.Sum64(content.Body)
	kept, seen := r.bodies[hash]
	if !seen {
		kept = keptBody{bytes: content.Body}
		if size > 0 && (r.OmitBodies || size > maxBodySize || r.bodyBytes+size > maxBodyBytes) {
			kept = keptBody{label(len(r.bodies)+1, size), true}
			if !r.OmitBodies {
				r.capture.Labelled++
			}
		}
		r.bodies[hash] = kept
	}
	// A file holds a body each time that it passes.
	r.bodyBytes += len(kept.bytes)
	if r.bodyBytes > 2*maxBodyBytes {
		r.commandBytes += len(kept.bytes)
	}
	if content.Body = kept.bytes; kept.isLabel {
		r.capture.sizes[content] = size
	}
}

// label names a body in no more bytes than it had, since limits on a queue's bytes must fall alike in a replay.
func label(serial, size int) []byte {
	name := "m" + strconv.Itoa(serial)
	return []byte(name[max(len(name)-size, 0):])
}
