package lockstep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario/execute"
)

// firstConnectionError is the lowest reply code that always ends a connection.
const firstConnectionError = 500

// difference is where the target left the reference.
type difference struct {
	// what is the last part of the check's name.
	what      string
	want, got string
	// certain means that no race could have caused it, and inContent that it lies in a message's properties or body.
	certain, blemish, inContent bool
	// queue is the one whose counts differ, if that is the difference.
	queue *execute.Queue
	// messages are the two that were mixed up, if that is the difference.
	messages []string
	// altered is the message that came with another address or other properties, if that is the difference.
	altered string
	event   int
}

// kindOf names a method without its class, and a close with its class and code. Nil stands for the end of the socket.
func kindOf(method wire.Method) string {
	switch m := method.(type) {
	case nil:
		return "socket-closed"
	case *wire.ChannelClose:
		return "channel-close-" + strconv.Itoa(int(m.ReplyCode))
	case *wire.ConnectionClose:
		return "connection-close-" + strconv.Itoa(int(m.ReplyCode))
	}
	_, name, _ := strings.Cut(method.ID().String(), ".")
	return name
}

func isClose(method wire.Method) bool {
	return method == nil || method.ID() == wire.IDChannelClose || method.ID() == wire.IDConnectionClose
}

func countDifference(queue execute.Queue, want, got execute.Count) *difference {
	d := &difference{queue: &queue, want: fmt.Sprintf("queue %q %v", queue.Name, want), got: fmt.Sprintf("queue %q %v", queue.Name, got)}
	switch {
	case got.Code >= firstConnectionError:
		d.what = kindOf(&wire.ConnectionClose{ReplyCode: got.Code})
	case got.Code == wire.NotFound:
		d.what = "queue-gone"
	case want.Code == wire.NotFound:
		d.what = "queue-remains"
	case want.Code != got.Code:
		d.what = "queue-lock"
	case got.Ready > want.Ready:
		d.what = "too-many-ready"
	case got.Ready < want.Ready:
		d.what = "too-few-ready"
	default:
		d.what = "consumer-count"
	}
	return d
}

func (c *comparison) failure(y *yield, d *difference) execute.Failure {
	where := "the final drain"
	if y.beat.Number > 0 {
		where = fmt.Sprintf("step %d (%s)", y.beat.Number, y.beat.Step.Verb())
	}
	name := checkName(y, d)
	label := c.triggers.Label(defects.Difference{Check: name, Swapped: d.messages, Altered: d.altered})
	return execute.Failure{Step: y.beat.Number, Timing: !d.certain, Failure: label.On(check.Failure{
		Check: name, Message: "the broker differs from the reference at " + where,
		Sent: c.firstSent(y), Want: d.want, Got: d.got, History: c.tested.History(), Event: d.event,
	})}
}

// report ends the run.
func (c *comparison) report(y *yield, d *difference) {
	if d.event > 0 {
		c.clock.check(c.tested.History().Events[d.event].At)
	}
	c.result.Strayed = c.clock.strayed
	c.tested.Fail(c.failure(y, d))
}

func (c *comparison) noteBlemish(y *yield, d *difference) {
	c.result.BlemishedEvents = append(c.result.BlemishedEvents, d.event)
	blemish := c.failure(y, d)
	if !slices.ContainsFunc(c.result.Blemishes, func(f execute.Failure) bool { return f.Key() == blemish.Key() }) {
		c.result.Blemishes = append(c.result.Blemishes, blemish)
	}
}

// firstSent gives the command that the beat is about, if it sent one.
func (c *comparison) firstSent(y *yield) string {
	step := y.beat.Step
	method := step.Method()
	if step.Settlement() != nil {
		method = step.SettleMethod(0)
	}
	for _, event := range c.tested.History().Events[c.result.BeatStart:] {
		if event.Kind == history.Sent && method != nil && event.Method.ID() == method.ID() {
			return c.tested.Describe(execute.Seen{Command: event.Command})
		}
	}
	return ""
}

// policyDifference takes the reasons for which each broker refused a policy, if it did.
func policyDifference(want, got string) *difference {
	switch {
	case want == "" && got != "":
		return &difference{what: "refused", want: "the policy is set", got: got, certain: true}
	case want != "" && got == "":
		return &difference{what: "accepted", want: want, got: "the policy is set", certain: true}
	}
	return nil
}
