package lint

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/scenario"
)

// The names that a script adds to the owner's. The witness is a queue that shows what got as far as an exchange.
const (
	witness  = "conform-witness"
	entrance = "conform-entrance"
)

// A script shortens the owner's times to these, so that it replays in seconds on a real clock.
const (
	shortTTL = 100 * time.Millisecond
	// settling is long enough for a real broker to do what it does at once.
	settling = 500 * time.Millisecond
	// quorumTick is longer than the time between two looks of a quorum queue at its x-expires.
	quorumTick = 7 * time.Second
)

// The arguments that scripts set.
const (
	letterKeyArgument = "x-dead-letter-routing-key"
	ttlArgument       = "x-message-ttl"
	expiresArgument   = "x-expires"
	lengthArgument    = "x-max-length"
	limitArgument     = "x-delivery-limit"
	overflowArgument  = "x-overflow"
	strategyArgument  = "x-dead-letter-strategy"
	priorityArgument  = "x-max-priority"
	retryTypeArgument = "x-delayed-retry-type"
)

// script builds the scenario of one suspect. Policies are folded into arguments, unless they are what it is about.
type script struct {
	scenario.Scenario
	v       *vhost
	release *profile.Profile
	// demandsFrom is the number of the first step that says what the author meant. Those before it must pass.
	demandsFrom int
	// entry is how send publishes.
	entry      scenario.Publish
	has        map[place]bool
	bound      map[string]bool
	confirming bool
}

func newScript(v *vhost, about string) *script {
	return &script{
		Scenario: scenario.Scenario{Version: scenario.Version, About: strings.ToUpper(about[:1]) + about[1:] + "."},
		v:        v, release: v.release, has: map[place]bool{}, bound: map[string]bool{},
	}
}

func (s *script) remark(format string, args ...any) { s.About += " " + fmt.Sprintf(format, args...) }

func (s *script) isNew(p place) bool {
	had := s.has[p]
	s.has[p] = true
	return !had
}

// addQueue does nothing if the script has a queue of the name.
func (s *script) addQueue(name string, kind *topology.QueueType, arguments wire.Table) {
	if kind != topology.Classic {
		arguments = arguments.With(argument.QueueType, kind.Name)
	}
	if s.isNew(queueAt(name)) {
		s.Existing.Queues = append(s.Existing.Queues, topology.Queue{Name: name, Durable: true, Arguments: arguments})
	}
}

// addDeadLettering adds a queue with its way of dead-lettering, and with no limits but the given ones.
func (s *script) addDeadLettering(q *queue, limits wire.Table) {
	var arguments wire.Table
	kept := []string{argument.DeadLetterExchange, letterKeyArgument}
	if q.DeadLetters.AtLeastOnce {
		kept = append(kept, strategyArgument, overflowArgument)
	}
	for _, name := range kept {
		if value, has := q.inEffect.Get(name); has {
			arguments = arguments.With(name, value)
		}
	}
	s.addQueue(q.Name, q.kind, append(arguments, limits...))
}

// addExchange takes a plugin's exchange as a standard one, and lets clients publish to an internal one.
func (s *script) addExchange(x *exchange) {
	var arguments wire.Table
	if x.hasAlternate {
		arguments = wire.NewTable(argument.AlternateExchange, x.alternate)
	}
	if x.hasAlternate && topology.Predeclared(x.Name) && !s.has[x.place()] {
		s.Existing.Policies = append(s.Existing.Policies, topology.Policy{
			Name: x.Name, Pattern: "^" + regexp.QuoteMeta(x.Name) + "$", ApplyTo: "exchanges", Definition: arguments,
		})
	}
	s.addPlainExchange(x.Name, cmp.Or(x.routesAs, topology.Fanout), arguments)
}

func (s *script) addPlainExchange(name, kind string, arguments wire.Table) {
	if s.isNew(exchangeAt(name)) && !topology.Predeclared(name) {
		s.Existing.Exchanges = append(s.Existing.Exchanges, topology.Exchange{Name: name, Type: kind, Arguments: arguments})
	}
}

// addBinding adds its ends too, where the script lacks them. A queue then gets no arguments.
func (s *script) addBinding(b topology.Binding) {
	if x := s.v.exchange(b.Source); x != nil {
		s.addExchange(x)
	}
	if !b.ToExchange {
		s.addQueue(b.Destination, topology.Classic, nil)
	} else if x := s.v.exchange(b.Destination); x != nil {
		s.addExchange(x)
	}
	if id := fmt.Sprintf("%#v", b); !s.bound[id] {
		s.bound[id], s.Existing.Bindings = true, append(s.Existing.Bindings, b)
	}
}

// addWitness adds a fanout whose messages the witness gets.
func (s *script) addWitness() {
	s.addPlainExchange(witness, topology.Fanout, nil)
	s.addBinding(topology.Binding{Source: witness, Destination: witness})
}

// enter makes send bring a message with the stop's key to its queue alone. It comes after the rest of the topology.
func (s *script) enter(at *stop) {
	q := at.queue
	if q.DeadLetters.HasKey || at.key.text == q.Name {
		s.entry.Key = q.Name
		return
	}
	s.entry.Key = at.key.text
	if at.from != nil && at.from.bundle != nil {
		b := at.from.bundle
		if x := b.source; !s.has[x.place()] && x.Type == x.routesAs && x.routesAs != topology.Headers && !isInternal(x.Name) {
			s.entry.Exchange = x.Name
			s.addBinding(b.bindings[b.to[q.place()]])
			return
		}
	}
	s.entry.Exchange = entrance
	s.addPlainExchange(entrance, topology.Fanout, nil)
	s.addBinding(topology.Binding{Source: entrance, Destination: q.Name})
}

func isInternal(exchange string) bool {
	return exchange == topology.TraceExchange || exchange == topology.LogExchange
}

func (s *script) add(steps ...scenario.Step) { s.Steps = append(s.Steps, steps...) }

// send publishes a message, and waits until the broker has it.
func (s *script) send() { s.publish(s.entry, 1) }

func (s *script) publish(p scenario.Publish, times int) {
	if !s.confirming {
		s.confirming = true
		s.add(scenario.Step{Confirm: &scenario.Plain{}})
	}
	step := scenario.Step{Publish: &p}
	if times > 1 {
		step.Repeat, p.Window = times, 1
	}
	s.add(step, scenario.Step{AwaitConfirms: &scenario.Plain{}})
}

// answer gets the next message of a queue, which must have one.
func (s *script) answer(queue string, answer scenario.Answer) {
	s.add(scenario.Step{Get: &scenario.Get{Queue: queue, Answer: answer}}, scenario.Step{Expect: &scenario.Expect{Delivery: &scenario.Delivery{}}})
}

func (s *script) consume(queue string) {
	s.add(scenario.Step{Consume: &scenario.Consume{Queue: queue}})
}

func (s *script) wait(d time.Duration) { s.add(scenario.Step{Wait: &d}) }

func (s *script) awaitEmpty(queue string) {
	s.add(scenario.Step{Expect: &scenario.Expect{Queue: &scenario.QueueState{Name: queue, Ready: new(0)}}})
}

// mark makes later counts start from here.
func (s *script) mark() { s.add(scenario.Step{Mark: &scenario.Plain{}}) }

// demand adds the steps that fail while the mistake is there.
func (s *script) demand(steps ...scenario.Step) {
	s.demandsFrom = cmp.Or(s.demandsFrom, len(s.Steps)+1)
	s.add(steps...)
}

func (s *script) demandSome(name string, events scenario.Events) {
	s.demand(scenario.Step{Measure: &scenario.Measure{Name: name, Events: events, AtLeast: new(1.0)}})
}

func (s *script) demandAtMost(name string, events scenario.Events, n int) {
	s.demand(scenario.Step{Measure: &scenario.Measure{Name: name, Events: events, AtMost: new(float64(n))}})
}

// demandRoute publishes a message that comes back unless some queue gets it.
func (s *script) demandRoute(p scenario.Publish) {
	p.Mandatory = true
	s.publish(p, 1)
	s.demandAtMost("messages that reach no queue", scenario.Events{Of: scenario.Returns}, 0)
}

func (s *script) demandExchange(name string) {
	s.demand(scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: name, Passive: true}})
}

func deliveredTo(consumer string) scenario.Events { return scenario.Events{Consumer: consumer} }
