package catalogue

import (
	"github.com/conform/conform/conformance/cases"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/run/check"
)

func fixedCases() (checks []check.Check) {
	for _, c := range cases.All() {
		checks = append(checks, defects.Labelling(c))
	}
	return checks
}
