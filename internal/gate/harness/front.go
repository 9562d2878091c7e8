package harness

import (
	"net"
	"slices"

	"github.com/conform/conform/internal/scenario"
)

// front is the port of one connection handle, with what the steps have arranged for its present and later sockets.
type front struct {
	name     string
	listener *net.TCPListener
	// socket is the latest one accepted.
	socket *socket
	// dials counts the sockets since a step or a refusal last gave the library cause for one.
	dials int

	holding, blocked bool
	// cut counts down to the end of the socket.
	cut      *scenario.Server
	refusals []*scenario.Server
}

// frontOf returns the front of a handle's connection. A name that is not yet a handle is taken for a connection to come.
func (st *stage) frontOf(name string) (*front, error) {
	if h := st.app.Handle(name); h != nil {
		name = h.Connection.Name
	}
	if i := slices.IndexFunc(st.fronts, func(f *front) bool { return f.name == name }); i >= 0 {
		return st.fronts[i], nil
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	f := &front{name: name, listener: listener}
	st.fronts = append(st.fronts, f)
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			if !st.post(func() { st.accept(f, conn) }) {
				conn.Close()
			}
		}
	}()
	return f, nil
}

// post hands work to the stage's goroutine, unless the run is over.
func (st *stage) post(input func()) bool {
	select {
	case st.inputs <- input:
		return true
	case <-st.ctx.Done():
		return false
	}
}

// live returns the socket, if there is one that has not ended.
func (f *front) live() *socket {
	if f.socket == nil || f.socket.ended {
		return nil
	}
	return f.socket
}

func (f *front) withholding() bool {
	s := f.live()
	return s != nil && (len(s.held) > 0 || f.blocked || s.muted || s.stage.server.faults.InForce())
}

// relent undoes all that the steps arranged.
func (f *front) relent() {
	f.unblock()
	f.holding, f.cut, f.refusals = false, nil, nil
}

// pump moves all that can move between the sockets and the broker.
func (st *stage) pump() {
	for moved := true; moved; {
		st.server.catchUp(st.now())
		moved = false
		for _, s := range st.sockets {
			if !s.ended {
				moved = s.feedBroker() || moved
			}
		}
	}
	for _, s := range st.sockets {
		if !s.ended {
			s.flush()
		}
	}
	for _, f := range st.fronts {
		if h := st.app.Handle(f.name); h != nil {
			h.Withholding = f.withholding()
		}
	}
}
