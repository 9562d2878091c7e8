package property

import (
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
)

// Property is one named rule.
type Property struct {
	Name  string
	Level feature.Level
	Rule  string
	check func(*judge)
}

// All lists the properties.
func All() []Property { return slices.Clone(properties) }

const spec, documented, rabbit = feature.LevelSpec, feature.LevelDocumented, feature.LevelRabbitMQ

var properties = slices.Concat(
	conversation, refusals, routingProperties, content, confirms, losses, redelivery, order, consumers, counts, lengthLimits,
	expiry, deadLetters,
)

// fates are the properties of what becomes of each message. None needs a broker to have freed room or ended an exchange.
var fates = slices.Concat(conversation, content, losses, redelivery, order, deadLetters)
