package scenario

import (
	"errors"
	"fmt"
	"slices"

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
}

// Tune is a server's offer. Zero means no limit, or no heartbeats.
type Tune struct {
	ChannelMax uint16 `yaml:"channel-max,omitempty"`
	FrameMax   uint32 `yaml:"frame-max,omitempty" shrink:"-"`
	Heartbeat  uint16 `yaml:"heartbeat,omitempty" shrink:"-"`
}

// Validate reports a setting that no server could have.
func (g *Gate) Validate() error {
	const leastFrameMax = 4096
	switch {
	case g.Split < 0:
		return errors.New("split cannot be negative")
	case g.DeliveryTagOffset > 1<<52:
		return errors.New("delivery-tag-offset is at most 2^52, so that tags are exact in JSON")
	case g.Tune != nil && g.Tune.FrameMax != 0 && g.Tune.FrameMax < leastFrameMax:
		return fmt.Errorf("frame-max must be 0 or at least %d", leastFrameMax)
	}
	return nil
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

// The things that a [Server] step can do. On names a connection or a channel, as fits.
const (
	// ServerHold keeps the server's frames back.
	ServerHold = "hold"
	// ServerRelease sends what is held. For a channel, it sends only that channel's frames (the first Frames of
	// them, if set), ahead of the rest.
	ServerRelease = "release"
	// ServerCut ends the socket once Frames more frames and then Bytes more bytes have been sent.
	ServerCut = "cut"
	// ServerReset is ServerCut with a TCP reset.
	ServerReset = "reset"
	// ServerForget is ServerCut by a server that has also lost all exchanges and queues.
	ServerForget = "forget"
	// ServerClose closes the handle with Code and Text.
	ServerClose = "close"
	// ServerRefuse answers the next Method from the client by closing the handle with Code and Text,
	// or without a Code by ending the socket.
	ServerRefuse = "refuse"
	// ServerCancel cancels the channel's consumer at position Pick.
	ServerCancel = "cancel"
	// ServerBlock sends connection.blocked with Text, and handles no input until ServerUnblock.
	ServerBlock = "block"
	// ServerClog is ServerBlock by a server that also stops reading, so that the client's writes back up.
	ServerClog    = "clog"
	ServerUnblock = "unblock"
	// ServerAck and ServerNack confirm the channel's unconfirmed publish at position Pick, and with Multiple all before it.
	ServerAck  = "ack"
	ServerNack = "nack"
	// ServerPublish puts a message in Queue, as another client would.
	ServerPublish = "publish"
	// ServerHeartbeat sends a heartbeat at once, ahead of whatever is held.
	ServerHeartbeat = "heartbeat"
	// ServerCorrupt sends Raw, which need not be AMQP, and then nothing more.
	ServerCorrupt = "corrupt"
	// ServerMute sends nothing more, not even heartbeats, and waits for the client to notice.
	ServerMute = "mute"
)

// Server is something that the server does to the client library.
type Server struct {
	Do       string `yaml:"do" shrink:"-"`
	On       string `yaml:"on,omitempty" shrink:"-"`
	Frames   int    `yaml:"frames,omitempty"`
	Bytes    int    `yaml:"bytes,omitempty"`
	Method   string `yaml:"method,omitempty" shrink:"-"`
	Code     uint16 `yaml:"code,omitempty" shrink:"-"`
	Text     string `yaml:"text,omitempty" shrink:"-"`
	Pick     int    `yaml:"pick,omitempty"`
	Multiple bool   `yaml:"multiple,omitempty"`
	Raw      []byte `yaml:"raw,omitempty" shrink:"-"`

	Queue      string          `yaml:"queue,omitempty" shrink:"-"`
	Properties wire.Properties `yaml:"properties,omitempty"`
	Body       string          `yaml:"body,omitempty"`
	BodySize   int             `yaml:"body-size,omitempty"`
}

// Validate reports an action that the server does not have, or one that lacks its object.
func (s *Server) Validate() error {
	actions := []string{
		ServerHold, ServerRelease, ServerCut, ServerReset, ServerForget, ServerClose, ServerRefuse,
		ServerCancel, ServerBlock, ServerClog, ServerUnblock, ServerAck, ServerNack, ServerPublish, ServerHeartbeat, ServerCorrupt, ServerMute,
	}
	_, knownMethod := wire.MethodNamed(s.Method)
	switch {
	case !slices.Contains(actions, s.Do):
		return fmt.Errorf("unknown server action %q%s", s.Do, text.Suggest(s.Do, actions))
	case s.Do == ServerPublish && s.Queue == "":
		return errors.New(`publish needs "queue"`)
	case s.Do != ServerPublish && s.On == "":
		return fmt.Errorf(`%s needs "on", a connection or channel handle`, s.Do)
	case s.Do == ServerRefuse && !knownMethod:
		return fmt.Errorf(`refuse needs a "method" such as connection.open, not %q`, s.Method)
	case s.Do == ServerClose && s.Code == 0:
		return errors.New(`close needs "code"`)
	case s.Do == ServerCorrupt && len(s.Raw) == 0:
		return errors.New(`corrupt needs "raw"`)
	case len(s.Text) > wire.MaxShortString:
		return fmt.Errorf("text holds at most %d bytes", wire.MaxShortString)
	case s.Frames < 0 || s.Bytes < 0 || s.Pick < 0:
		return errors.New("frames, bytes and pick cannot be negative")
	}
	return validateGateBody(s.BodySize)
}
