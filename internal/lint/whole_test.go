package lint_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/lint"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/testkit/seeded"
)

// A script holds only the part of a topology that the search chose. So here the whole of it gets messages instead.
var _ = It("finds a loop or a lost letter if, and only if, the whole topology has one", func() {
	exchanges, queues, keys := []string{"x", "y", "z"}, []string{"a", "b", "c", "d"}, []string{"a", "k", "l"}
	reached := map[string]int{}
	seeded.Check(GinkgoT(), func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		var entries []entry
		// named are the publishes that the file asks for, and possible all that could be made.
		var named, possible []scenario.Publish
		for _, name := range exchanges {
			x := exchange(name, pick("direct", "direct", "topic", "fanout"))
			if alternate := pick("", "", "", "z"); alternate != "" {
				x.with("arguments", object{ae: alternate})
			}
			entries = append(entries, x)
			for _, key := range append(keys, queues...) {
				possible = append(possible, scenario.Publish{Exchange: name, Key: key})
			}
		}
		bound := map[string]bool{}
		for range rapid.IntRange(2, 9).Draw(t, "bindings") {
			at, key, to := rapid.IntRange(0, 2).Draw(t, "source"), pick(keys...), pick(append(queues, "y")...)
			if to == "y" {
				entries = append(entries, link(exchanges[at], key, to))
			} else {
				entries, bound[to] = append(entries, bind(exchanges[at], key, to)), true
			}
			if entries[at].fields["type"] != "fanout" {
				named = append(named, scenario.Publish{Exchange: exchanges[at], Key: key})
			}
		}
		for _, name := range queues {
			var arguments []any
			if to := pick("none", "none", "", "x", "y", "z"); to != "none" {
				arguments = []any{ttl, 10, dlx, to}
			}
			if key := pick("", "", "a", "k", "b"); key != "" && arguments != nil {
				arguments = append(arguments, dlk, key)
			}
			if entries = append(entries, queue(name, arguments...)); !bound[name] {
				named, possible = append(named, scenario.Publish{Key: name}), append(possible, scenario.Publish{Key: name})
			}
		}

		content := export(entries...)
		found := fmt.Sprint(findings(check(content)))
		least, most := lossesOf(content, named), lossesOf(content, possible)
		for loss, rules := range map[string][]string{history.ReasonLoop: {"dead-letter-loop", "multiply"}, history.ReasonUnroutable: {"dead-letter-unroutable"}} {
			isFound := slices.ContainsFunc(rules, func(rule string) bool { return strings.Contains(found, rule) })
			// A loop may be all that keeps a letter from the place where it would be lost.
			if least[loss] && !isFound || isFound && !most[loss] && !most[history.ReasonLoop] || isFound && loss == history.ReasonLoop && !most[loss] {
				t.Fatalf("%q: found %s in %s", loss, found, content)
			}
			reached[fmt.Sprint(loss, isFound)]++
		}
	})
	Expect(reached).To(And(HaveLen(4), HaveEach(BeNumerically(">", 10))))
})

// lossesOf gives the reasons for which dead letters are dropped.
func lossesOf(content string, publishes []scenario.Publish) map[string]bool {
	whole, err := definitions.Parse("file", []byte(content))
	Expect(err).NotTo(HaveOccurred())
	s := &scenario.Scenario{Existing: whole.Topology}
	for i := range publishes {
		s.Steps = append(s.Steps, scenario.Step{Publish: &publishes[i]})
	}
	s.Steps = append(s.Steps, scenario.Step{Wait: new(time.Second)})
	reasons := map[string]bool{}
	for _, event := range simulate(s).History.Events {
		if n := event.Note; n != nil && n.Kind == history.Dropped && n.Death != "" {
			reasons[n.Reason] = true
		}
	}
	return reasons
}

var _ = It("can try whatever it suspects, in any mix of settings", func() {
	exchanges, queues := []string{"x", "y", "z", "amq.topic", "none"}, []string{"a", "b", "c.d", "none"}
	keys := []string{"", "a", "c.d", "c.*", "#"}
	values := map[string][]any{
		"dead-letter-exchange": {"", "x", "y", "amq.topic", "none"}, "dead-letter-routing-key": {"", "a", "c.d"}, "message-ttl": {0, 5000},
		"expires": {1000}, "max-length": {0, 5}, "overflow": {"reject-publish", "reject-publish-dlx"}, "delivery-limit": {-1, 3},
		"dead-letter-strategy": {"at-least-once"}, "queue-mode": {"lazy"}, ae: {"y", "none", ""}, "max-length-bytes": {100},
	}
	names := slices.Sorted(maps.Keys(values))
	seeded.Check(GinkgoT(), func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		settings := func(prefix string, most int, always ...string) (list []any) {
			for _, name := range append(always, rapid.SliceOfN(rapid.SampledFrom(names), 0, most).Draw(t, "names")...) {
				list = append(list, prefix+name, rapid.SampledFrom(values[name]).Draw(t, "value"))
			}
			return list
		}
		var entries []entry
		for _, name := range exchanges[:3] {
			entries = append(entries, exchange(name, pick("direct", "topic", "fanout", "headers", "x-modulus-hash", "x-random"), settings("", 1)...))
		}
		for _, name := range queues[:3] {
			arguments := append(settings("x-", 3, "dead-letter-exchange"), kind, pick("classic", "classic", "quorum", "quorum", "stream"))
			entries = append(entries, queue(name, append(arguments, settings("", 1)...)...))
		}
		for i := range rapid.IntRange(0, 8).Draw(t, "bindings") {
			if i%4 == 3 {
				entries = append(entries, link(pick(exchanges...), pick(keys...), pick(exchanges...)))
			} else {
				entries = append(entries, bind(pick(exchanges...), pick(keys...), pick(queues...), settings("x-", 1)...))
			}
		}
		for range rapid.IntRange(0, 3).Draw(t, "policies") {
			entries = append(entries, policy(pick("p", "q", "r"), pick(".*", "^a$", "^[x-z]$"), len(pick("", "1")), settings("", 2, pick(names...))...).
				with("apply-to", pick("all", "queues", "exchanges", "quorum_queues")))
		}
		content := export(entries...)
		run, err := checkWith(lint.Options{Profile: rapid.SampledFrom(profile.All()).Draw(t, "profile")}, content)
		if err != nil || strings.Contains(fmt.Sprint(run.Notes), "did not get that far") {
			t.Fatalf("%v, %q in %s", err, run.Notes, content)
		}
		scenariosOf(run)
	})
})
