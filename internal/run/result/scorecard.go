package result

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
)

// Support is how much of a feature a broker has.
type Support string

// The degrees of support.
const (
	// Supported means that no case about the feature failed, but for known defects of the broker's release.
	Supported Support = "supported"
	Partly    Support = "partly"
	// Missing means that the feature's probe found no sign of it.
	Missing Support = "missing"
)

// Feature is one row of the scorecard.
type Feature struct {
	Name    string  `json:"name"`
	Support Support `json:"support"`
	// Passed and Failed count the fixed cases about the feature, without its probe.
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	// Skipped counts the checks that were left out for lack of it.
	Skipped int `json:"skipped"`
	// Evidence is the id of the result that shows why it is not supported.
	Evidence string `json:"evidence,omitempty"`
}

const (
	probeFolder = "feature/"
	// MissingFeature is the check that a probe fails on a broker without its feature.
	MissingFeature = "missing"
)

// FoundLack reports whether the result is that of a probe which found its feature lacking.
func (r Result) FoundLack() bool { return r.Lacks != "" && r.ID == probeFolder+r.Lacks }

// scorecard has a row for each feature that a run with probes has judged, and for each broken prerequisite.
func scorecard(results []Result) (rows []Feature) {
	if !slices.ContainsFunc(results, func(r Result) bool { return strings.HasPrefix(r.ID, probeFolder) }) {
		return nil
	}
	general := generalAsides(results)
	for _, name := range feature.Names() {
		row, probed := Feature{Name: name, Support: Supported}, false
		for _, r := range results {
			switch {
			case r.ID == probeFolder+name:
				probed = judged(&r)
				if r.FoundLack() {
					row.Support, row.Evidence = Missing, r.ID
				}
			case r.Lacks == name:
				row.Skipped++
			case r.Feature != name || !judged(&r):
			case slices.ContainsFunc(r.Broken(), func(f Failure) bool { return f.Defect.ID == "" && (!f.Aside || !general[f.Check]) }):
				row.Failed, row.Evidence = row.Failed+1, cmp.Or(row.Evidence, r.ID)
			default:
				row.Passed++
			}
		}
		if row.Support == Missing && row.Passed > 0 || row.Support == Supported && row.Failed > 0 {
			row.Support = Partly
		}
		prerequisite := slices.Contains(feature.Prerequisites.Names(), name)
		if row.Support != Supported || !prerequisite && (probed || row.Passed > 0) {
			rows = append(rows, row)
		}
	}
	return rows
}

// generalAsides are the harmless differences that also show where no feature is in play, and so count against none.
func generalAsides(results []Result) map[string]bool {
	general := map[string]bool{}
	for _, r := range results {
		for _, f := range r.Failures {
			general[f.Check] = general[f.Check] || f.Aside && r.Feature == ""
		}
	}
	return general
}

// addLostFeatures makes a regression of each feature that the second run lacks though the first passed a check
// that needs it. Otherwise a broker could pass by no longer having what it is asked about.
func (c *Comparison) addLostFeatures() {
	lost := map[string]int{}
	for _, row := range c.Rows {
		if before, after := row.Cells[0], row.Cells[1]; judged(before) && len(before.Broken()) == 0 && after != nil {
			lost[after.Lacks]++
		}
	}
	for _, name := range feature.Names() {
		id := probeFolder + name
		if lost[name] > 0 && !slices.ContainsFunc(c.NewlyFailing, func(change Change) bool { return change.ID == id }) {
			message := fmt.Sprintf("the broker no longer has the feature %s, which %d of the ids that passed before need", name, lost[name])
			c.NewlyFailing = append(c.NewlyFailing, Change{id, Failure{Check: MissingFeature, Message: message, Count: 1}})
		}
	}
}
