package known

import (
	"path"
	"slices"
	"strings"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

// additions lists the failures that the list does not, and adds them to it: a paragraph for each cause, under its
// summary. Generated cases are listed by the cause's triggers, which hold for other seeds. Fixed cases are the same
// in every run, so each is named: then a new defect in another case fails, and a mended one shows.
func (l *List) additions(run *result.Run) []string {
	triggers, byName := causes.Triggers(run), map[string]result.Member{}
	for _, m := range result.Members(run) {
		byName[m.Name()] = m
	}
	paragraphs := make([][]string, len(run.Causes))
	add := func(cause int, written, reason string) {
		if !slices.ContainsFunc(l.entries, func(e entry) bool { return e.written == written }) && l.add(written, "") == nil {
			paragraphs[cause] = append(paragraphs[cause], strings.TrimSuffix(written+"  # "+reason, "  # "))
		}
	}
	// All triggers come first, since that of one cause may be what lists a case that is counted under another.
	unlisted := slices.DeleteFunc(result.Members(run), l.listsAll)
	for i, cause := range run.Causes {
		isNew := slices.ContainsFunc(unlisted, func(m result.Member) bool { return m.Failure.Cause == cause.ID })
		for _, trigger := range triggers[cause.ID] {
			needed := slices.ContainsFunc(unlisted, func(m result.Member) bool { return slices.ContainsFunc(m.Failure.Variants, trigger.Matches) })
			if folder := familyFolder(run); folder != "" && writable(trigger) && (needed || isNew && trigger.Foreseeable()) {
				add(i, folder+":"+CausePrefix+string(trigger), "")
			}
		}
	}
	var lines []string
	for i, cause := range run.Causes {
		for _, name := range slices.Sorted(slices.Values(cause.Failures)) {
			if m := byName[name]; !l.listsAll(m) {
				add(i, entryFor(m), m.Failure.Excuse)
			}
		}
		if len(paragraphs[i]) > 0 {
			lines = append(append(lines, "", "# "+text.Line(cause.Summary)), paragraphs[i]...)
		}
	}
	return slices.Concat(lines, l.spared(run), l.races(run))
}

// races lists whatever does not repeat, if the broker has shown several kinds of that. A race strikes another case in
// each run, so no line for a case could hold.
func (l *List) races(run *result.Run) []string {
	const several = 3
	symptoms := map[string]bool{}
	for _, m := range result.Members(run) {
		if m.Failure.Once && m.Failure.Defect.ID == "" {
			symptoms[m.Failure.Observed.Symptom] = true
		}
	}
	if len(symptoms) < several || slices.ContainsFunc(l.entries, func(e entry) bool { return e.trigger.IsRace() }) {
		return nil
	}
	lines := []string{"", "# the broker has races: this excuses any failure that further attempts at its case do not show", "*:" + CausePrefix + causes.Intermittent}
	for _, m := range result.Members(run) {
		if f := m.Failure; !m.Result.Family && !f.Once && (f.Check == "broker-died" || f.Check == "broker-hung") {
			lines = append(lines, check.QuoteGlob(m.Result.ID)+":*  # what it finds if the broker stays up for once")
		}
	}
	return lines
}

// spared lists the fixed cases that were kept from repeating a request which had brought the broker down. In another
// run one of them may be the first to send it.
func (l *List) spared(run *result.Run) (lines []string) {
	for _, r := range run.Results {
		if r.Spared == "" || r.Family {
			continue
		}
		if _, listed := l.Reason(r.ID, result.Failure{Check: r.Spared}); !listed {
			lines = append(lines, flakyMark+" "+check.QuoteGlob(r.ID)+":"+r.Spared)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{"", "# these cases send what brings the broker down in another"}, lines...)
}

// listsAll reports whether the list excuses every case that a failure counts.
func (l *List) listsAll(m result.Member) bool {
	failure := *m.Failure
	if len(failure.Variants) == 0 || failure.Defect.ID != "" {
		_, listed := l.Reason(m.Result.ID, failure)
		return listed
	}
	return !slices.ContainsFunc(failure.Variants, func(o result.Observation) bool {
		failure.Observed = o
		_, listed := l.Reason(m.Result.ID, failure)
		return !listed
	})
}

// familyFolder is the glob for a run's families, or "" if it has none.
func familyFolder(run *result.Run) string {
	for _, r := range run.Results {
		if r.Family {
			return check.QuoteGlob(path.Dir(r.ID)) + "/*"
		}
	}
	return ""
}

func writable(trigger causes.Trigger) bool {
	return text.Line(string(trigger)) == string(trigger) && !strings.Contains(string(trigger), "#")
}

func entryFor(m result.Member) string {
	name := m.Failure.Check
	// In a family the check's name would also excuse what else breaks that rule.
	if m.Result.Family && m.Failure.Defect.ID != "" {
		name = DefectPrefix + m.Failure.Defect.ID
	}
	written := strings.ReplaceAll(check.QuoteGlob(m.Result.ID)+":"+check.QuoteGlob(name), "#", "?")
	if m.Failure.Once && !m.Result.Family {
		return flakyMark + " " + written
	}
	return written
}
