package explore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/gate/wirecheck"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

const (
	idPrefix = "explore/"
	// RunsID is the result that counts the runs. Each finding has the id of its mistake.
	RunsID = idPrefix + "runs"
	// Rule is what a search demands.
	Rule = "The test passes under the faults that an at-least-once application must survive."

	timelineEvents = 5000
)

// IDs lists every id that a search can report.
func IDs() []string {
	ids := []string{RunsID, idPrefix + onTheWire, idPrefix + unexplained}
	for _, d := range slices.Concat(harms(), lapses(), hazards()) {
		if !slices.Contains(ids, idPrefix+d.Name) {
			ids = append(ids, idPrefix+d.Name)
		}
	}
	return ids
}

// ID is that of the finding's result.
func (f *Finding) ID() string { return idPrefix + f.Mistake() }

// Summary says in one line what went wrong.
func (f *Finding) Summary() string {
	if f.onTheWire() || len(f.Account.Mistakes) == 0 {
		return text.Line(f.Message)
	}
	return text.Line(f.Account.Mistakes[0].Title + ": " + f.Account.Mistakes[0].Evidence)
}

// Explanation says in a few paragraphs what went wrong, and is safe in a terminal.
func (f *Finding) Explanation() string {
	var out strings.Builder
	for _, m := range f.Account.Mistakes {
		fmt.Fprintf(&out, "%s: %s\n  %s\n", m.Title, text.Line(m.Evidence), m.Advice)
	}
	if len(f.Account.Messages) > 0 {
		out.WriteString("\nwhat happened to each message:\n")
	}
	for _, line := range f.Account.Messages {
		fmt.Fprintf(&out, "  %s\n", text.Line(line))
	}
	return strings.TrimSpace(out.String())
}

func (r Rate) String() string { return fmt.Sprintf("%d of %d reruns", r.Failed, r.Of) }

// Tail gives the last lines of what the test printed, indented.
func (r *Run) Tail() string {
	const mostLines, longestLine = 25, 400
	lines := strings.Split(strings.TrimSpace(text.Block(strings.ReplaceAll(r.Output, "\r\n", "\n"))), "\n")
	lines = withoutRepeats(lines)
	if hidden := len(lines) - mostLines; hidden > 0 {
		lines = append([]string{"..."}, lines[hidden:]...)
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("  %.*s", longestLine, line)
	}
	return strings.Join(lines, "\n")
}

// withoutRepeats keeps a loop that reconnects from pushing all else out of view.
func withoutRepeats(lines []string) (kept []string) {
	for len(lines) > 0 {
		times := 1
		for times < len(lines) && lines[times] == lines[0] {
			times++
		}
		if kept = append(kept, lines[0]); times > 1 && lines[0] != "" {
			kept[len(kept)-1] += fmt.Sprintf(" (%d times)", times)
		}
		lines = lines[times:]
	}
	return kept
}

// Timeline draws the run, with its last fault marked.
func (r *Run) Timeline() *result.Timeline {
	last := -1
	for i, event := range r.History.Events {
		if isFault(event) {
			last = i
		}
	}
	return result.NewTimeline(r.History, last, timelineEvents)
}

// AsFailure gives the finding as reports have it, without its file.
func (f *Finding) AsFailure() result.Failure {
	failure := result.Failure{Check: f.Check, Count: f.Count, Got: f.Message, Message: f.Explanation(), Timeline: f.Run.Timeline()}
	failure.Observed = result.Observation{Symptom: f.Mistake(), Severity: f.severity()}
	if f.onTheWire() || len(f.Account.Mistakes) == 0 {
		failure.Got, failure.Message = "", strings.TrimSpace(f.Message+"\n\n"+failure.Message)
	}
	if strings.TrimSpace(f.Run.Output) != "" {
		failure.Message += "\n\nthe test's output:\n" + f.Run.Tail()
	}
	if f.Repeats.Of > 0 {
		failure.Message += fmt.Sprintf("\n\nthese faults made it fail again in %v", f.Repeats)
	}
	if f.Repeats.Of > 0 && f.Repeats.Failed == 0 {
		failure.Message += fmt.Sprintf("\nso it is a rare race, or the test ran out of time on a busy machine: this run took %v", f.Run.Took.Round(time.Millisecond))
	}
	for _, spec := range f.Run.Plan {
		failure.Steps = append(failure.Steps, spec.String())
	}
	if f.ShrunkFrom > len(f.Run.Plan) {
		failure.ShrunkFrom = f.ShrunkFrom
	}
	return failure
}

func (f *Finding) severity() result.Severity {
	switch {
	case f.onTheWire():
		return result.Behaviour
	case f.Account.lost || f.Mistake() == deliveredTwice.Name || f.Mistake() == consumedWithoutAcks.Name:
		return result.Loss
	case f.Check == Ends || f.Mistake() == givesUpAtStart.Name:
		return result.Crash
	}
	return result.Behaviour
}

// AddTo files a failure, which is the finding's, under the finding's id.
func (f *Finding) AddTo(run *result.Run, failure result.Failure) {
	at := slices.IndexFunc(run.Results, func(r result.Result) bool { return r.ID == f.ID() })
	if at < 0 {
		at, run.Results = len(run.Results), append(run.Results, result.Result{ID: f.ID(), Rule: Rule})
	}
	r := &run.Results[at]
	r.Cases, r.Failures = r.Cases+f.Count, append(r.Failures, failure)
	if f.onTheWire() {
		r.Rule = "The client keeps the rules of the protocol."
		if rule := slices.IndexFunc(wirecheck.Rules(), func(rule wirecheck.Rule) bool { return rule.Check == f.Check }); len(r.Failures) == 1 {
			r.Rule = wirecheck.Rules()[rule].Rule
		}
	}
}
