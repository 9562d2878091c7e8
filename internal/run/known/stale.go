package known

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

// Apply fails a settled run for each stale entry. The catalogue is every id, selected or not.
func (l *List) Apply(run *result.Run, catalogue []string) {
	for _, e := range l.all() {
		if !slices.ContainsFunc(catalogue, e.id.Match) {
			run.Problems = append(run.Problems, fmt.Sprintf("%s:%d: %q matches no id%s", l.name, e.line, e.written, hint(e, catalogue)))
		} else if part, names := e.trigger.Unknown(); e.trigger != "" && part != "" {
			run.Notes = append(run.Notes, fmt.Sprintf("%s:%d: %q is no part of any cause%s", l.name, e.line, part, text.Suggest(part, names)))
		}
	}
	for i := range run.Results {
		r := &run.Results[i]
		if at := slices.IndexFunc(l.all(), func(e entry) bool { return e.refutedBy(r) }); at >= 0 && !l.flaky(r.ID) {
			e := l.entries[at]
			r.Failures = append(r.Failures, result.Failure{
				Check: result.ListedButPassed, Count: 1,
				Message: fmt.Sprintf("it passed, but %s:%d lists it as %q; remove or narrow that line", l.name, e.line, e.written),
			})
		}
	}
	result.Settle(run)
}

// AllowFixed turns the failure of each listed case that passed into a warning.
func AllowFixed(run *result.Run) {
	for i := range run.Results {
		if r := &run.Results[i]; r.Status == result.Failed && r.Fixed() != nil {
			r.Failures, r.Warnings = nil, append(r.Warnings, r.Failures...)
		}
	}
	result.Settle(run)
}

// refutedBy reports whether the entry lists this fixed case, and it passed. An entry such as queue/*:some-check
// lists a kind of failure wherever it shows, not each case that the glob covers. One that still silences a warning stands.
func (e entry) refutedBy(r *result.Result) bool {
	return r.Status == result.Passed && !r.Family && !e.flaky && (e.check == nil || e.id.Literal()) && e.id.Match(r.ID) &&
		(e.check == nil || !slices.ContainsFunc(r.Warnings, e.covers))
}

// DoubtsPass reports whether a fixed case that passes would make an entry stale, in a list that excuses races. It may be one.
func (l *List) DoubtsPass(id string) bool {
	return slices.ContainsFunc(l.all(), func(e entry) bool { return e.trigger.IsRace() && e.id.Match(id) }) && !l.flaky(id) &&
		slices.ContainsFunc(l.all(), func(e entry) bool { return e.refutedBy(&result.Result{ID: id, Status: result.Passed}) })
}

// flaky reports whether some entry lets the case pass, though a wider one may list it too.
func (l *List) flaky(id string) bool {
	return slices.ContainsFunc(l.all(), func(e entry) bool { return e.flaky && e.id.Match(id) })
}

func hint(e entry, catalogue []string) string {
	id, _, _ := strings.Cut(e.written, ":")
	if e.flaky {
		id = strings.Fields(id)[1]
	}
	folder := strings.TrimRight(strings.ToLower(id), "/ ") + "/"
	if slices.ContainsFunc(catalogue, func(other string) bool { return strings.HasPrefix(other, folder) }) {
		return text.Suggest(folder+"*", []string{folder + "*"})
	}
	return text.Suggest(id, catalogue)
}
