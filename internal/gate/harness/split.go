package harness

import (
	"slices"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
)

// SameWhenSplit is the check that a scenario fails only because the server's bytes come in pieces.
const SameWhenSplit = "same-when-split"

// splitBlame gives one name to whatever goes wrong only with split bytes. A parser that has lost its place may crash,
// hang, hang up or deliver rubbish, and which of those comes first is chance.
type splitBlame struct {
	// name is the check, with its style.
	name string
	// whole gives the failures of the same scenario without the split.
	whole func() []check.Failure
	// symptom is the check of the first finding that was renamed.
	symptom string
}

func (b *splitBlame) rename(findings []attempts.Finding) (renamed []attempts.Finding) {
	blamed := false
	for _, f := range findings {
		if !slices.ContainsFunc(b.whole(), func(also check.Failure) bool { return also.Check == f.Check }) {
			if blamed {
				continue
			}
			if blamed = true; b.symptom == "" {
				b.symptom = f.Check
			}
			f.Check, f.Aside = b.name, false
			f.Message = "the library goes wrong only if the server's bytes arrive in pieces\nThis time " + f.Message
		}
		renamed = append(renamed, f)
	}
	return renamed
}

// label lets a known-failures file that lists the symptom excuse the failure.
func (b *splitBlame) label(failures []check.Failure) {
	for i, f := range failures {
		if f.Check == b.name {
			failures[i].FormerCheck = b.symptom
		}
	}
}
