package simnet_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/simnet"
)

func TestSimnet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "simnet")
}

const ms = time.Millisecond

// host is a handler that keeps what it hears.
type host struct {
	*simnet.End
	network *simnet.Network
	log     []string
	data    []byte
	reads   int
}

func (h *host) note(what any) { h.log = append(h.log, fmt.Sprint(h.network.Now(), " ", what)) }

func (h *host) Receive(data []byte) {
	h.data = append(h.data, data...)
	h.reads++
	h.note(string(data))
}

func (h *host) Drained()        { h.note("drained") }
func (h *host) Ended(err error) { h.note(err) }

func (h *host) say(text string) {
	GinkgoHelper()
	Expect(h.Write([]byte(text))).To(Equal(len(text)))
}

func connect(n *simnet.Network, name string, shape simnet.Shape) (client, server *host) {
	c, s := n.Connect(name, shape)
	client, server = &host{End: c, network: n}, &host{End: s, network: n}
	c.Handle(client)
	s.Handle(server)
	return client, server
}

func runUntil(n *simnet.Network, limit time.Duration) {
	for more := true; more; {
		more = n.Step(limit)
	}
}
