package server_test

import (
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	st "github.com/conform/conform/internal/testkit"
)

// rawClient reads only when told to, which no client library can.
type rawClient struct {
	net.Conn
	buffer    []byte
	splitter  wire.Splitter
	assembler wire.Assembler
}

func dialSocket(address string) *rawClient {
	GinkgoHelper()
	socket := st.Must(net.Dial("tcp", address))
	DeferCleanup(func() { _ = socket.Close() })
	Expect(socket.SetDeadline(time.Now().Add(2 * st.Patience))).To(Succeed())
	return &rawClient{Conn: socket, buffer: make([]byte, 1024)}
}

// dialRaw opens a connection without heartbeats, and channel 1.
func dialRaw(address string) *rawClient { return dialTuned(address, 0) }

func dialTuned(address string, heartbeat uint16) *rawClient {
	GinkgoHelper()
	c := dialSocket(address)
	hello := append([]byte(wire.ProtocolHeader), encode(0,
		&wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"},
		&wire.ConnectionTuneOk{ChannelMax: 10, FrameMax: 131072, Heartbeat: heartbeat},
		&wire.ConnectionOpen{VirtualHost: "/"})...)
	st.Must(c.Write(append(hello, encode(1, &wire.ChannelOpen{})...)))
	for c.next().Method.ID() != wire.IDChannelOpenOk {
	}
	return c
}

func encode(channel uint16, methods ...wire.Method) (data []byte) {
	for _, method := range methods {
		data = st.Must(wire.AppendMethod(data, channel, method))
	}
	return data
}

func (c *rawClient) consume(method *wire.BasicConsume) {
	GinkgoHelper()
	st.Must(c.Write(encode(1, method)))
	Expect(c.next().Method.ID()).To(Equal(wire.IDBasicConsumeOk))
}

func (c *rawClient) next() wire.Command {
	GinkgoHelper()
	for {
		frame, ok, err := c.splitter.Next()
		Expect(err).NotTo(HaveOccurred())
		if !ok {
			c.splitter.Feed(c.buffer[:st.Must(c.Read(c.buffer))])
		} else if command, complete, _ := c.assembler.Add(frame); complete {
			return command
		}
	}
}
