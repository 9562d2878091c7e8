package execute

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// survey finds the words that need the prefix, and the predeclared exchanges in use.
func (r *Rewriter) survey(s *scenario.Scenario) *surveyor {
	v := &surveyor{Rewriter: r, listsDeclares: len(s.Existing.Policies) > 0 || s.ChangesPolicies()}
	for _, method := range ExistingMethods(&s.Existing) {
		v.method(method, nil)
	}
	for _, p := range s.Existing.Policies {
		v.arguments(asArguments(p.Definition))
	}
	for i := range s.Steps {
		switch step := &s.Steps[i]; {
		case step.Publish != nil:
			v.publish(step.Publish.Exchange, step.Publish.Key, step.Publish.Properties.Headers)
		case step.Send != nil:
			v.method(step.Send.Method, step.Send.Properties.Headers)
		case step.SetPolicy != nil:
			v.arguments(asArguments(step.SetPolicy.Definition))
		case step.Expect != nil && step.Expect.Queue != nil:
			v.queue(step.Expect.Queue.Name)
		default:
			v.method(step.Method(), nil)
		}
	}
	if v.anyKeyNamesAQueue {
		for _, key := range v.otherKeys {
			v.queue(key)
		}
	}
	return v
}

type surveyor struct {
	*Rewriter
	// anyKeyNamesAQueue means that dead letters may reach the default exchange under the keys that they had before.
	anyKeyNamesAQueue bool
	otherKeys         []string
	// queues and exchanges are those that are declared, if listsDeclares.
	listsDeclares     bool
	queues, exchanges []string
}

// subjects lists what is declared under the prefix.
func (v *surveyor) subjects() (subjects []subject) {
	for _, name := range v.queues {
		subjects = append(subjects, subject{name, v.Key(name)})
	}
	for _, name := range append(v.exchanges, v.standIns...) {
		subjects = append(subjects, subject{name, v.Exchange(name)})
	}
	return slices.DeleteFunc(subjects, func(s subject) bool { return !v.Owns(s.onWire) })
}

func (v *surveyor) method(method wire.Method, headers wire.Table) {
	names := namesOf(method)
	if names.queue != nil {
		v.queue(*names.queue)
	}
	for _, exchange := range names.exchanges {
		if exchange != nil {
			v.exchange(*exchange)
		}
	}
	switch m := method.(type) {
	case *wire.BasicPublish:
		v.publish(m.Exchange, m.RoutingKey, headers)
	case *wire.QueueDeclare:
		if v.arguments(m.Arguments); v.listsDeclares {
			v.queues = append(v.queues, m.Queue)
		}
	case *wire.ExchangeDeclare:
		if v.arguments(m.Arguments); v.listsDeclares {
			v.exchanges = append(v.exchanges, m.Exchange)
		}
	}
}

func (v *surveyor) queue(name string) {
	if name != "" {
		word, _, _ := strings.Cut(name, ".")
		v.words[word] = true
	}
}

func (v *surveyor) exchange(name string) {
	if strings.HasPrefix(name, reserved) && topology.StandardExchanges[name] != "" && !slices.Contains(v.standIns, name) {
		v.standIns = append(v.standIns, name)
	}
}

func (v *surveyor) publish(exchange, key string, headers wire.Table) {
	v.exchange(exchange)
	v.key(exchange, key)
	for _, field := range headers {
		if keys, isArray := field.Value.(wire.Array); isArray && isSenderRouting(field.Key) {
			for _, value := range keys {
				key, _ := value.(string)
				v.key(exchange, key)
			}
		}
	}
}

func (v *surveyor) key(exchange, key string) {
	if exchange == "" {
		v.queue(key)
	} else {
		v.otherKeys = append(v.otherKeys, key)
	}
}

func (v *surveyor) arguments(arguments wire.Table) {
	for _, field := range arguments {
		switch text, isText := field.Value.(string); {
		case !isText:
		case field.Key == deadLetterKey:
			exchange, _ := wire.Lookup[string](arguments, deadLetterExchange)
			v.key(exchange, text)
		case field.Key == deadLetterExchange || field.Key == alternateExchange:
			v.exchange(text)
			_, hasKey := arguments.Get(deadLetterKey)
			v.anyKeyNamesAQueue = v.anyKeyNamesAQueue || text == "" && !hasKey
		}
	}
}
