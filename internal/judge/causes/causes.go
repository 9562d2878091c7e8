// Package causes groups a run's failures by the defect that probably explains them, and ranks the groups by harm.
package causes

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/run/result"
)

// Assign gives a run its causes, and each failure the id of its own.
func Assign(run *result.Run) {
	run.Causes = []result.Cause{}
	for _, m := range result.Members(run) {
		f := m.Failure
		f.Cause = cmp.Or(f.Defect.ID, f.Check)
		at := slices.IndexFunc(run.Causes, func(c result.Cause) bool { return c.ID == f.Cause })
		if at < 0 {
			at = len(run.Causes)
			run.Causes = append(run.Causes, result.Cause{ID: f.Cause, Severity: result.Behaviour, Summary: cmp.Or(f.Defect.Summary, f.Check)})
		}
		run.Causes[at].Failures = append(run.Causes[at].Failures, m.Name())
	}
}
