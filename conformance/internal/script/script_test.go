package script_test

import (
	"bytes"
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestScript(t *testing.T) {
	seeded.RunSpecs(t, "script")
}

func play(ctx context.Context, on target.Target, level feature.Level, story func(*script.T)) check.Outcome {
	c := script.Group{Path: "test", Cases: []script.Case{{Name: "story", Run: story}}}.Checks()[0]
	return c.Run(ctx, check.Env{Target: on, Profile: on.Info().Profile, Level: level, Features: feature.Available(level, 0)})
}

// tamperer passes on what the client sends, and lets a function decide about what the broker does.
type tamperer struct {
	pipe       *simulated.Pipe
	fromBroker func(pipe *simulated.Pipe, data []byte)
}

func (t tamperer) Connect(pipe *simulated.Pipe) simulated.Filter { return tamperer{pipe, t.fromBroker} }
func (t tamperer) FromClient(data []byte)                        { t.pipe.ToBroker(data) }
func (t tamperer) FromBroker(data []byte)                        { t.fromBroker(t.pipe, data) }
func (tamperer) Stopped(bool)                                    {}
func (tamperer) Ended()                                          {}

func tampered(fromBroker func(*simulated.Pipe, []byte)) target.Target {
	return simulated.New(simulated.Options{Wrap: func() simulated.Middleware { return tamperer{fromBroker: fromBroker} }})
}

// inPlaceOf does something else with the broker's writes that hold the text.
func inPlaceOf(text string, instead func(*simulated.Pipe, []byte)) target.Target {
	return tampered(func(pipe *simulated.Pipe, data []byte) {
		if bytes.Contains(data, []byte(text)) {
			instead(pipe, data)
		} else {
			pipe.ToClient(data)
		}
	})
}

func replacing(old, with string) target.Target {
	return tampered(func(pipe *simulated.Pipe, data []byte) {
		pipe.ToClient(bytes.ReplaceAll(data, []byte(old), []byte(with)))
	})
}

var reference = simulated.New(simulated.Options{})

func failure(on target.Target, story func(*script.T)) check.Failure {
	GinkgoHelper()
	outcome := play(context.Background(), on, feature.LevelRabbitMQ, story)
	Expect(outcome.Failures).To(HaveLen(1))
	return outcome.Failures[0]
}

func missingQueue(t *script.T) {
	t.Channel().Answers(&wire.QueueDeclare{Queue: "q", Passive: true}, wire.NotFound)
}

func withQueue(story func(t *script.T, ch *script.Channel, q string)) func(*script.T) {
	return func(t *script.T) {
		ch := t.Channel()
		story(t, ch, ch.Queue("q"))
	}
}

var _ = Describe("a failure", func() {
	It("says what was sent, wanted and got, and points at the event", func() {
		f := failure(reference, withQueue(func(_ *script.T, ch *script.Channel, q string) {
			ch.Answers(&wire.QueueDeclare{Queue: q, Passive: true}, wire.NotFound)
		}))
		Expect(f.Sent).To(Equal(`ch2 queue.declare queue="cf-simulate-q" passive`))
		Expect(f.Want).To(Equal("ch2 channel.close 404 NOT_FOUND"))
		Expect(f.Got).To(Equal(`ch2 queue.declare-ok queue="cf-simulate-q"`))
		Expect(f.History.Events[f.Event].Command.String()).To(Equal(f.Got))
	})

	It("words a bound", func() {
		f := failure(reference, func(t *script.T) { t.Between("frame-size", 9000, 0, 8192) })
		Expect([]string{f.Check, f.Want, f.Got}).To(Equal([]string{"frame-size", "frame-size from 0 to 8192", "frame-size 9000"}))
	})

	DescribeTable("comes of a broker that", func(on target.Target, story func(*script.T), checkName, got string) {
		f := failure(on, story)
		Expect(f.Check).To(Equal(checkName))
		Expect(f.Got).To(ContainSubstring(got))
	},
		Entry("hangs up in place of an error", inPlaceOf("NOT_FOUND", func(p *simulated.Pipe, _ []byte) { p.Reset() }), missingQueue, "refusal", "socket"),
		Entry("says nothing", inPlaceOf("NOT_FOUND", func(*simulated.Pipe, []byte) {}), missingQueue, "refusal", "nothing came in time (10s)"),
		Entry("sends garbage", inPlaceOf("NOT_FOUND", func(p *simulated.Pipe, _ []byte) { p.ToClient([]byte("?")) }), missingQueue, "refusal", "broke the framing"),
		Entry("blames the wrong method", replacing("\x00\x32\x00\x0a\xce", "\x00\x32\x00\x14\xce"), missingQueue, "failing-method", "on queue.bind"),
		Entry("changes a property", replacing("text/plain", "text/plane"), withQueue(func(_ *script.T, ch *script.Channel, q string) {
			ch.Put(q, "m1", func(p *script.Publication) { p.ContentType = "text/plain" })
			ch.Take(q, "m1")
		}), "properties", "text/plane"),
		Entry("confirms twice", inPlaceOf("\x00\x3c\x00\x50", func(p *simulated.Pipe, data []byte) { p.ToClient(bytes.Repeat(data, 2)) }),
			withQueue(func(_ *script.T, ch *script.Channel, q string) {
				ch.Confirm().Put(q, "m1")
				ch.Acked()
				ch.Put(q, "m2")
				ch.Acked()
			}), "confirm", "basic.ack delivery-tag=1"),
	)

	DescribeTable("comes of expecting", func(story func(*script.T, *script.Channel, string), checkName string) {
		Expect(failure(reference, withQueue(func(t *script.T, ch *script.Channel, q string) {
			ch.Fill(q, "m1", "m2")
			story(t, ch, q)
		})).Check).To(Equal(checkName))
	},
		Entry("another order", func(_ *script.T, ch *script.Channel, q string) { ch.Holds(q, "m2", "m1") }, "message"),
		Entry("fewer messages", func(_ *script.T, ch *script.Channel, q string) { ch.Holds(q, "m1") }, "nothing-more"),
		Entry("more messages", func(_ *script.T, ch *script.Channel, q string) { ch.Holds(q, "m1", "m2", "m2") }, "message"),
		Entry("a redelivery", func(_ *script.T, ch *script.Channel, q string) { ch.Get(q, "m1*") }, "redelivered"),
		Entry("another count", func(_ *script.T, ch *script.Channel, q string) { ch.Count(q, 1) }, "message-count"),
		Entry("a deletion", func(_ *script.T, ch *script.Channel, q string) { ch.QueueGoes(q) }, "deleted"),
		Entry("a death", func(_ *script.T, ch *script.Channel, q string) { ch.Get(q, "m1").DiedOnce(q, "expired") }, "x-death"),
		Entry("an error for a sound ack", func(_ *script.T, ch *script.Channel, q string) {
			ch.Get(q, "m1").Ack()
			ch.Fails(wire.PreconditionFailed)
		}, "refusal"),
		Entry("only some deliveries", func(_ *script.T, ch *script.Channel, q string) { ch.Consume(q, "c1").Next("m1") }, "nothing-more"),
		Entry("no error at the very end", func(_ *script.T, ch *script.Channel, _ string) { ch.Send(&wire.BasicAck{DeliveryTag: 9}) }, "exchange.declare-ok"),
		Entry("a delay", func(t *script.T, ch *script.Channel, q string) {
			watch := t.Watch()
			ch.Take(q, "m1")
			watch.NotBefore(100)
		}, "too-early"),
	)
})

var _ = Describe("the level", func() {
	It("decides whether the specification's other outcomes pass", func() {
		story := func(t *script.T) { t.Channel().Answers(&wire.QueueDelete{Queue: "q"}, wire.NotFound, script.Accepted) }
		Expect(play(context.Background(), reference, feature.LevelSpec, story).Failures).To(BeEmpty())
		Expect(play(context.Background(), reference, feature.LevelRabbitMQ, story).Failures).To(HaveLen(1))
	})
})
