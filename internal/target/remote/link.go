package remote

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/conform/conform/internal/target"
)

const (
	readSize = 32 << 10
	// lingerTimeout bounds how long a closed link waits for the broker to take its last bytes.
	lingerTimeout = time.Second
)

// link has a goroutine for each direction, so that the session's own never blocks on a socket.
type link struct {
	session  *session
	socket   net.Conn
	receiver target.Receiver
	done     chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	unsent  []byte
	paused  bool
	// ended is written by the session's goroutine alone, which may therefore read it unlocked.
	ended bool
}

func newLink(s *session, socket net.Conn, receiver target.Receiver) *link {
	l := &link{session: s, socket: socket, receiver: receiver, done: make(chan struct{})}
	l.changed.L = &l.mu
	return l
}

func (l *link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *link) Write(data []byte) {
	if !l.ended {
		l.update(func() { l.unsent = append(l.unsent, data...) })
	}
}

func (l *link) SetReading(reading bool) { l.update(func() { l.paused = !reading }) }

func (l *link) Close() {
	if !l.ended {
		_ = l.socket.SetDeadline(time.Now().Add(lingerTimeout))
		l.update(func() { l.ended = true })
		close(l.done)
	}
}

func (l *link) Reset() {
	socket := l.socket
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = socket.Close()
	l.Close()
}

func (l *link) read() {
	defer l.socket.Close()
	buffer := make([]byte, readSize)
	for l.awaitReading() {
		n, err := l.socket.Read(buffer)
		if n > 0 {
			l.report(arrival{data: bytes.Clone(buffer[:n])})
		}
		if err != nil {
			l.report(arrival{err: err})
			return
		}
	}
	// Closing a socket with unread bytes resets it, which could cost the broker our last ones.
	_, _ = io.Copy(io.Discard, l.socket)
}

func (l *link) awaitReading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.paused && !l.ended {
		l.changed.Wait()
	}
	return !l.ended
}

func (l *link) report(a arrival) {
	a.link, a.at = l, l.session.Now()
	select {
	case l.session.arrivals <- a:
	case <-l.done:
	}
}

func (l *link) write() {
	var batch []byte
	for {
		l.mu.Lock()
		for len(l.unsent) == 0 && !l.ended {
			l.changed.Wait()
		}
		batch, l.unsent = l.unsent, batch[:0]
		l.mu.Unlock()
		if len(batch) == 0 {
			_ = l.socket.(interface{ CloseWrite() error }).CloseWrite()
			return
		}
		// The reader reports a broken socket, after whatever the broker still said.
		if _, err := l.socket.Write(batch); err != nil {
			return
		}
	}
}
