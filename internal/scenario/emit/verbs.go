package emit

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// channelOf gives the code for a step's channel.
func channelOf(step *scenario.Step) string {
	return fmt.Sprintf("Open(%q, %d)", step.Actor(), step.ChannelNumber())
}

func (p *program) writeVerb(i int) {
	step := &p.scenario.Steps[i]
	ch := channelOf(step)
	switch {
	case step.Publish != nil:
		p.writePublish(step, p.serials[i])
	case step.Settlement() != nil:
		p.writeSettle(step)
	case step.Wait != nil:
		p.line("time.Sleep(%s)", p.time(*step.Wait))
	case step.Connect != nil:
		p.writeConnect(step)
	case step.Disconnect != nil:
		p.line("Disconnect(%q, %t)", step.Actor(), step.Disconnect.Abrupt)
	case step.OpenChannel != nil:
		p.line("OpenAfresh(%q, %d)", step.Actor(), step.ChannelNumber())
	case step.AwaitConfirms != nil:
		p.line("%s.AwaitConfirms(1)", ch)
	case step.Mark != nil:
		p.line("Mark()")
	case step.Await != nil:
		p.writeAwait(step.Await)
	case step.Measure != nil:
		p.writeMeasure(step.Measure)
	case step.Expect != nil:
		p.writeExpect(step)
	case step.Send != nil && step.Send.Method == nil:
		p.refuse("it sends no raw bytes")
	case step.Method() != nil:
		p.writeRequest(i)
	default:
		p.refuse("a client cannot do that to its broker")
	}
}

func (p *program) writeConnect(step *scenario.Step) {
	c := step.Connect
	// The broker treats a client alike whatever else it announces, once it has logged in.
	for _, heard := range []string{"consumer_cancel_notify", "connection.blocked"} {
		if announced, _ := wire.Lookup[bool](c.Capabilities, heard); c.Capabilities != nil && !announced {
			p.approximate("it always announces the capability " + heard)
		}
	}
	p.line("Connect(%q, amqp.Config{%s})", step.Actor(), fields("Heartbeat", duration(c.Heartbeat), "FrameSize", c.FrameMax))
}

func (p *program) writePublish(step *scenario.Step, serial int) {
	publish, ch := step.Publish, channelOf(step)
	name := strconv.Quote(fmt.Sprint("m", serial))
	switch repeats := step.Times() > 1; {
	case repeats && strings.Contains(publish.Body, "{n}"):
		name = fmt.Sprintf(`strings.ReplaceAll(%q, "{n}", fmt.Sprint(n))`, publish.Body)
	case publish.Body != "":
		name = strconv.Quote(strings.ReplaceAll(publish.Body, "{n}", "1"))
	case repeats:
		name = fmt.Sprintf(`fmt.Sprint("m", %d+n)`, serial-1)
	}
	properties, content := publish.Properties, body(name, publish.Size)
	if publish.Empty {
		content = ""
	}
	if publish.Empty && p.scenario.Pacing() != scenario.Script {
		properties.MessageID, content = "", "MessageId: "+name
	}
	sender := ch
	if publish.Window > 0 {
		sender += fmt.Sprintf(".AwaitConfirms(%d)", publish.Window)
	}
	p.writeSend(sender, step.Method().(*wire.BasicPublish), properties, content)
	if publish.Batch > 0 && step.Times() > 1 {
		p.line("if n%%%d == 0 || n == %d {\n%s.AwaitConfirms(1)\n}", publish.Batch, step.Times(), ch)
	} else if publish.Batch > 0 {
		p.line("%s.AwaitConfirms(1)", ch)
	}
}

func body(code string, size int) string {
	if size > 0 {
		return fmt.Sprintf("Body: Padded(%s, %d)", code, size)
	}
	return fmt.Sprintf("Body: []byte(%s)", code)
}

func (p *program) writeSend(ch string, method *wire.BasicPublish, properties wire.Properties, content string) {
	p.names.Method(method)
	p.names.Properties(&properties)
	message := strings.Trim(p.properties(&properties)+", "+content, ", ")
	p.line("%s.Send(%s, amqp.Publishing{%s})", ch, p.values(method.Exchange, method.RoutingKey, method.Mandatory, method.Immediate), message)
}

func (p *program) writeSettle(step *scenario.Step) {
	settle := step.Settlement()
	if settle.Tag != 0 || settle.All {
		p.writeMethod(channelOf(step), step.SettleMethod(settle.Tag))
		return
	}
	answer, _ := answerOf(step.SettleMethod(0))
	p.line("%s.Settle(%q, Pick{%s})", channelOf(step), answer,
		fields("Consumer", strconv.Quote(settle.Consumer), "Skip", settle.Skip, "Newest", settle.Newest, "Again", settle.Again))
}

// answerOf spells an ack, nack or reject as a scenario's answers do.
func answerOf(method wire.Method) (answer string, tag uint64) {
	with := func(set bool, word string) string { return map[bool]string{true: word}[set] }
	switch m := method.(type) {
	case *wire.BasicAck:
		return "ack" + with(m.Multiple, "-multiple"), m.DeliveryTag
	case *wire.BasicNack:
		return "nack" + with(m.Requeue, "-requeue") + with(m.Multiple, "-multiple"), m.DeliveryTag
	case *wire.BasicReject:
		return "reject" + with(m.Requeue, "-requeue"), m.DeliveryTag
	}
	return "", 0
}

// writeRequest writes the methods that need more of the step than the method itself.
func (p *program) writeRequest(i int) {
	step := &p.scenario.Steps[i]
	ch := channelOf(step)
	switch method := execute.CloneMethod(step.Method()).(type) {
	case *wire.BasicPublish:
		p.writeSend(ch, method, step.Send.Properties, body(strconv.Quote(string(step.Send.Body)), step.Send.Size))
	case *wire.BasicConsume:
		p.writeConsume(i, method)
	case *wire.BasicGet:
		answer := scenario.Hold
		if p.names.Method(method); step.Get != nil {
			answer = cmp.Or(step.Get.Answer, answer)
		}
		p.line("%s.Fetch(%s)", ch, p.values(method.Queue, method.NoAck, string(answer)))
	case *wire.QueueDeclare:
		if method.Queue == "" && !method.Passive {
			p.writeServerNamed(i, method)
		} else {
			p.writeMethod(ch, method)
		}
	case *wire.ConnectionClose:
		p.line("Disconnect(%q, false)", step.Actor())
	default:
		p.writeMethod(ch, method)
	}
}

// expectedReply finds the reply that a capture expects to the request of step i, which has the name that the broker made up.
func expectedReply[M wire.Method](s *scenario.Scenario, i int) (reply M, found bool) {
	for _, later := range s.Steps[i+1:] {
		if later.Expect != nil && later.Actor() == s.Steps[i].Actor() && later.ChannelNumber() == s.Steps[i].ChannelNumber() {
			if reply, found = later.Expect.Method.(M); found {
				break
			}
		}
	}
	return reply, found
}

func (p *program) writeServerNamed(i int, method *wire.QueueDeclare) {
	step, name := &p.scenario.Steps[i], fmt.Sprint("step ", i+1)
	if step.DeclareQueue != nil {
		name = cmp.Or(step.DeclareQueue.Queue, name)
	} else if reply, found := expectedReply[*wire.QueueDeclareOk](p.scenario, i); found {
		name = cmp.Or(reply.Queue, name)
	}
	p.names.Method(method)
	p.line("NameQueue(%q)(%s.QueueDeclare(%s))", name, channelOf(step),
		p.values("", method.Durable, method.AutoDelete, method.Exclusive, false, method.Arguments))
	standIn := fmt.Sprint(prefix, "server-named-", i)
	p.names.Bind(name, standIn)
	p.madeUp[standIn] = fmt.Sprintf("ServerNamed(%q)", name)
	if !method.Exclusive {
		p.line("DeleteAtExit(%s)", p.madeUp[standIn])
	}
}

func (p *program) writeConsume(i int, method *wire.BasicConsume) {
	step, habits := &p.scenario.Steps[i], ""
	if c := step.Consume; c != nil {
		method.ConsumerTag, habits = c.Tag(), habitsOf(c, p.time(c.Work))
	} else if reply, found := expectedReply[*wire.BasicConsumeOk](p.scenario, i); found {
		method.ConsumerTag = cmp.Or(method.ConsumerTag, reply.ConsumerTag)
	}
	p.names.Method(method)
	p.line("%[1]s.Serve(%[2]t, Habits{%[3]s})(\n%[1]s.Consume(%[4]s))", channelOf(step), method.NoAck, habits,
		p.values(method.Queue, method.ConsumerTag, method.NoAck, method.Exclusive, method.NoLocal, method.NoWait, method.Arguments))
}

func habitsOf(c *scenario.Consume, work string) string {
	var answers []string
	for _, answer := range c.Answers {
		answers = append(answers, strconv.Quote(string(cmp.Or(answer, scenario.Hold))))
	}
	var poison scenario.Poison
	if c.Poison != nil {
		poison = *c.Poison
		if poison.Answer = cmp.Or(poison.Answer, scenario.NackRequeue); answers == nil {
			answers = []string{`"ack"`}
		}
	}
	if answers == nil {
		return ""
	}
	return fields("Answers", "[]string{"+strings.Join(answers, ", ")+"}", "Work", work, "Parallel", c.Parallel, "Limit", c.Limit,
		"Poison", strconv.Quote(string(poison.Answer)), "PoisonEvery", poison.Every, "PoisonLaps", poison.Laps)
}
