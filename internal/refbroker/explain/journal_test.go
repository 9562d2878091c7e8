package explain_test

import (
	"fmt"
	"runtime"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/explain"
)

var _ = Describe("a journal", func() {
	var j *explain.Journal
	BeforeEach(func() { j = explain.NewJournal(nil, nil) })
	note := func(n history.Note) { j.Take(history.Event{At: n.At, Kind: history.Inside, Note: &n}) }

	// visit is one client's whole life: it publishes a message through a queue of its own, and drops its socket.
	visit := func(conn int) {
		name := fmt.Sprint("name-", conn)
		content := &wire.Content{Properties: wire.Properties{MessageID: name}}
		command := func(kind history.Kind, method wire.Method, content *wire.Content) {
			j.Take(history.Event{Kind: kind, Conn: conn, Command: wire.Command{Channel: 1, Method: method, Content: content}})
		}
		j.Take(history.Event{Kind: history.Dialed, Conn: conn})
		command(history.Sent, &wire.BasicConsume{Queue: name, NoWait: true}, nil)
		command(history.Sent, &wire.BasicPublish{RoutingKey: name}, content)
		note(history.Note{Kind: history.Enqueued, Queue: name, Message: name})
		command(history.Received, &wire.BasicDeliver{DeliveryTag: 1}, content)
		j.Take(history.Event{Kind: history.Closed, Conn: conn})
		note(history.Note{Kind: history.Disconnected, Conn: conn, Detail: history.SocketEnded})
		note(history.Note{Kind: history.QueueDeleted, Queue: name, Reason: history.ReasonExclusive, Conn: conn, Detail: history.SocketEnded})
	}

	It("takes no more memory after three times as many clients", func() {
		visitors := 0
		heapAfter := func(more int) uint64 {
			for range more {
				visitors++
				visit(visitors)
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return stats.HeapAlloc
		}
		const margin = 2 << 20
		before := heapAfter(20_000)
		Expect(heapAfter(40_000)).To(BeNumerically("<", before+margin))
		Expect(j.Events(0)).To(HaveLen(explain.KeptEvents))
	})

	It("keeps a loss through any number of other findings", func() {
		note(history.Note{Kind: history.Dropped, Message: "gone", Reason: history.ReasonUnroutable})
		for range 2 * explain.KeptFindings {
			note(history.Note{Kind: history.Delayed, Queue: "q", Message: "slow"})
		}
		findings := j.Findings(0, 0)
		Expect(findings).To(HaveLen(1 + explain.KeptFindings))
		Expect(findings[0].Message).To(Equal("gone"))
	})

	It("tells what is still held only while it is", func() {
		note(history.Note{Kind: history.Depth, Queue: "q", Unacked: 1, Consumers: 1})
		Expect(j.Findings(0, time.Second)).To(ConsistOf(HaveField("What", HavePrefix("1 message is still unacked"))))
		note(history.Note{At: time.Second, Kind: history.Depth, Queue: "q", Consumers: 1})
		Expect(j.Findings(0, time.Minute)).To(BeEmpty())
	})
})
