package execute

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// expectation is an expect step at work.
type expectation struct {
	*Machine
	*scenario.Expect
	ch       *channel
	step     int
	deadline time.Duration
}

func (m *Machine) expect(beat Beat) {
	e := expectation{Machine: m, Expect: beat.Step.Expect, ch: m.channelOf(beat.Step), step: beat.Number}
	e.deadline = max(m.replyDeadline()+m.script.horizon, m.script.mark+m.scaled(max(e.NotBefore, e.NotAfter))+time.Second)
	switch method := e.Method.(type) {
	case *wire.BasicAck:
		e.verdict(method.DeliveryTag, method.Multiple, acked)
	case *wire.BasicNack:
		e.verdict(method.DeliveryTag, method.Multiple, nacked)
	case nil:
		e.condition()
	default:
		if method.ID().Class() == wire.IDConnectionClose.Class() {
			e.ch = e.ch.actor.channel(0)
		}
		e.command()
	}
}

func (e *expectation) condition() {
	switch {
	case e.Expect.Queue != nil:
		e.queueState()
	case e.Confirmed != nil:
		e.verdictCounts()
	case e.Closed:
		e.closure()
	case e.Nothing > 0:
		e.silence()
	default:
		e.command()
	}
}

// fail reports a difference. One that a race could explain is worth another, slower attempt.
func (e *expectation) fail(name string, racy bool, want, got string, event int) {
	e.Fail(Failure{Step: e.step, Timing: racy, Failure: check.Failure{
		Check: "expect/" + name, Message: fmt.Sprintf("step %d is the first difference", e.step), Want: want, Got: got, Event: event,
	}})
}

func (e *expectation) wanted() string {
	words := []string{"a delivery"}
	if e.Method != nil {
		words[0] = wire.Command{Channel: e.ch.number, Method: e.Method}.String()
	}
	for _, name := range e.ZeroArguments {
		words = append(words, "and no "+name)
	}
	if d := e.Delivery; d != nil && d.Consumer != "" {
		words = append(words, "to "+wire.FormatValue(d.Consumer))
	}
	if d := e.Delivery; d != nil && d.Redelivered != nil {
		words = append(words, fmt.Sprintf("redelivered=%t", *d.Redelivered))
	}
	if properties := wire.FormatProperties(&e.Properties); properties != "" {
		words = append(words, properties)
	}
	if len(e.Body) > 0 || e.EmptyBody {
		words = append(words, "body="+wire.FormatBody(e.Body))
	}
	if e.Size > 0 {
		words = append(words, fmt.Sprintf("size=%d", e.Size))
	}
	return strings.Join(words, " ")
}

// interruption returns a close that no expectation has taken, after which nothing more comes on the channel.
func (e *expectation) interruption() *Seen {
	for _, ch := range [...]*channel{e.ch, e.ch.actor.channel(0)} {
		// In a disturbed run the actor may have reconnected since.
		if closes := ch.mail().closes; len(closes) > 0 && (!e.disturbed || e.ch.state == down) {
			return &closes[len(closes)-1]
		}
	}
	return nil
}

// missing reports that what was wanted did not come.
func (e *expectation) missing(want string) {
	if seen := e.interruption(); seen != nil {
		e.fail("unexpected-close", false, want, e.Describe(*seen), seen.Event)
	} else {
		e.fail("missing", true, want, "nothing", 0)
	}
}

func (e *expectation) command() {
	in := e.ch.mail()
	stream := &in.deliveries
	if e.Method != nil {
		stream = in.stream(e.Method)
	}
	at := 0
	found := func() bool {
		for at = min(at, len(*stream)); at < len(*stream) && !e.inStream((*stream)[at]); {
			at++
		}
		return at < len(*stream)
	}
	if e.until(e.deadline, func() bool { return found() || e.interruption() != nil }); !found() {
		e.missing(e.wanted())
		return
	}
	seen := (*stream)[at]
	copy((*stream)[1:], (*stream)[:at])
	*stream = (*stream)[1:]
	e.adoptMadeUpNames(seen)
	if part := e.difference(e.Restore(seen)); part != "" {
		e.fail(part, true, e.wanted(), e.Describe(seen), seen.Event)
	}
	e.inTime(seen.at, seen.Event)
}

// inStream tells the stream of the expectation from the others in the same list.
func (e *expectation) inStream(seen Seen) bool {
	switch method := e.Method.(type) {
	case nil:
		return e.Delivery == nil || e.Delivery.Consumer == "" || e.Delivery.Consumer == seen.Consumer()
	case *wire.BasicDeliver, *wire.BasicCancel:
		tag := *consumerTag(method)
		return seen.Consumer() == tag || tag == "" && seen.Consumer() != ""
	case *wire.BasicGetOk, *wire.BasicGetEmpty:
		return seen.Consumer() == ""
	}
	return true
}

// adoptMadeUpNames lets what the broker made up for the captured run stand for what it made up for this one.
func (e *expectation) adoptMadeUpNames(seen Seen) {
	if e.Method == nil || seen.Method == nil || e.Method.ID() != seen.Method.ID() {
		return
	}
	switch got := seen.Method.(type) {
	case *wire.QueueDeclareOk:
		if q := e.declared.byName[got.Queue]; q != nil && q.madeUp && e.Plain(got.Queue) == got.Queue {
			e.names.Bind(e.Method.(*wire.QueueDeclareOk).Queue, got.Queue)
		}
	case *wire.BasicConsumeOk:
		if c, name := seen.consumer, *consumerTag(e.Method); c != nil && c.madeUp && name != "" {
			c.name = name
			e.ch.alias(c)
		}
	case *wire.BasicDeliver, *wire.BasicGetOk:
		e.adoptDelivery(seen)
	}
}

func (e *expectation) adoptDelivery(seen Seen) {
	in := e.ch.mail()
	if written := *deliveryTag(e.Method); written != 0 {
		if in.tags == nil {
			in.tags = map[uint64]uint64{}
		}
		in.tags[written] = *deliveryTag(seen.Method)
	}
	if address := seen.Content.ReplyTo; strings.HasPrefix(address, ReplyQueue+".") && strings.HasPrefix(e.Properties.ReplyTo, ReplyQueue) {
		e.names.Bind(e.Properties.ReplyTo, address)
	}
}

// inTime checks an arrival against the bounds. Too early cannot be blamed on a slow machine.
func (e *expectation) inTime(at time.Duration, event int) {
	since := (at - e.script.mark) / time.Duration(e.options.Scale)
	got := fmt.Sprintf("it came after %v", since)
	if e.NotBefore > 0 && since < e.NotBefore {
		e.fail("too-early", false, fmt.Sprintf("not before %v", e.NotBefore), got, event)
	} else if e.NotAfter > 0 && since > e.NotAfter {
		e.fail("too-late", true, fmt.Sprintf("not after %v", e.NotAfter), got, event)
	}
}

// verdict expects one for a publish and, with multiple, for those before it that no expectation has dealt with.
func (e *expectation) verdict(tag uint64, multiple bool, want verdict) {
	c := &e.ch.confirms
	if tag == 0 {
		tag = uint64(c.unclaimed + 1)
	}
	if tag > uint64(len(c.publishes)) {
		e.missing(e.wanted())
		return
	}
	from := int(tag) - 1
	if multiple {
		from = min(from, c.unclaimed)
	}
	for at := from; at < int(tag) && !e.halted; at++ {
		if !c.publishes[at].claimed {
			e.claim(at, want)
		}
	}
	for c.unclaimed < len(c.publishes) && c.publishes[c.unclaimed].claimed {
		c.unclaimed++
	}
}

func (e *expectation) claim(at int, want verdict) {
	c := &e.ch.confirms
	line := func(v verdict) string {
		return wire.Command{Channel: e.ch.number, Method: v.method(uint64(at + 1))}.String()
	}
	decided := func() bool { return at < len(c.publishes) && c.publishes[at].verdict != pending }
	if e.until(e.deadline, func() bool { return decided() || !c.active }); !decided() {
		e.missing(line(want))
		return
	}
	p := &c.publishes[at]
	if p.claimed = true; p.verdict != want {
		e.fail("confirm", true, line(want), line(p.verdict), p.event)
	}
	e.inTime(e.history.Events[p.event].At, p.event)
}

func (e *expectation) verdictCounts() {
	c := &e.ch.confirms
	e.until(e.deadline, func() bool { return c.outstanding == 0 || !c.active })
	var got scenario.Confirmed
	for _, p := range c.publishes {
		switch p.verdict {
		case acked:
			got.Acked++
		case nacked:
			got.Nacked++
		}
	}
	if got != *e.Confirmed {
		line := func(c scenario.Confirmed) string { return fmt.Sprintf("%d acked, %d nacked", c.Acked, c.Nacked) }
		e.fail("confirm", true, line(*e.Confirmed), line(got), 0)
	}
	e.inTime(e.Now(), 0)
}

func (e *expectation) queueState() {
	want := e.Expect.Queue
	var got Count
	reached := func() bool {
		got, _ = e.Count(want.Name)
		if want.Missing || got.Code != 0 {
			return want.Missing && got.Code == wire.NotFound
		}
		return (want.Ready == nil || *want.Ready == got.Ready) && (want.Consumers == nil || *want.Consumers == got.Consumers)
	}
	if !e.Poll(e.deadline-e.Now(), reached) {
		e.fail("queue", true, describeState(want), fmt.Sprintf("%q %v", want.Name, got), 0)
	}
	e.inTime(e.Now(), 0)
}

// Poll calls reached, with growing pauses, until it holds or the time is up.
func (m *Machine) Poll(patience time.Duration, reached func() bool) bool {
	const firstPause, shareOfWait = 200 * time.Microsecond, 8
	for start := m.Now(); ; m.sleep(firstPause + (m.Now()-start)/shareOfWait) {
		late := m.Now() >= start+patience
		if reached() {
			return true
		}
		if late || m.halted {
			return false
		}
	}
}

func (c Count) String() string {
	if c.Code != 0 {
		return fmt.Sprintf("refused with %d %s", c.Code, wire.ReplyName(c.Code))
	}
	return fmt.Sprintf("with %d ready and %d consuming", c.Ready, c.Consumers)
}

func describeState(want *scenario.QueueState) string {
	words := []string{fmt.Sprintf("%q", want.Name)}
	if want.Missing {
		words = append(words, "missing")
	}
	if want.Ready != nil {
		words = append(words, fmt.Sprintf("with %d ready", *want.Ready))
	}
	if want.Consumers != nil {
		words = append(words, fmt.Sprintf("with %d consuming", *want.Consumers))
	}
	return strings.Join(words, " ")
}

func (e *expectation) closure() {
	in := e.ch.actor.channel(0).mail()
	if !e.until(e.deadline, func() bool { return len(in.closes) > 0 }) {
		e.fail("missing", true, "the end of the connection", "nothing", 0)
		return
	}
	seen := in.closes[0]
	in.closes = in.closes[1:]
	e.inTime(seen.at, seen.Event)
}

func (e *expectation) silence() {
	in := e.ch.mail()
	var extra *Seen
	heard := func() bool {
		for _, stream := range [...][]Seen{in.deliveries, in.returns} {
			if at := slices.IndexFunc(stream, func(seen Seen) bool { return seen.Content != nil }); at >= 0 {
				extra = &stream[at]
			}
		}
		return extra != nil
	}
	if e.until(e.Now()+e.scaled(e.Nothing), heard) {
		e.fail("extra", true, fmt.Sprintf("nothing for %v", e.Nothing), e.Describe(*extra), extra.Event)
	}
}

// difference names the first part in which a command is not as expected, or gives "".
func (e *expectation) difference(got wire.Command) string {
	switch {
	case got.Method == nil, e.Method != nil && e.Method.ID() != got.Method.ID(), e.Method == nil && got.Content == nil:
		return "method"
	case got.Content != nil && !e.bodyFits(got.Content.Body):
		return "body"
	case e.Delivery != nil && e.Delivery.Redelivered != nil && *e.Delivery.Redelivered != Redelivered(got.Method):
		return "redelivered"
	}
	if e.Method != nil {
		ignored := []string{"delivery-tag", "message-count", "consumer-count"}
		for _, argument := range wire.Arguments(e.Method) {
			if !e.Exact && argument.Value.IsZero() && !slices.Contains(e.ZeroArguments, argument.Name) {
				ignored = append(ignored, argument.Name)
			}
		}
		if name := DifferentArgument(e.Method, got.Method, ignored...); name != "" {
			return name
		}
	}
	if got.Content != nil {
		return DifferentProperty(&e.Properties, &got.Content.Properties, e.Exact)
	}
	return ""
}

func (e *expectation) bodyFits(body []byte) bool {
	switch {
	case e.Size > 0 && len(body) != e.Size:
		return false
	case len(e.Body) == 0:
		return e.Size > 0 || !e.Exact && !e.EmptyBody || len(body) == 0
	}
	return string(body) == string(e.Body) || string(scenario.Unpadded(body)) == string(e.Body)
}
