package scenario

import (
	"errors"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/text"
)

// A [Server] step does any [fault.Action], which lasts until the steps are over. These words say more exactly when
// or where one of those acts. On names a connection or a channel, as fits.
const (
	// ServerCut is [fault.CloseSocket], once Frames more frames and then Bytes more bytes have been sent.
	ServerCut = "cut"
	// ServerReset is [fault.Reset], timed like ServerCut.
	ServerReset = string(fault.Reset)
	// ServerForget is ServerCut by a server that has also lost all exchanges and queues.
	ServerForget = "forget"
	// ServerClose is [fault.CloseConnection] or [fault.CloseChannel], with Code and Text.
	ServerClose = "close"
	// ServerRefuse is ServerClose in answer to the next Method from the client, or without a Code ServerCut.
	ServerRefuse = "refuse"
	// ServerCancel is [fault.CancelConsumer] for the channel's consumer at position Pick.
	ServerCancel = "cancel"
)

// The other [Server] steps play the server's part by hand, frame by frame.
const (
	// ServerHold keeps the server's frames back.
	ServerHold = "hold"
	// ServerRelease sends what is held. For a channel, it sends only that channel's frames (the first Frames of
	// them, if set), ahead of the rest.
	ServerRelease = "release"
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

// Fault returns the action of the fault that the step is, on a handle that is a connection or not, or else "".
func (s *Server) Fault(onConnection bool) fault.Action {
	switch closes := s.Do == ServerClose || s.Do == ServerRefuse && s.Code != 0; {
	case closes && onConnection:
		return fault.CloseConnection
	case closes:
		return fault.CloseChannel
	case s.Do == ServerCut || s.Do == ServerForget || s.Do == ServerRefuse:
		return fault.CloseSocket
	case s.Do == ServerCancel:
		return fault.CancelConsumer
	case slices.Contains(fault.Actions(), fault.Action(s.Do)):
		return fault.Action(s.Do)
	}
	return ""
}

// Validate reports an action that the server does not have, or one that lacks its object.
func (s *Server) Validate() error {
	actions := []string{
		ServerHold, ServerRelease, ServerCut, ServerReset, ServerForget, ServerClose, ServerRefuse,
		ServerCancel, ServerBlock, ServerClog, ServerUnblock, ServerAck, ServerNack, ServerPublish, ServerHeartbeat, ServerCorrupt, ServerMute,
	}
	for _, action := range fault.Actions() {
		if !slices.Contains(actions, string(action)) {
			actions = append(actions, string(action))
		}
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
