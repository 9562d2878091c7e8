package route_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/route"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestRoute(t *testing.T) {
	seeded.RunSpecs(t, "route")
}

type binding struct {
	key, destination string
	arguments        wire.Table
}

func (b *binding) Destination() string   { return b.destination }
func (b *binding) Key() string           { return b.key }
func (b *binding) Arguments() wire.Table { return b.arguments }

func split(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func backtracks(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return backtracks(pattern[1:], key) || len(key) > 0 && backtracks(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && backtracks(pattern[1:], key[1:])
}

func scans(arguments, headers wire.Table) bool {
	mode, _ := wire.Lookup[string](arguments, "x-match")
	var met []bool
	for _, wanted := range arguments.Without("x-match") {
		if value, present := headers.Get(wanted.Key); strings.HasSuffix(mode, "x") || !strings.HasPrefix(wanted.Key, "x-") {
			met = append(met, present && (wanted.Value == nil || wanted.Value == value))
		}
	}
	if strings.HasPrefix(mode, "any") {
		return slices.Contains(met, true)
	}
	return !slices.Contains(met, false)
}

var _ = DescribeTable("an index agrees with a scan of its bindings, as they come and go",
	func(exchangeType string, matches func(b *binding, key string, headers wire.Table) bool) {
		keys := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#"}), 0, 4),
			func(words []string) string { return strings.Join(words, ".") })
		tables := rapid.Custom(func(t *rapid.T) (table wire.Table) {
			for _, name := range []string{"a", "b", "x-a"} {
				if rapid.Bool().Draw(t, "has") {
					table = table.With(name, rapid.SampledFrom([]any{nil, int64(1), "1", 1.0}).Draw(t, name))
				}
			}
			return table
		})
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			index := route.New[*binding](exchangeType)
			var bindings []*binding
			for range 40 {
				b := &binding{key: keys.Draw(t, "pattern"), arguments: tables.Draw(t, "arguments").With("x-match", rapid.SampledFrom(route.MatchModes).Draw(t, "mode"))}
				index.Add(b)
				bindings = append(bindings, b)
				if at := rapid.IntRange(0, 4*len(bindings)).Draw(t, "removed"); at < len(bindings) && at%2 == 1 {
					index.Remove(bindings[at])
					bindings = slices.Delete(bindings, at, at+1)
				}
				key, headers := keys.Draw(t, "key"), tables.Draw(t, "headers")
				found := index.Match(nil, []string{key}, headers)
				for _, each := range slices.Concat(bindings, found) {
					if want := slices.Contains(bindings, each) && matches(each, key, headers); slices.Contains(found, each) != want {
						t.Fatalf("%q %v against %q %v should give %v", each.key, each.arguments, key, headers, want)
					}
				}
			}
		})
	},
	Entry(nil, topology.Direct, func(b *binding, key string, _ wire.Table) bool { return b.key == key }),
	Entry(nil, topology.Fanout, func(*binding, string, wire.Table) bool { return true }),
	Entry(nil, topology.Topic, func(b *binding, key string, _ wire.Table) bool { return backtracks(split(b.key), split(key)) }),
	Entry(nil, topology.Headers, func(b *binding, _ string, headers wire.Table) bool { return scans(b.arguments, headers) }),
)
