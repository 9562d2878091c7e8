package support

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Event is something that the program did or saw. As a filter, its zero fields match anything.
type Event struct {
	At                   time.Duration
	Kind, Actor          string
	Channel, Code        int
	Consumer, Body, Text string
	ReplyTo              string
	Tag                  uint64
	Redelivered          bool
	Headers              amqp.Table
	taken                bool
}

var events []*Event

var start = time.Now()

// mark is what times and counts are taken from.
var mark time.Duration

// Patience is how long the program waits for anything.
var Patience = 10 * time.Second

var cleanUp func()

var finishing sync.Mutex

// Begin deletes what an earlier run may have left, as Finish does.
func Begin(deleteAll func()) {
	if _, err := amqp.ParseURI(os.Getenv("AMQP_URL")); err != nil {
		fmt.Fprintln(os.Stderr, "set AMQP_URL to the broker's URL, as in amqp://USER:PASSWORD@HOST:PORT/")
		os.Exit(2)
	}
	cleanUp = deleteAll
	cleanUp()
	start = time.Now()
}

// Finish cleans up and exits.
func Finish(code int) {
	finishing.Lock()
	DisconnectAll()
	cleanUp()
	DisconnectAll()
	os.Exit(code)
}

// DeleteAtExit adds a queue to those that Finish deletes.
func DeleteAtExit(queue string) {
	locked(func() {
		others := cleanUp
		cleanUp = func() {
			others()
			Delete([]string{queue}, nil)
		}
	})
}

// Delete deletes queues and exchanges, whether they exist or not.
func Delete(queues, exchanges []string) {
	for _, queue := range queues {
		_, err := Open("observer", 1).QueueDelete(queue, false, false, false)
		Check(err)
	}
	for _, exchange := range exchanges {
		Check(Open("observer", 1).ExchangeDelete(exchange, false, false))
	}
}

func say(format string, args ...any) {
	fmt.Printf("%9.1f ms  %s\n", time.Since(start).Seconds()*1000, fmt.Sprintf(format, args...))
}

func fail(format string, args ...any) {
	say("FAILED: "+format, args...)
	Finish(1)
}

func locked(f func()) {
	mu.Lock()
	defer mu.Unlock()
	f()
}

// recorded is closed at the next event.
var recorded = make(chan struct{})

func record(e Event) {
	const mostShown = 300
	mu.Lock()
	defer mu.Unlock()
	e.At = time.Since(start)
	if events = append(events, &e); len(events) <= mostShown {
		say("%s", e.describe())
	} else if len(events) == mostShown+1 {
		say("(further events are not shown)")
	}
	close(recorded)
	recorded = make(chan struct{})
}

func (e *Event) describe() string {
	words := []string{fmt.Sprintf("%q ch%d %s", e.Actor, e.Channel, e.Kind)}
	add := func(set bool, format string, value any) {
		if set {
			words = append(words, fmt.Sprintf(format, value))
		}
	}
	add(e.Body != "", "%.48q", e.Body)
	add(e.Consumer != "", "consumer=%q", e.Consumer)
	add(e.Tag != 0, "tag=%d", e.Tag)
	add(e.Redelivered, "redelivered=%t", true)
	add(len(e.Headers) > 0, "headers=%q", fmt.Sprint(e.Headers))
	add(e.Code != 0, "%d", e.Code)
	add(e.Text != "", "%q", e.Text)
	return strings.Join(words, " ")
}

// waitFor calls done, with mu held, until it holds or the time is up.
func waitFor(patience time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(patience); ; {
		var holds bool
		var next chan struct{}
		locked(func() { holds, next = done(), recorded })
		if holds || time.Now().After(deadline) {
			return holds
		}
		select {
		case <-next:
		case <-time.After(time.Millisecond):
		}
	}
}

func fits[T comparable](want, got T) bool {
	var anything T
	return want == anything || want == got
}

func (e *Event) matches(filter Event) bool {
	return fits(filter.Kind, e.Kind) && fits(filter.Actor, e.Actor) && fits(filter.Channel, e.Channel) && fits(filter.Tag, e.Tag) &&
		fits(filter.Consumer, e.Consumer) && fits(filter.Body, e.Body) && fits(filter.Text, e.Text) && fits(filter.Redelivered, e.Redelivered)
}

func take(filter Event, patience time.Duration) (taken *Event) {
	waitFor(patience, func() bool {
		if at := slices.IndexFunc(events, func(e *Event) bool { return !e.taken && e.matches(filter) }); at >= 0 {
			taken, events[at].taken = events[at], true
		}
		return taken != nil
	})
	return taken
}

// Next waits for the oldest matching event that no earlier call has taken.
func Next(filter Event) *Event {
	e := take(filter, Patience)
	if e == nil {
		fail("wanted %s, got nothing", filter.describe())
	}
	return e
}

// Nothing fails if a matching event that no call of Next has taken comes within the time.
func Nothing(filter Event, within time.Duration) {
	if e := take(filter, within); e != nil {
		fail("wanted nothing, got %s", e.describe())
	}
}

// Want fails unless two values are equal.
func Want[T comparable](what string, got, want T) {
	if got != want {
		fail("wanted %s %#v, got %#v", what, want, got)
	}
}

// WantBetween fails unless an event came in the given time after the mark. A latest of zero is no bound.
func WantBetween(e *Event, earliest, latest time.Duration) {
	if since := e.At - mark; since < earliest || latest > 0 && since > latest {
		fail("wanted it between %v and %v, got it after %v", earliest, latest, since)
	}
}

// WantQueue waits until a queue is as wanted, or is missing if wanted is nil.
func WantQueue(name string, wanted func(amqp.Queue) bool) {
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		queue, err := Open("observer", 1).QueueDeclarePassive(name, false, false, false, false, nil)
		if err != nil && wanted == nil || err == nil && wanted != nil && wanted(queue) {
			return
		}
		if time.Now().After(deadline) {
			fail("the queue is %+v, with the error %v", queue, err)
		}
	}
}

// Verdicts counts the channel's confirms of one kind, "ack" or "nack", once all have come.
func (ch *Channel) Verdicts(kind string) int {
	ch.AwaitConfirms(1)
	return len(since(0, Event{Kind: "confirm", Actor: ch.actor, Channel: ch.number, Text: kind}))
}

func since(from time.Duration, filter Event) []*Event {
	mu.Lock()
	defer mu.Unlock()
	return slices.DeleteFunc(slices.Clone(events), func(e *Event) bool { return e.At < from || !e.matches(filter) })
}

// Mark starts the times and counts afresh.
func Mark() { mark = time.Since(start) }

// SleepUntil waits until so long after the start.
func SleepUntil(at time.Duration) { time.Sleep(time.Until(start.Add(at))) }

// Await waits for so many matching events since the mark.
func Await(count int, filter Event) {
	next := 0
	for seen := range count {
		came := waitFor(Patience, func() bool {
			for next < len(events) {
				if next++; events[next-1].At >= mark && events[next-1].matches(filter) {
					return true
				}
			}
			return false
		})
		if !came {
			fail("wanted %d of %s, got %d", count, filter.Kind, seen)
		}
	}
}

// Measure prints a figure about the matching events since the mark, and fails if it is out of bounds.
func Measure(name, what string, filter Event, least, most float64) {
	body := filter.Body
	if what == "position" {
		filter.Body = ""
	}
	picked, published := since(mark, filter), since(0, Event{Kind: "publish", Body: body})
	value, unit := float64(len(picked)), ""
	switch last := len(picked) - 1; {
	case what == "count":
	case last < 0 || what == "delay" && len(published) == 0:
		fail("%q: nothing to measure", name)
	case what == "rate":
		value, unit = float64(last)/(picked[last].At-picked[0].At).Seconds(), " msg/s"
	case what == "elapsed":
		value, unit = (picked[last].At-mark).Seconds()*1000, " ms"
	case what == "delay":
		value, unit = (picked[0].At-published[0].At).Seconds()*1000, " ms"
	default:
		value = float64(1 + slices.IndexFunc(picked, func(e *Event) bool { return e.Body == body }))
	}
	if say("%q: %.6g%s", name, value, unit); value < least || value > most {
		fail("wanted it between %v and %v", least, most)
	}
}
