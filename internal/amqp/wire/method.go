package wire

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/text"
)

// Method is a pointer to one of this package's method structs.
type Method interface {
	ID() MethodID
	// fields lists the arguments in wire order, for both directions.
	fields(*coder)
}

// Heartbeat stands for a heartbeat frame, so that every [Command] has a method.
type Heartbeat struct{}

func (*Heartbeat) ID() MethodID  { return IDHeartbeat }
func (*Heartbeat) fields(*coder) {}

// MethodID is a class id in the upper half and a method id in the lower.
type MethodID uint32

// NewMethodID joins the two ids that a close frame names.
func NewMethodID(class, method uint16) MethodID { return MethodID(class)<<16 | MethodID(method) }

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Index returns the method's id within its class.
func (id MethodID) Index() uint16 { return uint16(id) }

// HasContent reports whether a content header and body follow the method.
func (id MethodID) HasContent() bool {
	return id == IDBasicPublish || id == IDBasicDeliver || id == IDBasicGetOk || id == IDBasicReturn
}

// String returns a name such as "queue.declare-ok".
func (id MethodID) String() string {
	if id == IDHeartbeat {
		return "heartbeat"
	}
	if known, ok := methodKinds[id]; ok {
		return known.name
	}
	return fmt.Sprintf("method(%d,%d)", id.Class(), id.Index())
}

// New returns the method with all arguments zero, or nil if the id is unknown.
func (id MethodID) New() Method {
	if known, ok := methodKinds[id]; ok {
		return known.create()
	}
	if id == IDHeartbeat {
		return &Heartbeat{}
	}
	return nil
}

// MethodIDs lists the protocol's methods in ascending order.
func MethodIDs() []MethodID { return slices.Sorted(maps.Keys(methodKinds)) }

// MethodNamed is the reverse of [MethodID.String].
func MethodNamed(name string) (MethodID, bool) {
	for id, known := range methodKinds {
		if known.name == name {
			return id, true
		}
	}
	return IDHeartbeat, name == IDHeartbeat.String()
}

// MarshalText gives the method's name.
func (id MethodID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads a method's name in any letter case, with dashes or underscores.
func (id *MethodID) UnmarshalText(name []byte) error {
	var known bool
	if *id, known = MethodNamed(strings.ReplaceAll(strings.ToLower(string(name)), "_", "-")); known {
		return nil
	}
	var names []string
	for _, other := range MethodIDs() {
		names = append(names, other.String())
	}
	return fmt.Errorf("unknown method %q%s", name, text.Suggest(string(name), names))
}

type methodKind struct {
	name   string
	create func() Method
}

func kind[T any, P interface {
	*T
	Method
}](name string) methodKind {
	return methodKind{name, func() Method { return P(new(T)) }}
}

// ErrUnknownMethod is wrapped by the error for a class and method id that the protocol lacks.
var ErrUnknownMethod = errors.New("unknown method")

// ParseMethod decodes the payload of a method frame. The result shares no memory with it.
func ParseMethod(payload []byte) (Method, error) {
	id, ok := Frame{Type: FrameMethod, Payload: payload}.MethodID()
	if !ok {
		return nil, fmt.Errorf("method frame: %w", ErrTruncated)
	}
	method := id.New()
	if method == nil || id == IDHeartbeat {
		return nil, fmt.Errorf("%w: class %d, method %d", ErrUnknownMethod, id.Class(), id.Index())
	}
	if err := ParseMethodInto(payload, method); err != nil {
		return nil, err
	}
	return method, nil
}

// ParseMethodInto is [ParseMethod] for a caller that has checked [Frame.MethodID] and reuses a struct.
func ParseMethodInto(payload []byte, method Method) error {
	c := newDecoder(payload)
	c.take(4)
	method.fields(c)
	if _, err := c.finish(); err != nil {
		return fmt.Errorf("%s: %w", method.ID(), err)
	}
	return nil
}

// AppendMethod appends one method frame, or a heartbeat frame. On an error dst is returned unchanged.
func AppendMethod(dst []byte, channel uint16, method Method) ([]byte, error) {
	id := method.ID()
	if id == IDHeartbeat {
		return AppendFrame(dst, FrameHeartbeat, channel, nil), nil
	}
	c := newEncoder(beginFrame(dst, FrameMethod, channel))
	c.long((*uint32)(&id))
	method.fields(c)
	out, err := c.finish()
	if err != nil {
		return dst, fmt.Errorf("%s: %w", id, err)
	}
	return endFrame(out, len(dst)), nil
}

// HasReply reports whether a broker answers the method of a channel.
func HasReply(method Method) bool {
	switch m := method.(type) {
	case *BasicGet, *BasicQos, *BasicRecover, *QueueUnbind, *TxSelect, *TxCommit,
		*TxRollback, *ChannelOpen, *ChannelClose, *ChannelFlow, *AccessRequest:
		return true
	case *BasicConsume:
		return !m.NoWait
	case *BasicCancel:
		return !m.NoWait
	case *QueueDeclare:
		return !m.NoWait
	case *QueueBind:
		return !m.NoWait
	case *QueuePurge:
		return !m.NoWait
	case *QueueDelete:
		return !m.NoWait
	case *ExchangeDeclare:
		return !m.NoWait
	case *ExchangeDelete:
		return !m.NoWait
	case *ExchangeBind:
		return !m.NoWait
	case *ExchangeUnbind:
		return !m.NoWait
	case *ConfirmSelect:
		return !m.NoWait
	}
	return false
}
