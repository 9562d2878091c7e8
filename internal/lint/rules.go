package lint

import "github.com/conform/conform/internal/run/result"

// rule is one kind of mistake. Its name is part of a stable id.
type rule struct {
	name, text, source string
	severity           result.Severity
	needsTraffic       bool
}

func (r *rule) id() string { return "check/" + r.name }

const docs = "https://www.rabbitmq.com/docs/"

var (
	letterLoop = &rule{
		name: "dead-letter-loop", severity: result.Loss, source: docs + "dlx",
		text: "A dead letter never comes back to a queue in which it died, unless a consumer rejected it on the way.",
	}
	lettersMultiply = &rule{
		name: "dead-letters-multiply", severity: result.Loss, source: docs + "dlx",
		text: "Going round by dead-lettering makes no further copies of a message.",
	}
	letterExchangeMissing = &rule{
		name: "dead-letter-exchange-missing", severity: result.Loss, source: docs + "dlx",
		text: "A queue's dead-letter exchange exists.",
	}
	letterUnroutable = &rule{
		name: "dead-letter-unroutable", severity: result.Loss, source: docs + "dlx",
		text: "Each dead letter reaches a queue.",
	}
	alternateMissing = &rule{
		name: "alternate-exchange-missing", severity: result.Loss, source: docs + "ae",
		text: "An exchange's alternate exchange exists.",
	}
	messageUnroutable = &rule{
		name: "message-unroutable", severity: result.Loss, source: docs + "publishers#unroutable",
		text: "A published message reaches a queue, if need be through the alternate exchange.",
	}
	queueExpiresFirst = &rule{
		name: "queue-expires-first", severity: result.Loss, source: docs + "ttl#queue-ttl",
		text: "A queue outlasts the TTL of its messages.",
	}
	policyShadowed = &rule{
		name: "policy-shadowed", severity: result.Behaviour, source: docs + "policies",
		text: "No policy keeps the settings of another from a queue or exchange.",
	}
	policySkipped = &rule{
		name: "policy-skipped", severity: result.Behaviour, source: docs + "policies",
		text: "A policy suits the queues and exchanges that it matches.",
	}
	settingIgnored = &rule{
		name: "setting-ignored", severity: result.Behaviour, source: docs + "queues#optional-arguments",
		text: "Each setting has the effect that it names.",
	}
	refused = &rule{
		name: "refused", severity: result.Crash, source: docs + "definitions",
		text: "RabbitMQ accepts each entry.",
	}
	refusedNext = &rule{
		name: "refused-by-next-version", severity: result.Behaviour, source: docs + "deprecated-features",
		text: "The next version of RabbitMQ accepts each entry.",
	}
	mixedTTLs = &rule{
		name: "mixed-ttls", severity: result.Behaviour, source: docs + "ttl", needsTraffic: true,
		text: "No message expires late because one with a longer TTL is ahead of it.",
	}
	priorityIgnored = &rule{
		name: "priority-ignored", severity: result.Behaviour, source: docs + "priority", needsTraffic: true,
		text: "A message of higher priority overtakes those that wait.",
	}
)

var rules = []*rule{
	letterLoop, lettersMultiply, letterExchangeMissing, letterUnroutable, alternateMissing, messageUnroutable, queueExpiresFirst,
	policyShadowed, policySkipped, settingIgnored, refused, refusedNext, mixedTTLs, priorityIgnored,
}

// searches add to the suspects of a vhost.
var searches = []func(*vhost){
	findRefusals, findLoops, findRetryCopies, findLostLetters, findLostPublishes, findEarlyExpiry,
	findIdlePolicies, findIgnoredArguments, findIgnoredEntries, findIgnoredKeys, findMixedTTLs, findIgnoredPriorities,
}

// IDs lists every id that a check can report.
func IDs() []string {
	ids := make([]string, len(rules))
	for i, r := range rules {
		ids[i] = r.id()
	}
	return ids
}
