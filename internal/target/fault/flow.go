package fault

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// flow is one direction of a link.
type flow struct {
	link *Link
	from string
	// boundary follows the bytes that have passed, and held are those that have not.
	boundary boundary
	held     []byte
	spare    []byte // the memory that held last started in
	// frame is the one that is passing, if it was read whole, and cuts are the triggers still ahead in it.
	frame    frameInfo
	cuts     []cut
	messages messages
	// key is the routing key that each channel's latest command is about.
	key map[uint16]string

	stalls int
	// last is to be called after the held bytes.
	last  func()
	ended bool
}

// cut is a trigger that fires when so many bytes of the frame are left.
type cut struct {
	left  int
	fault *armed
}

func (f *flow) stopped() bool { return f.ended || f.stalls > 0 || f.link.frozen > 0 }

func (f *flow) watched() bool {
	return len(f.link.injector.watching) > 0 || f.from == Broker && f.link.confirms.active()
}

func (f *flow) feed(data []byte) {
	switch {
	case f.ended || f.last != nil:
	case len(f.held) == 0 && len(f.cuts) == 0 && !f.stopped() && !f.watched():
		f.messages = nil
		for rest := data; len(rest) > 0; {
			rest = rest[f.boundary.pass(rest):]
		}
		f.emit(data)
	case len(f.held) == 0:
		f.held = append(f.spare[:0], data...)
		f.spare = f.held
		f.pump()
	default:
		f.held = append(f.held, data...)
		f.pump()
	}
}

func (f *flow) emit(data []byte) {
	switch {
	case len(data) == 0:
	case f.from == Client:
		f.link.conn.Receive(data)
	default:
		f.link.socket.Write(data)
	}
}

func (f *flow) end(last func()) {
	if !f.ended && f.last == nil {
		f.last = last
		f.pump()
	}
}

func (f *flow) dropHeld() { f.held, f.spare, f.cuts, f.frame = nil, nil, nil, frameInfo{} }

func (f *flow) discard() {
	f.dropHeld()
	f.ended = true
	f.link.forgetIfEnded()
}

// pump passes on held bytes until they run out or something stops the flow.
func (f *flow) pump() {
	for !f.stopped() {
		if f.from == Broker && f.boundary.between() && len(f.cuts) == 0 && len(f.messages) == 0 {
			f.link.confirms.flush(f.emit)
		}
		if !f.step() {
			break
		}
	}
	if f.last != nil && !f.stopped() {
		f.emit(f.held)
		f.discard()
		f.last()
	}
}

// step passes on bytes up to the next trigger or the end of a frame. It reports false if it needs more.
func (f *flow) step() bool {
	if f.frame.left == 0 && len(f.cuts) == 0 {
		size, framed := f.boundary.nextSize(f.held)
		if !framed || !f.watched() {
			f.emit(f.take(len(f.held)))
			return len(f.held) > 0
		}
		if size > len(f.held) {
			return false
		}
		f.plan(f.held[:size])
	}
	n := f.frame.left
	if len(f.cuts) > 0 {
		n -= f.cuts[0].left
	}
	// Stopping the link before the last bytes pass keeps the answer to them from getting out first.
	for len(f.cuts) > 0 && f.cuts[0].left == f.frame.left-n {
		f.link.trigger(f.cuts[0].fault, f.frame.channel)
		f.cuts = f.cuts[1:]
	}
	f.frame.left -= n
	if data := f.take(n); f.from == Client || n < f.frame.size || !f.link.confirms.intercept(f.frame, data) {
		f.emit(data)
	}
	return true
}

// take removes up to n held bytes, and stops at the end of a frame.
func (f *flow) take(n int) []byte {
	n = f.boundary.pass(f.held[:n])
	data := f.held[:n]
	f.held = f.held[n:]
	return data
}

// plan reads the next frame and notes where in it triggers fire.
func (f *flow) plan(raw []byte) {
	in := f.link.injector
	if f.frame = f.messages.read(raw); in.keyed && wire.FrameType(raw[0]) == wire.FrameMethod {
		f.readKey(raw[prefixSize : len(raw)-1])
	}
	for _, fault := range in.watching {
		if f.matches(fault) && in.count(fault) {
			fault.Method, fault.From = f.frame.method, f.from
			f.cuts = append(f.cuts, cut{fault.where.left(len(raw)), fault})
		}
	}
	if len(f.cuts) > 0 {
		slices.SortStableFunc(f.cuts, func(a, b cut) int { return cmp.Compare(b.left, a.left) })
		in.retire()
	}
}

func (f *flow) readKey(payload []byte) {
	if f.key == nil {
		f.key = map[uint16]string{}
	}
	// A method that does not parse is left to the peer.
	if method, err := wire.ParseMethod(payload); err == nil {
		f.key[f.frame.channel] = f.link.keys.Of(f.from, f.frame.channel, method)
	}
}

func (p position) left(frameSize int) int {
	switch p {
	case before:
		return frameSize
	case inside:
		return frameSize / 2
	}
	return 0
}

func (f *flow) matches(fault *armed) bool {
	spec, frame := &fault.Spec, f.frame
	switch {
	case f.link.injector.now < fault.from,
		spec.From != "" && spec.From != f.from,
		spec.Channel != 0 && spec.Channel != frame.channel,
		spec.Key != "" && spec.Key != f.key[frame.channel],
		!f.link.matches(spec.Connection):
		return false
	case fault.event == AnyFrame:
		return true
	case fault.event == Confirm:
		return f.from == Broker && isConfirm(frame.method)
	}
	return frame.method == fault.method &&
		(fault.where == before && frame.first || fault.where == inside && frame.middle || fault.where == after && frame.last)
}

func isConfirm(id wire.MethodID) bool { return id == wire.IDBasicAck || id == wire.IDBasicNack }
