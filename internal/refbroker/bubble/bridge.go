package bubble

import (
	"io"
	"net"
)

// DefaultHost names the connections of a client that has not chosen a name.
const DefaultHost = "client"

// bridge lets real sockets reach the simulated network, which only a run on the wall clock can afford.
func (w *World) bridge() (err error) {
	if w.listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
		return err
	}
	go func() {
		for outer, err := w.listener.AcceptTCP(); err == nil; outer, err = w.listener.AcceptTCP() {
			go w.relay(outer)
		}
	}()
	return nil
}

func (w *World) relay(outer *net.TCPConn) {
	defer outer.Close()
	inner, err := w.Dial(DefaultHost)
	if err == nil {
		go func() {
			defer inner.Close()
			_, _ = io.Copy(inner, outer) // either way the client has gone
		}()
		_, err = io.Copy(outer, inner)
	}
	if err != nil {
		_ = outer.SetLinger(0) // a reset is passed on as one, if the client is still there
	}
}

// Address is the host, and on the wall clock also the port, for a URL.
func (w *World) Address() string {
	if w.listener == nil {
		return DefaultHost
	}
	return w.listener.Addr().String()
}
