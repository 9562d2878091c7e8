package execute

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

const (
	deadLetterExchange = "x-dead-letter-exchange"
	deadLetterKey      = "x-dead-letter-routing-key"
	alternateExchange  = "alternate-exchange"
	// longestScaled leaves alone the times that test a limit, rather than run out: about a day, in milliseconds.
	longestScaled = 100_000_000
)

// TimeArguments are the arguments that hold milliseconds.
var TimeArguments = []string{"x-message-ttl", "x-expires", "x-consumer-timeout", "x-delayed-retry-min", "x-delayed-retry-max"}

func isSenderRouting(header string) bool { return header == "CC" || header == "BCC" }

// names points at the fields of a method that need rewriting.
type names struct {
	queue, key *string
	exchanges  [2]*string
	arguments  *wire.Table
}

func namesOf(method wire.Method) names {
	switch m := method.(type) {
	case *wire.BasicPublish:
		return names{key: &m.RoutingKey, exchanges: [2]*string{&m.Exchange}}
	case *wire.BasicDeliver:
		return names{key: &m.RoutingKey, exchanges: [2]*string{&m.Exchange}}
	case *wire.BasicGetOk:
		return names{key: &m.RoutingKey, exchanges: [2]*string{&m.Exchange}}
	case *wire.BasicReturn:
		return names{key: &m.RoutingKey, exchanges: [2]*string{&m.Exchange}}
	case *wire.BasicGet:
		return names{queue: &m.Queue}
	case *wire.BasicConsume:
		return names{queue: &m.Queue, arguments: &m.Arguments}
	case *wire.QueueDeclare:
		return names{queue: &m.Queue, arguments: &m.Arguments}
	case *wire.QueueDeclareOk:
		return names{queue: &m.Queue}
	case *wire.QueuePurge:
		return names{queue: &m.Queue}
	case *wire.QueueDelete:
		return names{queue: &m.Queue}
	case *wire.QueueBind:
		return names{queue: &m.Queue, key: &m.RoutingKey, exchanges: [2]*string{&m.Exchange}}
	case *wire.QueueUnbind:
		return names{queue: &m.Queue, key: &m.RoutingKey, exchanges: [2]*string{&m.Exchange}}
	case *wire.ExchangeDeclare:
		return names{exchanges: [2]*string{&m.Exchange}, arguments: &m.Arguments}
	case *wire.ExchangeDelete:
		return names{exchanges: [2]*string{&m.Exchange}}
	case *wire.ExchangeBind:
		return names{key: &m.RoutingKey, exchanges: [2]*string{&m.Source, &m.Destination}}
	case *wire.ExchangeUnbind:
		return names{key: &m.RoutingKey, exchanges: [2]*string{&m.Source, &m.Destination}}
	}
	return names{}
}

// CloneMethod returns a shallow copy of a method.
func CloneMethod(method wire.Method) wire.Method {
	clone := method.ID().New()
	reflect.ValueOf(clone).Elem().Set(reflect.ValueOf(method).Elem())
	return clone
}

// Method rewrites an outgoing method in place. It copies the tables that it changes.
func (r *Rewriter) Method(method wire.Method) {
	if m, ok := method.(*wire.ExchangeDelete); ok && topology.StandardExchanges[m.Exchange] != "" {
		m.Exchange = r.reservedExchange(m.Exchange)
		return
	}
	if r.Folds {
		r.fold(method)
	}
	fields := namesOf(method)
	fields.change(r.Key, r.Exchange)
	if fields.arguments != nil {
		*fields.arguments = changeValues(*fields.arguments, r.argument)
	}
}

func (n names) change(key, exchange func(string) string) {
	for _, field := range [...]*string{n.queue, n.key} {
		if field != nil {
			*field = key(*field)
		}
	}
	for _, field := range n.exchanges {
		if field != nil {
			*field = exchange(*field)
		}
	}
}

// changeValues returns the table with each value that change replaces, copying it only if there is one.
func changeValues(table wire.Table, change func(wire.Field) (any, bool)) wire.Table {
	copied := false
	for i, field := range table {
		value, changed := change(field)
		if !changed {
			continue
		}
		if !copied {
			table, copied = slices.Clone(table), true
		}
		table[i].Value = value
	}
	return table
}

func (r *Rewriter) argument(field wire.Field) (any, bool) {
	switch text, isText := field.Value.(string); {
	case isText && (field.Key == deadLetterExchange || field.Key == alternateExchange):
		return r.Exchange(text), true
	case isText && field.Key == deadLetterKey:
		return r.Key(text), true
	}
	if n, isInt := wire.AsInt(field.Value); isInt && r.scales(n) && slices.Contains(TimeArguments, field.Key) {
		return n * int64(r.Scale), true
	}
	return nil, false
}

func (r *Rewriter) scales(milliseconds int64) bool {
	return r.Scale > 1 && milliseconds > 0 && milliseconds <= longestScaled
}

// Properties rewrites those of an outgoing message in place.
func (r *Rewriter) Properties(p *wire.Properties) {
	if p.UserID == scenarioUser {
		p.UserID = r.User
	}
	if r.Scale > 1 && p.Expiration != "" {
		if n, err := strconv.ParseInt(p.Expiration, 10, 64); err == nil && r.scales(n) {
			scaled := strconv.FormatInt(n*int64(r.Scale), 10)
			r.expirations[scaled], p.Expiration = p.Expiration, scaled
		}
	}
	p.Headers = changeValues(p.Headers, func(field wire.Field) (any, bool) {
		if _, isArray := field.Value.(wire.Array); isArray && isSenderRouting(field.Key) {
			return changeStrings(field.Value, r.Key), true
		}
		return nil, false
	})
}

// changeStrings returns a copy of a field value with every string in it changed.
func changeStrings(value any, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case wire.Array:
		changed := make(wire.Array, len(v))
		for i, item := range v {
			changed[i] = changeStrings(item, change)
		}
		return changed
	case wire.Table:
		return changeValues(v, func(field wire.Field) (any, bool) { return changeStrings(field.Value, change), true })
	}
	return value
}

// Restore returns a copy of an incoming command in the scenario's terms.
func (r *Rewriter) Restore(command wire.Command) wire.Command {
	command.Method = CloneMethod(command.Method)
	namesOf(command.Method).change(r.Plain, r.Plain)
	switch m := command.Method.(type) {
	case *wire.ChannelClose:
		m.ReplyText = r.Plain(m.ReplyText)
	case *wire.ConnectionClose:
		m.ReplyText = r.Plain(m.ReplyText)
	}
	if command.Content == nil {
		return command
	}
	content := *command.Content
	command.Content = &content
	if content.UserID == r.User && r.User != "" {
		content.UserID = scenarioUser
	}
	if strings.HasPrefix(content.ReplyTo, ReplyQueue) {
		content.ReplyTo = r.Plain(content.ReplyTo)
	}
	content.Expiration = r.unscaled(content.Expiration)
	content.Headers = changeValues(content.Headers, r.restoreHeader)
	return command
}

func (r *Rewriter) unscaled(expiration string) string {
	if original, known := r.expirations[expiration]; known {
		return original
	}
	return expiration
}

func (r *Rewriter) restoreHeader(field wire.Field) (any, bool) {
	if !isSenderRouting(field.Key) && !strings.Contains(field.Key, "-death") {
		return nil, false
	}
	return changeStrings(field.Value, func(text string) string { return r.unscaled(r.Plain(text)) }), true
}
