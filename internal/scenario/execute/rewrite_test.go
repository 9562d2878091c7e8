package execute_test

import (
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/testkit"
)

// sent gives each step of a scenario as it goes on the wire.
func sent(text string, scale int) (*execute.Rewriter, []wire.Command, []string) {
	s := testkit.Parse(text)
	r, err := execute.NewRewriter(s, execute.RewriteConfig{Prefix: "p-", User: "alice", Scale: scale, Folds: true, Profile: profile.Default()})
	Expect(err).NotTo(HaveOccurred())
	var commands []wire.Command
	var lines []string
	for _, step := range s.Steps {
		command := wire.Command{Method: step.Method()}
		if r.Method(command.Method); step.Publish != nil {
			command.Content = step.Publish.Content(scenario.Script, 1, 1)
			r.Properties(&command.Content.Properties)
		}
		commands, lines = append(commands, command), append(lines, strings.TrimPrefix(command.String(), "ch0 "))
	}
	Expect(s).To(Equal(testkit.Parse(text)), "the scenario itself must stay as it was")
	return r, commands, lines
}

var _ = DescribeTable("on the way out",
	func(text string, want ...string) {
		_, _, lines := sent(text, 1)
		Expect(lines).To(Equal(want))
	},
	Entry("names in arguments and default-exchange keys get the prefix", `steps:
- declare-queue: {queue: a, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: b}}
- declare-exchange: {exchange: x, args: {alternate-exchange: y}}
- publish: {key: c, headers: {CC: [d]}, user-id: guest}`,
		`queue.declare queue="p-a" durable arguments={x-dead-letter-exchange: "", x-dead-letter-routing-key: "p-b"}`,
		`exchange.declare exchange="p-x" type="direct" arguments={alternate-exchange: "p-y"}`,
		`basic.publish routing-key="p-c" headers={CC: ["p-d"]} user-id="alice" body="m1"`),
	Entry("a pattern still matches the queue name that a dead letter carries as its key", `steps:
- publish: {key: orders.new}
- bind: {exchange: dlx, queue: dead, key: "orders.#"}
- bind: {exchange: dlx, queue: dead, key: "*.new"}`,
		`basic.publish routing-key="p-orders.new" body="m1"`,
		`queue.bind queue="p-dead" exchange="p-dlx" routing-key="p-orders.#"`,
		`queue.bind queue="p-dead" exchange="p-dlx" routing-key="*.new"`),
	Entry("any key gets it when dead letters may reach the default exchange under their own keys", `steps:
- declare-queue: {queue: a, args: {x-dead-letter-exchange: ""}}
- publish: {exchange: x, key: theirs}`,
		`queue.declare queue="p-a" durable arguments={x-dead-letter-exchange: ""}`,
		`basic.publish exchange="p-x" routing-key="p-theirs" body="m1"`),
	Entry("a shared exchange gives way to a stand-in, and a reserved name stays reserved", `steps:
- publish: {exchange: amq.topic, key: k}
- delete-exchange: {exchange: amq.topic}
- declare-queue: {queue: amq.mine}`,
		`basic.publish exchange="p-amq.topic" routing-key="k" body="m1"`,
		`exchange.delete exchange="amq.p-topic"`,
		`queue.declare queue="amq.p-mine" durable`),
	Entry("the policy of highest priority that suits the queue becomes arguments, and the smaller number wins", `existing:
  policies:
  - {name: low, pattern: ".*", definition: {max-length: 1}}
  - {name: high, pattern: "^a$", priority: 1, definition: {message-ttl: 10, dead-letter-exchange: dlx}}
  - {name: for-quorum-queues, pattern: ".*", priority: 2, definition: {message-ttl: 5, delivery-limit: 3}}
steps:
- declare-queue: {queue: a, args: {x-message-ttl: 20, x-dead-letter-exchange: own}}
- declare-queue: {queue: b}`,
		`queue.declare queue="p-a" durable arguments={x-message-ttl: 10, x-dead-letter-exchange: "p-own"}`,
		`queue.declare queue="p-b" durable arguments={x-max-length: 1}`),
)

var _ = Describe("a rewriter", func() {
	It("scales times on the way out and restores them on the way back", func() {
		r, commands, lines := sent(`steps:
- declare-queue: {queue: a, args: {x-message-ttl: 100, x-max-length: 5}}
- publish: {key: a, expiration: "70", user-id: guest}`, 3)
		Expect(lines[0]).To(ContainSubstring("x-message-ttl: 300, x-max-length: 5"))
		Expect(lines[1]).To(ContainSubstring(`expiration="210"`))
		commands[1].Content.Headers = wire.NewTable("x-death", wire.Array{wire.NewTable("queue", "p-a", "original-expiration", "210")})
		Expect(r.Restore(commands[1]).String()).To(Equal(
			`ch0 basic.publish routing-key="a" headers={x-death: [{queue: "a", original-expiration: "70"}]} expiration="70" user-id="guest" body="m1"`))
	})

	It("keeps a name at the limit, whole characters and all, and can name it again", func() {
		name := strings.Repeat("語", 85)
		r, _, _ := sent("steps: [purge: {queue: "+name+"}]", 1)
		onWire := r.Key(name)
		Expect(onWire).To(SatisfyAll(HaveLen(255), HavePrefix("p-"), Satisfy(utf8.ValidString)))
		Expect(r.Plain(onWire)).To(Equal(name))
	})
})
