package scenario

import "time"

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

	Wait    *time.Duration `yaml:"wait,omitempty"`
	Mark    *Plain         `yaml:"mark,omitempty"`
	Await   *Await         `yaml:"await,omitempty"`
	Expect  *Expect        `yaml:"expect,omitempty"`
	Measure *Measure       `yaml:"measure,omitempty"`

	Call   *Call   `yaml:"call,omitempty"`
	Server *Server `yaml:"server,omitempty"`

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

// Times returns how often the step is performed.
func (s *Step) Times() int { return max(s.Repeat, 1) }

// Verb returns the name of the step's verb as a file spells it, or "" if it has none.
func (s *Step) Verb() string {
	for _, verb := range s.verbs() {
		if verb.set {
			return verb.name
		}
	}
	return ""
}

type verb struct {
	name string
	set  bool
}

func (s *Step) verbs() [37]verb {
	return [...]verb{
		{"connect", s.Connect != nil},
		{"disconnect", s.Disconnect != nil},
		{"open-channel", s.OpenChannel != nil},
		{"close-channel", s.CloseChannel != nil},
		{"declare-exchange", s.DeclareExchange != nil},
		{"delete-exchange", s.DeleteExchange != nil},
		{"declare-queue", s.DeclareQueue != nil},
		{"delete-queue", s.DeleteQueue != nil},
		{"purge", s.Purge != nil},
		{"bind", s.Bind != nil},
		{"unbind", s.Unbind != nil},
		{"confirm", s.Confirm != nil},
		{"publish", s.Publish != nil},
		{"await-confirms", s.AwaitConfirms != nil},
		{"tx", s.Tx != nil},
		{"commit", s.Commit != nil},
		{"rollback", s.Rollback != nil},
		{"qos", s.Qos != nil},
		{"consume", s.Consume != nil},
		{"cancel", s.Cancel != nil},
		{"get", s.Get != nil},
		{"ack", s.Ack != nil},
		{"nack", s.Nack != nil},
		{"reject", s.Reject != nil},
		{"recover", s.Recover != nil},
		{"send", s.Send != nil},
		{"crash", s.Crash != nil},
		{"restart", s.Restart != nil},
		{"raise-alarm", s.RaiseAlarm != nil},
		{"clear-alarm", s.ClearAlarm != nil},
		{"wait", s.Wait != nil},
		{"mark", s.Mark != nil},
		{"await", s.Await != nil},
		{"expect", s.Expect != nil},
		{"measure", s.Measure != nil},
		{"call", s.Call != nil},
		{"server", s.Server != nil},
	}
}
