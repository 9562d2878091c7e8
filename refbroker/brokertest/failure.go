package brokertest

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/explore"
	"github.com/conform/conform/internal/refbroker/bubble"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

// investigationTime bounds the reruns that shrink a failure and count how often it repeats.
const investigationTime = time.Minute

// Failure is a run that failed.
type Failure struct {
	// Seed is zero for the first run, in which nothing is drawn.
	Seed uint64
	// Message is what the test reported, or the deadlock, leak or frozen clock with its stacks.
	Message string
	// Trace is as [Simulation.Trace] has it.
	Trace []string

	// title names the run, and selector is the variable that picks it.
	title, selector string
	// details are the paragraphs after the message.
	details []string
	finding *explore.Finding
	// shrink, if set, improves the details and the finding.
	shrink func()
}

// String gives the report that [Explore] prints: the fewest faults that make the test fail, how often they do, what
// happened to each message, and a test that pins the bug. To find those, the first call reruns the simulation, unless
// the test has ended.
func (f *Failure) String() string {
	if f.shrink != nil {
		f.shrink()
	}
	return strings.Join(append([]string{f.title + " failed: " + f.Message}, f.details...), "\n\n")
}

// describe reports a trial as it is.
func (s *search) describe(failed *trial, title string) *Failure {
	explorer := s.explorer(failed.config, nil)
	f := &Failure{Message: failed.Failures[0].Message, Trace: failed.Trace(), title: title, finding: explorer.Describe(failed.Run, failed.Failures[0])}
	f.details = failed.paragraphs(f.finding, nil)
	return f
}

// investigate reports a trial that failed under the search's own faults. It leaves the reruns until the report is read.
func (s *search) investigate(failed *trial, title, selector string) *Failure {
	f := s.describe(failed, title)
	if f.selector = selector; !failed.final {
		f.shrink = sync.OnceFunc(func() { s.shrink(f, failed) })
	}
	return f
}

func (s *search) shrink(f *Failure, failed *trial) {
	if s.t.Context().Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), investigationTime)
	defer cancel()
	trials := map[*explore.Run]*trial{failed.Run: failed}
	explorer, found := s.explorer(failed.config, trials), f.finding
	var remarks []string
	if !s.config.WallClock {
		remarks = append(remarks, fmt.Sprintf("%s fails again in %v", f.title, explorer.Repeat(ctx, found)))
	}
	explorer.Shrink(ctx, found)
	for _, simpler := range s.simplerThan(failed.config) {
		if other := s.explorer(simpler, trials); other.Adopt(ctx, found) {
			explorer = other
			explorer.Shrink(ctx, found)
			break
		}
	}
	explorer.Measure(ctx, found)
	remarks = append(remarks, fmt.Sprintf("shrunk from %s to %d, it fails in %v", english.Plural(found.ShrunkFrom, "fault", ""), len(found.Run.Plan), found.Repeats))
	smallest := trials[found.Run]
	// A second set of stacks would tell nothing new.
	if message, _, _ := strings.Cut(found.Message, "\n\n"); !strings.HasPrefix(f.Message, message) {
		remarks = append(remarks, "failure: "+message)
	}
	f.details = append(smallest.paragraphs(found, remarks), "this test pins the bug:\n"+s.pinningTest(smallest))
}

// simplerThan lists the settings under which a failure would be easier to pin, the simplest first.
func (s *search) simplerThan(drawn bubble.Config) (configs []bubble.Config) {
	if drawn.Broker.Seed != s.config.Broker.Seed {
		configs = append(configs, s.config)
	}
	if drawn.Shape.Split != s.config.Shape.Split {
		drawn.Shape.Split = s.config.Shape.Split
		configs = append(configs, drawn)
	}
	return configs
}

// explorer reruns the test with a config, and keeps the trials that fail.
func (s *search) explorer(config bubble.Config, trials map[*explore.Run]*trial) *explore.Explorer {
	explorer := &explore.Explorer{Subject: func(_ context.Context, plan explore.Plan) (*explore.Run, error) {
		t := s.run(config, plan)
		if t.failed() {
			trials[t.Run] = t
		}
		return t.Run, nil
	}}
	if s.baseline != nil {
		explorer.Baseline = s.baseline.Run
	}
	return explorer
}

func (t *trial) paragraphs(found *explore.Finding, lines []string) []string {
	for _, status := range t.result.Faults {
		if status.Fired > 0 {
			lines = append(lines, "fault: "+status.Spec.String())
		}
	}
	lines = append(lines, fmt.Sprintf("latency %v, jitter %v, disk sync %v", t.config.Shape.Latency, t.config.Shape.Jitter, t.config.Broker.DiskSync))
	for _, line := range t.result.Logs {
		lines = append(lines, "log: "+line)
	}
	trace := "trace, as the broker saw it:\n  " + strings.Join(excerpt(t.Trace(), found.Account.Troubled), "\n  ")
	return slices.DeleteFunc([]string{strings.Join(lines, "\n"), found.Explanation(), trace}, func(p string) bool { return p == "" })
}

// excerpt keeps the lines around the faults and those about the worst-off message, or where there are none the last ones.
func excerpt(trace, troubled []string) (lines []string) {
	const mostLines, around = 40, 4
	keep := map[int]bool{}
	for i, line := range trace {
		for near := i - around; strings.Contains(line, " FAULT ") && near <= i+around && len(keep) < mostLines; near++ {
			keep[near] = true
		}
	}
	for i, line := range trace {
		if len(troubled) > 0 && len(keep) < mostLines+2*around && (strings.Contains(line, fmt.Sprintf("%q", troubled[0])) || strings.Contains(line, " "+troubled[0]+" ")) {
			keep[i] = true
		}
	}
	hidden := 0
	for i, line := range append(trace, "") {
		if i < len(trace) && !keep[i] && len(trace) > mostLines && (len(keep) > 0 || i < len(trace)-mostLines) {
			hidden++
			continue
		}
		if hidden > 0 {
			lines, hidden = append(lines, fmt.Sprintf("(%d lines)", hidden)), 0
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (s *search) report(failure *Failure) {
	s.t.Helper()
	if failure == nil {
		return
	}
	levels := strings.Split(s.t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	command := strings.TrimSpace(failure.selector + " go test -run " + shellescape.Quote(strings.Join(levels, "/")))
	if s.config.WallClock && !s.options.wallClock {
		command = clockVariable + "=wall " + command
	}
	report := failure.String()
	timeline, err := s.writeTimeline(failure.finding, command)
	if err != nil {
		timeline = "it could not be written: " + err.Error()
	}
	s.t.Fatalf("%s\n\ntimeline: %s\nrerun: %s", report, timeline, command)
}

// writeTimeline writes the usual reports into a folder that outlasts the test, and returns the path of the page.
func (s *search) writeTimeline(found *explore.Finding, rerun string) (page string, err error) {
	var dir string
	if kept := flag.Lookup("test.artifacts"); kept != nil && kept.Value.String() == "true" {
		dir = s.t.ArtifactDir()
	} else if dir, err = os.MkdirTemp("", "brokertest-"); err != nil {
		return "", err
	}
	run := &result.Run{Command: "explore", Target: result.Target{Product: cmp.Or(s.t.Name(), "test"), Client: true, Profile: s.config.Broker.Profile.Name}}
	failure := found.AsFailure()
	failure.Rerun = rerun
	found.AddTo(run, failure)
	result.Settle(run)
	return filepath.Join(dir, "index.html"), reports.Write(dir, run)
}
