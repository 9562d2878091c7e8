// Package fault makes things go wrong on cue.
//
// A [Spec] is a trigger and an action, as plain data. An [Injector] holds the faults of one broker, and puts a
// [Link] between each socket and the broker's side of it. A link reads frames as they pass, and stops both
// directions at the exact byte that a trigger names, until the action has been taken.
//
// The package has no goroutine, socket or clock of its own, so the same faults work in the simulator, on a
// listener and in front of a real broker.
package fault

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// The events that are not methods.
const (
	// Confirm is a basic.ack or basic.nack from the broker.
	Confirm = "confirm"
	// AnyFrame is each frame, of any type.
	AnyFrame = "frame"
)

// The values of [Spec.From] and [Spec.To].
const (
	Client = "client"
	Broker = "broker"
)

// Spec is one fault. Its trigger is an event, named by one of Before, Inside and After, or else the time At.
// An event is a method such as "basic.publish", with its content; "confirm"; "heartbeat"; or "frame".
type Spec struct {
	// Do is the action, such as "reset" or "hold-confirms".
	Do Action `yaml:"do" shrink:"-"`

	// Before fires when no byte of the event has passed.
	Before string `yaml:"before,omitempty"`
	// Inside fires halfway through the event's first body frame, or its only frame.
	Inside string `yaml:"inside,omitempty"`
	// After fires when all of the event has passed, and before any answer to it has.
	After string `yaml:"after,omitempty"`
	// From counts only the events that the "client" or the "broker" sends.
	From string `yaml:"from,omitempty"`
	// Key counts only the events about messages with this routing key: their publishes, confirms, deliveries and acks.
	// For a message with an empty routing key, give its exchange.
	Key string `yaml:"key,omitempty"`
	// Then waits for the fault that was armed before this one. Events and times count from when that has acted.
	Then bool `yaml:"then,omitempty"`
	// Nth is which event fires the fault, from 1. Every fires it again each time that many more have passed.
	Nth   int `yaml:"nth,omitempty"`
	Every int `yaml:"every,omitempty"`
	// At counts from when the fault is armed. Events before then are not counted.
	At time.Duration `yaml:"at,omitempty"`
	// Delay lets traffic go on for this long between the trigger and the action.
	Delay time.Duration `yaml:"delay,omitempty"`

	// Connection narrows trigger and action to the connections of one name, or to one by its number from 1.
	Connection string `yaml:"connection,omitempty"`
	// Channel narrows them to one channel.
	Channel uint16 `yaml:"channel,omitempty"`

	// For is how long a stall, a hold or an alarm lasts, where zero is for ever, or how long the broker stays down.
	For time.Duration `yaml:"for,omitempty"`
	// To narrows a stall to the bytes for the "client" or the "broker".
	To string `yaml:"to,omitempty"`
	// Resource is what an alarm is about: "memory", the default, or "disk".
	Resource string `yaml:"resource,omitempty"`
	// Consumer is the tag to cancel. Empty means every consumer of the connection.
	Consumer string `yaml:"consumer,omitempty"`
	// Code and Text go into a close. The code defaults to 406 for a channel and 320 for a connection.
	Code uint16 `yaml:"code,omitempty"`
	Text string `yaml:"text,omitempty"`
}

const (
	// maxTime keeps sums of times far from overflow.
	maxTime = 10 * 365 * 24 * time.Hour
	// maxText is the length of a short string.
	maxText = 255
	disk    = "disk"
)

// Validate says what is wrong with the fault, if anything.
func (s Spec) Validate() error {
	return cmp.Or(s.validateAction(), s.validateTrigger(), s.validateValues())
}

func (s Spec) validateAction() error {
	d := s.Do.definition()
	if d.name == "" {
		var names []string
		for _, action := range Actions() {
			names = append(names, string(action))
		}
		slices.Sort(names)
		return fmt.Errorf("unknown action %q under do%s", s.Do, text.Suggest(string(s.Do), names))
	}
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"for", s.For != 0}, {"to", s.To != ""}, {"resource", s.Resource != ""},
		{"consumer", s.Consumer != ""}, {"code", s.Code != 0}, {"text", s.Text != ""},
	} {
		if field.set && !slices.Contains(d.takes, field.name) {
			return fmt.Errorf("%s takes no %q", s.Do, field.name)
		}
	}
	return nil
}

func (s Spec) validateTrigger() error {
	_, event := s.trigger()
	switch named := s.Before + s.Inside + s.After; {
	case named != "" && named != event:
		return errors.New("give only one of before, inside and after")
	case event == "" && (s.From != "" || s.Nth != 0 || s.Every != 0):
		return errors.New("from, nth and every need an event under before, inside or after")
	case event == "" && s.Key != "":
		return errors.New("key needs an event under before, inside or after")
	case event == Confirm && s.From == Client:
		return errors.New("a confirm comes from the broker")
	case event == "" || event == Confirm || event == AnyFrame:
		return nil
	}
	if _, known := wire.MethodNamed(event); known {
		return nil
	}
	names := []string{Confirm, AnyFrame, wire.IDHeartbeat.String()}
	for _, id := range wire.MethodIDs() {
		names = append(names, id.String())
		if strings.EqualFold(id.String(), "basic."+event) {
			return fmt.Errorf("unknown event %q; did you mean %q?", event, id)
		}
	}
	return fmt.Errorf("unknown event %q%s", event, text.Suggest(event, names))
}

func (s Spec) validateValues() error {
	switch {
	case s.Nth < 0 || s.Every < 0:
		return errors.New("nth and every cannot be negative")
	case min(s.At, s.Delay, s.For) < 0 || max(s.At, s.Delay, s.For) > maxTime:
		return errors.New("at, delay and for must lie between zero and ten years")
	case len(s.Text) > maxText:
		return fmt.Errorf("text is longer than %d bytes", maxText)
	}
	return cmp.Or(oneOf("from", s.From, Client, Broker), oneOf("to", s.To, Client, Broker), oneOf("resource", s.Resource, "memory", disk))
}

func oneOf(field, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("unknown value %q under %s%s", value, field, text.Suggest(value, choices))
}

// position is where in an event a trigger fires.
type position string

const (
	before position = "before"
	inside position = "inside"
	after  position = "after"
)

// trigger returns the event, or "" for a fault that fires by time.
func (s Spec) trigger() (position, string) {
	switch {
	case s.Before != "":
		return before, s.Before
	case s.Inside != "":
		return inside, s.Inside
	case s.After != "":
		return after, s.After
	}
	if cue := s.Do.Cue(); cue != "" {
		return before, cue
	}
	return "", ""
}

// String gives one line that is safe in a terminal, such as "reset after basic.publish #3 on connection producer".
func (s Spec) String() string {
	words := []string{string(s.Do)}
	if s.Then {
		words = []string{"then", string(s.Do)}
	}
	add := func(set bool, format string, value any) {
		if set {
			words = append(words, fmt.Sprintf(format, value))
		}
	}
	where, event := s.trigger()
	add(s.Resource != "", "on %s", s.Resource)
	add(s.Consumer != "", "%q", s.Consumer)
	add(s.Code != 0, "with %d", s.Code)
	add(s.To != "", "to the %s", s.To)
	add(s.For != 0, "for %v", s.For)
	add(s.Delay != 0, "with a delay of %v", s.Delay)
	add(event != "", string(where)+" %s", event)
	add(s.Nth > 1, "#%d", s.Nth)
	add(s.Key != "", "of %q", s.Key)
	add(s.From != "", "from the %s", s.From)
	add(s.Every != 0, "and every %d more", s.Every)
	add(s.At != 0 && event != "", "counted from %v", s.At)
	add(s.At != 0 && event == "", "at %v", s.At)
	add(s.Connection != "", "on connection %s", s.Connection)
	add(s.Channel != 0, "on channel %d", s.Channel)
	return text.Line(strings.Join(words, " "))
}
