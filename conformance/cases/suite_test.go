package cases_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/conform/conform/conformance/cases"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestCases(t *testing.T) {
	seeded.RunSpecs(t, "cases")
}

func referenceEnv(p profile.Profile, level feature.Level) check.Env {
	return check.Env{
		Target: simulated.New(simulated.Options{Profile: p}), Profile: p, Level: level, Features: feature.Available(level, 0), Seed: 1,
	}
}

// failuresIn runs every case that applies, and gives a line for each that does not pass.
func failuresIn(env check.Env) []string {
	var lines []string
	for _, c := range cases.All() {
		if runner.SkipReason(c, env) != "" {
			continue
		}
		for _, f := range c.Run(context.Background(), env).Failures {
			lines = append(lines, fmt.Sprintf("%s: %s", c.ID, f.Message))
		}
	}
	return lines
}
