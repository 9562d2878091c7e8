package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/refbroker/brokertest"
	"github.com/conform/conform/scenarios"
)

// configured serves the reference broker with some definitions.
func configured(format string, args ...any) *brokertest.Server {
	return brokertest.Start(GinkgoT(), brokertest.WithDefinitions(fmt.Appendf(nil, format, args...)))
}

func withPolicy(definition string) *brokertest.Server {
	return configured(`{"policies": [{"vhost": "/", "name": "all", "pattern": ".*", "definition": {%s}}],
		"exchanges": [{"vhost": "/", "name": "spare", "type": "fanout"}], "queues": [{"vhost": "/", "name": "spare", "durable": true}],
		"bindings": [{"vhost": "/", "source": "spare", "destination": "spare", "destination_type": "queue"}]}`, definition)
}

const threeKept = `version: 1
steps:
  - declare-queue: {queue: orders}
  - declare-exchange: {exchange: events, type: topic}
  - bind: {queue: orders, exchange: events, key: "*.made"}
  - publish: {exchange: events, key: orders.made, body: a}
  - publish: {exchange: events, key: invoices.made, body: b}
  - publish: {key: orders, body: c}
  - expect: {queue: {name: orders, ready: 3}}
`

var _ = Describe("a configured broker", func() {
	It("passes with quorum as its default queue type", func(ctx context.Context) {
		broker := configured(`{"vhosts": [{"name": "/", "default_queue_type": "quorum"}]}`)
		run := invokeLine(ctx, "run queue/declare priority/highest-first --url %s", broker.URL).expectExit(exitHeld).results()
		Expect(run.Notes).To(ContainElement(ContainSubstring("the default queue type is quorum")))
		Expect(run.Results).To(HaveEach(HaveField("Status", result.Passed)))
	})

	It("is judged by the settings that a scenario carries, which are then no obstacle", func(ctx context.Context) {
		const tooLarge = "{version: 1, steps: [{publish: {key: q, size: 2000}}, {expect: {method: {channel.close: {reply-code: 406}}}}]"
		url := startDaemon("serve", "--listen", "0", "--config", temporaryFile([]byte("max_message_size = 1000"))).announced("listening")
		invokeLine(ctx, "replay %s --url %s", temporaryFile([]byte(tooLarge+"}")), url).expectExit(exitNoVerdict)
		invokeLine(ctx, "replay %s --url %s", temporaryFile([]byte(tooLarge+", config: {max_message_size: 1000}}")), url).expectExit(exitHeld)
	})

	DescribeTable("gets no verdict on what a policy touches, and one on the rest", func(ctx context.Context, definition, touched, key string) {
		broker := withPolicy(definition)
		done := invokeLine(ctx, "run %s channel/open --url %s", touched, broker.URL).expectExit(exitNoVerdict)
		Expect(done.stderr).To(And(ContainSubstring("as under a policy with "+key), ContainSubstring("--prefix")))
		Expect(result.Total(done.results().Results).Statuses).To(And(HaveKey(result.Passed), Not(HaveKey(result.Failed))))
		Expect(broker.Queues()).To(HaveLen(1))
	},
		Entry("max-length", `"max-length": 2`, "basic/get", "max-length"),
		Entry("max-length that refuses", `"max-length": 1, "overflow": "reject-publish"`, "basic/get", "max-length"),
		Entry("max-length-bytes", `"max-length-bytes": 1000`, "basic/publish/large-body", "max-length-bytes"),
		Entry("message-ttl", `"message-ttl": 0`, "basic/get", "message-ttl"),
		Entry("overflow", `"overflow": "reject-publish"`, "max-length/drops-oldest", "overflow"),
		Entry("delivery-limit", `"delivery-limit": 0`, "basic/nack", "delivery-limit"),
		Entry("dead-letter-routing-key", `"dead-letter-exchange": "spare", "dead-letter-routing-key": "dead"`, "dead-letter/keeps-routing-key", "dead-letter-routing-key"),
		Entry("alternate-exchange", `"alternate-exchange": "spare"`, "basic/return", "alternate-exchange"),
		Entry("a max-length that only a failure shows", Label("long"), `"max-length": 500`, "requeue/thousand-in-order", "max-length"),
		Entry("a message-ttl that only a failure shows", Label("long"), `"message-ttl": 1200`, "heartbeat/dropped-client-requeues", "message-ttl"),
	)

	It("passes, and is told so, under a policy that no case depends on", func(ctx context.Context) {
		run := invokeLine(ctx, "run queue/purge/empties --url %s", withPolicy(`"max-length": 10`).URL).expectExit(exitHeld).results()
		Expect(run.Notes).To(ContainElement(ContainSubstring("a plain queue keeps 10 of 16 messages")))
	})

	It("does not fail a replay because of a policy, in Go either", Label("long"), func(ctx context.Context) {
		broker := withPolicy(`"max-length": 2`)
		Expect(invokeLine(ctx, "replay %s --url %s", temporaryFile([]byte(threeKept)), broker.URL).expectExit(exitNoVerdict).stderr).To(ContainSubstring("max-length"))
		Expect(scenarios.Replay(ctx, []byte(threeKept), broker.URL)).Error().To(MatchError(ContainSubstring("max-length")))
	})

	Describe("whose user may touch only some names", func() {
		var broker *brokertest.Server
		var url string
		BeforeEach(func() {
			broker = configured(`{"users": [{"name": "app", "password": "secret"}],
				"permissions": [{"user": "app", "vhost": "/", "configure": "^app\\.", "write": "^app\\.", "read": "^app\\."}]}`)
			url = strings.Replace(broker.URL, "guest:guest", "app:secret", 1)
		})

		It("gives one message that names --prefix", func(ctx context.Context) {
			done := invokeLine(ctx, "run --url %s", url).expectExit(exitNoVerdict)
			Expect(done.stdout).To(BeEmpty())
			Expect(strings.Split(strings.TrimSpace(done.stderr), "\n")).To(HaveExactElements(ContainSubstring("--prefix")))
		})

		It("passes with it, though the default exchange is out of reach, and keeps no queue", func(ctx context.Context) {
			run := invokeLine(ctx, "run queue/declare dead-letter/rejected basic/return exchange/default --prefix app. --url %s", url).expectExit(exitHeld).results()
			Expect(result.Total(run.Results).Statuses[result.Passed]).To(BeNumerically(">", 35))
			Expect(run.Results).To(ContainElement(And(HaveField("ID", "exchange/default/routes-by-queue-name"), HaveField("Status", result.Skipped))))
			Expect(run.Target.Flags).To(HaveSuffix("--prefix app."))
			Expect(broker.Queues()).To(BeEmpty())
		})

		It("reaches server-named queues too, if the user may have those", func(ctx context.Context) {
			const names = `"^(app|amq\\.gen)"`
			broker = configured(`{"users": [{"name": "app", "password": "secret"}],
				"permissions": [{"user": "app", "vhost": "/", "configure": %[1]s, "write": %[1]s, "read": %[1]s}]}`, names)
			url = strings.Replace(broker.URL, "guest:guest", "app:secret", 1)
			run := invokeLine(ctx, "run '*server-named*' --prefix app- --url %s", url).expectExit(exitHeld).results()
			Expect(run.Results).To(HaveEach(HaveField("Status", result.Passed)))
		})

		It("replays topic routing unchanged by the dot, in Go too", func(ctx context.Context) {
			GinkgoT().Setenv("CONFORM_PREFIX", "app.")
			Expect(scenarios.Replay(ctx, []byte(threeKept), url)).To(HaveField("Failures", BeEmpty()))
		})

		It("is told that a pattern is no prefix", func(ctx context.Context) {
			Expect(invokeLine(ctx, `run --prefix '^app\.' --url %s`, url).expectExit(exitNoVerdict).stderr).To(ContainSubstring("not a pattern"))
		})
	})

	It("with an alarm in force gives one message", func(ctx context.Context) {
		broker := brokertest.Start(GinkgoT(), brokertest.WithMemoryLimit(1))
		done := invokeLine(ctx, "run basic/get --url %s", broker.URL).expectExit(exitNoVerdict)
		Expect(done.stderr).To(ContainSubstring("a resource alarm is in force"))
	})

	It("that is without a confirmed message of the survey, once, does not pass", func(ctx context.Context) {
		var struck atomic.Bool
		url := tamperedBroker(func(client io.Writer, data []byte) {
			const getOk, holdsOne, holdsNone = "\x00\x3c\x00\x47", "waiting\x00\x00\x00\x01", "waiting\x00\x00\x00\x00"
			if bytes.Contains(data, []byte(holdsOne)) && struck.CompareAndSwap(false, true) {
				data = bytes.Replace(data, []byte(holdsOne), []byte(holdsNone), 1)
			} else if bytes.Contains(data, []byte(getOk)) && bytes.Contains(data, []byte("waiting")) {
				data, _ = wire.AppendMethod(nil, 1, &wire.BasicGetEmpty{})
			}
			_, _ = client.Write(data)
		})
		run := invokeLine(ctx, "run channel/open connection/open --url %s", url).results()
		// On a busy machine it goes too late to rule out a message-ttl.
		Expect(append(run.Problems, run.Notes...)).To(ContainElement(ContainSubstring("a message leaves a plain")))
		Expect(run.Notes).NotTo(ContainElement(MatchRegexp("by itself within [123]00ms")))
	})

	It("that loses a message of the survey, once, does not pass", func(ctx context.Context) {
		const getOk = "\x00\x3c\x00\x47"
		var struck atomic.Bool
		url := tamperedBroker(func(client io.Writer, data []byte) {
			// The tenth message of a full queue comes out under the id of the first.
			if id := []byte("\x01" + "9"); bytes.Contains(data, []byte(getOk)) && bytes.Contains(data, append(id, wire.FrameEnd)) && struck.CompareAndSwap(false, true) {
				data = bytes.Replace(data, append(id, wire.FrameEnd), []byte{1, '0', wire.FrameEnd}, 1)
			}
			_, _ = client.Write(data)
		})
		run := invokeLine(ctx, "run channel/open --url %s", url).expectExit(exitFailed).results()
		Expect(run.Problems).To(HaveExactElements(ContainSubstring("did not happen again")))
	})

	It("that mixes up the messages of the survey every time is told so, and left to the cases", func(ctx context.Context) {
		url := tamperedBroker(func(client io.Writer, data []byte) {
			_, _ = client.Write(bytes.ReplaceAll(data, []byte{1, '9', wire.FrameEnd}, []byte{1, '0', wire.FrameEnd}))
		})
		run := invokeLine(ctx, "run channel/open --url %s", url).expectExit(exitHeld).results()
		Expect(run.Notes).To(ContainElement(ContainSubstring("a second try went wrong too")))
	})
})
