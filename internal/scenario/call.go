package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// GateBodyMax is the largest body that a call or server step may ask for.
const GateBodyMax = 8 << 20

// ServerNamedQueue, as a call's queue, stands for the last name that the server gave the application.
const ServerNamedQueue = "amq.gen-*"

// Gate sets up a scenario whose steps are calls to a client library.
type Gate struct {
	// Style is one of the library's interfaces, as its driver names them. Empty means each in turn.
	Style string `yaml:"style,omitempty" shrink:"-"`
	// Tune replaces what the server offers in connection.tune.
	Tune *Tune `yaml:"tune,omitempty"`
	// ServerProperties are added to those of connection.start.
	ServerProperties wire.Table `yaml:"server-properties,omitempty"`
	// Split has the server write pieces of this many bytes.
	Split int `yaml:"split,omitempty"`
	// DeliveryTagOffset is added to each delivery tag, and CountOffset to each count in a reply, as on a busy old broker.
	DeliveryTagOffset uint64 `yaml:"delivery-tag-offset,omitempty"`
	CountOffset       uint32 `yaml:"count-offset,omitempty"`
	// ManualConfirms leaves publishes unconfirmed until an ack or nack step.
	ManualConfirms bool `yaml:"manual-confirms,omitempty"`
	// DemandCloseOk fails a client that sends no connection.close-ok, or does not wait for the server's close-ok.
	// In every scenario, that would hide other faults.
	DemandCloseOk bool `yaml:"demand-close-ok,omitempty"`
	// Rounds has the steps run so many times, or until they fail, for a race inside the library.
	Rounds int `yaml:"rounds,omitempty" shrink:"-"`
}

// Tune is a server's offer. Zero means no limit, or no heartbeats.
type Tune struct {
	ChannelMax uint16 `yaml:"channel-max,omitempty"`
	FrameMax   uint32 `yaml:"frame-max,omitempty" shrink:"-"`
	Heartbeat  uint16 `yaml:"heartbeat,omitempty" shrink:"-"`
}

// Validate reports a setting that no server could have.
func (g *Gate) Validate() error {
	const leastFrameMax, mostRounds = 4096, 1000
	switch {
	case g.Rounds < 0 || g.Rounds > mostRounds:
		return fmt.Errorf("rounds must be from 0 to %d", mostRounds)
	case g.Split < 0:
		return errors.New("split cannot be negative")
	case g.DeliveryTagOffset > 1<<52:
		return errors.New("delivery-tag-offset is at most 2^52, so that tags are exact in JSON")
	case g.Tune != nil && g.Tune.FrameMax != 0 && g.Tune.FrameMax < leastFrameMax:
		return fmt.Errorf("frame-max must be 0 or at least %d", leastFrameMax)
	}
	return nil
}

// ClientStep is a step of a scenario that tests a client library. Exactly one of the pointer fields is set.
type ClientStep struct {
	Call   *Call          `yaml:"call,omitempty"`
	Server *Server        `yaml:"server,omitempty"`
	Wait   *time.Duration `yaml:"wait,omitempty"`

	// Repeat and Overlap are as in a [Step].
	Repeat  int  `yaml:"repeat,omitempty"`
	Overlap bool `yaml:"overlap,omitempty"`
}

// Verb is as [Step.Verb].
func (s *ClientStep) Verb() string { return clientVerbs.first(s) }

// Times returns how often the step is performed.
func (s *ClientStep) Times() int { return max(s.Repeat, 1) }

func (s *ClientStep) validate() error {
	switch err := errors.Join(clientVerbs.exactlyOne(s), within("repeat", s.Repeat, MaxSteps)); {
	case err != nil:
		return err
	case s.Call != nil:
		return s.Call.Validate()
	case s.Server != nil:
		return s.Server.Validate()
	}
	return within("wait", *s.Wait, MaxTime)
}

// Call has the application call its library. A call on a handle that was never made is left out.
type Call struct {
	Name string `yaml:"name" shrink:"-"`
	// On is the handle called, and As names the handle that an open call makes.
	On   string     `yaml:"on,omitempty" shrink:"-"`
	As   string     `yaml:"as,omitempty" shrink:"-"`
	Args wire.Table `yaml:"args,omitempty"`
	// BodySize pads a publish's body to this many bytes.
	BodySize int `yaml:"body-size,omitempty"`
	// Pick is the position of the delivery to settle, among the handle's unsettled ones, from 0.
	Pick int `yaml:"pick,omitempty"`
}

// CallNames lists the calls of the driver protocol that a step can make.
func CallNames() []string {
	return []string{
		"connection.open", "connection.close", "connection.update-secret", "channel.open", "channel.close",
		"exchange.declare", "exchange.delete", "exchange.bind", "exchange.unbind",
		"queue.declare", "queue.bind", "queue.unbind", "queue.purge", "queue.delete",
		"basic.qos", "basic.consume", "basic.cancel", "basic.get", "basic.publish", "basic.ack", "basic.nack", "basic.reject",
		"confirm.wait", "tx.select", "tx.commit", "tx.rollback",
	}
}

// Validate reports a call that no driver would understand.
func (c *Call) Validate() error {
	opens := c.Name == "connection.open" || c.Name == "channel.open"
	switch {
	case !slices.Contains(CallNames(), c.Name):
		return fmt.Errorf("unknown call %q%s", c.Name, text.Suggest(c.Name, CallNames()))
	case opens && c.As == "":
		return fmt.Errorf(`%s needs "as", a name for the new handle`, c.Name)
	case !opens && c.As != "":
		return fmt.Errorf(`%s makes no handle, so it takes no "as"`, c.Name)
	case c.On == "" && c.Name != "connection.open":
		return fmt.Errorf(`%s needs "on", the handle to call`, c.Name)
	case c.Pick < 0:
		return errors.New("pick cannot be negative")
	}
	return validateGateBody(c.BodySize)
}

func validateGateBody(size int) error {
	if size < 0 || size > GateBodyMax {
		return fmt.Errorf("body-size must be from 0 to %d", GateBodyMax)
	}
	return nil
}
