package broker_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

// workload prepares its input, and returns the work to measure. That panics unless it had the effect meant.
type workload func(r *rig, c *client, size int) (work func())

// BenchmarkGrowth runs each workload at its size and at a tenth. Time and memory grow no faster than the work if the
// figures per item are alike.
func BenchmarkGrowth(b *testing.B) {
	for _, each := range []struct {
		name string
		size int
		load workload
	}{
		{"queued-messages", 1_000_000, queueAndDrain},
		{"random-requeues", 100_000, requeueAtRandom()},
		{"random-requeues-quorum", 100_000, requeueAtRandom(quorum()...)},
		{"ttl-timers", 100_000, expireInManyQueues},
		{"ttl-messages", 100_000, expireInOneQueue},
		{"direct-bindings", 10_000, bindAndRoute("direct", "key%d", "key%d")},
		{"topic-bindings", 10_000, bindAndRoute("topic", "*.key%d.#", "a.key%d.b.c")},
		{"headers-bindings", 10_000, bindAndRoute("headers", "%d", "%d")},
		{"fanout-bindings", 10_000, fanOut},
		{"priorities", 255, spreadOverPriorities},
		{"connections", 2_000, connectMany},
		{"hash-words", 60, matchHashes},
	} {
		for _, size := range []int{each.size / 10, each.size} {
			b.Run(fmt.Sprintf("%s/%d", each.name, size), func(b *testing.B) { measure(b, size, each.load) })
		}
	}
}

func measure(b *testing.B, size int, load workload) {
	var before, after runtime.MemStats
	var allocated uint64
	for range b.N {
		b.StopTimer()
		r := &rig{Broker: broker.New(broker.Config{})}
		c := r.connect()
		work := load(r, c, size)
		c.deaf = true
		runtime.GC()
		runtime.ReadMemStats(&before)
		b.StartTimer()
		work()
		b.StopTimer()
		runtime.ReadMemStats(&after)
		allocated += after.TotalAlloc - before.TotalAlloc
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/item")
	b.ReportMetric(float64(allocated)/float64(b.N*size), "B/item")
}

func expectReady(r *rig, want int) {
	ready := 0
	for _, q := range r.Queues() {
		ready += q.Ready
	}
	if ready != want {
		panic(fmt.Sprintf("%d messages are ready, not %d", ready, want))
	}
}

func repeat(c *client, data []byte, times int) {
	for range times {
		c.conn.Receive(data)
	}
}

func drain(r *rig, c *client, queue string) {
	c.send(&wire.BasicConsume{Queue: queue, NoAck: true})
	r.wait(0)
	expectReady(r, 0)
}

func queueAndDrain(r *rig, c *client, size int) func() {
	c.declare("q")
	message := publishing(1, "", "q", "a short body", wire.Properties{})
	return func() {
		repeat(c, message, size)
		expectReady(r, size)
		drain(r, c, "q")
	}
}

func requeueAtRandom(arguments ...any) workload {
	return func(r *rig, c *client, size int) func() {
		c.declare("q", arguments...)
		c.deaf = true
		repeat(c, publishing(1, "", "q", "m", wire.Properties{}), size)
		repeat(c, frames(1, &wire.BasicGet{Queue: "q"}), size)
		var nacks []byte
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(size) {
			nacks = append(nacks, frames(1, &wire.BasicNack{DeliveryTag: uint64(i + 1), Requeue: true})...)
		}
		return func() {
			c.conn.Receive(nacks)
			expectReady(r, size)
			drain(r, c, "q")
		}
	}
}

func expireInManyQueues(r *rig, c *client, size int) func() {
	var messages []byte
	for i, ttl := range rand.New(rand.NewPCG(1, 1)).Perm(size) {
		c.declare(strconv.Itoa(i))
		messages = append(messages, publishing(1, "", strconv.Itoa(i), "m", wire.Properties{Expiration: strconv.Itoa(ttl + 1)})...)
	}
	return func() {
		c.conn.Receive(messages)
		held := r.Memory()
		if r.wait(time.Hour); held == 0 || r.Memory() != 0 {
			panic("the messages did not wait and then expire")
		}
	}
}

func expireInOneQueue(r *rig, c *client, size int) func() {
	c.declare("dead")
	c.declare("q", deadLettersTo("dead")...)
	var messages []byte
	for i := range size {
		messages = append(messages, publishing(1, "", "q", "m", wire.Properties{Expiration: strconv.Itoa(i + 1)})...)
	}
	return func() {
		c.conn.Receive(messages)
		r.wait(time.Hour)
		drain(r, c, "dead")
	}
}

// bindAndRoute makes the bindings, sends one message by each, and takes them away again.
func bindAndRoute(exchangeType, bindingKey, routingKey string) workload {
	return func(r *rig, c *client, size int) func() {
		c.declare("q")
		c.do(&wire.ExchangeDeclare{Exchange: "x", Type: exchangeType})
		var binds, messages, unbinds []byte
		for i := range size {
			var headers wire.Table
			if exchangeType == "headers" {
				headers = wire.NewTable("kind", "order", "number", i)
			}
			key := fmt.Sprintf(bindingKey, i)
			binds = append(binds, frames(1, &wire.QueueBind{Queue: "q", Exchange: "x", RoutingKey: key, Arguments: headers})...)
			messages = append(messages, publishing(1, "x", fmt.Sprintf(routingKey, i), "m", wire.Properties{Headers: headers})...)
			unbinds = append(unbinds, frames(1, &wire.QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: key, Arguments: headers})...)
		}
		return func() {
			for _, data := range [][]byte{binds, messages, unbinds, messages} {
				c.conn.Receive(data)
			}
			expectReady(r, size)
		}
	}
}

func fanOut(r *rig, c *client, size int) func() {
	const messages = 10
	var binds []byte
	for i := range size {
		c.declare(strconv.Itoa(i))
		binds = append(binds, frames(1, &wire.QueueBind{Queue: strconv.Itoa(i), Exchange: "amq.fanout"})...)
	}
	return func() {
		c.conn.Receive(binds)
		repeat(c, publishing(1, "amq.fanout", "", "m", wire.Properties{}), messages)
		expectReady(r, messages*size)
	}
}

// An item is a level with a hundred messages.
func spreadOverPriorities(r *rig, c *client, size int) func() {
	c.declare("q", "x-max-priority", size)
	var round []byte
	for priority := range size {
		round = append(round, publishing(1, "", "q", "m", wire.Properties{Priority: uint8(priority + 1)})...)
	}
	return func() {
		repeat(c, round, 100)
		expectReady(r, 100*size)
		drain(r, c, "q")
	}
}

// An item is a connection that opens, consumes a message, exchanges heartbeats for a minute, and is lost.
func connectMany(r *rig, c *client, size int) func() {
	c.declare("q")
	beating := guest
	beating.heartbeat = 30
	opening := append(beating.bytes(), frames(1, &wire.BasicQos{PrefetchCount: 1}, &wire.BasicConsume{Queue: "q"})...)
	return func() {
		conns := make([]*broker.Conn, size)
		for i := range conns {
			conns[i] = r.Accept(&socket{deaf: true}, broker.Peer{Loopback: true})
			conns[i].Receive(opening)
		}
		repeat(c, publishing(1, "", "q", "m", wire.Properties{}), size)
		expectReady(r, 0)
		r.wait(time.Minute)
		for _, conn := range conns {
			conn.Lost()
		}
		expectReady(r, size)
	}
}

// An item is one "#.a" of a pattern that fails only at its end, against a key of 127 words.
func matchHashes(r *rig, c *client, size int) func() {
	c.declare("q")
	c.do(&wire.QueueBind{Queue: "q", Exchange: "amq.topic", RoutingKey: strings.Repeat("#.a.", size) + "z"})
	key := strings.Repeat("a.", 126)
	miss, hit := publishing(1, "amq.topic", key+"a", "m", wire.Properties{}), publishing(1, "amq.topic", key+"z", "m", wire.Properties{})
	return func() {
		repeat(c, miss, 100)
		c.conn.Receive(hit)
		expectReady(r, 1)
	}
}

// BenchmarkMemory reports the heap that queued messages of 1 KB take, as a multiple of their bodies.
func BenchmarkMemory(b *testing.B) {
	const bodySize = 1024
	message := publishing(1, "", "q", strings.Repeat("x", bodySize), wire.Properties{DeliveryMode: wire.Persistent, ContentType: "text/plain"})
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse)
	}
	for _, size := range []int{50_000, 500_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			for range b.N {
				before := heap()
				r := &rig{Broker: broker.New(broker.Config{})}
				c := r.connect()
				c.declare("q")
				repeat(c, message, size)
				b.ReportMetric((heap()-before)/float64(size*bodySize), "heap/bodies")
				expectReady(r, size)
			}
		})
	}
}

// BenchmarkMessage publishes, confirms, delivers and acks one message of 256 bytes: eight frames.
func BenchmarkMessage(b *testing.B) {
	r := &rig{Broker: broker.New(broker.Config{})}
	c := r.connect()
	c.declare("q")
	c.do(&wire.ConfirmSelect{})
	c.consume("c", 100)
	c.deaf = true
	data := append(publishing(1, "", "q", strings.Repeat("x", 256), wire.Properties{}), frames(1, &wire.BasicAck{Multiple: true})...)
	b.ReportAllocs()
	for b.Loop() {
		c.conn.Receive(data)
	}
	expectReady(r, 0)
}

// BenchmarkStart makes a broker, and opens a connection and a channel on it.
func BenchmarkStart(b *testing.B) {
	opening := guest.bytes()
	b.ReportAllocs()
	for b.Loop() {
		broker.New(broker.Config{}).Accept(&socket{deaf: true}, broker.Peer{Loopback: true}).Receive(opening)
	}
}
