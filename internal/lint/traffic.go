package lint

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// traffic is what a capture shows of one queue.
type traffic struct {
	// stays are how long its messages may stay, by their own TTL and that of the queue.
	stays span[time.Duration]
	// longestTTL is the longest that a message had of its own.
	longestTTL time.Duration
	priorities span[uint8]
	// prefetch is the largest of its consumers, or 0 if it has none.
	prefetch int
}

type span[T time.Duration | uint8] struct {
	least, most T
	used        bool
}

func (s *span[T]) add(value T) {
	if !s.used {
		*s = span[T]{value, value, true}
	}
	s.least, s.most = min(s.least, value), max(s.most, value)
}

// followTraffic sends a capture's publishes through the reference broker, with queues that only take them.
func (v *vhost) followTraffic(ctx context.Context) {
	if v.capture == nil {
		return
	}
	s := newScript(v, "traffic")
	for _, q := range v.queues {
		q.prefetch = v.capture.prefetches[q.Name]
		s.addQueue(q.Name, topology.Classic, wire.NewTable(lengthArgument, 0))
	}
	var sent []scenario.Publish
	for _, p := range v.capture.publishes {
		if x := v.exchange(p.Exchange); x != nil && !isInternal(x.Name) || p.Exchange == "" {
			probe := scenario.Publish{Exchange: p.Exchange, Key: p.Key, Body: strconv.Itoa(len(sent)), Properties: wire.Properties{Headers: p.Properties.Headers}}
			sent = append(sent, p)
			s.add(scenario.Step{Publish: &probe})
		}
	}
	for _, x := range v.exchanges {
		s.addExchange(x)
		for _, b := range x.bundles {
			for _, each := range b.bindings {
				if !isInternal(x.Name) && !v.opaque[destinationOf(each)] && argument.CheckBinding(v.release, x.routesAs, each.Key, each.Arguments) == nil {
					s.addBinding(each)
				}
			}
		}
	}
	run := s.run(ctx)
	if run.Err != nil || run.Failure != nil {
		v.note("the reference broker refused some of the capture's publishes, so not all of them were checked")
	}
	if run.History != nil {
		v.readArrivals(run, sent)
	}
}

func (v *vhost) readArrivals(run execute.Result, sent []scenario.Publish) {
	for _, event := range run.History.Events {
		if event.Note == nil {
			continue
		}
		number, err := strconv.Atoi(event.Note.Message)
		if err != nil {
			continue
		}
		p := sent[number]
		if q := v.queueNamed[run.Plain(event.Note.Queue)]; q != nil && event.Note.Kind == history.Enqueued {
			q.receive(&p.Properties)
		} else if event.Note.Reason == history.ReasonUnroutable && !p.Mandatory && !v.mayReachUnseen(p) {
			v.unrouted = append(v.unrouted, p)
		}
	}
}

// mayReachUnseen reports whether a message is for a queue that the check does not follow, such as that of a reply.
func (v *vhost) mayReachUnseen(p scenario.Publish) bool {
	if p.Exchange == "" {
		return v.mayHaveMore() || v.capture.prefetches[p.Key] > 0 || v.opaque[queueAt(p.Key)] || strings.HasPrefix(p.Key, "amq.")
	}
	x := v.exchange(p.Exchange)
	return x.routesAs != topology.Headers && v.paths.from(p.Exchange, key{text: p.Key}).routed || v.mayHaveMore() && len(x.bundles) == 0
}

func (q *queue) receive(p *wire.Properties) {
	stay := q.MessageTTL
	if n, err := strconv.ParseInt(p.Expiration, 10, 64); err == nil {
		stay, q.longestTTL = min(stay, argument.Milliseconds(n)), max(q.longestTTL, argument.Milliseconds(n))
	}
	q.stays.add(stay)
	q.priorities.add(p.Priority)
}

// findMixedTTLs fails a delay queue: one that dead-letters, and that the capture shows no consumer of.
func findMixedTTLs(v *vhost) {
	// TTLs that count down to one deadline, or that have a little jitter, hold nothing up for long.
	const tolerance = 10
	for _, q := range v.queues {
		short, long := q.stays.least, q.stays.most
		if long-short <= long/tolerance {
			continue
		}
		ahead := "one whose TTL is " + duration(long)
		if long == argument.Never {
			ahead = "one without a TTL"
		}
		v.suspect(suspect{
			rule: mixedTTLs, name: q.Name, warning: !q.DeadLetters.HasExchange || q.prefetch > 0, places: []place{q.place()},
			headline: fmt.Sprintf("in %v, a message whose TTL is %s can be held up behind %s", q.place(), duration(short), ahead),
			detail:   "Messages expire only at the head of a queue, so it is not dead-lettered before those ahead of it have left.\nUse one queue for each delay, with x-message-ttl.",
			script: func(s *script) {
				s.remark("The short TTL is made shorter, and dead letters go to a witness.")
				s.addQueue(q.Name, q.kind, wire.NewTable(argument.DeadLetterExchange, witness))
				s.addWitness()
				s.consume(witness)
				ahead := scenario.Publish{Key: q.Name, Body: "long"}
				if long != argument.Never {
					ahead.Properties.Expiration = fmt.Sprint(max(long, time.Minute).Milliseconds())
				}
				s.publish(ahead, 1)
				s.publish(scenario.Publish{Key: q.Name, Body: "short", Properties: wire.Properties{Expiration: fmt.Sprint(shortTTL.Milliseconds())}}, 1)
				s.wait(2 * settling)
				s.demandSome("dead letters after ten times the short TTL", scenario.Events{Body: "short"})
			},
		})
	}
}

// findIgnoredPriorities gives warnings, since nothing is lost and a prefetch is a matter of taste.
func findIgnoredPriorities(v *vhost) {
	const largePrefetch, longestBacklog = 20, 100
	for _, q := range v.queues {
		low, high := q.priorities.least, q.priorities.most
		ranks := q.MaxPriority > 0 || !q.kind.DeclaresPriorities && v.release.Quorum.Priority != profile.PriorityIgnored
		var levels wire.Table
		if q.MaxPriority > 0 {
			levels = wire.NewTable(priorityArgument, q.MaxPriority)
		}
		if low == high {
			continue
		}
		unranked := suspect{
			rule: priorityIgnored, name: q.Name, warning: true, places: []place{q.place()},
			headline: fmt.Sprintf("%v makes no difference between the priorities %d and %d", q.place(), low, high),
			detail:   "A classic queue ranks messages only up to its x-max-priority. How a quorum queue does depends on the version of RabbitMQ.",
			script: func(s *script) {
				s.addQueue(q.Name, q.kind, levels)
				s.entry.Key = q.Name
				s.sendLowThenHigh(1, low, high)
				s.consume(q.Name)
				s.demandUrgentWithin(1)
			},
		}
		if ranks && q.prefetch >= largePrefetch {
			prefetch, backlog := fmt.Sprint("a prefetch of ", q.prefetch), min(q.prefetch, longestBacklog)
			if q.prefetch == unlimited {
				prefetch = "an unlimited prefetch"
			}
			unranked.otherwise = &suspect{
				rule: priorityIgnored, name: q.Name, warning: true, places: []place{q.place()},
				headline: fmt.Sprintf("priorities in %v do little behind %s", q.place(), prefetch),
				detail:   "A queue ranks only the messages that wait in it. One of higher priority never overtakes what a consumer has been sent.\nUse acks and a small prefetch, such as 1.",
				script: func(s *script) {
					s.addQueue(q.Name, q.kind, levels)
					s.entry.Key = q.Name
					if q.prefetch != unlimited {
						s.add(scenario.Step{Qos: &scenario.Qos{Prefetch: uint16(q.prefetch)}})
					}
					s.consume(q.Name)
					s.sendLowThenHigh(backlog, low, high)
					s.add(scenario.Step{Ack: &scenario.Settle{}})
					s.demandUrgentWithin(2)
				},
			}
		}
		v.suspect(unranked)
	}
}
