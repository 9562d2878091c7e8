package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/text"
)

// The types of exchange that a plugin adds.
const (
	// ConsistentHash sends a message to one destination. Each has a share of the hashes, which its binding key gives.
	ConsistentHash = "x-consistent-hash"
	// ModulusHash sends a message along one binding, chosen by a hash of its routing keys. Some releases have it built in.
	ModulusHash = "x-modulus-hash"
	// DelayedMessage holds a message for the time in its header x-delay, and then routes it as another type does.
	DelayedMessage = "x-delayed-message"
)

// PluginTypes lists them.
var PluginTypes = []string{ConsistentHash, ModulusHash, DelayedMessage}

var typeOfPlugin = map[string]string{
	"rabbitmq_consistent_hash_exchange": ConsistentHash,
	"rabbitmq_sharding":                 ModulusHash,
	"rabbitmq_delayed_message_exchange": DelayedMessage,
}

// Enable adds plugins, each named by its type of exchange or as RabbitMQ names it.
func (t *Topology) Enable(plugins ...string) error {
	for _, name := range plugins {
		exchangeType := strings.ToLower(strings.TrimSpace(name))
		if known := typeOfPlugin[exchangeType]; known != "" {
			exchangeType = known
		}
		switch {
		case exchangeType == "" || slices.Contains(t.Plugins, exchangeType):
		case slices.Contains(PluginTypes, exchangeType):
			t.Plugins = append(t.Plugins, exchangeType)
		default:
			return fmt.Errorf("the plugin %q is not modelled%s", name, text.Suggest(exchangeType, PluginTypes))
		}
	}
	return nil
}
