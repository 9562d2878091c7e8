package cases_test

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance/cases"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
)

// unruly is a target that uses every freedom that a correct broker and network have.
type unruly struct{ target.Target }

func (u unruly) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	setup.Latitude, setup.DiskSync = true, 2*time.Millisecond
	setup.Network = target.Network{Latency: 200 * time.Microsecond, Jitter: time.Millisecond}
	return u.Target.Open(ctx, setup)
}

// declaredBlindly lists the names that a case declares without the broker having shown that they exist.
func declaredBlindly(h *history.History) (names []string) {
	exists := map[string]bool{"": true}
	for _, event := range h.Events {
		name, passive := "", false
		switch m := event.Method.(type) {
		case *wire.ExchangeDeclare:
			name, passive = m.Exchange, m.Passive
		case *wire.QueueDeclare:
			name, passive = m.Queue, m.Passive
		case *wire.QueueDeclareOk:
			name, passive = m.Queue, true
		}
		if exists[name] = exists[name] || passive; !exists[name] {
			names = append(names, name)
		}
	}
	return names
}

var _ = Describe("the catalogue", func() {
	It("gives each case an id of its own, a rule and a source", func() {
		seen := map[string]bool{}
		for _, c := range cases.All() {
			Expect(c.ID).To(MatchRegexp(`^[a-z-]+(/[a-z0-9-]+)+$`))
			Expect(seen).NotTo(HaveKey(c.ID))
			Expect(c.Rule).To(HaveSuffix("."), c.ID)
			Expect(c.Source).NotTo(BeEmpty(), c.ID)
			seen[c.ID] = true
		}
	})

	It("declares every feature that a case uses", func() {
		var undeclared []string
		for _, s := range surveys() {
			if missing := s.features &^ s.Needs; missing != 0 {
				undeclared = append(undeclared, s.ID+" uses "+missing.String())
			}
		}
		Expect(undeclared).To(BeEmpty())
	})

	It("could create nothing outside its prefix, even on a broker that lacks the standard exchanges", func(ctx context.Context) {
		env := referenceEnv(profile.Default(), feature.LevelRabbitMQ)
		env.KeepHistory = true
		session, err := env.Target.Open(ctx, target.Setup{})
		Expect(err).NotTo(HaveOccurred())
		defer session.Close()
		var strangers []string
		for _, c := range cases.All() {
			if outcome := c.Run(ctx, env); outcome.History != nil {
				for _, name := range declaredBlindly(outcome.History) {
					if !strings.Contains(name, session.Prefix()) {
						strangers = append(strangers, c.ID+" declares "+name)
					}
				}
			}
		}
		Expect(strangers).To(BeEmpty())
	})

	It("passes with no warning on a broker that is 80 ms away", Label("long"), func(ctx context.Context) {
		env := referenceEnv(profile.Default(), feature.LevelRabbitMQ)
		env.Target = testkit.Distant(env.Target, 80*time.Millisecond)
		var findings []string
		for _, c := range cases.All() {
			if runner.SkipReason(c, env) != "" {
				continue
			}
			outcome := c.Run(ctx, env)
			for _, f := range append(outcome.Failures, outcome.Warnings...) {
				findings = append(findings, c.ID+": "+f.Message)
			}
			Expect(outcome.Inconclusive).To(BeEmpty(), c.ID)
		}
		Expect(findings).To(BeEmpty())
	})

	It("needs no extension at level spec", func() {
		for _, c := range cases.All() {
			if c.Level == feature.LevelSpec {
				Expect((c.Needs & feature.Extensions).Names()).To(BeEmpty(), c.ID)
			}
		}
	})

	for _, level := range []feature.Level{feature.LevelSpec, feature.LevelDocumented} {
		It("holds at level "+string(level), func() {
			Expect(failuresIn(referenceEnv(profile.Default(), level))).To(BeEmpty())
		})
	}

	for _, p := range profile.All() {
		It("holds under "+p.Name+", however the broker and the network time and order things", func() {
			env := referenceEnv(p, feature.LevelRabbitMQ)
			env.Target = unruly{env.Target}
			Expect(failuresIn(env)).To(BeEmpty())
		})
	}

	It("has every id that the shipped known-failures files list", func() {
		files, _ := filepath.Glob("../known/*.txt")
		Expect(files).NotTo(BeEmpty())
		for _, file := range files {
			list, err := known.Read(file)
			Expect(err).NotTo(HaveOccurred())
			var run result.Run
			list.Apply(&run, catalogue.IDs(catalogue.All()))
			Expect(run.Problems).To(BeEmpty())
		}
	})
})
