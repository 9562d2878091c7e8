package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Merge joins the shards among the runs, and returns whole runs in the order in which they first appear.
// A missing or doubled shard is an error.
func Merge(runs []*Run) ([]*Run, error) {
	var groups [][]*Run
	for _, run := range runs {
		at := slices.IndexFunc(groups, func(group []*Run) bool {
			return run.Shard.Count > 0 && slices.Equal(identity(group[0]), identity(run))
		})
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], run)
	}
	whole := make([]*Run, len(groups))
	for i, group := range groups {
		if group[0].Shard.Count == 0 {
			whole[i] = group[0]
			continue
		}
		slices.SortFunc(group, func(a, b *Run) int { return a.Shard.Index - b.Shard.Index })
		if err := checkComplete(group, runs); err != nil {
			return nil, err
		}
		whole[i] = join(group)
	}
	return whole, nil
}

// identity is what the shards of one run have in common. Each may have had a broker of its own, so not the address.
func identity(run *Run) []string {
	o := run.Options
	return []string{
		"the target " + run.Target.Name(), "the profile " + run.Target.Profile, fmt.Sprint("the seed ", run.Seed),
		fmt.Sprint(run.Shard.Count, " shards"), "conform " + run.Conform, fmt.Sprintf("the patterns %q", o.Patterns),
		"the level " + o.Level, fmt.Sprintf("--without %q", o.Without), fmt.Sprintf("--skip %q", o.Skip),
		fmt.Sprint("--cases ", o.Cases), "--duration " + o.Duration, fmt.Sprint("--candidates ", max(o.Candidates, 1)),
	}
}

func checkComplete(shards, all []*Run) error {
	first, present := shards[0], map[int]bool{}
	for _, shard := range shards {
		if present[shard.Shard.Index] {
			return fmt.Errorf("shard %v of the run on %s is given twice", shard.Shard, first.Target.Name())
		}
		present[shard.Shard.Index] = true
	}
	for index := 1; index <= first.Shard.Count; index++ {
		if !present[index] {
			return fmt.Errorf("shard %d/%d of the run on %s is missing (%d of %d given)%s",
				index, first.Shard.Count, first.Target.Name(), len(shards), first.Shard.Count, nearMiss(first, index, all))
		}
	}
	return nil
}

// nearMiss explains why a shard of the right number did not count.
func nearMiss(first *Run, index int, all []*Run) string {
	for _, other := range all {
		for i, trait := range identity(other) {
			if wanted := identity(first)[i]; other.Shard.Index == index && trait != wanted {
				return fmt.Sprintf("; the shard %v that was given has %s, not %s", other.Shard, trait, wanted)
			}
		}
	}
	return ""
}

func join(shards []*Run) *Run {
	run := *shards[0]
	run.Shard, run.Stopped, run.Problems, run.Notes, run.Results = Shard{}, "", nil, nil, nil
	at := map[string]int{}
	var stops []string
	for _, shard := range shards {
		run.WallSeconds = max(run.WallSeconds, shard.WallSeconds)
		if shard.Started.Before(run.Started) {
			run.Started = shard.Started
		}
		run.Withheld, run.States = cmp.Or(run.Withheld, shard.Withheld), joinStates(run.States, shard.States)
		if shard.Stopped != "" {
			stops = append(stops, fmt.Sprintf("shard %v: %s", shard.Shard, shard.Stopped))
		}
		run.Problems, run.Notes = union(run.Problems, shard.Problems), union(run.Notes, shard.Notes)
		for _, part := range shard.Results {
			if _, seen := at[part.ID]; !seen {
				at[part.ID] = len(run.Results)
				run.Results = append(run.Results, Result{ID: part.ID, Level: part.Level, Rule: part.Rule, Source: part.Source, Family: part.Family})
			}
			add(&run.Results[at[part.ID]], part)
		}
	}
	run.Stopped = strings.Join(stops, "; ")
	Settle(&run)
	return &run
}

func union(a, b []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(a, b), func(line string) bool {
		doubled := seen[line]
		seen[line] = true
		return doubled
	})
}

func add(sum *Result, part Result) {
	if part.Inconclusive > 0 && sum.Inconclusive == 0 {
		sum.Reason = ""
	}
	sum.Reason = cmp.Or(sum.Reason, part.Reason)
	sum.Feature, sum.Lacks = part.Feature, cmp.Or(sum.Lacks, part.Lacks)
	sum.Cases += part.Cases
	sum.Inconclusive += part.Inconclusive
	sum.Frames += part.Frames
	sum.WallSeconds = Seconds(sum.WallSeconds + part.WallSeconds)
	sum.VirtualSeconds = Seconds(sum.VirtualSeconds + part.VirtualSeconds)
	sum.Digest += part.Digest
	sum.Figures = append(sum.Figures, part.Figures...)
	sum.Explanations = append(sum.Explanations, part.Explanations...)
	sum.Timeline = cmp.Or(sum.Timeline, part.Timeline)
	sum.Failures, sum.Warnings = lowest(sum.Failures, part.Failures), lowest(sum.Warnings, part.Warnings)
	for mark, count := range part.Marks {
		if sum.Marks == nil {
			sum.Marks = map[string]int{}
		}
		sum.Marks[mark] += count
	}
}

// lowest keeps the failure that precedes the others of its check, with the counts added up.
func lowest(a, b []Failure) []Failure {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, byCheck)
	var kept []Failure
	for _, failure := range all {
		if last := len(kept) - 1; last >= 0 && kept[last].Check == failure.Check {
			count := kept[last].Count + failure.Count
			if failure.Precedes(kept[last]) {
				kept[last] = failure
			}
			kept[last].Count = count
		} else {
			kept = append(kept, failure)
		}
	}
	return kept
}

// Seconds rounds to the microsecond, so that sums do not depend on their order.
func Seconds(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }
