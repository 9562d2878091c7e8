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
