package simnet

import (
	"net"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
)

const defaultBuffer = 4 << 20

// Shape describes each direction of a link. The zero value delivers every write whole and at once.
type Shape struct {
	// Latency is the time from one end to the other: half a round trip.
	Latency time.Duration
	// Jitter is the most that is added to Latency at random. Bytes still arrive in order.
	Jitter time.Duration
	// Bandwidth is in bytes per second. Zero is unlimited.
	Bandwidth int
	// Split is the chance, from 0 to 1, that a write is cut at a random byte, and then that the
	// rest is cut again. Pieces arrive separately. Writes that arrive together are merged.
	Split float64
	// MaxRead is the most bytes that arrive at once. Zero is unlimited.
	MaxRead int
	// Buffer is the most bytes that may be in flight or unread. Zero means 4 MiB.
	Buffer int
}

// Handler is told what happens at one end. Its methods are called from [Network.Step], never from
// inside a call to an [End], and never once its own end has closed, reset or vanished.
type Handler interface {
	// Receive is given bytes that have arrived. They are valid only during the call.
	Receive(data []byte)
	// Drained says that the backlog has emptied.
	Drained()
	// Ended says that nothing more will arrive, once: with io.EOF if the peer closed, or
	// syscall.ECONNRESET.
	Ended(err error)
}

type endState uint8

const (
	open     endState = iota
	broken            // a reset has arrived
	closed            // answers bytes with a reset
	vanished          // answers nothing
)

// End is one end of a link.
type End struct {
	link    *link
	peer    *End
	handler Handler
	state   endState
	paused  bool
	told    bool // the handler has heard Ended
	out     stream
}

type link struct {
	network        *Network
	name           string
	shape          Shape
	client, server End
}

// Connect makes a link. Its random choices follow from the network's seed and its name alone, so
// traffic on one link never changes the choices of another. Give each link its own name.
func (n *Network) Connect(name string, shape Shape) (client, server *End) {
	if shape.Buffer <= 0 {
		shape.Buffer = defaultBuffer
	}
	l := &link{network: n, name: name, shape: shape}
	id := xxhash.Sum64String(name)
	l.client.init(l, &l.server, id)
	l.server.init(l, &l.client, ^id)
	return &l.client, &l.server
}

func (e *End) init(l *link, peer *End, id uint64) {
	e.link, e.peer = l, peer
	e.out.init(e, id)
}

// String names the end, as in "publisher/client".
func (e *End) String() string {
	if e == &e.link.client {
		return e.link.name + "/client"
	}
	return e.link.name + "/server"
}

// Handle sets the end's handler. Until it has one, the end reads nothing.
func (e *End) Handle(h Handler) {
	e.handler = h
	e.peer.out.schedule()
}

// Write sends a copy of data. It never blocks: what the link's buffer cannot take joins the backlog.
// It fails if this end was closed or a reset has reached it.
func (e *End) Write(data []byte) (int, error) {
	switch e.state {
	case open:
		e.out.write(data)
		return len(data), nil
	case broken:
		return 0, syscall.EPIPE
	default:
		return 0, net.ErrClosed
	}
}

// Backlog returns the number of bytes written that wait for room in the link's buffer. A real
// socket would be blocking its writer.
func (e *End) Backlog() int { return e.out.backlog() }

// PauseReading leaves arriving bytes, and the peer's close or reset behind them, in the link's
// buffer. A reset that answers this end's own bytes is still noticed, as a failed write would be.
func (e *End) PauseReading() {
	e.paused = true
	e.peer.out.schedule()
}

// ResumeReading undoes PauseReading.
func (e *End) ResumeReading() {
	e.paused = false
	e.peer.out.schedule()
}

// Stall holds everything that this end sends, its close or reset included, and what is in flight.
// To partition a link, stall both ends.
func (e *End) Stall() {
	e.out.stalled = true
	e.out.schedule()
}

// Resume undoes Stall. What is overdue arrives at once.
func (e *End) Resume() {
	e.out.stalled = false
	e.out.schedule()
}

// Close ends the link in order: the peer reads every byte written, then io.EOF. As with TCP, to close
// with bytes left unread is to reset.
func (e *End) Close() {
	if e.state == open && !e.reading() && e.peer.out.hasArrivedData() {
		e.Reset()
		return
	}
	if e.leave(closed) {
		e.out.finish()
	}
}

// Reset aborts the link: the peer reads the bytes that had already left, then a reset.
func (e *End) Reset() {
	if e.leave(closed) {
		e.out.abort()
	}
}

// Vanish removes this end without telling the peer, as a power cut does. Bytes that had already left
// still arrive. The peer's writes succeed until they fill the buffer.
func (e *End) Vanish() {
	if e.leave(vanished) {
		e.out.dropUnsent()
	}
}

// Reappear undoes Vanish as a reboot does: the host is back and has forgotten the link, so it answers
// the peer's bytes with a reset. A peer that sends nothing never finds out.
func (e *End) Reappear() {
	if e.state == vanished {
		e.state = closed
		e.peer.out.schedule()
	}
}

// leave takes the end out of use, and reports whether the peer was still connected to it.
func (e *End) leave(state endState) bool {
	if !e.inUse() {
		return false
	}
	connected := e.state == open
	e.state = state
	e.peer.out.schedule()
	return connected
}

func (e *End) inUse() bool   { return e.state == open || e.state == broken }
func (e *End) reading() bool { return e.handler != nil && !e.paused }

func (e *End) tell(err error) {
	if e.inUse() && !e.told && e.handler != nil {
		e.told = true
		e.handler.Ended(err)
	}
}
