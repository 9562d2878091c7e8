package reports_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
)

func withGaps() *result.Run {
	run := &result.Run{Results: []result.Result{{ID: "scenario/ttl", Family: true, Cases: 1}}, States: &result.States{Reachable: 20, Unreached: []string{
		"acked/classic with died", "acked/classic with <b>", "expired/quorum", "expired/quorum with backlog",
	}}}
	result.Settle(run)
	return run
}

var _ = It("says what share of the states a run reached, and names the situations that it never did", func() {
	const line = "the scenarios reached 80% of 20 known states, and never expired/quorum"
	Expect(printed(withGaps())).To(ContainSubstring(line + "\n"))
	Expect(read(write(withGaps()), "summary.md")).To(ContainSubstring("the scenarios reached 80%"))
})
