package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// eventKinds gives the support's name for each kind that a script counts.
var eventKinds = map[scenario.EventKind]string{
	"": "delivery", scenario.Deliveries: "delivery", scenario.Redeliveries: "delivery", scenario.Acks: "ack",
	scenario.Publishes: "publish", scenario.Confirms: "confirm", scenario.Returns: "return",
}

func filterOf(events scenario.Events) string {
	return "Event{" + fields("Kind", strconv.Quote(eventKinds[events.Of]), "Actor", strconv.Quote(events.Actor),
		"Consumer", strconv.Quote(events.Consumer), "Body", strconv.Quote(events.Body), "Redelivered", events.Of == scenario.Redeliveries) + "}"
}

func (p *program) writeAwait(await *scenario.Await) {
	if await.Within > 0 {
		p.line("Patience = max(Patience, %s)", p.time(await.Within))
	}
	p.line("Await(%d, %s)", max(await.Count, 1), filterOf(await.Events))
}

func (p *program) writeMeasure(m *scenario.Measure) {
	least, most := "0", "math.Inf(1)"
	if m.AtLeast != nil {
		least = float(*m.AtLeast)
	}
	if m.AtMost != nil {
		most = float(*m.AtMost)
	}
	p.line("Measure(%q, %q, %s, %s, %s)", m.Name, cmp.Or(m.What, scenario.Count), filterOf(m.Events), least, most)
}

func (p *program) writeExpect(step *scenario.Step) {
	expect := step.Expect
	switch {
	case expect.Queue != nil:
		p.writeQueueState(expect.Queue)
	case expect.Confirmed != nil:
		p.line(`Want("acks", %s.Verdicts("ack"), %d)`, channelOf(step), expect.Confirmed.Acked)
		p.line(`Want("nacks", %s.Verdicts("nack"), %d)`, channelOf(step), expect.Confirmed.Nacked)
	case expect.Nothing > 0:
		p.line("Nothing(%s, %s)", awaited{kind: "delivery"}.filter(step), p.time(expect.Nothing))
		p.line("Nothing(%s, 0)", awaited{kind: "return"}.filter(step))
	default:
		p.writeArrival(step, awaitedBy(expect))
	}
}

func (p *program) writeQueueState(state *scenario.QueueState) {
	var conditions []string
	if state.Ready != nil {
		conditions = append(conditions, fmt.Sprint("q.Messages == ", *state.Ready))
	}
	if state.Consumers != nil {
		conditions = append(conditions, fmt.Sprint("q.Consumers == ", *state.Consumers))
	}
	wanted := "func(q amqp.Queue) bool { return " + cmp.Or(strings.Join(conditions, " && "), "true") + " }"
	if state.Missing {
		wanted = "nil"
	}
	p.line("WantQueue(%s, %s)", p.value(p.names.Key(state.Name)), wanted)
}

// awaited is the event that an expectation is about, and what it wants of it.
type awaited struct {
	kind, consumer string
	tag            uint64
	code           uint16
	verdict        string
	redelivered    *bool
}

func awaitedBy(expect *scenario.Expect) awaited {
	exact := expect.Exact || slices.Contains(expect.ZeroArguments, "redelivered")
	compared := func(redelivered bool) *bool { return map[bool]*bool{true: &redelivered}[redelivered || exact] }
	switch m := expect.Method.(type) {
	case *wire.BasicDeliver:
		return awaited{kind: "delivery", consumer: m.ConsumerTag, redelivered: compared(m.Redelivered)}
	case *wire.BasicGetOk:
		return awaited{kind: "delivery", redelivered: compared(m.Redelivered)}
	case *wire.BasicGetEmpty:
		return awaited{kind: "get-empty"}
	case *wire.BasicReturn:
		return awaited{kind: "return", code: m.ReplyCode}
	case *wire.BasicCancel:
		return awaited{kind: "cancel", consumer: m.ConsumerTag}
	case *wire.BasicAck:
		return awaited{kind: "confirm", tag: m.DeliveryTag, verdict: "ack"}
	case *wire.BasicNack:
		return awaited{kind: "confirm", tag: m.DeliveryTag, verdict: "nack"}
	case *wire.ChannelClose:
		return awaited{kind: "channel-close", code: m.ReplyCode}
	case *wire.ConnectionClose:
		return awaited{kind: "connection-close", code: m.ReplyCode}
	case nil:
		if expect.Closed {
			return awaited{kind: "connection-close"}
		}
		delivery := cmp.Or(expect.Delivery, new(scenario.Delivery))
		return awaited{kind: "delivery", consumer: delivery.Consumer, redelivered: delivery.Redelivered}
	}
	return awaited{}
}

func (a awaited) filter(step *scenario.Step) string {
	channel := step.ChannelNumber()
	if a.kind == "connection-close" {
		channel = 0
	}
	return "Event{" + fields("Kind", strconv.Quote(a.kind), "Actor", strconv.Quote(step.Actor()), "Channel", channel,
		"Consumer", strconv.Quote(a.consumer), "Tag", a.tag) + "}"
}

// writeArrival checks what amqp091-go shows of a command. Of its properties the program prints the headers, and checks none.
func (p *program) writeArrival(step *scenario.Step, a awaited) {
	if a.kind == "" {
		p.line("// The call above has printed its reply or its error.")
		return
	}
	var checks []string
	check := func(set bool, format string, args ...any) {
		if set {
			checks = append(checks, fmt.Sprintf(format, args...))
		}
	}
	expect := step.Expect
	check(len(expect.Body) > 0, `Want("the body", e.Body, %q)`, strings.TrimRight(string(expect.Body), " "))
	check(a.redelivered != nil, `Want("redelivered", e.Redelivered, %t)`, a.redelivered != nil && *a.redelivered)
	check(a.code != 0, `Want("the code", e.Code, %d)`, a.code)
	check(a.verdict != "", `Want("the verdict", e.Text, %q)`, a.verdict)
	check(expect.NotBefore > 0 || expect.NotAfter > 0, "WantBetween(e, %s, %s)", p.time(expect.NotBefore), p.time(expect.NotAfter))
	if address := expect.Properties.ReplyTo; strings.HasPrefix(address, execute.ReplyQueue+".") {
		// The broker makes up another address for direct replies in each run.
		check(true, "madeUp.Store(%q, e.ReplyTo)", address)
		p.madeUp[address] = fmt.Sprintf("ServerNamed(%q)", address)
	}
	if len(checks) == 0 {
		p.line("Next(%s)", a.filter(step))
	} else {
		p.line("{\ne := Next(%s)\n%s\n}", a.filter(step), strings.Join(checks, "\n"))
	}
}
