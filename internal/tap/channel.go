package tap

import (
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// channel is what the converter follows of an open channel.
type channel struct {
	// unproven has what the client sent that the broker has not yet shown to have handled.
	unproven []*entry
	// publishes has those since confirm.select, of which the first confirmed have a verdict.
	publishes  []*entry
	confirmed  int
	confirming bool
	// queues has each consumer's queue.
	queues map[string]string
}

func (c *converter) fromClient(conn *connection, at lane, command wire.Command) {
	if _, opens := command.Method.(*wire.ChannelOpen); opens && conn.channels[at.channel] == nil {
		conn.channels[at.channel] = &channel{queues: map[string]string{}}
	}
	ch := conn.channels[at.channel]
	if ch == nil || conn.closing != nil {
		return // The broker ignores it.
	}
	e := c.add(at, c.stepFor(command))
	ch.unproven = append(ch.unproven, e)
	switch m := command.Method.(type) {
	case *wire.ChannelOpen:
		e.reopens, conn.refused[at.channel] = conn.refused[at.channel], false
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.BasicConsume:
		ch.queues[m.ConsumerTag] = m.Queue
	case *wire.BasicPublish:
		c.origins.publish(m, command.Content, e)
		if ch.confirming {
			ch.publishes = append(ch.publishes, e)
		}
	}
}

func (c *converter) stepFor(command wire.Command) scenario.Step {
	switch m := command.Method.(type) {
	case *wire.ChannelOpen:
		return scenario.Step{OpenChannel: &scenario.Plain{}}
	case *wire.ChannelClose:
		return scenario.Step{CloseChannel: &scenario.Plain{}}
	case *wire.QueueDeclare:
		command.Method = c.withQueueType(*m)
	}
	send := &scenario.Send{Method: command.Method}
	if command.Content != nil {
		send.Properties, send.Body, send.Size = c.content(command.Content)
	}
	return scenario.Step{Send: send}
}

// withQueueType spells out the vhost's default queue type, which a scenario has no other place for.
func (c *converter) withQueueType(m wire.QueueDeclare) wire.Method {
	const key = "x-queue-type"
	_, typed := m.Arguments.Get(key)
	byDefault := slices.ContainsFunc(c.access.Vhosts, func(v topology.Vhost) bool { return v.Name == c.vhost && v.DefaultQueueType == "quorum" })
	if byDefault && !typed && m.Durable && !m.Exclusive && !m.AutoDelete && !m.Passive {
		m.Arguments = m.Arguments.With(key, "quorum")
	}
	return &m
}

func (c *converter) content(content *wire.Content) (properties wire.Properties, body []byte, size int) {
	properties = content.Properties
	if c.capture.ownUserID[content] {
		properties.UserID = "guest" // In a scenario, this stands for whoever logs in.
	}
	return properties, content.Body, c.capture.sizes[content]
}

func (c *converter) expectation(command wire.Command) *scenario.Expect {
	expect := &scenario.Expect{Method: command.Method}
	if command.Content != nil {
		expect.Properties, expect.Body, expect.Size = c.content(command.Content)
		expect.Exact = true
	}
	return expect
}

func (c *converter) fromBroker(conn *connection, at lane, command wire.Command) {
	ch := conn.channels[at.channel]
	if ch == nil {
		return
	}
	switch m := command.Method.(type) {
	case *wire.ChannelClose:
		ch.refuse(wire.ConnectionClose(*m))
		conn.refused[at.channel] = true
		delete(conn.channels, at.channel)
	case *wire.BasicAck:
		c.confirm(ch, m.DeliveryTag, m.Multiple)
	case *wire.BasicNack:
		c.confirm(ch, m.DeliveryTag, m.Multiple)
	case *wire.BasicDeliver:
		c.explain(command.Content, ch.queues[m.ConsumerTag], &wire.BasicPublish{Exchange: m.Exchange, RoutingKey: m.RoutingKey}, m.Redelivered)
	case *wire.BasicReturn, *wire.BasicCancel, *wire.ChannelFlow:
	default:
		c.reply(conn, ch, at, command)
		return
	}
	c.add(at, scenario.Step{Expect: c.expectation(command)})
	// What was on its way when the client began to stop has to come before the stop, or a replay would never see it.
	if last := len(ch.unproven) - 1; last >= 0 && stops(ch.unproven[last]) {
		ch.unproven[last] = c.postpone(ch.unproven[last])
	}
	if conn.closing != nil {
		conn.closing = c.postpone(conn.closing)
	}
}

func stops(e *entry) bool {
	cancel, _ := e.step.Method().(*wire.BasicCancel)
	return e.step.CloseChannel != nil || cancel != nil && !cancel.NoWait
}

// reply joins a reply to its request.
func (c *converter) reply(conn *connection, ch *channel, at lane, command wire.Command) {
	i := slices.IndexFunc(ch.unproven, func(e *entry) bool { return answers(command.Method.ID(), e) })
	if i < 0 {
		return
	}
	request := ch.unproven[i]
	ch.unproven = ch.unproven[i+1:]
	switch m := command.Method.(type) {
	case *wire.ChannelCloseOk:
		delete(conn.channels, at.channel)
	case *wire.BasicConsumeOk:
		ch.queues[m.ConsumerTag] = request.step.Method().(*wire.BasicConsume).Queue
	case *wire.BasicGetOk:
		source := request.step.Method().(*wire.BasicGet).Queue
		if c.explain(command.Content, source, &wire.BasicPublish{Exchange: m.Exchange, RoutingKey: m.RoutingKey}, m.Redelivered) {
			request = c.postpone(request)
		}
	}
	request.done = c.now
	if request.step.Send != nil {
		request.reply = c.expectation(command)
	}
}

func answers(reply wire.MethodID, e *entry) bool {
	if e.step.OpenChannel != nil {
		return reply == wire.IDChannelOpenOk
	}
	request := e.step.Method()
	for _, argument := range wire.Arguments(request) {
		if argument.Name == "no-wait" && argument.Value.Bool() {
			return false
		}
	}
	return reply.String() == request.ID().String()+"-ok" || reply == wire.IDBasicGetEmpty && request.ID() == wire.IDBasicGet
}

func (c *converter) confirm(ch *channel, tag uint64, multiple bool) {
	if tag == 0 || tag > uint64(len(ch.publishes)) {
		return
	}
	from := int(tag) - 1
	if multiple {
		from, ch.confirmed = min(ch.confirmed, from), max(ch.confirmed, int(tag))
	}
	for _, publish := range ch.publishes[from:tag] {
		if publish.done == 0 {
			publish.done = c.now
		}
	}
}

// refuse drops what the client sent after the command that the broker refused. The broker ignored that, whereas a
// replay, which may see the close sooner, would open the channel again for it.
func (ch *channel) refuse(closing wire.ConnectionClose) {
	culprit := -1
	for i, e := range ch.unproven {
		method := e.step.Method()
		if method == nil || e.done != 0 || method.ID() != wire.NewMethodID(closing.ClassID, closing.MethodID) {
			continue
		}
		if publish, ok := method.(*wire.BasicPublish); ok && strings.Contains(closing.ReplyText, "'"+publish.Exchange+"'") {
			culprit = i
			break
		}
		if culprit < 0 || namesTag(closing.ReplyText, method) || !namesTag(closing.ReplyText, ch.unproven[culprit].step.Method()) {
			culprit = i
		}
	}
	if culprit < 0 {
		return
	}
	ch.unproven[culprit].refused, ch.unproven[culprit].notFound = true, closing.ReplyCode == wire.NotFound
	for _, e := range ch.unproven[culprit+1:] {
		e.dropped = true
	}
	ch.unproven = nil
}

func namesTag(text string, method wire.Method) bool {
	tag, ok := deliveryTag(method)
	return ok && strings.HasSuffix(text, " "+strconv.FormatUint(tag, 10))
}
