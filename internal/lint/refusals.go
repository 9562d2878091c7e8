package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/scenario"
)

// nextRelease gives the profile of the following series, or nil for the newest.
func nextRelease(p *profile.Profile) *profile.Profile {
	for _, later := range slices.Backward(profile.All()) {
		if cmp.Or(later.Release.Major-p.Release.Major, later.Release.Minor-p.Release.Minor) > 0 {
			return &later
		}
	}
	return nil
}

// tryDeclares gives each entry to the reference broker, as this release and as the next. What this one refuses is opaque.
func (v *vhost) tryDeclares() {
	if next := nextRelease(v.release); next != nil {
		v.refusedNext = append(v.refusedNext, v.refusalsOf(next)...)
	}
	for _, remark := range v.refusalsOf(v.release) {
		if v.refused = append(v.refused, remark); remark.Kind == "queue" || remark.Kind == "exchange" {
			v.opaque[place{remark.Name, remark.Kind == "exchange"}] = true
		}
	}
}

func (v *vhost) refusalsOf(p *profile.Profile) (remarks []definitions.Remark) {
	b, made := broker.New(broker.Config{Profile: *p}), map[place]bool{}
	load := func(kind, name string, entry any, t topology.Topology) bool {
		err := b.Load(t)
		if err != nil {
			_, why, _ := strings.Cut(err.Error(), `": `)
			remarks = append(remarks, definitions.Remark{Kind: kind, Name: name, Why: why, Entry: entry})
		}
		return err == nil
	}
	for _, x := range v.written.Exchanges {
		if !v.opaque[exchangeAt(x.Name)] {
			x.Type = cmp.Or(x.Type, topology.Direct)
			made[exchangeAt(x.Name)] = load("exchange", x.Name, x, topology.Topology{Plugins: topology.PluginTypes, Exchanges: []topology.Exchange{x}})
		}
	}
	for _, q := range v.written.Queues {
		if !v.opaque[queueAt(q.Name)] {
			made[queueAt(q.Name)] = load("queue", q.Name, q, topology.Topology{Queues: []topology.Queue{q}})
		}
	}
	for _, each := range v.written.Bindings {
		if (made[exchangeAt(each.Source)] || topology.StandardExchanges[each.Source] != "") && made[destinationOf(each)] {
			load("binding", each.Source, each, topology.Topology{Bindings: []topology.Binding{each}})
		}
	}
	if v.capture != nil {
		// The reader of an export has done this for its policies.
		for _, each := range v.written.Policies {
			if err := policy.Check(p, each); err != nil {
				remarks = append(remarks, definitions.Remark{Kind: "policy", Name: each.Name, Why: err.Error(), Entry: each})
			}
		}
	}
	return remarks
}

func findRefusals(v *vhost) {
	type entry struct{ kind, name string }
	already := map[entry]bool{}
	for _, remark := range v.refused {
		already[entry{remark.Kind, remark.Name}] = true
	}
	v.suspectRefused(refused, v.release, v.refused)
	v.suspectRefused(refusedNext, nextRelease(v.release), slices.DeleteFunc(v.refusedNext, func(r definitions.Remark) bool {
		return already[entry{r.Kind, r.Name}]
	}))
}

// suspectRefused makes one suspect of the entries that are refused in the same words.
func (v *vhost) suspectRefused(r *rule, p *profile.Profile, remarks []definitions.Remark) {
	type reason struct{ kind, why string }
	var shared sharedMistake[reason]
	first := map[reason]definitions.Remark{}
	for _, remark := range remarks {
		why := reason{remark.Kind, strings.ReplaceAll(remark.Why, "'"+remark.Name+"'", "")}
		if shared.add(why, place{remark.Name, remark.Kind != "queue"}) {
			first[why] = remark
		}
	}
	for _, why := range shared.order {
		remark, entries := first[why], shared.places[why]
		what := fmt.Sprintf("%s %q", remark.Kind, remark.Name)
		s := suspect{
			rule: r, name: strings.ReplaceAll(remark.Kind, " ", "-") + "/" + remark.Name, warning: r == refusedNext, count: len(entries),
			detail: "The reason: " + remark.Why + alsoIn("name", entries), script: v.refusalScript(p, remark.Entry),
		}
		switch entry := remark.Entry.(type) {
		case topology.Queue, topology.Exchange:
			s.places = entries
		case topology.Binding:
			what = fmt.Sprintf("the binding of %v to %v", destinationOf(entry), exchangeAt(entry.Source))
			s.places = []place{exchangeAt(entry.Source), destinationOf(entry)}
		case nil:
			if strings.HasSuffix(remark.Kind, "permission") {
				what = fmt.Sprintf("the %s of user %q", remark.Kind, remark.Name)
			}
			s.detail += "\nNo client can show this, so it has no scenario. Import the file into a new node to see it."
		}
		if len(entries) > 1 {
			what += fmt.Sprintf(" and %d more", len(entries)-1)
		}
		s.headline = fmt.Sprintf("RabbitMQ %d.%d refuses %s", p.Release.Major, p.Release.Minor, what)
		v.suspect(s)
	}
}

// refusalScript gives nil for an entry that no step can make.
func (v *vhost) refusalScript(p *profile.Profile, entry any) func(*script) {
	if entry == nil {
		return nil
	}
	return func(s *script) {
		switch s.release = p; entry := entry.(type) {
		case topology.Queue:
			s.demand(declareQueue(v.typed(entry)))
		case topology.Exchange:
			s.enablePlugins(entry)
			s.demand(declareExchange(entry))
		case topology.Binding:
			s.demandBinding(entry)
		case topology.Policy:
			entry.Vhost = ""
			s.remark("A replay on a real broker needs --management.")
			s.demand(scenario.Step{SetPolicy: &scenario.SetPolicy{Policy: entry}})
		}
	}
}

func (s *script) enablePlugins(x topology.Exchange) {
	// A type that is no plugin's needs none.
	_ = s.Existing.Enable(x.Type)
	_ = s.Existing.Enable(matchingType(x))
}

func (s *script) demandBinding(b topology.Binding) {
	step := scenario.Binding{Exchange: b.Source, Queue: b.Destination, Key: b.Key, Args: b.Arguments}
	if x := s.v.exchange(b.Source); x != nil && x.routesAs == "" {
		s.enablePlugins(x.Exchange)
		s.addPlainExchange(x.Name, x.Type, x.Arguments)
	} else if x != nil {
		s.addExchange(x)
	}
	if x := s.v.exchange(b.Destination); b.ToExchange {
		if step.Queue, step.ToExchange = "", b.Destination; x != nil {
			s.addExchange(x)
		}
	} else if s.v.queueNamed[b.Destination] != nil {
		s.addQueue(b.Destination, topology.Classic, nil)
	}
	s.demand(scenario.Step{Bind: &step})
}

func declareQueue(q topology.Queue) scenario.Step {
	return scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: q.Name, Transient: !q.Durable, AutoDelete: q.AutoDelete, Args: q.Arguments}}
}

func declareExchange(x topology.Exchange) scenario.Step {
	return scenario.Step{DeclareExchange: &scenario.DeclareExchange{
		Exchange: x.Name, Type: x.Type, Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Args: x.Arguments,
	}}
}
