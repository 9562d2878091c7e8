package fault

import (
	"slices"
	"strconv"
)

// socketBuffer is how many bytes a stalled direction takes before its writer feels it, as a socket would.
const socketBuffer = 4 << 20

// Socket is the way to a client, as the broker sees it. None of its methods blocks or calls back.
type Socket interface {
	Write(data []byte)
	// Backlog is how many bytes written the socket has not taken.
	Backlog() int
	// Close ends the socket after what was written, and Abort at once.
	Close()
	Abort()
	PauseReading()
	ResumeReading()
}

// Conn is the broker's side of one connection, as the socket sees it.
type Conn interface {
	Receive(data []byte)
	// Lost says that the socket has ended.
	Lost()
	// Drained says that the socket's backlog has emptied.
	Drained()
}

// ConnControls are what the reference broker can be made to do to one connection.
type ConnControls interface {
	// Name is the name that the client gave its connection, if any.
	Name() string
	// CancelConsumers cancels those with the tag on the channel, where empty and zero mean any, and counts them.
	CancelConsumers(channel uint16, tag string) int
	CloseChannel(channel, code uint16, text string) bool
	Close(code uint16, text string)
	// NackNextPublish reports whether the channel, where zero means any, is in confirm mode.
	NackNextPublish(channel uint16) bool
}

// Link stands between one socket and the broker: it is a [Socket] to the broker and a [Conn] to the shell.
// While no fault waits for an event, it passes bytes on as they come and only follows the frame boundaries.
type Link struct {
	injector *Injector
	number   int
	name     string
	socket   Socket
	conn     Conn
	controls ConnControls

	toBroker, toClient flow
	confirms           heldConfirms
	keys               Keys
	// frozen counts the triggers whose action has yet to be taken.
	frozen int
	// brokerPaused is what the broker asked for, and paused what the socket was last told.
	brokerPaused, paused bool
}

// Accept returns the link for a new socket. Give it to the broker as that socket, and then call [Link.Attach].
// The name may be empty.
func (in *Injector) Accept(name string, socket Socket) *Link {
	in.accepted++
	l := &Link{injector: in, number: in.accepted, name: name, socket: socket}
	l.toBroker = flow{link: l, from: Client, boundary: boundary{left: protocolHeaderSize}}
	l.toClient = flow{link: l, from: Broker}
	in.links = append(in.links, l)
	return l
}

// Attach gives the link the broker's side. Controls is nil for a real broker.
func (l *Link) Attach(conn Conn, controls ConnControls) { l.conn, l.controls = conn, controls }

// Refuse takes back the newest link in place of Attach, when the broker did not accept its socket.
func (l *Link) Refuse() {
	l.injector.accepted--
	l.toBroker.discard()
	l.toClient.discard()
}

// Apply takes the action of a valid fault on this link now, and ignores its trigger. The broker must not be on the stack.
func (l *Link) Apply(spec Spec) {
	l.injector.act(&armed{Status: Status{Spec: spec}, closeText: spec.Text}, l, 0)
}

func (l *Link) matches(connection string) bool {
	return connection == "" || connection == l.name || connection == strconv.Itoa(l.number) ||
		l.controls != nil && connection == l.controls.Name()
}

// Receive takes bytes from the client.
func (l *Link) Receive(data []byte) {
	l.toBroker.feed(data)
	l.injector.Advance(l.injector.now)
	l.throttle()
}

// Lost says that the client's socket has ended. The broker hears of it after the bytes that came first.
func (l *Link) Lost() {
	l.toClient.discard()
	l.toBroker.end(l.conn.Lost)
	l.injector.Advance(l.injector.now)
}

// Drained passes on that the socket's backlog has emptied.
func (l *Link) Drained() {
	if !l.toBroker.ended && l.Backlog() == 0 {
		l.conn.Drained()
	}
}

// Write takes bytes from the broker.
func (l *Link) Write(data []byte) { l.toClient.feed(data) }

// Backlog counts what a stall holds beyond a socket's buffer as well.
func (l *Link) Backlog() int {
	return l.socket.Backlog() + max(len(l.toClient.held)+len(l.confirms.frames)*confirmSize-socketBuffer, 0)
}

// Close ends the socket after what the broker wrote.
func (l *Link) Close() {
	l.toBroker.discard()
	l.toClient.end(l.socket.Close)
}

// Abort ends the socket, and loses whatever a fault was holding.
func (l *Link) Abort() {
	l.toBroker.discard()
	l.toClient.dropHeld()
	l.toClient.end(l.socket.Abort)
}

// PauseReading stops the bytes from the client.
func (l *Link) PauseReading() {
	l.brokerPaused = true
	l.throttle()
}

// ResumeReading undoes PauseReading.
func (l *Link) ResumeReading() {
	l.brokerPaused = false
	l.throttle()
}

// throttle keeps a stall from holding a client's bytes without bound.
func (l *Link) throttle() {
	pause := l.brokerPaused || l.toBroker.stalls > 0 && len(l.toBroker.held) > socketBuffer
	if pause == l.paused || l.toClient.ended {
		return
	}
	if l.paused = pause; pause {
		l.socket.PauseReading()
	} else {
		l.socket.ResumeReading()
	}
}

// trigger has a fault's action taken from Advance, as the broker may be on the stack now.
func (l *Link) trigger(f *armed, channel uint16) {
	in := l.injector
	in.schedule(f.Spec.Delay, acting, func() { in.act(f, l, channel) })
	if f.Spec.Delay == 0 {
		l.frozen++
		in.schedule(0, resuming, func() {
			l.frozen--
			l.resume()
		})
	}
}

func (l *Link) resume() {
	backedUp := l.Backlog() > 0
	l.toClient.pump()
	l.toBroker.pump()
	l.throttle()
	if backedUp {
		l.Drained()
	}
}

func (l *Link) stall(to string, change int) {
	if to != Client {
		l.toBroker.stalls += change
	}
	if to != Broker {
		l.toClient.stalls += change
	}
	l.resume()
}

// sever ends both sides at once, whatever holds them.
func (l *Link) sever(endSocket func()) {
	socketOpen, connOpen := !l.toClient.ended, !l.toBroker.ended
	l.toClient.discard()
	l.toBroker.discard()
	if socketOpen {
		endSocket()
	}
	if connOpen {
		l.conn.Lost()
	}
}

func (l *Link) forgetIfEnded() {
	if l.toBroker.ended && l.toClient.ended {
		l.injector.links = slices.DeleteFunc(l.injector.links, func(other *Link) bool { return other == l })
	}
}
