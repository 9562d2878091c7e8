package main

import (
	_ "embed"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
)

// verdict is what became of a mutant.
type verdict string

const (
	killedByScenario  verdict = "scenario"
	killedByFixedCase verdict = "fixed"
	// survived means that every case gave the same bytes at the same times as on the sound broker, and differed that some did not.
	survived  verdict = "survived"
	differed  verdict = "differed"
	unreached verdict = "unreached"
)

func (v verdict) isKill() bool { return v == killedByScenario || v == killedByFixedCase }

//go:embed survivors.txt
var survivors string

// The sorts of survivor, which survivors.txt defines. Only the first three excuse a mutant.
const (
	invisible = "invisible"
	legal     = "legal"
	setup     = "setup"
	tellable  = "tellable"
	unsorted  = "unsorted"
)

var sorts = []string{invisible, legal, setup, tellable, unsorted}

// tally counts the kills by their verdict, and the survivors by their sort.
type tally struct {
	sortOf map[string]string
	counts map[string]int
	// remarks are about lines that the sorting lacks, or should lose.
	remarks []string
	files   map[string]bool
}

// newTally reads a sorting: a line for each function, and below it an indented one for each survivor.
func newTally(sorting string) (*tally, error) {
	t, place := &tally{sortOf: map[string]string{}, counts: map[string]int{}, files: map[string]bool{}}, ""
	for line := range strings.Lines(sorting) {
		text := strings.TrimSpace(line)
		switch sort, change, _ := strings.Cut(text, " "); {
		case text == "" || text[0] == '#':
		case line[0] != '\t':
			place = text
		case slices.Contains(sorts, sort):
			t.sortOf[place+": "+change] = sort
		default:
			return nil, fmt.Errorf("survivors.txt: %q is none of %v", sort, sorts)
		}
	}
	return t, nil
}

// effort spends less on a mutant that is not expected to die. It is still tried, as a check of the sorting.
func (t *tally) effort(s site, most int) effort {
	const few = 10
	if sort, known := t.sortOf[s.key()]; known && sort != tellable {
		return effort{few, few}
	}
	return effort{most, math.MaxInt}
}

// add returns the mutant's line of the output.
func (t *tally) add(s site, v verdict) string {
	sort, listed := t.sortOf[s.key()]
	delete(t.sortOf, s.key())
	t.files[s.File] = true
	switch {
	case v.isKill() && listed:
		t.remarks = append(t.remarks, "killed, but listed as "+sort+": "+s.key())
	case !v.isKill() && !listed:
		sort, t.remarks = unsorted, append(t.remarks, "unsorted: "+s.key())
	case v == differed && sort == invisible:
		sort, t.remarks = unsorted, append(t.remarks, "changes what a client gets, but is listed as invisible: "+s.key())
	}
	if v.isKill() {
		t.counts[string(v)]++
		sort = "killed"
	} else {
		t.counts[sort]++
	}
	return fmt.Sprintf("%s\t%s\t%d\t%s", v, sort, s.Line, s.key())
}

// readKills reads the lines that [tally.add] gave in an earlier run, if there is one.
func readKills(path string) (map[string]verdict, error) {
	if path == "" {
		return nil, nil
	}
	output, err := os.ReadFile(path)
	kills := map[string]verdict{}
	for line := range strings.Lines(string(output)) {
		if fields := strings.SplitN(strings.TrimSpace(line), "\t", 4); len(fields) == 4 && verdict(fields[0]).isKill() {
			kills[fields[3]] = verdict(fields[0])
		}
	}
	return kills, err
}

func (t *tally) String() string {
	var out strings.Builder
	for _, remark := range t.remarks {
		fmt.Fprintln(&out, remark)
	}
	for _, key := range slices.Sorted(maps.Keys(t.sortOf)) {
		if file, _, _ := strings.Cut(key, " "); t.files[file] {
			fmt.Fprintln(&out, "listed, but no longer a mutant:", key)
		}
	}
	byScenario, byFixedCase := t.counts[string(killedByScenario)], t.counts[string(killedByFixedCase)]
	fmt.Fprintf(&out, "killed: %d by generated scenarios, and %d more by fixed cases\nsurvivors:", byScenario, byFixedCase)
	for _, sort := range sorts {
		fmt.Fprintf(&out, " %d %s", t.counts[sort], sort)
	}
	all := byScenario + byFixedCase + t.counts[tellable] + t.counts[unsorted]
	percent := func(n int) float64 { return 100 * float64(n) / float64(max(all, 1)) }
	fmt.Fprintf(&out, "\nof the %d that a client could tell apart, the run kills %.1f%%, and its generated scenarios alone %.1f%%\n",
		all, percent(byScenario+byFixedCase), percent(byScenario))
	return out.String()
}
