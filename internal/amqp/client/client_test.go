package client_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
)

func connect(on target.Target) (*client.Client, *client.Conn) {
	GinkgoHelper()
	session, err := on.Open(context.Background(), target.Setup{})
	Expect(err).NotTo(HaveOccurred())
	c := client.New(session, new(history.History))
	conn, err := c.Connect("test", client.Options{}, time.Second)
	Expect(err).NotTo(HaveOccurred())
	return c, conn
}

var _ = Describe("a client", func() {
	It("keeps the password out of the history", func() {
		c, _ := connect(testkit.Reference)
		Expect(testkit.Methods[*wire.ConnectionStartOk](c.History, history.Sent)).To(ConsistOf(HaveField("Response", "")))
	})

	It("takes one channel's reply and leaves another's unread", func() {
		_, conn := connect(testkit.Reference)
		Expect(conn.Send(1, &wire.ChannelOpen{})).To(Succeed())
		Expect(client.Call[*wire.ChannelOpenOk](conn, 2, &wire.ChannelOpen{}, time.Second)).NotTo(BeNil())
		Expect(conn.Unread()).To(ConsistOf(HaveField("Command.Channel", uint16(1))))
	})

	It("gives up at the deadline", func() {
		c, conn := connect(testkit.Reference)
		Expect(conn.Next(time.Minute)).Error().To(MatchError(client.ErrTimeout))
		Expect(c.Now()).To(Equal(time.Minute))
	})

	It("ends the socket of a broker that sends far more than it was asked for", func() {
		c, conn := connect(testkit.Replacing[*wire.ChannelOpenOk](func(command wire.Command) []wire.Command {
			return slices.Repeat([]wire.Command{command}, 110_000)
		}))
		Expect(conn.Send(1, &wire.ChannelOpen{})).To(Succeed())
		Expect(c.Sleep(time.Second)).To(Succeed())
		Expect(conn.Err()).To(MatchError(ContainSubstring("more than any case asks for")))
		Expect(len(c.History.Events)).To(BeNumerically("<", 101_000))
	})
})
