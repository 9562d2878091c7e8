package planted_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"os"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
)

var brokerURL = os.Getenv("CONFORM_URL")

// plant returns an environment whose target has the bug.
func plant(ctx context.Context, b bug) check.Env {
	address := brokerURL
	if address != "" {
		address = startProxy(b)
	}
	env, err := runner.Connect(ctx, address, remote.Options{})
	Expect(err).NotTo(HaveOccurred())
	if address == "" {
		env.Target = simulatedWith(b)
	}
	env.Seed = 1
	return env
}

// simulatedWith is the reference broker with a bug, on the virtual clock.
func simulatedWith(b bug) target.Target {
	return simulated.New(simulated.Options{Wrap: func() simulated.Middleware { return middleware{b, newBrokerState()} }})
}

type middleware struct {
	bug    bug
	broker *brokerState
}

func (m middleware) Stopped(bool) {}

func (m middleware) Connect(pipe *simulated.Pipe) simulated.Filter {
	return newRelay(m.bug, m.broker, pipe.ToBroker, pipe.ToClient)
}

// startProxy puts the bug in front of the real broker until the spec ends, and returns the URL to use instead.
func startProxy(b bug) string {
	address, err := url.Parse(brokerURL)
	Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	p := &proxy{upstream: address.Host, bug: b, broker: newBrokerState()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client)
		}
	}()
	address.Host = listener.Addr().String()
	return address.String()
}

type proxy struct {
	upstream string
	bug      bug
	// mu guards the state that all connections share. Sockets are written outside it.
	mu     sync.Mutex
	broker *brokerState
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	broker, err := net.Dial("tcp", p.upstream)
	if err != nil {
		return
	}
	defer broker.Close()
	var up, down []byte
	r := newRelay(p.bug, p.broker, func(data []byte) { up = append(up, data...) }, func(data []byte) { down = append(down, data...) })
	step := func(to net.Conn, pending *[]byte, handle func()) {
		p.mu.Lock()
		handle()
		out := *pending
		*pending = nil
		p.mu.Unlock()
		_, _ = to.Write(out)
	}
	go func() {
		_, _ = io.Copy(writerFunc(func(data []byte) { step(broker, &up, func() { r.FromClient(data) }) }), client)
		step(broker, &up, r.Ended)
		_ = broker.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) { step(client, &down, func() { r.FromBroker(data) }) }), broker)
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}
