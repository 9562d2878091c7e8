package fault_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestFault(t *testing.T) {
	seeded.RunSpecs(t, "fault")
}

// side keeps what reaches the client or the broker.
type side struct {
	data   []byte
	end    string
	paused bool
}

type fakeSocket struct{ side }

func (s *fakeSocket) Write(data []byte) { s.data = append(s.data, data...) }
func (s *fakeSocket) Backlog() int      { return 0 }
func (s *fakeSocket) Close()            { s.end += "closed" }
func (s *fakeSocket) Abort()            { s.end += "reset" }
func (s *fakeSocket) PauseReading()     { s.paused = true }
func (s *fakeSocket) ResumeReading()    { s.paused = false }

// fakeBroker answers at once, from inside Receive, as the reference broker does.
type fakeBroker struct {
	side
	answer  func()
	asked   []string
	drained int
}

func (b *fakeBroker) Receive(data []byte) {
	if b.data = append(b.data, data...); b.answer != nil {
		b.answer()
	}
}

func (b *fakeBroker) Lost()        { b.end += "lost" }
func (b *fakeBroker) Drained()     { b.drained++ }
func (b *fakeBroker) Name() string { return "own name" }

func (b *fakeBroker) ask(what ...any) { b.asked = append(b.asked, fmt.Sprintf("%v", what)) }

func (b *fakeBroker) CancelConsumers(channel uint16, tag string) int {
	if tag == "missing" {
		return 0
	}
	b.ask("cancel", channel, tag)
	return 1
}

func (b *fakeBroker) CloseChannel(channel, code uint16, _ string) bool {
	b.ask("channel.close", channel, code)
	return channel < 100
}

func (b *fakeBroker) NackNextPublish(channel uint16) bool {
	b.ask("nack", channel)
	return true
}

func (b *fakeBroker) Close(code uint16, text string) { b.ask("connection.close", code, text) }

// rig is one link past its protocol header.
type rig struct {
	*fault.Link
	client *fakeSocket
	broker *fakeBroker
}

func connect(in *fault.Injector, name string) rig {
	r := rig{client: new(fakeSocket), broker: new(fakeBroker)}
	r.Link = in.Accept(name, r.client)
	r.Attach(r.broker, r.broker)
	r.Receive([]byte(wire.ProtocolHeader))
	r.broker.data = nil
	return r
}

func armed(specs ...fault.Spec) *fault.Injector {
	GinkgoHelper()
	in := new(fault.Injector)
	Expect(in.Arm(specs...)).To(Succeed())
	return in
}

// runUntil is a shell's timer loop.
func runUntil(in *fault.Injector, limit time.Duration) {
	for at, ok := in.NextTimer(); ok && at <= limit; at, ok = in.NextTimer() {
		in.Advance(at)
	}
	in.Advance(limit)
}

func encode(command wire.Command) []byte {
	const frameMax = 108
	data, err := wire.AppendCommand(nil, command, frameMax)
	Expect(err).NotTo(HaveOccurred())
	return data
}

func method(channel uint16, m wire.Method) []byte {
	return encode(wire.Command{Channel: channel, Method: m})
}

func publish(channel uint16, size int) []byte {
	return encode(wire.Command{Channel: channel, Method: &wire.BasicPublish{}, Content: &wire.Content{Body: make([]byte, size)}})
}

func deliver(size int) []byte {
	return encode(wire.Command{Channel: 1, Method: &wire.BasicDeliver{}, Content: &wire.Content{Body: make([]byte, size)}})
}

func ack(channel uint16, tag uint64) []byte { return method(channel, &wire.BasicAck{DeliveryTag: tag}) }
