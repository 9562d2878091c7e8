package attempts_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
)

var _ = Describe("the clean-up", func() {
	open := func(on target.Target) target.Session {
		session := testkit.Must(on.Open(context.Background(), target.Setup{}))
		DeferCleanup(func() { session.Close() })
		return session
	}

	It("takes a broker that refuses a connection in words to be alive", func() {
		session := open(testkit.Replacing[*wire.ConnectionOpenOk](func(wire.Command) []wire.Command {
			return []wire.Command{{Method: &wire.ConnectionClose{ReplyCode: wire.NotAllowed, ReplyText: "connection limit (1) is reached"}}}
		}))
		left := attempts.Delete(session, []string{"a", "b"}, nil)
		Expect(left).To(Equal(attempts.Leftovers{Queues: []string{"a", "b"}, Refused: true}))
		_, alive := attempts.Handshake(session)
		Expect(alive).To(BeTrue())
	})

	DescribeTable("deletes a queue", func(failed bool, want int) {
		deletes := 0
		session := open(testkit.Changing(func(*wire.QueueDeleteOk, *wire.Content) { deletes++ }))
		declare := wire.Command{Channel: 1, Method: &wire.QueueDeclare{Queue: session.Prefix() + "q", NoWait: true}}
		c := client.New(session, &history.History{Events: []history.Event{{Kind: history.Sent, Command: declare}}})
		Expect(attempts.CleanUp(c, failed).Warnings()).To(BeEmpty())
		Expect(deletes).To(Equal(want))
	},
		Entry("once after a pass", false, 1),
		Entry("twice after a failure, since it may have crashed and come back", true, 2),
	)
})
