package main

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/runner"
)

// The defaults of a run. On a real broker most of a case is waiting, so there are far more workers than cores.
const (
	simulatedCases     = 1000
	liveCases          = 100
	liveExclusiveCases = 5
	liveJobs           = 32
	hurryAfter         = time.Minute
	overtime           = time.Minute
)

func init() { subcommands = append(subcommands, newRunCommand) }

func newRunCommand() *cobra.Command {
	var (
		broker targetFlags
		scope  scopeFlags
		flags  runFlags
	)
	cmd := &cobra.Command{
		Use:   "run [PATTERN...]",
		Short: "Run the cases and scenarios on a broker",
		Long: `Run the fixed cases and the generated scenarios on a broker.

Without --url the broker is the simulated reference broker. On any other, conform touches only queues,
exchanges and policies that it names itself, and deletes them. A pattern is a prefix of ids, or a glob; see conform list.`,
		Example: `  conform run
  conform run --url amqp://guest:guest@localhost:5672/
  conform run queue/declare 'basic/*prefetch*' --url amqp://localhost
  conform run scenario/ --duration 10m --seed random
  conform run --url amqp://localhost --level spec --without tx --write-known known.txt
  conform run scenario/policies --url amqp://localhost --management http://localhost:15672
  conform run --url amqp://localhost --restart-cmd 'docker restart broker'
  conform run --url amqp://localhost --start-cmd ./my-broker`,
		ValidArgsFunction: completeIDs(catalogue.All),
		RunE: func(cmd *cobra.Command, patterns []string) error {
			p, err := planRun(cmd, patterns, &broker, &scope, flags.profile)
			if err != nil {
				return err
			}
			defer disconnect(cmd, p)
			if p.target.Simulated && cmp.Or(flags.candidates, defaultCandidates(p, flags.duration)) == 1 {
				collectLessOften()
			}
			return flags.execute(cmd, p)
		},
	}
	broker.add(cmd)
	scope.add(cmd)
	flags.add(cmd)
	cmd.Flags().IntVar(&flags.candidates, "candidates", 0, "try `N` scenarios in simulation for each that is run; 1 draws blindly (the default depends on the target)")
	_ = cmd.RegisterFlagCompletionFunc("candidates", cobra.NoFileCompletions)
	addKnownDefectsFlag(cmd, &flags.knownDefects)
	return cmd
}

func planRun(cmd *cobra.Command, patterns []string, broker *targetFlags, scope *scopeFlags, chosen profileFlag) (plan, error) {
	if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.Contains(pattern, "://") }) {
		return plan{}, errors.New("a broker's URL goes after --url")
	}
	all := catalogue.All()
	checks, err := catalogue.Select(all, patterns)
	if err != nil {
		return plan{}, err
	}
	level, without, err := scope.parse()
	if err != nil {
		return plan{}, err
	}
	p, err := broker.plan(cmd, chosen)
	if err != nil {
		return plan{}, err
	}
	p.checks, p.patterns, p.catalogue = checks, patterns, catalogue.IDs(all)
	p.probing = all
	p.env.Level, p.env.Features = level, feature.Available(level, without)
	p.jobs, p.cases, p.exclusiveCases = liveJobs, liveCases, liveExclusiveCases
	if p.target.Simulated {
		p.jobs, p.cases = runtime.GOMAXPROCS(0), simulatedCases
	}
	return p, nil
}

// collectLessOften suits simulation without a search, which keeps next to nothing alive: by default the collector would run hundreds of
// times a second, and take a core from the workers.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
	}
}

// disconnect comes after the report, so what is left on the broker is said apart from it.
func disconnect(cmd *cobra.Command, p plan) {
	for _, left := range runner.Disconnect(p.env) {
		cmd.PrintErrln("conform:", left)
	}
}
