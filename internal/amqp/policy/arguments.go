package policy

import (
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// LongestTTL is the most milliseconds that an argument may give: ten years.
const LongestTTL = 315_360_000_000

// ArgumentFor returns the argument that does what a key of a definition does.
func ArgumentFor(name string) string {
	if name == alternateExchange {
		return name
	}
	return "x-" + name
}

// Arguments returns those with which a queue, or for a nil type an exchange, would act without any policy as it does
// under the definition. A declare takes them if, and only if, it takes its own.
func Arguments(p *profile.Profile, queueType *topology.QueueType, own, definition wire.Table) wire.Table {
	if len(definition) == 0 || lacksDeadLetterExchange(own) {
		return own
	}
	arguments := own
	for _, field := range definition {
		choose, name := choiceFor(p, queueType, field.Key), ArgumentFor(field.Key)
		if choose == nil {
			continue
		}
		if field.Key == "message-ttl" || field.Key == "expires" {
			field.Value = lower(int64(LongestTTL), field.Value)
		}
		if declared, has := own.Get(name); has {
			field.Value = choose(field.Value, declared)
		}
		arguments = arguments.With(name, field.Value)
	}
	if lacksDeadLetterExchange(arguments) {
		return arguments.Without(ArgumentFor(deadLetterKey))
	}
	return arguments
}

func lacksDeadLetterExchange(arguments wire.Table) bool {
	_, hasKey := arguments.Get("x-" + deadLetterKey)
	_, hasExchange := arguments.Get("x-" + deadLetterExchange)
	return hasKey && !hasExchange
}

// choiceFor gives nil if the key does nothing to this type of queue.
func choiceFor(p *profile.Profile, queueType *topology.QueueType, name string) choice {
	k, known := lookUp(p, name)
	isQuorum := queueType == topology.Quorum
	switch {
	case !known, (queueType == nil) != (name == alternateExchange):
		return nil
	case !isQuorum && (k.quorumOnly || name == "consumer-timeout" && p.Quorum.TimesOutConsumers):
		return nil
	case isQuorum && (name == "overflow" || name == "expires" && p.Quorum.PolicyOverridesExpiry):
		return thePolicy
	case name == deliveryLimit && !p.Quorum.NegativeLimitIsNone:
		return lowerNumber
	}
	return k.declared
}
