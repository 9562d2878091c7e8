package lint

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// This file finds arguments that RabbitMQ takes without a word, and does not act on.

const typeSetting = "queue-type"

// otherNames are what people write for a setting, beyond a slip of a letter or two.
var otherNames = map[string]string{
	"ttl": ttlSetting, "dlx": letterExchangeSetting, "deadletterkey": letterKeySetting, "type": typeSetting,
	"maxdeliverycount": limitSetting, "maxdeliveries": limitSetting, "queuettl": "expires", "ae": alternateSetting,
}

func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// meantBy gives the setting that an argument's name stands for, however it is spelt, or "".
func meantBy(name string) string {
	const lettersPerSlip, mostSlips = 3, 2
	if policy.HasEffect(strings.TrimPrefix(name, "x-")) && effects[strings.TrimPrefix(name, "x-")].demand == nil {
		// It is a setting in its own right, however like another.
		return ""
	}
	letters := strings.TrimPrefix(lettersOf(name), "x")
	if known := otherNames[letters]; known != "" {
		return known
	}
	for _, setting := range append(slices.Clip(settings), typeSetting) {
		right := lettersOf(setting)
		if levenshtein.ComputeDistance(letters, right) <= min(len(right)/lettersPerSlip, mostSlips) {
			return setting
		}
	}
	return ""
}

// slip is an argument that has no effect as it is written.
type slip struct {
	argument, meant string
	// on is "queue", "exchange" or "binding".
	on string
}

func findIgnoredArguments(v *vhost) {
	var slips sharedMistake[slip]
	meanings := map[string]string{}
	look := func(on string, at place, arguments, inEffect wire.Table) {
		for _, field := range arguments {
			meant, known := meanings[field.Key]
			if !known {
				meant = meantBy(field.Key)
				meanings[field.Key] = meant
			}
			_, holds := inEffect.Get(policy.ArgumentFor(meant))
			if holds && on == "exchange" && meant != alternateSetting {
				holds = false
			}
			if meant != "" && !holds || meant == "" && on == "queue" && isInert(field) {
				slips.add(slip{field.Key, meant, on}, at)
			}
		}
	}
	for _, q := range v.queues {
		look("queue", q.place(), q.Arguments, q.inEffect)
	}
	for _, x := range v.exchanges {
		look("exchange", x.place(), x.Arguments, policy.Arguments(v.release, nil, x.Arguments, x.applied.Definition()))
	}
	for _, b := range v.written.Bindings {
		x, q := v.exchange(b.Source), v.queueNamed[b.Destination]
		if x != nil && x.routesAs != topology.Headers && q != nil && !b.ToExchange {
			look("binding", q.place(), b.Arguments, q.inEffect)
		}
	}
	for _, s := range slips.order {
		v.suspectSlip(s, slips.places[s])
	}
	v.findIneffective()
}

// isInert reports whether RabbitMQ without plugins does nothing with an argument of a queue.
func isInert(field wire.Field) bool {
	name, prefixed := strings.CutPrefix(field.Key, "x-")
	placesReplicas := strings.HasSuffix(name, "-locator") || strings.HasPrefix(name, "quorum-") || name == "queue-version"
	return !prefixed || !policy.HasEffect(name) && !placesReplicas && field.Value != "default"
}

func (v *vhost) suspectSlip(found slip, places []place) {
	right, at := policy.ArgumentFor(found.meant), places[0]
	forExchange := found.meant == alternateSetting
	if found.meant == "" || forExchange && !at.isExchange || found.meant == typeSetting && found.on != "queue" {
		v.note("the argument %q of %s has no effect that a client could notice, unless a plugin reads it", found.argument, subject(places))
		return
	}
	s := suspect{
		rule: settingIgnored, name: at.name + "/" + found.argument, places: places, count: len(places),
		headline: fmt.Sprintf("RabbitMQ ignores the argument %q of %s", found.argument, subject(places)),
		detail:   fmt.Sprintf("It is spelt %s.", right),
		script:   func(s *script) { s.trySlip(found, at) },
	}
	if found.on == "binding" {
		s.headline = fmt.Sprintf("RabbitMQ ignores the argument %q on a binding of %s", found.argument, subject(places))
	}
	if found.on != "queue" && !forExchange {
		s.detail = fmt.Sprintf("Only a queue takes %s. Give it to the queue, or set it by a policy.", right)
		// Where the queues have it too, this copy does no harm.
		s.warning = at.isExchange && v.queuesHave(v.exchange(at.name), right)
	}
	s.detail += alsoIn("name", places)
	v.suspect(s)
}

func (v *vhost) queuesHave(x *exchange, name string) bool {
	for _, b := range x.bundles {
		for _, q := range b.queues {
			if _, has := q.inEffect.Get(name); !has {
				return false
			}
		}
	}
	return len(x.bundles) > 0
}

func (s *script) trySlip(found slip, at place) {
	if found.meant == typeSetting {
		q := s.v.queueNamed[at.name].Queue
		kind, _ := q.Arguments.Get(found.argument)
		meant := q
		meant.Arguments = q.Arguments.Without(found.argument).With(argument.QueueType, kind)
		s.redeclare(q, meant)
		return
	}
	e := effects[found.meant]
	written, name, kind := wire.NewTable(found.argument, e.value), at.name, topology.Classic
	if !at.isExchange {
		kind = s.v.queueNamed[name].kind
	}
	switch {
	case found.meant == alternateSetting:
		s.addPlainExchange(name, topology.Direct, written)
	case found.on == "queue":
		s.addQueue(name, kind, slices.Concat(e.beside, written))
	case found.on == "binding":
		s.addQueue(name, kind, e.beside)
		s.addPlainExchange(entrance, topology.Fanout, nil)
		s.addBinding(topology.Binding{Source: entrance, Destination: name, Arguments: written})
		s.entry.Exchange = entrance
	default:
		name, s.entry.Exchange = "conform-queue", at.name
		s.addQueue(name, kind, e.beside)
		s.addPlainExchange(at.name, topology.Fanout, written)
		s.addBinding(topology.Binding{Source: at.name, Destination: name})
	}
	s.tryEffect(e, name, kind)
}

// ineffective is a setting that is spelt right, and comes to nothing in some queues.
type ineffective struct {
	setting, why string
	holds        func(q *queue) bool
	// arguments are those of the script's queue.
	arguments func(q *queue) wire.Table
}

var ineffectives = []ineffective{{
	setting: overflowSetting,
	why:     "A quorum queue has no reject-publish-dlx, and drops its oldest message instead. Use reject-publish.",
	holds: func(q *queue) bool {
		overflow, _ := q.inEffect.Get(overflowArgument)
		return overflow == string(argument.RejectPublishDLX) && !q.kind.DeadLettersRefused && q.Limited()
	},
	arguments: func(*queue) wire.Table {
		return effects[overflowSetting].beside.With(overflowArgument, string(argument.RejectPublishDLX))
	},
}, {
	setting: strategySetting,
	why:     "At-least-once needs the overflow reject-publish, even without a length limit. Otherwise dead letters can be lost.",
	holds: func(q *queue) bool {
		strategy, _ := q.inEffect.Get(strategyArgument)
		return strategy == effects[strategySetting].value && q.DeadLetters.HasExchange && !q.DeadLetters.AtLeastOnce
	},
	arguments: func(*queue) wire.Table {
		return effects[strategySetting].beside.Without(overflowArgument).With(strategyArgument, effects[strategySetting].value)
	},
}, {
	setting: limitSetting,
	why:     "Its value is no whole number. Write it without quotes.",
	holds: func(q *queue) bool {
		_, given := q.inEffect.Get(limitArgument)
		_, isNumber := q.inEffect.Int(limitArgument)
		return given && !isNumber
	},
	arguments: func(*queue) wire.Table { return wire.NewTable(limitArgument, "1") },
}, {
	setting: retrySetting,
	why:     "Delayed retries came with RabbitMQ 4.3, and need a quorum queue and x-delayed-retry-type. A returned message comes back at once.",
	holds: func(q *queue) bool {
		_, given := q.Arguments.Get(policy.ArgumentFor(retrySetting))
		kind, _ := q.inEffect.Get(retryTypeArgument)
		return given && kind != "disabled" && !q.Retry.AfterFailure && !q.Retry.AfterReturn
	},
	arguments: func(q *queue) wire.Table {
		arguments := wire.NewTable(policy.ArgumentFor(retrySetting), effects[retrySetting].value)
		if kind, has := q.inEffect.Get(retryTypeArgument); has {
			return arguments.With(retryTypeArgument, kind)
		}
		return arguments
	},
}, {
	setting: letterKeySetting,
	why:     "A policy gives the key, and nothing gives a dead-letter exchange. So dead letters are dropped. For the default exchange, set it to \"\".",
	holds: func(q *queue) bool {
		_, given := q.applied.Definition().Get(letterKeySetting)
		return given && !q.DeadLetters.HasExchange
	},
}}

func (v *vhost) findIneffective() {
	for _, each := range ineffectives {
		var places []place
		for _, q := range v.queues {
			if each.holds(q) {
				places = append(places, q.place())
			}
		}
		if len(places) == 0 {
			continue
		}
		q := v.queueNamed[places[0].name]
		v.suspect(suspect{
			rule: settingIgnored, name: q.Name + "/" + each.setting, places: places, count: len(places),
			headline: fmt.Sprintf("RabbitMQ ignores the %s of %s", each.setting, subject(places)), detail: each.why + alsoIn("queue", places),
			script: func(s *script) {
				e := effects[each.setting]
				if each.arguments != nil {
					s.addQueue(q.Name, q.kind, each.arguments(q))
				} else {
					p := *q.applied.Policy
					p.Definition = wire.NewTable(each.setting, e.value)
					s.Existing.Policies = []topology.Policy{p}
					s.addQueue(q.Name, q.kind, nil)
				}
				s.tryEffect(e, q.Name, q.kind)
			},
		})
	}
}
