package server_test

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

var pluginsAt = flag.String("plugins-at", "", "run the specs of the plugins on the RabbitMQ at `HOST:PORT`, which has them")

// All that these specs expect is what RabbitMQ gave.
var _ = Describe("a plugin's exchange", func() {
	const exchange, queues = "plugged", 4
	var c *st.Client
	connect := func(config server.Config) {
		address := *pluginsAt
		if address == "" {
			_, address = st.StartServer(config)
		}
		c = st.Dial(address)
		Expect(c.Confirm(false)).To(Succeed())
		for n := range queues {
			st.Must(c.QueueDeclare(strconv.Itoa(n), false, false, true, false, nil))
		}
		conn := c.Conn
		DeferCleanup(func() {
			Expect(st.Must(conn.Channel()).ExchangeDelete(exchange, false, false)).To(Succeed())
			Expect(conn.Close()).To(Succeed())
		})
	}
	enabled := server.Config{Topology: topology.Topology{Plugins: topology.PluginTypes}}
	declare := func(kind string, arguments amqp.Table) error {
		return c.ExchangeDeclare(exchange, kind, true, false, false, false, arguments)
	}
	// bind takes pairs of a queue and a key.
	bind := func(pairs ...string) {
		for _, pair := range pairs {
			queue, key, _ := strings.Cut(pair, ":")
			Expect(c.QueueBind(queue, key, exchange, false, nil)).To(Succeed())
		}
	}
	publish := func(key string, m amqp.Publishing) {
		Expect(st.Must(c.PublishWithDeferredConfirm(exchange, key, true, false, m)).Wait()).To(BeTrue())
	}
	// reached names the queues that a message enters, or is "-".
	reached := func(key string, m amqp.Publishing) string {
		publish(key, m)
		names := ""
		for n := range queues {
			if st.Must(c.QueuePurge(strconv.Itoa(n), false)) > 0 {
				names += strconv.Itoa(n)
			}
		}
		return names + "-"[min(len(names), 1):]
	}
	// spread gives the queues of keys of each length up to 40.
	spread := func() (names string) {
		for n := range 41 {
			names += reached(strings.Repeat(fmt.Sprint("é", n, "."), 11)[:n], amqp.Publishing{})
		}
		return names
	}

	It("hashes a key to a queue by weight, and moves the buckets down when one is unbound", func() {
		connect(enabled)
		Expect(declare(topology.ConsistentHash, nil)).To(Succeed())
		Expect(reached("k", amqp.Publishing{})).To(Equal("-"))
		bind("2:1", "0:3", "3:10", "1:2", "0:7")
		before := spread()
		Expect(c.QueueUnbind("0", "7", exchange, nil)).To(Succeed())
		Expect(before + " " + spread()).To(Equal("30333300333333030303030033331033233330133 33333333331311333133333333333313233113333"))
	})

	It("hashes a header of any type", func() {
		connect(enabled)
		Expect(declare(topology.ConsistentHash, amqp.Table{"hash-header": "h"})).To(Succeed())
		bind("0:5", "1:5", "2:5", "3:5")
		names := reached("k", amqp.Publishing{})
		for n := range 4 {
			for _, value := range []any{
				fmt.Sprint("user-", n), []byte{byte(n)}, int8(n), int32(-n), int64(n) << 40, float32(n) + .5, float64(n) / 3, n%2 == 0, time.Unix(int64(n), 0), nil,
			} {
				names += reached("k", amqp.Publishing{Headers: amqp.Table{"h": value}})
			}
		}
		Expect(names).To(Equal("01133330330000230020032103103000112320220"))
	})

	DescribeTable("hashes a property", func(property, want string) {
		connect(enabled)
		Expect(declare(topology.ConsistentHash, amqp.Table{"hash-property": property})).To(Succeed())
		bind("0:5", "1:5", "2:5", "3:5")
		names := reached("k", amqp.Publishing{})
		for n := range 15 {
			names += reached("k", amqp.Publishing{MessageId: fmt.Sprint("m", n), CorrelationId: fmt.Sprint("c", n), Timestamp: time.Unix(int64(1e9+n), 0)})
		}
		Expect(names).To(Equal(want))
	}, Entry(nil, "message_id", "0012201013032110"), Entry(nil, "correlation_id", "0220112131211131"), Entry(nil, "timestamp", "0230013330210012"))

	DescribeTable("takes the hash of all keys modulo the bindings", func(config server.Config, want string) {
		connect(config)
		Expect(declare(topology.ModulusHash, nil)).To(Succeed())
		bind("2:a", "0:b", "3:c", "1:d", "0:e")
		Expect(spread() + reached("k", amqp.Publishing{Headers: amqp.Table{"CC": []any{"a", "b"}}})).To(Equal(want))
	},
		Entry("in order of age", enabled, "101130003111331123131122000033000230112022"),
		Entry("in order of name, if it is built in", server.Config{Profile: profileNamed("rabbitmq-4.3")}, "232213031222112201212200300011033010220300"),
	)

	DescribeTable("refuses", func(kind string, arguments amqp.Table, key, want string) {
		connect(enabled)
		err := declare(kind, arguments)
		if err == nil {
			err = c.QueueBind("0", key, exchange, false, nil)
		}
		refusal, _ := errors.AsType[*amqp.Error](err)
		Expect(refusal).To(HaveField("Reason", "PRECONDITION_FAILED - "+want))
	},
		Entry(nil, topology.ConsistentHash, nil, "a.*", `The binding key must be an integer: <<"a.*">>`),
		Entry(nil, topology.ConsistentHash, nil, "", `The binding key must be an integer: <<>>`),
		Entry(nil, topology.ConsistentHash, nil, "0", "The binding key must be greater than 0"),
		Entry(nil, topology.ConsistentHash, amqp.Table{"hash-property": "app_id"}, "1", "Unsupported property: app_id"),
		Entry(nil, topology.ConsistentHash, amqp.Table{"hash-property": "timestamp", "hash-header": "h"}, "1", "hash-header and hash-property are mutually exclusive"),
		Entry(nil, topology.DelayedMessage, nil, "", "Invalid argument, 'x-delayed-type' must be an existing exchange type"),
		Entry(nil, topology.DelayedMessage, amqp.Table{"x-delayed-type": "x-delayed-message"}, "", "Invalid argument, 'x-delayed-message' can't be used for 'x-delayed-type'"),
		Entry(nil, topology.DelayedMessage, amqp.Table{"x-delayed-type": "x-absent"}, "", "unknown exchange type 'x-absent'"),
	)

	It("delays a message, and returns it meanwhile", func() {
		connect(enabled)
		Expect(declare(topology.DelayedMessage, amqp.Table{"x-delayed-type": "direct"})).To(Succeed())
		returns := c.NotifyReturn(make(chan amqp.Return, 10))
		bind("0:a.b")
		for _, delay := range []any{0, -5, int64(1) << 32} {
			Expect(reached("a.b", amqp.Publishing{Headers: amqp.Table{"x-delay": delay}})).To(Equal("0"), "x-delay %v", delay)
		}
		Expect(returns).To(BeEmpty())

		deliveries, began := c.Subscribe("0"), time.Now()
		publish("a.b", amqp.Publishing{Headers: amqp.Table{"x-delay": "30"}})
		Expect(st.Next(returns).ReplyText).To(Equal("NO_ROUTE"))
		Expect(st.Next(deliveries).Headers).To(HaveKeyWithValue("x-delay", BeEquivalentTo(-30)))
		Expect(time.Since(began)).To(BeNumerically(">=", 30*time.Millisecond))
	})
})

var _ = Describe("a delayed message", func() {
	It("waits on the message clock, outlasts a crash, and takes the bindings of then", func() {
		s, address := st.StartServer(server.Config{ManualClock: true, Topology: topology.Topology{Plugins: []string{"rabbitmq_delayed_message_exchange"}}})
		c := st.Dial(address)
		Expect(c.ExchangeDeclare("later", topology.DelayedMessage, true, false, false, false, amqp.Table{"x-delayed-type": "fanout"})).To(Succeed())
		for _, hours := range []int{2, 1} {
			Expect(c.Publish("later", "", false, false, amqp.Publishing{Headers: amqp.Table{"x-delay": hours * 3_600_000}, Body: fmt.Append(nil, hours)})).To(Succeed())
		}
		c.Declare("q", nil)
		s.Crash()
		s.Restart()
		c = st.Dial(address)
		Expect(c.QueueBind("q", "", "later", false, nil)).To(Succeed())
		for _, step := range []struct {
			by    time.Duration
			ready int
		}{{time.Hour - time.Millisecond, 0}, {time.Millisecond, 1}, {time.Hour, 2}} {
			Expect(s.Advance(GinkgoT().Context(), step.by)).Error().NotTo(HaveOccurred())
			Expect(st.Must(c.QueueDeclarePassive("q", true, false, false, false, nil)).Messages).To(Equal(step.ready))
		}
		Expect(string(st.Next(c.Subscribe("q")).Body)).To(Equal("1"))
	})

	It("needs its plugin", func() {
		_, address := st.StartServer(server.Config{})
		err := st.Dial(address).ExchangeDeclare("later", topology.DelayedMessage, true, false, false, false, amqp.Table{"x-delayed-type": "fanout"})
		Expect(err).To(MatchError(ContainSubstring("unknown exchange type 'x-delayed-message'")))
	})
})

func profileNamed(name string) profile.Profile {
	named, err := profile.Named(name)
	if err != nil {
		panic(err)
	}
	return named
}
