package fault_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target/fault"
)

var _ = Describe("a stall", func() {
	It("hides the client's bytes and its end until it is healed", func() {
		in := armed(fault.Spec{Do: fault.Stall, Inside: publishing})
		r := connect(in, "")
		r.Receive(publish(1, 10))
		r.Lost()
		runUntil(in, time.Hour)
		Expect(r.broker.data).To(HaveLen(17 + 22 + 9))
		Expect(r.broker.end).To(BeEmpty())
		Expect(in.InForce()).To(BeTrue())

		in.Heal()
		runUntil(in, time.Hour)
		Expect(r.broker.data).To(Equal(publish(1, 10)))
		Expect(r.broker.end).To(Equal("lost"))
		Expect(in.InForce()).To(BeFalse())
	})

	It("can hold one direction only", func() {
		in := armed(fault.Spec{Do: fault.Stall, Before: "frame", To: "client", For: time.Second})
		r := connect(in, "")
		r.Receive(ack(1, 1))
		r.Write(ack(1, 2))
		Expect(r.broker.data).To(Equal(ack(1, 1)))
		Expect(r.client.data).To(BeEmpty())
		runUntil(in, time.Second)
		Expect(r.client.data).To(Equal(ack(1, 2)))
	})

	It("pushes back on both peers once it holds more than a socket would", func() {
		in := armed(fault.Spec{Do: fault.Stall, Before: "frame", For: time.Second})
		r := connect(in, "")
		r.Receive(publish(1, 1000))
		r.Write(deliver(1000))
		Expect(r.client.paused).To(BeFalse())
		Expect(r.Backlog()).To(BeZero())
		r.Receive(publish(1, 5<<20))
		r.Write(deliver(5 << 20))
		Expect(r.client.paused).To(BeTrue())
		Expect(r.Backlog()).To(BeNumerically(">", 1<<20))
		runUntil(in, time.Second)
		Expect(r.client.paused).To(BeFalse())
		Expect(r.broker.drained).To(Equal(1))
	})
})

var _ = Describe("holding confirms", func() {
	var in *fault.Injector
	var r rig
	BeforeEach(func() {
		in = armed(fault.Spec{Do: fault.HoldConfirms, For: 5 * time.Second})
		r = connect(in, "")
		r.Write(slices.Concat(ack(1, 1), deliver(5), ack(2, 1)))
		runUntil(in, 5*time.Second-1)
		Expect(r.client.data).To(Equal(deliver(5)), "all else passes")
		r.client.data = nil
	})

	It("releases them in order when its time is up", func() {
		runUntil(in, 5*time.Second)
		r.Write(ack(1, 2))
		Expect(r.client.data).To(Equal(slices.Concat(ack(1, 1), ack(2, 1), ack(1, 2))))
	})

	It("does not release them into the middle of a message", func() {
		message := deliver(250)
		r.Write(message[:100])
		runUntil(in, 5*time.Second)
		r.Write(slices.Concat(message[100:], ack(1, 2)))
		Expect(r.client.data).To(Equal(slices.Concat(message, ack(1, 1), ack(2, 1), ack(1, 2))))
	})

	It("drops those of a channel that closes meanwhile", func() {
		r.Write(method(1, &wire.ChannelCloseOk{}))
		runUntil(in, time.Minute)
		Expect(r.client.data).To(Equal(slices.Concat(method(1, &wire.ChannelCloseOk{}), ack(2, 1))))
	})
})

var _ = Describe("a fault in the broker", func() {
	record := func(in *fault.Injector) *[]string {
		var log []string
		note := func(what ...any) func() { return func() { log = append(log, fmt.Sprint(what...)) } }
		in.Controls = fault.Controls{
			Crash: note("crash"), Shutdown: note("shutdown"), Start: note("start"),
			SetAlarm: func(disk, raised bool) { note("disk=", disk, " raised=", raised)() },
		}
		in.Observe = func(e fault.Event) { note(e.At, " ", e.History().Kind)() }
		return &log
	}

	It("keeps it down until the last of overlapping outages ends", func() {
		in := armed(fault.Spec{Do: fault.Restart, At: 1, For: 5}, fault.Spec{Do: fault.Crash, At: 2, For: 1})
		log := record(in)
		runUntil(in, time.Second)
		Expect(*log).To(HaveExactElements("1ns stopping", "shutdown", "2ns crashing", "start", "6ns started"))
	})

	It("raises and clears each alarm", func() {
		in := armed(fault.Spec{Do: fault.Alarm, For: 5}, fault.Spec{Do: fault.Alarm, Resource: "disk", At: 1, For: 1})
		log := record(in)
		runUntil(in, time.Second)
		Expect(*log).To(HaveExactElements("0s alarm-raised", "disk=false raised=true", "1ns alarm-raised", "disk=true raised=true",
			"disk=true raised=false", "disk=false raised=false", "5ns alarm-cleared"))
	})

	DescribeTable("acts on the connection that triggered it", func(spec fault.Spec, want string) {
		spec.After = publishing
		in := armed(spec)
		other, r := connect(in, ""), connect(in, "")
		r.Receive(publish(7, 0))
		Expect(r.broker.asked).To(HaveExactElements(want))
		Expect(other.broker.asked).To(BeEmpty())
	},
		Entry(nil, fault.Spec{Do: fault.CancelConsumer, Consumer: "c"}, "[cancel 0 c]"),
		Entry(nil, fault.Spec{Do: fault.CloseChannel}, "[channel.close 7 406]"),
		Entry(nil, fault.Spec{Do: fault.CloseConnection, Code: 541, Text: "oops"}, "[connection.close 541 oops]"),
	)
})

var _ = DescribeTable("a fault that never fired says why", func(spec fault.Spec, want string) {
	in := armed(spec)
	connect(in, "").Receive(publish(1, 0))
	in.Accept("real", new(fakeSocket)).Attach(new(fakeBroker), nil)
	runUntil(in, time.Second)
	Expect(in.Unfired()).To(HaveLen(1))
	Expect(in.Unfired()[0].String()).To(Equal(spec.String() + " never fired: " + want))
},
	Entry(nil, fault.Spec{Do: fault.Reset, After: publishing, Nth: 3}, "it needs 3 of basic.publish and saw 1"),
	Entry(nil, fault.Spec{Do: fault.Reset, At: time.Hour}, "the run ended first"),
	Entry(nil, fault.Spec{Do: fault.Reset, At: 1, Connection: "nobody"}, "no such connection was open"),
	Entry(nil, fault.Spec{Do: fault.CancelConsumer, After: publishing, Consumer: "missing"}, "there was no such consumer"),
	Entry(nil, fault.Spec{Do: fault.CloseChannel, At: 1, Connection: "1", Channel: 100}, "the channel was not open"),
	Entry(nil, fault.Spec{Do: fault.CloseConnection, At: 1, Connection: "real"}, "only the reference broker can be made to do that"),
	Entry(nil, fault.Spec{Do: fault.Crash}, "this broker cannot be stopped from here"),
	Entry(nil, fault.Spec{Do: fault.Alarm}, "this broker's alarms cannot be raised from here"),
)

var _ = Describe("a trigger", func() {
	keyed := func(key string) []byte {
		return encode(wire.Command{Channel: 1, Method: &wire.BasicPublish{RoutingKey: key}, Content: &wire.Content{}})
	}

	It("with a key counts only the confirms of that key's messages", func() {
		r := connect(armed(fault.Spec{Do: fault.Reset, Before: fault.Confirm, Key: "b", Nth: 2}), "")
		r.Receive(slices.Concat(keyed("b"), method(1, &wire.ConfirmSelect{}), keyed("a"), keyed("b"), keyed("a"), keyed("b")))
		for tag := range uint64(4) {
			r.Write(ack(1, tag+1))
		}
		r.Receive(nil)
		Expect(r.client.data).To(Equal(slices.Concat(ack(1, 1), ack(1, 2), ack(1, 3))))
		Expect(r.client.end).To(Equal("reset"))
	})

	It("with then counts from when the fault before it has acted", func() {
		in := armed(fault.Spec{Do: fault.NackPublish, Nth: 3}, fault.Spec{Do: fault.Reset, Then: true, After: publishing, Nth: 2})
		r := connect(in, "")
		r.Receive(slices.Repeat(keyed("a"), 2))
		Expect(in.Unfired()[1].String()).To(HaveSuffix("the fault before it never did"))
		r.Receive(slices.Repeat(keyed("a"), 4))
		Expect(r.broker.asked).To(Equal([]string{"[nack 1]"}))
		Expect(r.broker.data).To(Equal(slices.Repeat(keyed("a"), 4)))
	})
})
