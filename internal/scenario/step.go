package scenario

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// DefaultActor performs the steps that name no actor.
const DefaultActor = "main"

// Step is one verb, and who performs it where and when. Exactly one of the pointer fields is set.
type Step struct {
	Connect      *Connect    `yaml:"connect,omitempty"`
	Disconnect   *Disconnect `yaml:"disconnect,omitempty"`
	OpenChannel  *Plain      `yaml:"open-channel,omitempty"`
	CloseChannel *Plain      `yaml:"close-channel,omitempty"`

	DeclareExchange *DeclareExchange `yaml:"declare-exchange,omitempty"`
	DeleteExchange  *DeleteExchange  `yaml:"delete-exchange,omitempty"`
	DeclareQueue    *DeclareQueue    `yaml:"declare-queue,omitempty"`
	DeleteQueue     *DeleteQueue     `yaml:"delete-queue,omitempty"`
	Purge           *Purge           `yaml:"purge,omitempty"`
	Bind            *Binding         `yaml:"bind,omitempty"`
	Unbind          *Binding         `yaml:"unbind,omitempty"`

	Confirm       *Plain   `yaml:"confirm,omitempty"`
	Publish       *Publish `yaml:"publish,omitempty"`
	AwaitConfirms *Plain   `yaml:"await-confirms,omitempty"`
	Tx            *Plain   `yaml:"tx,omitempty"`
	Commit        *Plain   `yaml:"commit,omitempty"`
	Rollback      *Plain   `yaml:"rollback,omitempty"`

	Qos     *Qos     `yaml:"qos,omitempty"`
	Consume *Consume `yaml:"consume,omitempty"`
	Cancel  *Cancel  `yaml:"cancel,omitempty"`
	Get     *Get     `yaml:"get,omitempty"`
	Ack     *Settle  `yaml:"ack,omitempty"`
	Nack    *Settle  `yaml:"nack,omitempty"`
	Reject  *Settle  `yaml:"reject,omitempty"`
	Recover *Plain   `yaml:"recover,omitempty"`

	Send *Send `yaml:"send,omitempty"`

	Crash      *Plain `yaml:"crash,omitempty"`
	Restart    *Plain `yaml:"restart,omitempty"`
	RaiseAlarm *Plain `yaml:"raise-alarm,omitempty"`
	ClearAlarm *Plain `yaml:"clear-alarm,omitempty"`

	SetPolicy   *SetPolicy   `yaml:"set-policy,omitempty"`
	ClearPolicy *ClearPolicy `yaml:"clear-policy,omitempty"`

	Wait    *time.Duration `yaml:"wait,omitempty"`
	Mark    *Plain         `yaml:"mark,omitempty"`
	Await   *Await         `yaml:"await,omitempty"`
	Expect  *Expect        `yaml:"expect,omitempty"`
	Measure *Measure       `yaml:"measure,omitempty"`

	// By names the actor.
	By string `yaml:"by,omitempty"`
	// Channel is the actor's channel. Zero means 1; connection methods always use channel 0.
	Channel uint16 `yaml:"channel,omitempty"`
	// At holds the step back until this long after the start.
	At time.Duration `yaml:"at,omitempty"`
	// Repeat performs the step this many times in all, Every apart.
	Repeat int           `yaml:"repeat,omitempty"`
	Every  time.Duration `yaml:"every,omitempty"`
	// Overlap lets the next step start while this one is still at work or awaits its reply.
	Overlap bool `yaml:"overlap,omitempty"`
}

// Plain is a verb without parameters.
type Plain struct{}

// Actor returns the name of the actor that performs the step.
func (s *Step) Actor() string {
	if s.By == "" {
		return DefaultActor
	}
	return s.By
}

// ChannelNumber returns the channel with its default filled in.
func (s *Step) ChannelNumber() uint16 { return max(s.Channel, 1) }

// ChangesPolicy reports whether the step sets or clears one.
func (s *Step) ChangesPolicy() bool { return s.SetPolicy != nil || s.ClearPolicy != nil }

// Times returns how often the step is performed.
func (s *Step) Times() int { return max(s.Repeat, 1) }

// Verb returns the name of the step's verb as a file spells it, or "" if it has none.
func (s *Step) Verb() string { return brokerVerbs.first(s) }

// Verbs lists the verbs of a [Step] as a file spells them.
func Verbs() (names []string) {
	for _, v := range brokerVerbs {
		names = append(names, v.name)
	}
	return names
}

var brokerVerbs, clientVerbs = verbsOf[Step](), verbsOf[ClientStep]()

// verbs are the pointer fields of a type of step, which is their only list.
type verbs []verb

type verb struct {
	name  string
	field int
}

func verbsOf[T any]() (list verbs) {
	for field := range reflect.TypeFor[T]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.Type.Kind() == reflect.Pointer {
			list = append(list, verb{name, field.Index[0]})
		}
	}
	return list
}

// from returns the list from the first verb that the step has.
func (list verbs) from(step any) verbs {
	fields := reflect.ValueOf(step).Elem()
	for len(list) > 0 && fields.Field(list[0].field).IsNil() {
		list = list[1:]
	}
	return list
}

func (list verbs) first(step any) string {
	if list = list.from(step); len(list) > 0 {
		return list[0].name
	}
	return ""
}

func (list verbs) exactlyOne(step any) error {
	if list = list.from(step); len(list) == 0 {
		return errors.New("the step has no verb")
	}
	if second := list[1:].first(step); second != "" {
		return fmt.Errorf("a step has one verb, and this one also has %s; start another with a dash", second)
	}
	return nil
}
