// Package lint tells the owner of a topology what will go wrong in it. It is behind conform check.
//
// Each rule searches a vhost for suspects. A suspect comes with a script: a small scenario that holds the part of the
// topology concerned, sends a message through it, and ends by demanding what the author meant. The suspect becomes a
// finding only if the reference broker fails that demand. So a search may suspect too much, and never raises a false
// alarm by that.
//
// A letter is a dead-lettered message.
package lint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
)

// What a report has room for.
const (
	// mostFindings is for the failures of one rule, and again for its warnings.
	mostFindings   = 100
	mostNotes      = 20
	timelineEvents = 200
)

// Options say how to judge a file.
type Options struct {
	Profile profile.Profile
	// Excuse, if set, reports whether a known-failures file lists a finding, and why.
	Excuse func(id string, failure result.Failure) (reason string, listed bool)
}

// suspect is something that a search holds to be a mistake.
type suspect struct {
	rule *rule
	// name tells it from the rule's other findings in the vhost.
	name    string
	warning bool
	// headline is one short line, and detail says why, and what to do.
	headline, detail string
	// places are what it is about, first the one with the mistake.
	places []place
	// count is how many queues or exchanges share the mistake, if more than one.
	count int
	// script is nil for what no client can show, such as a permission that an import refuses.
	script func(*script)
	// shows, if set, must hold of some note of the broker.
	shows func(history.Note) bool
	// otherwise is tried if the script does not bear this one out.
	otherwise *suspect
}

// checker gathers the results of one file.
type checker struct {
	Options
	run     *result.Run
	results map[*rule]*result.Result
	// listed and unlisted count the findings of each rule that got a place in the report, and the suspects beyond those.
	listed, unlisted map[tally]int
	taken            map[string]bool
	marks            []mark
	notes            int
}

type tally struct {
	rule    *rule
	warning bool
}

// Check judges a file. It fails only if it is cancelled.
func Check(ctx context.Context, in *Input, options Options) (*result.Run, error) {
	c := &checker{
		Options: options, run: new(result.Run), results: map[*rule]*result.Result{},
		listed: map[tally]int{}, unlisted: map[tally]int{}, taken: map[string]bool{},
	}
	for _, r := range rules {
		if !r.needsTraffic || in.capture != nil {
			c.results[r] = &result.Result{ID: r.id(), Rule: r.text, Source: r.source, Cases: 1}
		}
	}
	for _, line := range in.notes(options.Profile) {
		c.note(line)
	}
	vhosts := vhostsOf(in, &c.Profile)
	for _, v := range vhosts {
		v.paths = searchPaths(v)
		v.followTraffic(ctx)
		for _, search := range searches {
			search(v)
		}
		for _, s := range v.suspects {
			if err := c.try(ctx, v, s); err != nil {
				return nil, err
			}
		}
		for _, line := range v.notes {
			c.note(line + v.suffix())
		}
		if v.paths.cut {
			c.run.Withheld = fmt.Sprintf("dead letters have too many ways to go%s, so not all of them were followed", v.suffix())
		}
	}
	c.conclude()
	c.run.Topology = draw(vhosts, c.marks)
	return c.run, ctx.Err()
}

func (c *checker) note(line string) {
	if c.notes++; c.notes <= mostNotes {
		c.run.Notes = append(c.run.Notes, text.Line(line))
	}
}

// try files a suspect as a finding, if its script bears it out.
func (c *checker) try(ctx context.Context, v *vhost, s *suspect) error {
	r, kind := c.results[s.rule], tally{s.rule, s.warning}
	f := result.Failure{
		Check: c.freeName(v, s), Count: max(s.count, 1), Message: text.Line(s.headline+v.suffix()) + "\n" + text.Block(s.detail),
		Observed: result.Observation{Symptom: r.ID, Severity: s.rule.severity},
	}
	if c.Excuse != nil {
		f.Excuse, f.Known = c.Excuse(r.ID, f)
	}
	if !f.Known && c.listed[kind] == mostFindings {
		c.unlisted[kind]++
		return nil
	}
	switch proven, err := c.prove(ctx, v, s, &f); {
	case err != nil:
		return err
	case !proven && s.otherwise != nil:
		return c.try(ctx, v, s.otherwise)
	case !proven:
		return nil
	}
	if c.taken[r.ID+f.Check] = true; !f.Known {
		c.listed[kind]++
		c.marks = append(c.marks, mark{result.Mark{ID: r.ID, Check: f.Check, Warning: s.warning}, v, s.places})
	}
	if s.warning {
		r.Warnings = append(r.Warnings, f)
	} else {
		r.Failures = append(r.Failures, f)
	}
	return nil
}

// A known-failures file could not spell a name with a #, which starts a comment there.
var nameEscapes = strings.NewReplacer("%", "%25", "#", "%23", " ", "%20")

func (c *checker) freeName(v *vhost, s *suspect) string {
	base := s.name
	if v.name != defaultVhost {
		base += "@" + v.name
	}
	base = text.Line(nameEscapes.Replace(base))
	name := base
	for n := 2; c.taken[s.rule.id()+name]; n++ {
		name = fmt.Sprint(base, "~", n)
	}
	return name
}

// prove runs a suspect's script on the reference broker, and adds to the failure what happened.
func (c *checker) prove(ctx context.Context, v *vhost, s *suspect, f *result.Failure) (bool, error) {
	if s.script == nil {
		return true, nil
	}
	play := newScript(v, s.headline)
	s.script(play)
	run := play.run(ctx)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if play.fellShort(&run) {
		c.note("not checked, since its scenario did not get that far: whether " + s.headline + v.suffix())
		return false, nil
	}
	if run.Failure == nil || s.shows != nil && !anyNote(run.History, s.shows) {
		return false, nil
	}
	r := c.results[s.rule]
	r.Frames, r.Digest = r.Frames+run.History.Frames, r.Digest+result.Digest(run.History.Hash())
	if f.Want, f.Got = run.Failure.Want, run.Failure.Got; f.Known {
		return true, nil
	}
	if last := play.Steps[len(play.Steps)-1]; last.Measure != nil {
		f.Want = last.Measure.Name + ": " + f.Want
	}
	for _, step := range play.Steps {
		f.Steps = append(f.Steps, file.StepLine(step))
	}
	content, err := file.Marshal(&play.Scenario)
	f.Scenario, f.Timeline = string(content), result.NewTimeline(run.History, run.Failure.Event, timelineEvents)
	return true, err
}

func (s *script) run(ctx context.Context) execute.Result {
	s.Profile = s.release.Name
	return execute.Run(ctx, simulated.New(simulated.Options{Profile: *s.release}), &s.Scenario, execute.Options{Notes: true})
}

// fellShort reports whether the run ended before the script's demands.
func (s *script) fellShort(run *execute.Result) bool {
	return run.Err != nil || run.Failure != nil && run.Failure.Step < s.demandsFrom
}

func anyNote(h *history.History, holds func(history.Note) bool) bool {
	return slices.ContainsFunc(h.Events, func(e history.Event) bool { return e.Note != nil && holds(*e.Note) })
}

func (c *checker) conclude() {
	if c.notes > mostNotes {
		c.run.Notes = append(c.run.Notes, "and "+english.Plural(c.notes-mostNotes, "more note", ""))
	}
	for _, r := range rules {
		if c.results[r] == nil {
			continue
		}
		c.run.Results = append(c.run.Results, *c.results[r])
		if more := c.unlisted[tally{r, false}] + c.unlisted[tally{r, true}]; more > 0 {
			c.run.Notes = append(c.run.Notes, fmt.Sprintf("%s lists only its first %d findings, and has up to %d more", r.id(), mostFindings, more))
		}
	}
}
