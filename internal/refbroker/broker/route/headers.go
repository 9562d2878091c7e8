package route

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

// MatchArgument names the binding argument that says how the others combine.
const MatchArgument = "x-match"

// MatchModes lists the values of [MatchArgument].
var MatchModes = []string{"all", "any", "all-with-x", "any-with-x"}

// headers files each binding under conditions of which a matching message must meet at least one.
type headers[B Binding] struct {
	byCondition   buckets[condition, B]
	unconditional collect.Set[B]
	rules         map[B]rule
}

type rule struct{ filedUnder, required []condition }

// condition is a header with a value from comparableValue, or with nil for any value.
type condition struct {
	name  string
	value any
}

type (
	floatBits    uint64
	encodedValue string
)

// comparableValue makes equal what RabbitMQ finds equal: integers of all widths, floats of both, and text and bytes.
func comparableValue(value any) any {
	switch v := value.(type) {
	case nil, bool, string, int64, wire.Decimal:
		return value
	case []byte:
		return string(v)
	case wire.Timestamp:
		return int64(v)
	case float32:
		return floatBits(math.Float64bits(float64(v)))
	case float64:
		return floatBits(math.Float64bits(v))
	}
	if n, ok := wire.AsInt(value); ok {
		return n
	}
	encoded, _ := wire.AppendTable(nil, wire.Table{{Value: value}})
	return encodedValue(encoded)
}

// headerValue differs from a binding's in one way: RabbitMQ compares a message's timestamps in milliseconds.
func headerValue(value any) any {
	if seconds, ok := value.(wire.Timestamp); ok {
		return int64(seconds) * 1000
	}
	return comparableValue(value)
}

func (h *headers[B]) Add(binding B) {
	mode, _ := wire.Lookup[string](binding.Arguments(), MatchArgument)
	var conditions []condition
	for _, field := range binding.Arguments() {
		if field.Key != MatchArgument && (strings.HasSuffix(mode, "-with-x") || !strings.HasPrefix(field.Key, "x-")) {
			conditions = append(conditions, condition{field.Key, comparableValue(field.Value)})
		}
	}
	filing := rule{filedUnder: conditions}
	switch {
	case strings.HasPrefix(mode, "any"):
	case len(conditions) == 0:
		h.unconditional.Add(binding)
	default:
		rarest := slices.MinFunc(conditions, func(a, b condition) int {
			return cmp.Compare(len(h.byCondition.get(a)), len(h.byCondition.get(b)))
		})
		filing = rule{filedUnder: []condition{rarest}, required: conditions}
	}
	h.rules[binding] = filing
	for _, c := range filing.filedUnder {
		h.byCondition.add(c, binding)
	}
}

func (h *headers[B]) Remove(binding B) {
	for _, c := range h.rules[binding].filedUnder {
		h.byCondition.remove(c, binding)
	}
	h.unconditional.Remove(binding)
	delete(h.rules, binding)
}

// Match needs the headers sorted by name.
func (h *headers[B]) Match(found []B, _ []string, table wire.Table) []B {
	found = append(found, h.unconditional.Items()...)
	for _, field := range table {
		found = h.matchFiled(found, condition{name: field.Key}, table)
		if field.Value != nil {
			found = h.matchFiled(found, condition{field.Key, headerValue(field.Value)}, table)
		}
	}
	return found
}

func (h *headers[B]) matchFiled(found []B, met condition, table wire.Table) []B {
	for _, binding := range h.byCondition.get(met) {
		if !slices.ContainsFunc(h.rules[binding].required, func(c condition) bool { return !c.metBy(table) }) {
			found = append(found, binding)
		}
	}
	return found
}

func (c condition) metBy(table wire.Table) bool {
	at, ok := slices.BinarySearchFunc(table, c.name, func(f wire.Field, name string) int { return cmp.Compare(f.Key, name) })
	return ok && (c.value == nil || c.value == headerValue(table[at].Value))
}
