// Package target is the little that cases and scenarios need of a broker, simulated or real.
//
// A [Target] is a broker. A [Session] is one case's use of it: a clock that starts at zero, and sockets.
// Nothing happens in a session unless its one goroutine calls it.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/target/fault"
)

// Target is a broker under test. It is safe for concurrent use.
type Target interface {
	Info() Info
	// Open starts a session. Once ctx is cancelled, the session's Wait fails until BeginCleanup.
	Open(ctx context.Context, setup Setup) (Session, error)
}

// Info describes a target.
type Info struct {
	Product, Version string
	Profile          profile.Profile
	Traits
	// Reference means the unmodified reference broker, which it would be empty to compare with itself.
	Reference bool
	// Controls are those that the sessions support.
	Controls Controls
	// SetsPolicies means that the sessions can set and clear policies.
	SetsPolicies bool
	// RoundTrip is how long a real broker takes to answer a request that costs it nothing, at best.
	RoundTrip time.Duration
	// OwnTuning means that the broker was configured to offer other limits than its release does, which Profile follows.
	OwnTuning bool
	// DefaultExchangeStandIn means that another exchange gets what is published to the default one, which the user may not use.
	DefaultExchangeStandIn bool
}

// Traits are the ways in which a simulated target differs from a real one. Code asks for the one that it depends on.
type Traits struct {
	// VirtualClock means that time passes only while a session waits. So no delay is the machine's fault, waiting is
	// free, and a case repeats exactly.
	VirtualClock bool
	// PrivateBroker means that each session has a broker of its own, which needs no cleaning up and no watching.
	PrivateBroker bool
	// ExactRest means that a session is a [Rester].
	ExactRest bool
}

// Simulation holds the traits of a broker on the simulated network.
var Simulation = Traits{VirtualClock: true, PrivateBroker: true, ExactRest: true}

// Controls is a set of things that can be done to a broker from outside.
type Controls uint8

// The controls.
const (
	CanCrash Controls = 1 << iota
	CanRestart
	CanAlarm
	// CanRevive means that Restart brings back a broker that has died or hung, though not as a case would need it.
	CanRevive
)

// Setup configures a session. A real target ignores the fields marked as simulated.
type Setup struct {
	Seed uint64
	// Prefix replaces the session's own.
	Prefix  string
	Network Network
	// Faults, if set, stands between each link and the broker. The session gives it its controls and its clock.
	Faults *fault.Injector

	// Notes receives what happens inside the broker. Simulated.
	Notes *history.History
	// Facts is told the same in more detail. Simulated.
	Facts func(history.Fact)
	// Trace gets the rules that fire. Simulated.
	Trace *states.Trace
	// Latitude lets the broker draw its free choices from the seed. Simulated.
	Latitude bool
	// Existing is loaded before the first connection, under its names as given. Simulated.
	Existing *topology.Topology
	// DiskSync is how long the disk takes to make a write safe. Simulated.
	DiskSync time.Duration
}

// Network describes every link of a session. The zero value is instant and unlimited.
type Network struct {
	// Latency is one way. A real target adds it to its own.
	Latency time.Duration `yaml:"latency,omitempty"`
	Jitter  time.Duration `yaml:"jitter,omitempty"`
	// Bandwidth is in bytes a second, each way.
	Bandwidth int `yaml:"bandwidth,omitempty"`
	// Buffer is how many bytes each direction holds before the writer stalls.
	Buffer int `yaml:"buffer,omitempty"`
	// Split cuts and merges the bytes at random places.
	Split bool `yaml:"split,omitempty"`
}

// PrefixLength is the length of every session's prefix, so that limits on names fall alike on all targets. A prefix
// that the user gives comes on top.
const PrefixLength = 12

// Login is what a client needs for the handshake.
type Login struct {
	User, Password, Vhost string
	// Mechanism is the SASL mechanism. Empty means PLAIN.
	Mechanism string
	// Heartbeat is asked for, in seconds, where a client would turn heartbeats off. It is for a broker that dies of that.
	Heartbeat uint16
}

// ErrNoControl is returned for a control that [Info.Controls] lacks.
var ErrNoControl = errors.New("no command was given for this")

// ErrNotPermitted wraps the failure to set a policy that the user may not set.
var ErrNotPermitted = errors.New("the user may not set this kind of policy")

// Refusal is a broker's answer to a policy that it finds invalid.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return cmp.Or(r.Reason, "no reason given") }

// Session is one case's use of a target, by one goroutine.
type Session interface {
	// Prefix starts every name that the case may touch. No other session on the broker has it.
	Prefix() string
	Login() Login
	// Now is the time since the session began.
	Now() time.Duration
	// Epoch is the broker's calendar time when the session began.
	Epoch() time.Time
	Dial(receiver Receiver) (Link, error)
	// Wait returns true once some receiver has been called, and false once Now has reached the deadline
	// with nothing to deliver. Receivers are called from here alone, and may write to any link.
	Wait(deadline time.Duration) (bool, error)
	// BeginCleanup makes Dial and Wait work again after cancellation, so that names can be deleted. It reports
	// whether the run will delete them later, in which case the caller need not.
	BeginCleanup() (sweptLater bool)

	// Crash kills the broker, and Restart stops it cleanly. Both return when it accepts connections again.
	Crash() error
	Restart() error
	// SetAlarm raises or clears a resource alarm.
	SetAlarm(raised bool) error

	// SetPolicy adds or replaces a policy of the login's vhost, or returns a [*Refusal]. Its name and its pattern must keep
	// to what the session has made. ClearPolicy removes one that it set. Both return once the queues have been told.
	SetPolicy(p topology.Policy) error
	ClearPolicy(name string, operator bool) error

	// Close ends every link, and clears the session's policies.
	Close()
}

// Rester is a session that can tell when all is at rest, as a simulated one can.
type Rester interface {
	// Rest calls receivers until no bytes are in flight and the broker owes no answer, and lets no more time pass
	// than that takes. It reports false if the deadline came first. What a fault holds does not count.
	Rest(deadline time.Duration) (bool, error)
}

// Receiver is the reading side of a link.
type Receiver interface {
	// Receive is given bytes that are valid during the call only.
	Receive(at time.Duration, data []byte)
	// Ended is the last call, with io.EOF after a clean close. It is not made after the link's own Close or Reset.
	Ended(at time.Duration, err error)
}

// NameOf returns the name of a receiver that is a [fmt.Stringer], by which faults can pick its link.
func NameOf(receiver Receiver) string {
	if named, ok := receiver.(fmt.Stringer); ok {
		return named.String()
	}
	return ""
}

// Link is the client's end of one socket.
type Link interface {
	// Write copies the bytes and never blocks. A failure shows as Ended.
	Write(data []byte)
	// Close ends the socket after what was written, and Reset at once.
	Close()
	Reset()
	// SetReading stops or resumes reading, so that the broker's writes back up.
	SetReading(reading bool)
}
