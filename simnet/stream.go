package simnet

import (
	"io"
	"math/bits"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"
)

// packetSize is the payload of an Ethernet frame. A slow link delivers a large write in such pieces.
const packetSize = 1460

// buffers are shared by all networks, since most links live for a few dozen writes. No result depends on them.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

const largestKept = 1 << 20

type segmentKind uint8

const (
	whole segmentKind = iota // may be read together with the next segment
	piece                    // ends a read
	fin
	rst
)

type segment struct {
	size             int
	departs, arrives time.Duration
	kind             segmentKind
}

// stream is one direction of a link. Its bytes are, in order: already read (up to read), cut into
// segments (up to sent), and the backlog.
type stream struct {
	from       *End
	bytes      []byte
	loan       *[]byte // where bytes came from, and goes back to once it is empty
	read, sent int
	segments   []segment
	first      int // the segments before this one have been read
	inline     [4]segment
	random     rand.PCG
	arrival    event

	wireFreeAt, lastArrival time.Duration

	stalled   bool
	finishing bool // a fin follows the backlog
	aborted   bool
	refusing  bool // the reset answers bytes from the peer, so it gets past a paused reader
}

func (s *stream) init(from *End, id uint64) {
	s.from = from
	s.segments = s.inline[:0]
	s.arrival.action = s
	s.random.Seed(from.link.network.seed, id)
}

func (s *stream) now() time.Duration { return s.from.link.network.now }
func (s *stream) backlog() int       { return len(s.bytes) - s.sent }
func (s *stream) room() int          { return s.from.link.shape.Buffer - (len(s.bytes) - s.read) }
func (s *stream) empty() bool        { return s.first == len(s.segments) }

func (s *stream) hasArrivedData() bool {
	return !s.empty() && !s.stalled && s.segments[s.first].size > 0 && s.segments[s.first].arrives <= s.now()
}

func (s *stream) write(data []byte) {
	if s.loan == nil {
		s.loan = buffers.Get().(*[]byte)
		s.bytes = *s.loan
	}
	s.bytes = append(s.bytes, data...)
	s.send()
}

func (s *stream) finish() {
	s.finishing = true
	s.send()
}

func (s *stream) abort() {
	if !s.aborted {
		s.aborted = true
		s.dropUnsent()
		s.push(0, rst)
	}
	s.schedule()
}

// dropUnsent forgets what would need the sender to be alive: the backlog, segments that wait for
// bandwidth, and segments held by a stall.
func (s *stream) dropUnsent() {
	for !s.empty() {
		last := s.segments[len(s.segments)-1]
		if last.departs <= s.now() && !s.stalled {
			break
		}
		s.sent -= last.size
		s.segments = s.segments[:len(s.segments)-1]
	}
	s.bytes, s.finishing = s.bytes[:s.sent], false
	s.wireFreeAt, s.lastArrival = 0, 0
	if !s.empty() {
		s.lastArrival = s.segments[len(s.segments)-1].arrives
	}
	s.schedule()
}

// send cuts as much of the backlog into segments as the buffer has room for.
func (s *stream) send() {
	for n := min(s.backlog(), s.from.link.shape.Buffer-(s.sent-s.read)); n > 0; {
		size, kind := s.cut(n)
		s.push(size, kind)
		n -= size
	}
	if s.finishing && s.backlog() == 0 {
		s.finishing = false
		s.push(0, fin)
	}
	s.schedule()
}

// cut chooses how many of n bytes go into the next segment.
func (s *stream) cut(n int) (int, segmentKind) {
	shape, kind := &s.from.link.shape, whole
	if shape.Bandwidth > 0 {
		n = min(n, packetSize)
	}
	if shape.MaxRead > 0 {
		n, kind = min(n, shape.MaxRead), piece
	}
	if shape.Split > 0 && n > 1 && float64(s.random.Uint64()>>11) < shape.Split*(1<<53) {
		n, kind = 1+int(s.below(uint64(n-1))), piece
	}
	return n, kind
}

func (s *stream) below(n uint64) uint64 {
	scaled, _ := bits.Mul64(s.random.Uint64(), n)
	return scaled
}

func (s *stream) push(size int, kind segmentKind) {
	shape, departs := &s.from.link.shape, s.now()
	if shape.Bandwidth > 0 {
		departs = max(departs, s.wireFreeAt) + time.Duration(size)*time.Second/time.Duration(shape.Bandwidth)
		s.wireFreeAt = departs
	}
	arrives := departs + shape.Latency
	if shape.Jitter > 0 {
		arrives += time.Duration(s.below(uint64(shape.Jitter) + 1))
	}
	s.lastArrival = max(s.lastArrival, arrives)
	s.sent += size
	if !s.empty() && kind <= piece {
		last := &s.segments[len(s.segments)-1]
		if last.kind == whole && last.departs == departs && last.arrives == s.lastArrival {
			last.size, last.kind = last.size+size, kind
			return
		}
	}
	s.segments = append(s.segments, segment{size, departs, s.lastArrival, kind})
}

// schedule keeps the arrival event in step with the first segment and the state of both ends.
func (s *stream) schedule() {
	events, to := &s.from.link.network.events, s.from.peer
	deaf := to.inUse() && !to.reading()
	if s.empty() || s.stalled || to.state == vanished || deaf && !s.refusing {
		events.remove(&s.arrival)
		return
	}
	at := s.segments[s.first].arrives
	if deaf {
		at = s.lastArrival
	}
	if at = max(at, s.now()); !s.arrival.scheduled() || s.arrival.at != at {
		events.schedule(&s.arrival, at)
	}
}

// run hands what has arrived to the other end.
func (s *stream) run() {
	to, hadBacklog := s.from.peer, s.backlog() > 0
	switch s.segments[s.first].kind {
	case fin:
		s.first++
		to.tell(io.EOF)
	case rst:
		s.first++
		to.receiveReset()
	default:
		to.receive(s.take())
	}
	// Only now is the handler done with the bytes that it was lent.
	s.compact()
	s.send()
	if hadBacklog && s.backlog() == 0 && s.from.state == open && s.from.handler != nil {
		s.from.handler.Drained()
	}
}

// take reads the first segment and those that merge with it.
func (s *stream) take() []byte {
	start := s.read
	for !s.empty() {
		next := &s.segments[s.first]
		if next.kind > piece || next.arrives > s.now() {
			break
		}
		s.first++
		s.read += next.size
		if next.kind == piece {
			break
		}
	}
	return s.bytes[start:s.read:s.read]
}

// compact reclaims what has been read once that is the larger part, which keeps copying linear.
func (s *stream) compact() {
	if 2*s.read >= len(s.bytes) {
		s.bytes = s.bytes[:copy(s.bytes, s.bytes[s.read:])]
		s.sent, s.read = s.sent-s.read, 0
	}
	if len(s.bytes) == 0 && s.loan != nil {
		if cap(s.bytes) <= largestKept {
			*s.loan = s.bytes
			buffers.Put(s.loan)
		}
		s.bytes, s.loan = nil, nil
	}
	if 2*s.first >= len(s.segments) {
		s.segments = s.segments[:copy(s.segments, s.segments[s.first:])]
		s.first = 0
	}
}

func (e *End) receive(data []byte) {
	switch {
	case e.state == closed:
		e.out.refusing = true
		e.out.abort()
	case e.reading():
		e.handler.Receive(data)
	}
}

func (e *End) receiveReset() {
	if e.state == open {
		e.state = broken
	}
	e.out.dropUnsent()
	e.tell(syscall.ECONNRESET)
}
