package target

import (
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// Model is a target that also offers its broker with no network and no encoding, as the reference broker does.
type Model interface {
	Target
	// Stage returns a new broker.
	Stage(setup Staging) Stage
}

// Staging configures one.
type Staging struct {
	Seed  uint64
	Trace *states.Trace
	// Facts and Notes, if set, are told what happens inside it.
	Facts func(history.Fact)
	Notes func(history.Note)
	// RoutesByDeaths must be set if a binding is to ask for a header that a death adds. Otherwise it saves the work on properties.
	RoutesByDeaths bool
}

// Stage is one such broker. All that a call causes has happened when it returns.
type Stage interface {
	// Connect logs in. What the broker sends goes to hear, which must not call the stage or keep the method.
	Connect(frameMax uint32, hear func(channel uint16, method wire.Method)) Line
	// Pass lets time pass.
	Pass(d time.Duration)
	// Reboot crashes or stops the broker, and starts it again.
	Reboot(crash bool)
	SetPolicy(p topology.Policy) error
	ClearPolicy(name string, operator bool)
}

// Line is a connection to a stage.
type Line interface {
	Send(channel uint16, method wire.Method)
	// Publish sends a message so many times in one burst.
	Publish(channel uint16, method *wire.BasicPublish, properties *wire.Properties, body []byte, times int)
	// End closes the connection, or loses it.
	End(abruptly bool)
}
