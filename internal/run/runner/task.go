package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

const (
	// NewsOfFailure starts the line with which an [Observer] is told of a failure.
	NewsOfFailure    = "failed "
	stoppedAtFailure = "it was to end at the first failure"
)

// task is one check within a run: the indexes that it has yet to hand out, and the tally of those done.
type task struct {
	check.Check
	next, end, stride int

	result             result.Result
	failures, warnings map[string]*finding
	// outages counts the times that its cases brought the broker down.
	outages int
	// strikes counts those at which one ran alone, and kills means that one was convicted.
	strikes int
	kills   bool
	// lost is the time taken by its cases that failed the run, and cutShort means that this ended the family.
	lost     time.Duration
	cutShort bool
}

// finding is the case to show of those that broke one check. It keeps a timeline and lets the history go,
// since a flooding broker can make each of those huge.
type finding struct {
	result.Failure
	reproducer check.Reproducer
	// lastCounted keeps a case that broke the check for two causes from counting twice.
	lastCounted int
	variants    []result.Observation
	// shrunk means that shrinking is over, whatever came of it.
	shrunk bool
}

func newTask(c check.Check) *task {
	return &task{
		Check: c, stride: 1, failures: map[string]*finding{}, warnings: map[string]*finding{},
		result: result.Result{ID: c.ID, Level: string(c.Level), Rule: c.Rule, Source: c.Source, Family: c.Family, Feature: c.About.String(), Marks: map[string]int{}},
	}
}

// record adds an attempt to its task's tally. The caller holds the lock.
func (r *run) record(a *attempt) {
	t, outcome := a.task, a.outcome
	t.result.Spared = cmp.Or(t.result.Spared, a.spared)
	if a.recorded {
		r.recordRerun(a)
		return
	}
	a.recorded = true
	failed := false
	for _, failure := range outcome.Failures {
		failed = r.recordFailure(a.job, failure, outcome.Failures...) || failed
	}
	r.recordWarnings(a.job, outcome.Warnings)
	if r.Observer.CaseDone(failed); r.hurry.shared != nil {
		r.charge(a, failed)
	}
	switch {
	case len(outcome.Failures) > 0:
	case outcome.Skipped != "":
		t.result.Reason = cmp.Or(t.result.Reason, outcome.Skipped)
		r.noteLack(&t.result, outcome.Unmet)
		return
	case outcome.Inconclusive != "":
		if t.result.Inconclusive++; t.result.Inconclusive == 1 {
			t.result.Reason = outcome.Inconclusive
		}
	}
	t.result.Cases++
	t.result.Frames += outcome.Frames
	t.result.Digest += result.Digest(outcome.Hash)
	t.result.WallSeconds = result.Seconds(t.result.WallSeconds + a.wall.Seconds())
	if r.simulated() {
		t.result.VirtualSeconds = result.Seconds(t.result.VirtualSeconds + result.Seconds(outcome.Elapsed.Seconds()))
	}
	if outcome.Trace != nil {
		if r.reached == nil {
			r.reached = new(states.Set)
		}
		r.reached.Take(outcome.Trace)
	}
	for _, mark := range outcome.Marks {
		t.result.Marks[mark]++
	}
	if !t.Family || r.Index != nil {
		r.keepDetails(t, outcome)
	}
}

// recordRerun keeps what is news in a further run of a case that has been counted. The caller holds the lock.
func (r *run) recordRerun(a *attempt) {
	for _, failure := range a.outcome.Failures {
		if earlier := a.task.failures[failure.Check]; earlier == nil || earlier.Known && !r.judged(a.job, failure).Known {
			r.recordFailure(a.job, failure, a.outcome.Failures...)
		}
	}
	r.recordWarnings(a.job, a.outcome.Warnings)
}

// recordWarnings does not count the case. The caller holds the lock.
func (r *run) recordWarnings(j job, warnings []check.Failure) {
	for _, warning := range warnings {
		label := labelled(j.index, warning)
		label.Excuse, label.Known = r.Known.Reason(j.task.ID, label)
		r.find(j.task.warnings, label, warning)
	}
}

// keepDetails keeps what only a single case can show.
func (r *run) keepDetails(t *task, outcome check.Outcome) {
	for _, figure := range outcome.Figures {
		t.result.Figures = append(t.result.Figures, result.Figure(figure))
	}
	t.result.Explanations = outcome.Explanations
	if r.Env.KeepHistory && len(outcome.Failures) == 0 {
		t.result.Timeline = result.NewTimeline(outcome.History, -1, r.timelineLimit())
	}
}

func (r *run) timelineLimit() int {
	if r.Env.KeepHistory && len(r.tasks) == 1 {
		return result.Whole
	}
	return result.Excerpt
}

// judged is a failure's label, with what was observed and whether that is excused.
func (r *run) judged(j job, failure check.Failure, beside ...check.Failure) result.Failure {
	f := labelled(j.index, failure)
	f.Observed = r.observe(failure, beside...)
	if f.Excuse, f.Known = r.Known.Reason(j.task.ID, f); !f.Known && r.KnownDefects && f.Defect.ID != "" {
		f.Excuse, f.Known = f.Defect.Summary, true
	}
	return f
}

// recordFailure reports whether the failure fails the run. The caller holds the lock.
func (r *run) recordFailure(j job, failure check.Failure, beside ...check.Failure) bool {
	f := r.judged(j, failure, beside...)
	if earlier := j.task.failures[f.Check]; !f.Known && (earlier == nil || earlier.Known) {
		r.Observer.News(NewsOfFailure + j.task.ID + ": " + f.Check)
	}
	r.find(j.task.failures, f, failure)
	if r.KeepVariants && j.task.Family && f.Defect.ID == "" {
		j.task.failures[f.Check].addVariant(f.Observed)
	}
	if !f.Known && r.FailFast && r.stopped == "" {
		r.stopped = stoppedAtFailure
	}
	return !f.Known
}

func textsOf(f check.Failure) result.Failure {
	return result.Failure{Check: f.Check, Message: f.Message, Sent: f.Sent, Want: f.Want, Got: f.Got, Aside: f.Aside, Once: f.Once}
}

func (r *run) observe(failure check.Failure, beside ...check.Failure) result.Observation {
	if r.Env.Target == nil {
		return causes.ObserveClient(textsOf(failure))
	}
	var others []result.Failure
	for _, other := range beside {
		if other.Key() != failure.Key() {
			others = append(others, textsOf(other))
		}
	}
	observed := causes.Observe(textsOf(failure), failure.History, failure.Event, others...)
	if failure.Defect.Loses {
		observed.Severity = result.Loss
	}
	return observed
}

func (f *finding) addVariant(o result.Observation) {
	const mostKept = 2000
	if len(f.variants) < mostKept {
		f.variants = append(f.variants, o)
	}
}

// labelled is as much of a failure as decides whether it is excused, and whether it is the one to show.
func labelled(index int, failure check.Failure) result.Failure {
	defect := result.Defect{ID: failure.Defect.ID, Release: failure.Defect.Release, Summary: failure.Defect.Summary}
	return result.Failure{Check: failure.Check, FormerCheck: failure.FormerCheck, Defect: defect, Case: index}
}

func (r *run) find(findings map[string]*finding, label result.Failure, failure check.Failure) {
	f := findings[failure.Check]
	if f == nil {
		f = &finding{lastCounted: -1}
		findings[failure.Check] = f
	}
	if label.Count = f.Count; f.Count == 0 || label.Precedes(f.Failure) {
		f.Failure = label
		f.describe(failure, r.timelineLimit())
	}
	if f.lastCounted != label.Case {
		f.Count, f.lastCounted = f.Count+1, label.Case
	}
}

func (f *finding) describe(failure check.Failure, timelineLimit int) {
	f.Message, f.Once, f.reproducer = failure.Message, failure.Once, failure.Reproducer
	f.Sent, f.Want, f.Got, f.Aside = failure.Sent, failure.Want, failure.Got, failure.Aside
	f.Timeline = result.NewTimeline(failure.History, failure.Event, timelineLimit)
	if failure.Want != "" && strings.HasPrefix(failure.Got, "nothing") {
		result.MarkMissing(f.Timeline, failure.Want)
	}
}

// finish returns the tally, with unrun as the reason if no case ran and nothing else explains that.
func (t *task) finish(unrun string) result.Result {
	out := t.result
	if out.Cases == 0 {
		out.Reason = cmp.Or(out.Reason, unrun)
	}
	for _, f := range t.failures {
		out.Failures = append(out.Failures, f.finish())
	}
	for _, f := range t.warnings {
		out.Warnings = append(out.Warnings, f.finish())
	}
	return out
}

func (f *finding) finish() result.Failure {
	out := f.Failure
	// In order, so that the number of workers does not change a known-failures file.
	out.Variants = slices.SortedFunc(slices.Values(f.variants), func(a, b result.Observation) int {
		return cmp.Or(strings.Compare(a.Symptom, b.Symptom), slices.Compare(a.Uses, b.Uses))
	})
	if f.reproducer == nil {
		return out
	}
	out.Steps = f.reproducer.Steps()
	if file, err := f.reproducer.File(); err != nil {
		out.Message += "\nIts scenario could not be saved: " + err.Error()
	} else {
		out.Scenario = preface(out) + string(file)
	}
	return out
}

// preface is a comment that says what went wrong, since a scenario file often travels without its report.
func preface(f result.Failure) string {
	const longestLine = 300
	var comment strings.Builder
	for _, part := range [][2]string{{"failed", f.Check}, {"want", f.Want}, {"got", f.Got}, {"why", f.Message}} {
		if part[1] != "" {
			fmt.Fprintf(&comment, "# %-7s%.*s\n", part[0], longestLine, text.Line(part[1]))
		}
	}
	return comment.String()
}
