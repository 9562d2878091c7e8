package lint_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/lint"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestLint(t *testing.T) { seeded.RunSpecs(t, "lint") }

type object = map[string]any

// entry is one object of a definitions file.
type entry struct {
	section string
	fields  object
}

func pairs(list []any) object {
	table := object{}
	for i := 0; i < len(list); i += 2 {
		table[list[i].(string)] = list[i+1]
	}
	return table
}

func (e entry) with(key string, value any) entry {
	e.fields[key] = value
	return e
}

func queue(name string, arguments ...any) entry {
	return entry{"queues", object{"name": name, "arguments": pairs(arguments)}}
}

func exchange(name, kind string, arguments ...any) entry {
	return entry{"exchanges", object{"name": name, "type": kind, "arguments": pairs(arguments)}}
}

func bind(source, key, queue string, arguments ...any) entry {
	return entry{"bindings", object{"source": source, "routing_key": key, "destination": queue, "arguments": pairs(arguments)}}
}

func link(source, key, exchange string) entry {
	return bind(source, key, exchange).with("destination_type", "exchange")
}

func policy(name, pattern string, priority int, definition ...any) entry {
	return entry{"policies", object{"name": name, "pattern": pattern, "priority": priority, "definition": pairs(definition)}}
}

const (
	dlx, dlk, ttl = "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-message-ttl"
	kind, ae      = "x-queue-type", "alternate-exchange"
)

func export(entries ...entry) string {
	sections := map[string][]object{}
	for _, e := range entries {
		sections[e.section] = append(sections[e.section], e.fields)
	}
	content, _ := json.Marshal(sections)
	return string(content)
}

func checkWith(options lint.Options, content string) (*result.Run, error) {
	in, err := lint.Parse("file", []byte(content))
	if err != nil {
		return nil, err
	}
	if options.Profile.Name == "" {
		options.Profile = in.Profile
	}
	return lint.Check(context.Background(), in, options)
}

func check(content string) *result.Run {
	GinkgoHelper()
	run, err := checkWith(lint.Options{}, content)
	Expect(err).NotTo(HaveOccurred())
	return run
}

// findings gives each as RULE:CHECK, with "warn " before a warning.
func findings(run *result.Run) (names []string) {
	for _, r := range run.Results {
		for _, f := range r.Failures {
			names = append(names, fmt.Sprint(strings.TrimPrefix(r.ID, "check/"), ":", f.Check))
		}
		for _, f := range r.Warnings {
			names = append(names, fmt.Sprint("warn ", strings.TrimPrefix(r.ID, "check/"), ":", f.Check))
		}
	}
	return names
}

func scenariosOf(run *result.Run) (all []*scenario.Scenario) {
	GinkgoHelper()
	for _, r := range run.Results {
		for _, f := range append(r.Failures, r.Warnings...) {
			if f.Scenario != "" {
				s, err := file.Parse(f.Check, []byte(f.Scenario))
				Expect(err).NotTo(HaveOccurred(), f.Scenario)
				all = append(all, s)
			}
		}
	}
	return all
}

func simulate(s *scenario.Scenario) execute.Result {
	p, _ := profile.Named(s.Profile)
	return execute.Run(context.Background(), simulated.New(simulated.Options{Profile: p}), s, execute.Options{Notes: true})
}
