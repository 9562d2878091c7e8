// Package topology describes, as plain data, the types of exchange and queue, and what exists on a broker before any
// client connects.
package topology

import "github.com/conform/conform/internal/amqp/wire"

// Topology is a broker's definitions. An empty Vhost means "/".
type Topology struct {
	// Plugins names the [PluginTypes] that are enabled.
	Plugins   []string   `yaml:"plugins,omitempty" shrink:"-"`
	Exchanges []Exchange `yaml:"exchanges,omitempty"`
	Queues    []Queue    `yaml:"queues,omitempty"`
	Bindings  []Binding  `yaml:"bindings,omitempty"`
	Policies  []Policy   `yaml:"policies,omitempty"`
	// Access holds credentials, so it is never written to a file.
	Access Access `yaml:"-" shrink:"-"`
}

// Exchange is a declared exchange.
type Exchange struct {
	Vhost      string     `yaml:"vhost,omitempty"`
	Name       string     `yaml:"name"`
	Type       string     `yaml:"type"`
	Durable    bool       `yaml:"durable,omitempty"`
	AutoDelete bool       `yaml:"auto-delete,omitempty"`
	Internal   bool       `yaml:"internal,omitempty"`
	Arguments  wire.Table `yaml:"args,omitempty"`
}

// Queue is a declared queue.
type Queue struct {
	Vhost      string     `yaml:"vhost,omitempty"`
	Name       string     `yaml:"name"`
	Durable    bool       `yaml:"durable,omitempty"`
	AutoDelete bool       `yaml:"auto-delete,omitempty"`
	Arguments  wire.Table `yaml:"args,omitempty"`
}

// Binding joins the exchange Source to a queue, or to an exchange if ToExchange is set.
type Binding struct {
	Vhost       string     `yaml:"vhost,omitempty"`
	Source      string     `yaml:"source"`
	Destination string     `yaml:"destination"`
	ToExchange  bool       `yaml:"to-exchange,omitempty"`
	Key         string     `yaml:"key,omitempty"`
	Arguments   wire.Table `yaml:"args,omitempty"`
}

// MadeUpName begins the name of a queue that the broker names. A scenario's policies see only this much of it.
const MadeUpName = "amq.gen-"

// Policy sets arguments on whatever has a name that matches Pattern.
type Policy struct {
	Vhost      string     `yaml:"vhost,omitempty"`
	Name       string     `yaml:"name"`
	Pattern    string     `yaml:"pattern"`
	ApplyTo    string     `yaml:"apply-to,omitempty"`
	Priority   int        `yaml:"priority,omitempty"`
	Definition wire.Table `yaml:"definition"`
	// Operator policies apply beside the others, and the lower of two limits wins.
	Operator bool `yaml:"operator,omitempty"`
}
