// Package requests reads a history as conversations: which reply, confirm and delivery belongs to which request.
//
// It knows channels, and nothing of what queues hold. Everything that a client asked for is an [Action], with
// the span in which the channel handled it. A quiet moment is one at which the broker had handled all that was
// sent and all its answers had arrived, so it ends every span that is still open.
package requests

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
)

// Log is all conversations of one history. Its lists are in the order of the history.
type Log struct {
	Events []history.Event
	// Unclear is the first event that cannot be followed, or len(Events). Only what precedes it may be judged.
	Unclear int

	Conns      []*Conn
	Channels   []*Channel
	Requests   []*Request
	Publishes  []*Publish
	Consumers  []*Consumer
	Deliveries []*Delivery
	Closures   []*Closure
	Outages    []Outage
	Quiet      []bound.Moment
	Strays     []Stray
	// BatchedNack is set if the broker refused several publishes with one frame.
	BatchedNack bool

	options    Options
	now        bound.Moment
	stirred    bool
	alarm      bool
	vhost      string
	open       []*Channel
	byIdentity map[uint64]*Publish
	requests   Slab[Request]
	publishes  Slab[Publish]
	deliveries Slab[Delivery]
	channels   Slab[Channel]
}

// Options say what a reading may assume.
type Options struct {
	// TrustQuiet takes the history's quiet moments at their word. Those marked as proven always are.
	TrustQuiet bool
	// Rests are further quiet moments, by the events that each came just before, in order.
	Rests []int
	// SpecOnly assumes nothing that RabbitMQ adds to the specification.
	SpecOnly bool
	// GlobalPrefetch makes a global basic.qos limit the whole channel.
	GlobalPrefetch bool
}

// Action is something that a channel did, or that happened outside any if Channel is nil.
type Action struct {
	bound.Span
	Channel *Channel
	Done    bound.Truth
}

// Before reports whether a was surely handled first: a channel handles its requests in order.
func (a *Action) Before(other *Action) bool {
	return a.Precedes(other.Span) || a.Channel != nil && a.Channel == other.Channel && a.From.Before(other.From)
}

// Request is one method that a client sent on a channel. From is its event.
type Request struct {
	Action
	Method wire.Method
	// Reply is nil unless the method has one and it came. By is then its event.
	Reply wire.Method
	// Queue is the queue that the method names, with the empty name and the broker's choice of name filled in.
	Queue string
	// Answerable is set if the method has a reply.
	Answerable bool
	// UnknownTag is set on a settlement whose delivery tag the channel does not hold.
	UnknownTag bool
	// TagInUse is set on a basic.consume whose tag the channel has already.
	TagInUse bool
	// Mode is that of the channel when the request was sent.
	Mode Mode

	Publish  *Publish
	Consumer *Consumer
	// Delivery is what a basic.get got.
	Delivery *Delivery
}

// Mode is how a channel vouches for publishes.
type Mode uint8

// The modes.
const (
	Plain Mode = iota
	Confirming
	Transactional
)

// Closure is the broker closing a channel or a connection of its own accord.
type Closure struct {
	Event int
	Code  uint16
	Conn  *Conn
	// Channel is nil if the connection was closed.
	Channel *Channel
	// Method is the one that the broker blames, or 0.
	Method wire.MethodID
	// Suspects are the requests that it may mean.
	Suspects []*Request
	// Waiting are the requests of a closed connection that the broker was not known to have handled, oldest first.
	Waiting []*Request
}

// Outage is the broker going down and coming back.
type Outage struct {
	bound.Span
	// Crash is false for a clean restart.
	Crash bool
}

// Stray is something that the broker sent and that has no place in any conversation.
type Stray struct {
	Kind  StrayKind
	Event int
}

// StrayKind says why a command has no place.
type StrayKind uint8

// The kinds of stray.
const (
	// StrayReply answers no request, or is on a channel that is not open.
	StrayReply StrayKind = iota
	// StrayVerdict is a confirm of something that awaits none.
	StrayVerdict
	// StrayReturn is the return of something that the channel did not publish, or got back before.
	StrayReturn
	// StrayDelivery names a consumer that has not begun, or has ended.
	StrayDelivery
	// StrayTag is a delivery whose tag is not the channel's next.
	StrayTag
)

// Read replaces the log with that of the events, and keeps its memory.
func (d *Log) Read(events []history.Event, options Options) {
	d.reset(events, options)
	for i := 0; i < d.Unclear; i++ {
		event := &events[i]
		if event.Kind != history.Inside {
			// A real clock stamps what it reads on another goroutine, so its times can step back a little.
			d.now = bound.Moment{At: max(d.now.At, event.At), Event: i}
			if _, rested := slices.BinarySearch(options.Rests, i); rested && event.Kind == history.Step {
				d.quiet(true)
			}
			d.read(event)
		}
	}
	d.finish()
}

func (d *Log) reset(events []history.Event, options Options) {
	d.requests.Reset()
	d.publishes.Reset()
	d.deliveries.Reset()
	d.channels.Reset()
	if d.byIdentity == nil {
		d.byIdentity = map[uint64]*Publish{}
	}
	clear(d.byIdentity)
	d.Events, d.Unclear, d.options = events, len(events), options
	d.now, d.stirred, d.alarm, d.vhost, d.BatchedNack = bound.Moment{}, false, false, "", false
	d.Conns, d.Channels, d.Requests, d.Publishes = d.Conns[:0], d.Channels[:0], d.Requests[:0], d.Publishes[:0]
	d.Consumers, d.Deliveries, d.Closures = d.Consumers[:0], d.Deliveries[:0], d.Closures[:0]
	d.Outages, d.Quiet, d.Strays, d.open = d.Outages[:0], d.Quiet[:0], d.Strays[:0], d.open[:0]
}

func (d *Log) read(event *history.Event) {
	switch event.Kind {
	case history.Quiet:
		d.quiet(d.options.TrustQuiet || event.Text == history.Proven)
	case history.AlarmRaised:
		d.alarm = true
	case history.AlarmCleared:
		d.alarm = false
	case history.Crashing, history.Stopping:
		d.Outages = append(d.Outages, Outage{bound.Span{From: d.now, By: bound.Never}, event.Kind == history.Crashing})
		d.disturb(0)
	case history.Started:
		if last := len(d.Outages) - 1; last >= 0 {
			d.Outages[last].By = d.now
		}
	case history.Fault:
		d.disturb(event.Conn)
	case history.Dialed, history.Sent, history.Received, history.SentRaw, history.Garbage, history.Closed, history.Lost:
		d.readSocket(d.conn(event.Conn), event)
	}
}

// giveUp ends the reading before the event.
func (d *Log) giveUp(event int) { d.Unclear = min(d.Unclear, event) }

func (d *Log) stray(kind StrayKind) { d.Strays = append(d.Strays, Stray{kind, d.now.Event}) }

func (d *Log) quiet(trusted bool) {
	d.open = slices.DeleteFunc(d.open, func(channel *Channel) bool { return channel.ended })
	if !trusted || d.alarm || slices.ContainsFunc(d.open, func(channel *Channel) bool { return channel.Conn.blocked }) {
		return
	}
	for _, channel := range d.open {
		channel.rest(d.now)
	}
	d.stirred = false
	d.Quiet = append(d.Quiet, d.now)
}

// undisturbed reports whether nothing can have happened in the broker since the last quiet moment.
func (d *Log) undisturbed() bool {
	if d.stirred || len(d.Quiet) == 0 {
		return false
	}
	// A rest comes well before the next timer.
	last := d.Quiet[len(d.Quiet)-1]
	return last.At == d.now.At || d.Events[last.Event].Kind == history.Step
}

// Settled returns the first quiet moment at or after m, by which all that m set off is done.
func (d *Log) Settled(m bound.Moment) bound.Moment {
	if at := bound.CountBefore(d.Quiet, m); at < len(d.Quiet) {
		return d.Quiet[at]
	}
	return bound.Never
}

// LastQuiet returns the last quiet moment at or before m. What is seen at m happened after it.
func (d *Log) LastQuiet(m bound.Moment) bound.Moment {
	if at := bound.CountNotAfter(d.Quiet, m); at > 0 {
		return d.Quiet[at-1]
	}
	return bound.Start
}

// Effect returns the span in which a request reached the queues. The channel's having handled it does not show that.
func (d *Log) Effect(request *Request) bound.Span {
	return bound.Span{From: request.From, By: d.Settled(request.By)}
}

// End is the last moment read.
func (d *Log) End() bound.Moment { return d.now }

func (d *Log) finish() {
	for _, conn := range d.Conns {
		conn.End = d.ending(conn.ending, conn.Disturbed, conn.alive)
	}
	for _, channel := range d.Channels {
		channel.End = d.ending(channel.ending, channel.Conn.Disturbed && !channel.ended, channel.alive)
		for _, requests := range [...][]*Request{channel.unhandled, channel.awaiting} {
			for _, request := range requests {
				request.By = bound.Min(request.By, channel.End.By)
			}
		}
	}
	for _, consumer := range d.Consumers {
		if consumer.Cancel != nil && consumer.Cancel.Done == bound.Yes {
			consumer.ending.By = bound.Min(consumer.ending.By, consumer.Cancel.By)
		}
		consumer.End = d.ending(consumer.ending, false, bound.Never)
		consumer.End.From = bound.Max(consumer.From, bound.Min(consumer.End.From, consumer.Channel.End.From))
		consumer.End.By = bound.Min(consumer.End.By, consumer.Channel.End.By)
	}
}

// ending turns the span in which a client saw something end into that in which the broker dealt with it.
func (d *Log) ending(seen bound.Span, doubtful bool, alive bound.Moment) bound.Span {
	if doubtful {
		seen.From = bound.Min(seen.From, alive)
	}
	return bound.Span{From: seen.From, By: d.Settled(seen.By)}
}
