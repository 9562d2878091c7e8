package broker

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/wire"
)

// parse returns nil once it has dealt with a payload that is not a valid method.
func (c *Conn) parse(id wire.MethodID, payload []byte, into wire.Method) wire.Method {
	if into == nil {
		into = id.New()
	}
	switch {
	case into == nil || id == wire.IDHeartbeat:
		c.noteEnd("the broker hung up, as the client sent an unknown method")
		c.hangUp()
	case wire.ParseMethodInto(payload, into) != nil:
		c.fail(undecodable(id, payload[4:]), id)
	case !namesAreText(into):
		c.fail(refuse(wire.FrameError, "Malformed UTF-8 in shortstr"), 0)
	default:
		return into
	}
	return nil
}

// undecodable echoes the arguments, unless they may hold a secret.
func undecodable(id wire.MethodID, arguments []byte) *refusal {
	if id.Class() == wire.IDConnectionOpen.Class() {
		return refuse(wire.FrameError, "cannot decode %s", id)
	}
	return refuse(wire.FrameError, "cannot decode %s", octets(arguments[:min(len(arguments), wire.MaxShortString)]))
}

// namesAreText reports whether a method's names are UTF-8. RabbitMQ does not ask that of a publish.
func namesAreText(method wire.Method) bool {
	valid := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !utf8.ValidString(name) })
	}
	switch m := method.(type) {
	case *wire.ConnectionOpen:
		return valid(m.VirtualHost)
	case *wire.ExchangeDeclare:
		return valid(m.Exchange, m.Type)
	case *wire.ExchangeDelete:
		return valid(m.Exchange)
	case *wire.ExchangeBind:
		return valid(m.Destination, m.Source, m.RoutingKey)
	case *wire.ExchangeUnbind:
		return valid(m.Destination, m.Source, m.RoutingKey)
	case *wire.QueueDeclare:
		return valid(m.Queue)
	case *wire.QueueBind:
		return valid(m.Queue, m.Exchange, m.RoutingKey)
	case *wire.QueueUnbind:
		return valid(m.Queue, m.Exchange, m.RoutingKey)
	case *wire.QueuePurge:
		return valid(m.Queue)
	case *wire.QueueDelete:
		return valid(m.Queue)
	case *wire.BasicConsume:
		return valid(m.Queue, m.ConsumerTag)
	case *wire.BasicCancel:
		return valid(m.ConsumerTag)
	case *wire.BasicGet:
		return valid(m.Queue)
	}
	return true
}

// loseFraming answers bytes after which no further frame can be found.
func (c *Conn) loseFraming(frame wire.Frame, err error) {
	var fault string
	if errors.Is(err, wire.ErrFrameEnd) {
		fault = fmt.Sprintf("{invalid_frame_end_marker,%d}", frame.Raw[len(frame.Raw)-1])
	} else {
		size := binary.BigEndian.Uint32(c.frames.Pending()[3:])
		fault = fmt.Sprintf("{frame_too_large,%d,%d}", size, cmp.Or(c.frames.Limit, wire.MaxPayload)-wire.FrameOverhead)
	}
	c.fail(refuse(wire.FrameError, "%s: %s", describe(frame), fault), 0)
	c.ignore()
}

// describe shows the start of a frame as RabbitMQ does.
func describe(frame wire.Frame) string {
	const shown = 16
	if len(frame.Payload) > shown {
		return fmt.Sprintf("type %d, first %d octets = %s", frame.Type, shown, octets(frame.Payload[:shown]))
	}
	return fmt.Sprintf("type %d, all octets = %s", frame.Type, octets(frame.Payload))
}

func octets(data []byte) string {
	numbers := make([]string, len(data))
	for i, octet := range data {
		numbers[i] = strconv.Itoa(int(octet))
	}
	return "<<" + strings.Join(numbers, ",") + ">>"
}
