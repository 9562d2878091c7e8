// Package conformance runs conform's fixed cases and scenario families as Ginkgo specs.
//
// A fixed case checks one rule, and a family runs many generated scenarios. Each is one spec, named by its id,
// and labelled with its level and the features that it needs. On the simulated reference broker the specs are
// deterministic. On a real one they use names of their own and delete them, so they can run in parallel.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/reports"
)

// Options are those of conform run. The zero value runs everything on the simulated reference broker.
type Options struct {
	// URL gives the broker's address. It is called in each spec, so the broker may be started in a BeforeSuite
	// or a BeforeEach.
	URL func() string
	// ManagementURL gives that of the broker's HTTP API, as the flag --management does. It is called as URL is.
	ManagementURL func() string
	// Patterns select ids by prefix or glob. None selects all.
	Patterns []string
	// Skip has patterns too. The specs that match one are skipped.
	Skip []string
	// Level is "spec", "documented" or, by default, "rabbitmq".
	Level string
	// Without names features that the broker lacks, such as "quorum".
	Without []string
	// Profile, such as "rabbitmq-3.13", replaces the one that the broker's version suggests.
	Profile string
	// Known is the path of a known-failures file. A spec whose failures it lists is skipped.
	Known string
	// KnownDefects skips a spec whose failures are all known defects of the broker's release.
	KnownDefects bool
	// Seed defaults to 1, and Cases, the number of scenarios in each family, to 100.
	Seed  uint64
	Cases int
	// Prefix starts every name on a real broker, for a user who may touch only some. The default is $CONFORM_PREFIX.
	Prefix string
	// Wait is how long each spec waits for a broker that is starting.
	Wait time.Duration
	// These shell commands enable the specs on durability and alarms, as the flags --crash-cmd, --restart-cmd,
	// --alarm-cmd and --clear-alarm-cmd do.
	CrashCommand, RestartCommand, AlarmCommand, ClearAlarmCommand string
}

const (
	defaultCases   = 100
	exclusiveCases = 5
	liveJobs       = 16
)

// Specs adds a container with one spec for each case and family. Like Ginkgo's own Describe, it is called at the
// top level, as var _ = conformance.Specs(...), or inside a container.
func Specs(options Options) bool {
	return ginkgo.Describe("AMQP 0-9-1", ginkgo.Offset(1), func() {
		s, err := newSuite(options)
		if err != nil {
			ginkgo.It("has valid options", func() { ginkgo.Fail(err.Error()) })
			return
		}
		for _, c := range s.checks {
			decorators := []any{ginkgo.Label(labels(c)...)}
			if c.Exclusive {
				decorators = append(decorators, ginkgo.Serial)
			}
			ginkgo.It(c.ID, append(decorators, func(ctx ginkgo.SpecContext) { s.spec(ctx, c) })...)
		}
	})
}

// labels calls every rule beyond the specification "rabbitmq", and those that are promised "documented" as well.
func labels(c check.Check) []string {
	names := append(c.Needs.Names(), string(c.Level))
	if c.Level == feature.LevelDocumented {
		names = append(names, string(feature.LevelRabbitMQ))
	}
	return names
}

type suite struct {
	Options
	// catalogue has every check, and checks those selected.
	catalogue, checks []check.Check
	// lacks is what the probes found missing with leave, once they have run.
	lacks    feature.Set
	probed   bool
	ids      []string
	level    feature.Level
	features feature.Set
	known    *known.List
	remote   remote.Options
}

func newSuite(options Options) (*suite, error) {
	all := catalogue.All()
	s := &suite{Options: options, ids: catalogue.IDs(all)}
	s.remote.Prefix, s.remote.Wait = options.Prefix, options.Wait
	s.remote.Commands = remote.Commands{
		Crash: options.CrashCommand, Restart: options.RestartCommand, Alarm: options.AlarmCommand, ClearAlarm: options.ClearAlarmCommand,
	}
	var selectErr, skipErr, levelErr, profileErr, knownErr error
	s.checks, selectErr = catalogue.Select(all, options.Patterns)
	s.checks, skipErr = catalogue.Skip(s.checks, s.ids, options.Skip)
	s.catalogue, _ = catalogue.Skip(all, s.ids, options.Skip)
	s.level, levelErr = feature.ParseLevel(cmp.Or(options.Level, string(feature.LevelRabbitMQ)))
	without, withoutErr := feature.Parse(options.Without)
	s.features = feature.Available(s.level, without)
	if options.Profile != "" {
		s.remote.Profile, profileErr = profile.Named(options.Profile)
	}
	s.known, knownErr = known.Read(options.Known)
	return s, errors.Join(selectErr, skipErr, levelErr, withoutErr, profileErr, knownErr, s.staleEntries())
}

func (s *suite) staleEntries() error {
	var nothingRun result.Run
	if s.known.Apply(&nothingRun, s.ids); len(nothingRun.Problems) > 0 {
		return errors.New(strings.Join(nothingRun.Problems, "\n"))
	}
	return nil
}

func (s *suite) spec(ctx context.Context, c check.Check) {
	switch failure, skipped := s.judge(ctx, c); {
	case failure != "":
		ginkgo.Fail(failure)
	case skipped != "":
		ginkgo.Skip(skipped)
	}
}

// judge runs one check. Like the command, it does not pass what it could not judge.
func (s *suite) judge(ctx context.Context, c check.Check) (failure, skipped string) {
	config, err := s.config(ctx)
	if err != nil {
		return err.Error(), ""
	}
	defer runner.Disconnect(config.Env)
	s.leaveOutLacks(ctx, &config)
	run := runner.Run(ctx, config, []check.Check{c})
	s.known.Apply(run, s.ids)
	switch r := run.Results[0]; {
	case r.Status == result.Passed:
		return "", ""
	case r.Status == result.Known:
		return "", "known to fail: " + cmp.Or(r.Failures[0].Excuse, r.Failures[0].Check)
	case r.Status == result.Skipped && run.Stopped == "":
		return "", r.Reason
	}
	return describe(run), ""
}

func (s *suite) config(ctx context.Context) (runner.Config, error) {
	url, jobs := "", runtime.GOMAXPROCS(0)
	if s.URL != nil {
		if url, jobs = s.URL(), liveJobs; url == "" {
			return runner.Config{}, errors.New("Options.URL gave an empty address; leave it nil for the simulated broker")
		}
	}
	options := s.remote
	if s.ManagementURL != nil {
		options.Management = s.ManagementURL()
	}
	env, err := runner.Connect(ctx, url, options)
	env.Level, env.Features, env.Seed = s.level, s.features, cmp.Or(s.Seed, 1)
	if s.URL != nil {
		env.Candidates = family.Candidates
	}
	return runner.Config{
		Env: env, Jobs: jobs, Known: s.known, KnownDefects: s.KnownDefects, Cases: cmp.Or(s.Cases, defaultCases), ExclusiveCases: cmp.Or(s.Cases, exclusiveCases),
	}, err
}

// describe gives the command's own report, and each shrunk scenario, since no file is written here.
func describe(run *result.Run) string {
	var report strings.Builder
	_ = reports.Print(&report, run)
	for _, failure := range run.Results[0].Failures {
		if failure.Scenario != "" && !failure.Known {
			fmt.Fprintf(&report, "\nThe scenario that breaks %s, for conform replay:\n\n%s", failure.Check, failure.Scenario)
		}
	}
	return report.String()
}
