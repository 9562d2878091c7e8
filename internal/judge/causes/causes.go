// Package causes groups a run's failures by the defect that probably explains them, and ranks the groups by harm.
//
// It knows no defect of any broker. [Observe] reduces a failure to a symptom, which is what differed, and its uses,
// which are what the client had asked for. Failures are grouped where one defect explains their symptoms and the
// uses that they share better than chance does. A symptom such as a changed body is never a side effect of another.
//
// [Assign] needs nothing but the results, so merged shards get the same causes as a whole run.
package causes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/result"
)

// Assign gives a run its causes, and each failure the id of its own.
func Assign(run *result.Run) { assign(run) }

// found is a cause with the group behind it.
type found struct {
	result.Cause
	*group
	// declared means that the failures name their cause themselves.
	declared bool
	// urgency orders causes of one severity. A proven loss, an outage or a broken prerequisite is 1, and a missing feature -1.
	urgency int
}

func assign(run *result.Run) []found {
	var declared, observed []result.Member
	for _, m := range result.Members(run) {
		if m.Failure.Observed.Symptom == "" {
			m.Failure.Observed = observeText(run, *m.Failure)
		}
		if declaredCause(m) != "" {
			declared = append(declared, m)
		} else {
			observed = append(observed, m)
		}
	}
	var all []found
	for _, g := range groupBy(declared, declaredCause) {
		all = append(all, describeDeclared(g, run))
	}
	// What is excused stays apart, or a new defect could pass for an old one in the report.
	for _, part := range groupBy(observed, func(m result.Member) string { return fmt.Sprint(m.Failure.Known) }) {
		for _, g := range groupsOf(part.members) {
			all = append(all, describe(g))
		}
	}
	slices.SortStableFunc(all, byHarm)
	run.Causes = make([]result.Cause, len(all))
	taken := map[string]int{}
	for i := range all {
		c := &all[i]
		if taken[c.ID]++; taken[c.ID] > 1 {
			c.ID += fmt.Sprint("~", taken[c.ID])
		}
		for _, m := range c.members {
			m.Failure.Cause, c.Failures = c.ID, append(c.Failures, m.Name())
		}
		run.Causes[i] = c.Cause
	}
	return all
}

// observeText serves a failure whose history is gone, such as one from the results file of an earlier release.
func observeText(run *result.Run, f result.Failure) result.Observation {
	if !run.Target.Client && slices.Contains([]string{"", "run", "replay"}, run.Command) {
		return Observe(f, nil, -1)
	}
	return ObserveClient(f)
}

// declaredCause is the id of a cause that needs no guessing, or "".
func declaredCause(m result.Member) string {
	switch {
	case m.Failure.Check == result.ListedButPassed:
		return result.ListedButPassed
	case strings.HasPrefix(m.Result.ID, "explore/"):
		return m.Result.ID
	case strings.HasPrefix(m.Result.ID, "check/"):
		return m.Result.ID + "/" + m.Failure.Check
	case m.Failure.Defect.ID != "":
		return "defect/" + m.Failure.Defect.ID
	case m.Failure.Check == result.MissingFeature && m.Result.FoundLack():
		return m.Result.ID
	}
	return ""
}

func describeDeclared(g *group, run *result.Run) found {
	c := describe(g)
	c.ID, c.declared = g.subject, true
	switch lead := g.members[0]; {
	case g.subject == result.ListedButPassed:
		c.Severity, c.Summary = result.Stale, "cases pass that the known-failures file lists"
	case strings.HasPrefix(g.subject, "explore/"), strings.HasPrefix(g.subject, "check/"):
		c.Summary = headline(lead)
	case lead.Failure.Defect.ID != "":
		c.Summary = lead.Failure.Defect.Summary
	case lead.Result.FoundLack():
		c.Severity, c.urgency = result.Behaviour, -1
		c.Summary, _, _ = strings.Cut(headline(lead), ": ")
		skipped := 0
		for _, r := range run.Results {
			if r.Lacks == lead.Result.Lacks && r.Status == result.Skipped {
				skipped++
			}
		}
		if skipped > 0 {
			c.Summary += ", which leaves out " + english.Plural(skipped, "case", "")
		}
		if slices.Contains(feature.Prerequisites.Names(), lead.Result.Lacks) {
			c.urgency = 1
		}
	}
	return c
}

// describe sorts a group's members, and names it after the worst symptom and the uses that all of them have.
func describe(g *group) found {
	counts := map[string]int{}
	for _, m := range g.members {
		counts[symptomOf(m)]++
	}
	worst := slices.MinFunc(g.members, func(a, b result.Member) int {
		return cmp.Or(cmp.Compare(a.Failure.Observed.Severity.Rank(), b.Failure.Observed.Severity.Rank()),
			cmp.Compare(kindOf(symptomOf(a)).severity.Rank(), kindOf(symptomOf(b)).severity.Rank()),
			cmp.Compare(counts[symptomOf(b)], counts[symptomOf(a)]), cmp.Compare(symptomOf(a), symptomOf(b)))
	})
	slices.SortFunc(g.members, func(a, b result.Member) int {
		return cmp.Or(slices.Compare(distance(a, worst), distance(b, worst)), cmp.Compare(a.Name(), b.Name()))
	})
	c := found{group: g, Cause: result.Cause{Severity: worst.Failure.Observed.Severity, Summary: phraseOf(symptomOf(worst))}}
	if name := kindName(symptomOf(worst)); kinds[name].severity == result.Loss || name == "died" || name == "hung" {
		c.urgency = 1
	}
	needs := g.needs(symptomOf(worst))
	if c.ID = symptomOf(worst); len(needs) > 0 && drifts(worst) {
		c.ID = needs[0]
	}
	switch {
	case c.Summary == "":
		c.Summary = headline(g.members[0])
	case kindName(c.ID) == "property" && 2*counts[c.ID] <= len(g.members):
		c.ID = "property/properties"
		c.Summary = phraseOf(c.ID) + with(needs)
	default:
		c.Summary += with(needs)
	}
	return c
}

// distance orders the members of a group by how well each shows the worst of it: first the small ones that have that
// symptom. Of two short ones, a scenario beats a fixed case, since its steps can be read and replayed.
func distance(m, worst result.Member) []int {
	const readable = 10
	rank := func(worse bool) int { return map[bool]int{true: 1}[worse] }
	f := m.Failure
	return []int{
		rank(f.Known), f.Observed.Severity.Rank(), rank(isLarge(m)), rank(symptomOf(m) != symptomOf(worst)), rank(f.Once),
		rank(len(f.Steps) > readable), rank(len(f.Steps) == 0), len(f.Steps), len(f.Observed.Uses),
	}
}

// impliedUses are those that a symptom cannot show without.
var impliedUses = map[string]string{"confirms": "confirm.select", "missing-return": "mandatory", "not-flagged": "second-delivery"}

// needs gives the few uses that tell most about a group, without those that the others or the symptom imply.
func (g *group) needs(symptom string) []string {
	// The fewer its failures are, the more of what they share is chance.
	most, core := min(1+len(g.alike()), 3), g.core()
	if isLarge(g.members[0]) && (len(g.members) == 1 || len(g.members) == 2 && g.members[0].Result.Family) {
		return nil
	}
	needs := slices.DeleteFunc(slices.Clone(core), func(name string) bool {
		implied := slices.ContainsFunc(core, func(other string) bool { return useNamed(other).kindOf == name })
		implied = implied || slices.Contains(strings.Split(symptom, "/"), name) || name == misread || name == Intermittent || impliedUses[symptom] == name
		return implied || weight(name) < common && name != quorumQueue || name == "refusal" && kindOf(symptom).reach != drift
	})
	return needs[:min(len(needs), most)]
}

func with(uses []string) string {
	phrases := make([]string, len(uses))
	for i, name := range uses {
		phrases[i] = useNamed(name).phrase
	}
	if len(phrases) == 0 {
		return ""
	}
	return ", with " + english.WordSeries(phrases, "and")
}

func headline(m result.Member) string {
	const longest = 160
	line, _, _ := strings.Cut(m.Failure.Message, "\n")
	if runes := []rune(line); len(runes) > longest {
		line = string(runes[:longest]) + "..."
	}
	return cmp.Or(line, m.Failure.Check)
}

// byHarm puts the worst first, and of two that are as bad the one with more failures.
func byHarm(a, b found) int {
	return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), b.urgency-a.urgency, len(b.members)-len(a.members), cmp.Compare(a.ID, b.ID))
}
