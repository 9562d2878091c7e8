package appcheck

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

// recovery follows a connection that its library should bring back.
type recovery struct {
	restores []string
	// lost means that an outage is under way, and announced that the library has since reported its end.
	lost, announced bool
	// before is the state when the outage began. It is nil if calls were in flight, which leaves it open.
	before []fact
	// stopped means that the application's close has settled.
	stopped bool
}

// fact is one line of the state of a connection, or of the broker.
type fact struct{ kind, text string }

// serverNamed matches the queue names that a recovery cannot keep.
var serverNamed = regexp.MustCompile(`amq\.gen-[\w-]+`)

// MayRedial reports whether the library recovers the connection, and has not given that up for good.
func (h *Handle) MayRedial() bool {
	return h.recovery != nil && (!h.recovery.stopped || h.recovery.lost && !h.recovery.announced || !h.socket.closed)
}

// Recovers reports whether the connection has a recovery option.
func (h *Handle) Recovers() bool { return h.recovery != nil }

// Restores reports whether the connection's recovery option promises that.
func (h *Handle) Restores(what string) bool {
	return h.Connection.recovery != nil && slices.Contains(h.Connection.recovery.restores, what)
}

func (h *Handle) recovering() bool { return h.recovery != nil && h.recovery.lost }

// mayRecover reports whether a dead channel's consumers can still come back.
func (h *Handle) mayRecover() bool {
	return h.Restores(protocol.RestoresChannels) && !h.closing && !h.Connection.closing
}

// Checkpoint is called before each step. Only a step that ends a connection at rest has a state to compare with.
func (l *Judge) Checkpoint(ending bool) {
	for _, h := range l.handles {
		if r := h.recovery; r != nil && !r.lost {
			if r.before = nil; ending && l.AllSettled() && !h.Withholding {
				r.before = l.state(h)
			}
		}
	}
}

// dying is called when a socket stops being alive.
func (s *Socket) dying() {
	r := s.handle.recovery
	if r == nil || !s.handle.Made || s != s.handle.socket {
		return
	}
	r.lost, r.announced = true, false
}

func (h *Handle) recovered() {
	if h.recovering() && h.socket.open && !h.socket.dead() {
		h.recovery.announced = true
	}
}

// orphan returns the channel handle that a channel opened during a recovery stands for: the one that had its number,
// or else the oldest.
func (s *Socket) orphan(number uint16) (orphan *Handle) {
	if !s.handle.recovering() || !s.handle.Restores(protocol.RestoresChannels) {
		return nil
	}
	for _, h := range s.judge.handles {
		if h.Connection == s.handle && h.Made && h.channel != nil && h.dead() && !h.closing && (orphan == nil || h.channel.number == number) {
			orphan = h
		}
	}
	return orphan
}

func (ch *channel) inherit(from *channel) {
	ch.inherited = from.inherited
	if ch.inherited == nil {
		ch.inherited = map[string]*call{}
	}
	for _, consumer := range from.consumers {
		ch.inherited[consumer.tag] = consumer.call
	}
}

// state describes as much as the connection's recovery option promises to restore.
func (l *Judge) state(connection *Handle) []fact {
	facts := []fact{}
	add := func(kind, format string, args ...any) {
		facts = append(facts, fact{kind, serverNamed.ReplaceAllString(fmt.Sprintf(format, args...), "amq.gen-*")})
	}
	if connection.Restores(protocol.RestoresTransientTopology) {
		for _, line := range l.Topology() {
			add("topology", "%s", line)
		}
	}
	for _, h := range l.handles {
		if h.Connection != connection || h.channel == nil || h.dead() || h.closing || !h.Restores(protocol.RestoresChannels) {
			continue
		}
		ch := h.channel
		add("channel", "channel %s", h.Name)
		add("confirms", "channel %s with confirms %t", h.Name, ch.confirming)
		add("transactions", "channel %s with transactions %t", h.Name, ch.transactional)
		add("prefetch", "channel %s with prefetch %d for each consumer and %d in all", h.Name, ch.prefetch[0], ch.prefetch[1])
		for _, consumer := range ch.consumers {
			if !consumer.cancelling && !consumer.ended && h.Restores(protocol.RestoresConsumers) {
				request := *consumer.request
				request.Arguments = request.Arguments.Sorted()
				add("consumer", "channel %s with %s", h.Name, wire.FormatMethod(&request))
				add("consumer-prefetch", "channel %s with prefetch %d for consumer %q", h.Name, consumer.prefetch, consumer.tag)
			}
		}
	}
	return facts
}

// recoveryDebts also notes the end of an outage, which is when no debt remains.
func (l *Judge) recoveryDebts(h *Handle) []Finding {
	if h.recovery != nil && h.recovery.stopped && h.socket.open && !h.dead() && !h.Withholding {
		return []Finding{{Check: checkName(DeadHandleSilent, "reconnect"), Message: "the library holds a new connection open after the application closed it"}}
	}
	if !h.recovering() || h.closing || h.Withholding {
		return nil
	}
	r := h.recovery
	if !r.announced {
		return []Finding{NeverRecovered("")}
	}
	if r.before != nil {
		after := l.state(h)
		if lost, found := firstMissing(r.before, after); found {
			return []Finding{{Check: checkName(RecoveryRestores, lost.kind), Message: "the recovery did not restore part of the state: " + lost.kind, Want: lost.text, Got: describeInstead(after, r.before, lost.kind)}}
		}
		if extra, found := firstMissing(after, r.before); found {
			return []Finding{{Check: checkName(RecoveryRestores, "no-extra-"+extra.kind), Message: "the recovery brought back something that was gone: " + extra.kind, Want: "nothing", Got: extra.text}}
		}
	}
	r.lost = false
	return nil
}

// NeverRecovered is the finding that an outage did not end.
func NeverRecovered(got string) Finding {
	return Finding{Check: checkName(RecoveryRestores, "connection"), Message: "a recovery never ended", Got: got}
}

// firstMissing counts repeats, since the names of server-named queues are all alike.
func firstMissing(wanted, got []fact) (fact, bool) {
	rest := slices.Clone(got)
	for _, f := range wanted {
		at := slices.Index(rest, f)
		if at < 0 {
			return f, true
		}
		rest = slices.Delete(rest, at, at+1)
	}
	return fact{}, false
}

func describeInstead(after, before []fact, kind string) string {
	if other, found := firstMissing(slices.DeleteFunc(after, func(f fact) bool { return f.kind != kind }), before); found {
		return other.text
	}
	return "nothing"
}

// Recovering reports whether the library has yet to announce the end of some outage, which it may take its time over.
func (l *Judge) Recovering() bool {
	return slices.ContainsFunc(l.handles, func(h *Handle) bool { return h.recovering() && !h.recovery.announced })
}
