package runner_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/refbroker/brokertest"
)

// poison is the word that a fragile broker cannot take.
const poison = "x-poison"

// ailment is what the poison does.
type ailment int

const (
	healthy ailment = iota
	dead
	hung
	// rebooted drops every connection, and is back at once as under a supervisor.
	rebooted
)

// fragile is the reference broker behind a proxy that falls ill when a client sends the poison. It is a live target.
type fragile struct {
	*remote.Target
	broker   *brokertest.Server
	ailment  ailment
	controls target.Controls
	// brokenCommand makes a restart fail.
	brokenCommand bool

	mu       sync.Mutex
	state    ailment
	sockets  []net.Conn
	restarts int
}

func newFragile(a ailment, controls target.Controls) *fragile {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	f := &fragile{broker: brokertest.Start(GinkgoT()), ailment: a, controls: controls}
	f.Target, err = remote.New(listener.Addr().String(), profile.Default())
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { _ = listener.Close(); f.become(dead) })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go f.serve(socket)
		}
	}()
	return f
}

func (f *fragile) serve(socket net.Conn) {
	defer socket.Close()
	address, _ := url.Parse(f.broker.URL)
	upstream, err := net.Dial("tcp", address.Host)
	if err != nil {
		return
	}
	defer upstream.Close()
	f.mu.Lock()
	f.sockets = append(f.sockets, socket)
	f.mu.Unlock()
	go func() { _, _ = io.Copy(socket, upstream) }()
	for buffer := make([]byte, 4096); f.now() != dead; {
		n, err := socket.Read(buffer)
		if err != nil {
			return
		}
		if bytes.Contains(buffer[:n], []byte(poison)) {
			f.become(f.ailment)
		} else if f.now() == healthy {
			_, _ = upstream.Write(buffer[:n])
		}
	}
}

func (f *fragile) now() ailment {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

func (f *fragile) become(state ailment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state = state; state == hung {
		return
	}
	for _, socket := range f.sockets {
		_ = socket.Close()
	}
	if f.sockets = nil; state == rebooted {
		f.state = healthy
	}
}

func (f *fragile) catchUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = healthy
}

func (f *fragile) Info() target.Info { return target.Info{Controls: f.controls} }

func (f *fragile) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	session, err := f.Target.Open(ctx, setup)
	return fragileSession{session, f}, err
}

type fragileSession struct {
	target.Session
	fragile *fragile
}

func (s fragileSession) Restart() error {
	if s.fragile.brokenCommand {
		return errors.New("--restart-cmd failed")
	}
	s.fragile.restarts++
	s.fragile.become(rebooted)
	return nil
}
