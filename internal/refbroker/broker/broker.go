// Package broker is the reference broker as a state machine: bytes and time go in, and bytes and timers come out.
// It has no goroutine, socket, wall clock or global state, so equal calls give equal bytes. A shell makes one call
// at a time. It advances the clocks before each, and asks for the next timer after each.
//
// A ready message waits in a queue. A delivery is a message that a channel holds unacked, and to settle it is to ack,
// nack or reject it. A verdict is the ack or nack that confirms a publish. A letter is a dead-lettered message on its
// way to another queue. A round is all that follows from one command, or from the timers of one instant.
package broker

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// Config sets up a broker. The zero value follows the default profile.
type Config struct {
	Profile profile.Profile
	// Logins are the default ones if nil.
	Logins *topology.Logins
	// Seed decides generated names, and the choices of Latitude.
	Seed uint64
	// Latitude varies what RabbitMQ leaves open: how confirms are timed, grouped and ordered, whether one precedes its
	// delivery, how channels interleave, and which unconfirmed messages survive a crash.
	Latitude bool
	// Epoch is the date at time zero of the message clock, for x-death.
	Epoch time.Time
	// DiskSync is how long a write takes to become safe from a crash. Its confirm waits for that.
	DiskSync time.Duration
	// MemoryLimit is how many bytes of messages raise the memory alarm. 0 sets no limit.
	MemoryLimit int64
	// Observe, if set, is told what happens inside. It must not call the broker.
	Observe func(history.Note)
	// Facts, if set, is told the same in more detail, and must not call it either.
	Facts func(history.Fact)
	// Trace, if set, gets the rules that fire.
	Trace *states.Trace
	// Sketches saves the work on properties, in a broker that is only used [Unwired] and routes by no header that a death adds.
	Sketches bool
	// Warn, if set, is told the first time that the broker gives up on dead letters that multiply. Nor must it call.
	Warn func(string)
	// Buffers, if set, are those that another broker released.
	Buffers *Buffers
}

// Clock names one of the broker's two clocks. Both tell the time since the broker was made.
type Clock int

const (
	// TransportClock times heartbeats, handshakes, stalled writes and the disk.
	TransportClock Clock = iota
	// MessageClock times TTLs, unused queues, consumer timeouts and retry delays.
	MessageClock
)

// Broker is one node. It starts with the one vhost and the one user of its logins.
type Broker struct {
	config                       Config
	profile                      *profile.Profile
	transportClock, messageClock timerClock
	names                        rand.PCG
	// latitude is nil unless it was asked for.
	latitude *rand.Rand

	vhosts   map[string]*vhost
	accounts accounts
	plugins  []string
	conns    collect.Set[*Conn]
	accepted int
	down     bool
	disk     disk
	delays   delays
	alarms   alarms

	// serial numbers arrivals, consumers and routings.
	serial uint64
	// round numbers the rounds, and callRound is the first of the current call.
	round, callRound uint64
	// timersAt is the instant of the current round, if timers began it.
	timersAt time.Duration

	// holding are the channels whose verdicts latitude holds back.
	holding collect.Set[*channel]

	letters letters
	surplus surplus
	// These await the end of the call.
	confirming []*channel
	writers    []*Conn
	changed    []*queue

	ending  ending
	tracing tracing

	builder message.Builder
	scratch scratch
}

// scratch is reused from command to command, so that the common ones allocate nothing.
type scratch struct {
	keys      []string
	matches   []*binding
	exchanges []*exchange
	// A publish can cause dead letters, so each has its own targets.
	publishTargets, letterTargets targets

	settling   []delivery
	checkouts  []checkout
	properties wire.Properties
	ack        wire.BasicAck
	nack       wire.BasicNack
	deliver    wire.BasicDeliver
	getOk      wire.BasicGetOk
	declare    wire.QueueDeclare
	declareOk  wire.QueueDeclareOk
}

// emptied clears a scratch slice for reuse, unless one large command has made it wasteful.
func emptied[T any](items []T) []T {
	const mostKept = 4096
	if cap(items) > mostKept {
		return nil
	}
	clear(items)
	return items[:0]
}

// New returns a running broker at time zero.
func New(config Config) *Broker {
	if config.Buffers == nil {
		config.Buffers = new(Buffers)
	}
	if config.Profile.Name == "" {
		config.Profile = profile.Default()
	}
	if config.Logins == nil {
		config.Logins = new(topology.DefaultLogins())
	}
	if config.Epoch.IsZero() {
		config.Epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	b := &Broker{config: config, vhosts: map[string]*vhost{}, callRound: 1, timersAt: argument.Never}
	b.profile = &b.config.Profile
	b.builder.ContinuesDeaths, b.builder.MeasuresProperties = b.profile.ContinuesClientDeaths, b.profile.Quorum.CountsPropertyBytes
	b.builder.Sketches = config.Sketches
	b.names.Seed(config.Seed, 1)
	if config.Latitude {
		b.latitude = rand.New(rand.NewPCG(config.Seed, 2))
	}
	b.addFirstUser()
	return b
}

// Advance moves one clock forward to now, firing each of its timers at the time that it is due.
func (b *Broker) Advance(which Clock, now time.Duration) {
	clock := b.clock(which)
	for due := clock.Next(); due <= now && due != argument.Never; due = clock.Next() {
		clock.MoveTo(due)
		b.fire(clock)
	}
	clock.MoveTo(now)
	b.finish()
}

// AdvanceBoth is [Broker.Advance] for a shell in which the two clocks are one.
func (b *Broker) AdvanceBoth(now time.Duration) {
	for {
		clock := &b.messageClock
		if b.transportClock.Next() < clock.Next() {
			clock = &b.transportClock
		}
		due := clock.Next()
		b.messageClock.MoveTo(min(due, now))
		b.transportClock.MoveTo(min(due, now))
		if due > now || due == argument.Never {
			break
		}
		b.fire(clock)
	}
	b.finish()
}

// NextTimer returns when the clock should next be advanced. That is at once if the last call left work undone.
func (b *Broker) NextTimer(which Clock) (at time.Duration, ok bool) {
	clock := b.clock(which)
	if b.letters.waiting() {
		return clock.Now(), true
	}
	return clock.Next(), clock.Next() != argument.Never
}

// NextOfBoth is [Broker.NextTimer] for a shell in which the two clocks are one.
func (b *Broker) NextOfBoth() (at time.Duration, ok bool) {
	at, _ = b.NextTimer(MessageClock)
	at = min(at, b.transportClock.Next())
	return at, at != argument.Never
}

// Busy reports whether output is still to come with no further input and no message timer: it waits for the disk, for
// latitude, or for another call.
func (b *Broker) Busy() bool {
	return b.letters.waiting() || b.disk.waiting.Len() > 0 || b.holding.Len() > 0 ||
		b.transportClock.Next() == b.transportClock.Now()
}

func (b *Broker) clock(which Clock) *timerClock {
	if which == MessageClock {
		return &b.messageClock
	}
	return &b.transportClock
}

func (b *Broker) now() time.Duration { return b.messageClock.Now() }

func (b *Broker) fire(clock *timerClock) {
	if b.timersAt != b.now() {
		b.noteDepths()
		b.beginRound()
		b.timersAt = b.now()
	}
	clock.FireNext()
	b.forwardLetters()
	b.sendDueVerdicts()
}

func (b *Broker) beginRound() {
	b.round++
	b.timersAt, b.tracing.command = argument.Never, none
}

// finish ends every call that can change anything.
func (b *Broker) finish() {
	b.forwardLetters()
	b.sendDueVerdicts()
	b.reviewMemory()
	b.noteDepths()
	for _, c := range b.writers {
		c.flush()
	}
	b.writers = emptied(b.writers)
	b.letters.relayed, b.callRound = 0, b.round+1
}

func (b *Broker) nextSerial() uint64 {
	b.serial++
	return b.serial
}

// generateName ends a name as RabbitMQ does, with 16 random bytes.
func (b *Broker) generateName(prefix string) string {
	random := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, b.names.Uint64()), b.names.Uint64())
	return prefix + base64.RawURLEncoding.EncodeToString(random)
}

// drawsOneIn is true once in so many times under latitude, and otherwise never.
func (b *Broker) drawsOneIn(times int) bool { return b.latitude != nil && b.latitude.IntN(times) == 0 }
