package conformance

import (
	"context"
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
)

// leaveOutLacks takes out of a spec's run what the broker lacks with leave, by the level or the known-failures file.
// It probes once for all specs. Any other lack stays in, and fails the specs that need it: a filter may keep
// its probe's spec from running, and nothing would fail if they were skipped.
func (s *suite) leaveOutLacks(ctx context.Context, config *runner.Config) {
	if s.URL == nil || s.level != feature.LevelDocumented && s.known == nil {
		return
	}
	if !s.probed {
		probing := *config
		probing.Catalogue = s.catalogue
		run := runner.Run(ctx, probing, slices.DeleteFunc(slices.Clone(s.catalogue), func(c check.Check) bool { return c.Probes == 0 }))
		for _, r := range run.Results {
			if lack, _ := feature.Parse([]string{r.Lacks}); r.FoundLack() && r.Status != result.Failed {
				s.lacks |= lack
			}
		}
		s.probed = run.Stopped == ""
	}
	config.Env.Features, config.Env.Lacks = config.Env.Features&^s.lacks, s.lacks
}
