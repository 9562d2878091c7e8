package support

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Padded fills a body up to a size.
func Padded(body string, size int) []byte {
	return append([]byte(body), bytes.Repeat([]byte(" "), max(size-len(body), 0))...)
}

func unpadded(body []byte) string { return string(bytes.TrimRight(body, " ")) }

// SelectConfirms puts the channel in confirm mode, also when it opens again after an error.
func (ch *Channel) SelectConfirms(noWait bool) {
	ch.confirming = true
	Check(ch.Confirm(noWait))
}

// Send publishes a message, and in confirm mode records the verdict on it.
func (ch *Channel) Send(exchange, key string, mandatory, immediate bool, message amqp.Publishing) {
	body := cmp.Or(unpadded(message.Body), message.MessageId)
	ch.record(Event{Kind: "publish", Body: body})
	confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, mandatory, immediate, message)
	if Check(err); confirmation == nil {
		return
	}
	locked(func() { ch.unconfirmed++ })
	go func() {
		if confirmation.Wait() {
			ch.record(Event{Kind: "confirm", Body: body, Tag: confirmation.DeliveryTag, Text: "ack"})
		} else if !ch.IsClosed() {
			ch.record(Event{Kind: "confirm", Body: body, Tag: confirmation.DeliveryTag, Text: "nack"})
		}
		locked(func() { ch.unconfirmed-- })
	}()
}

// AwaitConfirms waits until fewer than window publishes are unconfirmed.
func (ch *Channel) AwaitConfirms(window int) *Channel {
	if !waitFor(Patience, func() bool { return ch.unconfirmed < window }) {
		fail("the confirms of %s did not come", ch.actor)
	}
	return ch
}

// Habits are what a consumer does by itself. Without Answers it holds its deliveries.
type Habits struct {
	// Answers are given in turn, each after Work.
	Answers  []string
	Work     time.Duration
	Parallel bool
	// Limit is the number of deliveries after which it holds the rest.
	Limit int
	// Poison is the answer, at most PoisonLaps times each, to the messages mN whose N is a multiple of PoisonEvery.
	Poison                  string
	PoisonEvery, PoisonLaps int
}

func (h Habits) answer(nth int, body string, laps map[string]int) string {
	serial, _ := strconv.Atoi(strings.TrimPrefix(body, "m"))
	laps[body]++
	switch {
	case len(h.Answers) == 0 || h.Limit > 0 && nth > h.Limit:
		return "hold"
	case h.Poison != "" && serial%max(h.PoisonEvery, 1) == 0 && (h.PoisonLaps == 0 || laps[body] <= h.PoisonLaps):
		return h.Poison
	}
	return h.Answers[(nth-1)%len(h.Answers)]
}

// Serve takes the result of Consume, and handles the deliveries in the background.
func (ch *Channel) Serve(autoAck bool, habits Habits) func(<-chan amqp.Delivery, error) {
	return func(deliveries <-chan amqp.Delivery, err error) {
		if Check(err); err == nil {
			go ch.serve(deliveries, autoAck, habits)
		}
	}
}

func (ch *Channel) serve(deliveries <-chan amqp.Delivery, autoAck bool, habits Habits) {
	nth, laps, busyUntil := 0, map[string]int{}, time.Now()
	for d := range deliveries {
		nth++
		answer := habits.answer(nth, unpadded(d.Body), laps)
		switch ch.receive(d, autoAck); {
		case autoAck || answer == "hold":
		case habits.Work == 0:
			ch.answerIfHeld(answer, d.DeliveryTag)
		default:
			if habits.Parallel || time.Now().After(busyUntil) {
				busyUntil = time.Now()
			}
			busyUntil = busyUntil.Add(habits.Work)
			time.AfterFunc(time.Until(busyUntil), func() { ch.answerIfHeld(answer, d.DeliveryTag) })
		}
	}
}

func (ch *Channel) answerIfHeld(answer string, tag uint64) {
	var held bool
	locked(func() {
		held = slices.ContainsFunc(ch.held, func(d amqp.Delivery) bool { return d.DeliveryTag == tag })
	})
	if held && !ch.IsClosed() {
		ch.Answer(answer, tag)
	}
}

func (ch *Channel) receive(d amqp.Delivery, autoAck bool) {
	if !autoAck {
		locked(func() { ch.held = append(ch.held, d) })
	}
	ch.record(Event{
		Kind: "delivery", Consumer: d.ConsumerTag, Tag: d.DeliveryTag, Body: cmp.Or(unpadded(d.Body), d.MessageId),
		Redelivered: d.Redelivered, Headers: d.Headers, ReplyTo: d.ReplyTo,
	})
}

// Fetch gets one message, gives it the answer, and reports whether there was one.
func (ch *Channel) Fetch(queue string, autoAck bool, answer string) bool {
	d, found, err := ch.Get(queue, autoAck)
	if Check(err); found {
		ch.receive(d, autoAck)
		ch.answerIfHeld(answer, d.DeliveryTag)
	} else if err == nil {
		ch.record(Event{Kind: "get-empty", Text: queue})
	}
	return found
}

// Drain shows what is left in a queue.
func Drain(queue string) {
	say("what is left in %q:", queue)
	for more := true; more; {
		more = Open("observer", 1).Fetch(queue, true, "hold")
	}
}

// Answer settles a tag. An answer is ack, nack or reject, and then -requeue or -multiple or both; or else hold.
func (ch *Channel) Answer(answer string, tag uint64) {
	multiple, requeue := strings.Contains(answer, "-multiple"), strings.Contains(answer, "-requeue")
	verb, how, _ := strings.Cut(answer, "-")
	if verb == "hold" {
		return
	}
	for _, d := range ch.forget(tag, multiple) {
		ch.record(Event{Kind: verb, Consumer: d.ConsumerTag, Tag: d.DeliveryTag, Body: unpadded(d.Body), Text: how})
	}
	switch verb {
	case "ack":
		Check(ch.Ack(tag, multiple))
	case "nack":
		Check(ch.Nack(tag, multiple, requeue))
	default:
		Check(ch.Reject(tag, requeue))
	}
}

func (ch *Channel) forget(tag uint64, multiple bool) (settled []amqp.Delivery) {
	mu.Lock()
	defer mu.Unlock()
	ch.held = slices.DeleteFunc(ch.held, func(d amqp.Delivery) bool {
		covered := d.DeliveryTag == tag || multiple && (tag == 0 || d.DeliveryTag < tag)
		if covered {
			settled, ch.lastSettled = append(settled, d), d.DeliveryTag
		}
		return covered
	})
	ch.uncommitted = append(ch.uncommitted, settled...)
	return settled
}

// Pick chooses one of a channel's unsettled deliveries: the oldest, unless it says otherwise.
type Pick struct {
	Consumer string
	Skip     int
	Newest   bool
	// Again is the one that was settled last.
	Again bool
}

// Settle gives the answer to a delivery, if there is one to pick.
func (ch *Channel) Settle(answer string, pick Pick) {
	var tag uint64
	locked(func() {
		held := slices.DeleteFunc(slices.Clone(ch.held), func(d amqp.Delivery) bool { return pick.Consumer != "" && d.ConsumerTag != pick.Consumer })
		if pick.Newest {
			slices.Reverse(held)
		}
		if pick.Again {
			tag = ch.lastSettled
		} else if len(held) > 0 {
			tag = held[pick.Skip%len(held)].DeliveryTag
		}
	})
	if tag != 0 {
		ch.Answer(answer, tag)
	}
}

// Forget forgets the unsettled deliveries, since the broker is about to take them back.
func (ch *Channel) Forget() *Channel {
	locked(func() { ch.held = nil })
	return ch
}

// BeginTx forgets what was settled before the transaction that begins now.
func (ch *Channel) BeginTx() *Channel {
	locked(func() { ch.uncommitted = nil })
	return ch
}

// UndoTx holds again what the transaction settled.
func (ch *Channel) UndoTx() *Channel {
	locked(func() {
		ch.held, ch.uncommitted = append(ch.uncommitted, ch.held...), nil
		slices.SortFunc(ch.held, func(a, b amqp.Delivery) int { return cmp.Compare(a.DeliveryTag, b.DeliveryTag) })
	})
	return ch
}
