package broker_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("definitions", func() {
	var r *rig
	BeforeEach(func() { r = newRig(broker.Config{}) })
	load := func(t topology.Topology) { GinkgoHelper(); Expect(r.Load(t)).To(Succeed()) }

	Describe("of users", func() {
		app := login{user: "app", password: "secret", vhost: "shop", remote: true}
		BeforeEach(func() {
			user := topology.User{Name: "app"}
			user.SetPassword("secret")
			load(topology.Topology{
				Queues: []topology.Queue{{Vhost: "shop", Name: "in"}, {Vhost: "shop", Name: "private"}},
				Access: topology.Access{
					Vhosts: []topology.Vhost{{Name: "shop", DefaultQueueType: "quorum"}}, Users: []topology.User{user},
					Permissions: []topology.Permission{{User: "app", Vhost: "shop", Configure: "^own", Write: "^(own|amq.topic)", Read: "^(own|in)"}},
				},
			})
		})

		DescribeTable("decide who gets in", func(want string, change func(*login)) {
			l := app
			change(&l)
			Expect(closeCode(r.logIn(l).inbox[0].Method)).To(Equal(want))
		},
			Entry("a user from anywhere", "channel.open-ok", func(*login) {}),
			Entry("not with a wrong password", "connection 403", func(l *login) { l.password = "guess" }),
			Entry("not to a vhost without permissions", "connection 530", func(l *login) { l.vhost = "/" }),
			Entry("not guest from afar", "connection 403", func(l *login) { l.user, l.password = "guest", "guest" }),
		)

		DescribeTable("decide what a user may do", func(want string, request wire.Method) {
			c := r.connectAs(app)
			c.declare("own")
			Expect(closeCode(c.call(request))).To(Equal(want))
		},
			Entry(nil, "channel 403", queueDeclare("other")),
			Entry(nil, "channel 403", queueDeclare("own2", "x-dead-letter-exchange", "amq.direct")),
			Entry(nil, "queue.declare-ok", queueDeclare("own2", "x-dead-letter-exchange", "amq.topic")),
			Entry(nil, "queue.declare-ok", &wire.QueueDeclare{Queue: "private", Passive: true}),
			Entry(nil, "basic.get-empty", &wire.BasicGet{Queue: "in"}),
			Entry(nil, "channel 403", &wire.BasicConsume{Queue: "private"}),
			Entry(nil, "channel 403", &wire.QueueDelete{Queue: "in"}),
			Entry(nil, "channel 403", &wire.QueueBind{Queue: "own", Exchange: "amq.topic"}),
		)

		It("need the right to write to amq.default for the default exchange", func() {
			c := r.connectAs(app)
			c.publish("in", "m")
			Expect(next[*wire.ChannelClose](c).ReplyText).
				To(Equal("ACCESS_REFUSED - write access to exchange 'amq.default' in vhost 'shop' refused for user 'app'"))
		})

		It("give the vhost's queue type to the queues that can have it, and keep vhosts apart", func() {
			c := r.connectAs(app)
			c.declare("own1")
			c.do(&wire.QueueDeclare{Queue: "own2", Exclusive: true})
			Expect(r.Queues()).To(ContainElements(
				And(HaveField("Name", "own1"), HaveField("Type", "quorum")), And(HaveField("Name", "own2"), HaveField("Type", "classic"))))
			Expect(closeCode(r.connect().call(&wire.BasicGet{Queue: "own1"}))).To(Equal("channel 404"))
		})
	})

	Describe("of policies", func() {
		limit := func(name string, length int, change func(*topology.Policy)) topology.Policy {
			p := topology.Policy{Name: name, Pattern: "^q", Definition: wire.NewTable("max-length", length)}
			change(&p)
			return p
		}
		plain := func(*topology.Policy) {}

		DescribeTable("limit a queue whose own limit is 4", func(want int, policies ...topology.Policy) {
			load(topology.Topology{Policies: policies})
			c := r.connect()
			c.declare("q", "x-max-length", 4)
			c.publish("q", "1", "2", "3", "4", "5", "6")
			Expect(c.count("q")).To(Equal(want))
		},
			Entry("to less", 2, limit("a", 2, plain)),
			Entry("but not to more", 4, limit("a", 5, plain)),
			Entry("by the highest priority alone", 3, limit("a", 2, plain), limit("b", 3, func(p *topology.Policy) { p.Priority = 1 })),
			Entry("by an operator's lower value", 1, limit("a", 2, plain), limit("a", 1, func(p *topology.Policy) { p.Operator = true })),
			Entry("not by an operator's higher value", 2, limit("a", 2, plain), limit("a", 3, func(p *topology.Policy) { p.Operator = true })),
			Entry("not if meant for another name", 4, limit("a", 2, func(p *topology.Policy) { p.Pattern = "^other" })),
			Entry("not if meant for another type", 4, limit("a", 2, func(p *topology.Policy) { p.ApplyTo = "quorum_queues" })),
			Entry("not if one key is for another type", 4, limit("a", 2, func(p *topology.Policy) { p.Definition = p.Definition.With("delivery-limit", 1) })),
		)

		It("apply to what exists already", func() {
			c := r.connect()
			c.declare("q")
			c.declare("lost")
			c.do(&wire.QueueBind{Queue: "lost", Exchange: "amq.fanout"})
			c.do(&wire.ExchangeDeclare{Exchange: "x", Type: "direct"})
			c.publish("q", "m1", "m2")
			load(topology.Topology{Policies: []topology.Policy{
				{Name: "a", Pattern: "^q", Definition: wire.NewTable("max-length", 1, "dead-letter-exchange", "x")},
				{Name: "b", Pattern: "^x", ApplyTo: "exchanges", Definition: wire.NewTable("alternate-exchange", "amq.fanout")},
			}})
			Expect(r.bodies("lost")).To(Equal([]string{"m1"}))
		})
	})

	DescribeTable("that cannot be honoured are named", func(want string, t topology.Topology) {
		Expect(r.Load(t)).To(MatchError(ContainSubstring(want)))
	},
		Entry(nil, `queue "q": invalid arg 'x-message-ttl'`, topology.Topology{Queues: []topology.Queue{{Name: "q", Arguments: wire.NewTable("x-message-ttl", -1)}}}),
		Entry(nil, "does not model streams", topology.Topology{Queues: []topology.Queue{{Name: "s", Arguments: wire.NewTable("x-queue-type", "stream")}}}),
		Entry(nil, `exchange "x": unknown exchange type`, topology.Topology{Exchanges: []topology.Exchange{{Name: "x", Type: "x-delayed-message"}}}),
		Entry(nil, `binding from "amq.topic" to "q": no queue`, topology.Topology{Bindings: []topology.Binding{{Source: "amq.topic", Destination: "q"}}}),
		Entry(nil, "policy 'p' in vhost '/': pattern should be", topology.Topology{Policies: []topology.Policy{{Name: "p", Pattern: "("}}}),
		Entry(nil, `policy 'p' in vhost '/': "spill" is not a valid overflow`, topology.Topology{Policies: []topology.Policy{{Name: "p", Definition: wire.NewTable("overflow", "spill")}}}),
	)
})
