package family_test

import (
	"context"
	"flag"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/testkit"
)

var stalls = flag.Int("stalls", 30, "how many cases of each family meet a stall")

var _ = Describe("a sound broker that is slow once", func() {
	lengths := []time.Duration{100 * time.Millisecond, 700 * time.Millisecond, 4 * time.Second, 13 * time.Second, 18 * time.Second}

	for _, c := range family.Checks() {
		It("fails no case of "+c.ID+", and seldom gets a warning", func() {
			var failures, warnings []string
			for index := range *stalls {
				nth, length := 8+index*7%90, lengths[index%len(lengths)]
				outcome := runCase(c, testkit.Env(testkit.Stalling(untouched, nth, length)), index)
				for _, f := range outcome.Failures {
					failures = append(failures, fmt.Sprintf("case %d, %v at write %d: %s: %s", index, length, nth, f.Check, f.Message))
				}
				for _, f := range outcome.Warnings {
					warnings = append(warnings, fmt.Sprintf("case %d, %v at write %d: %s: %s", index, length, nth, f.Check, f.Message))
				}
			}
			Expect(failures).To(BeEmpty())
			Expect(len(warnings)).To(BeNumerically("<=", *stalls/10), "%q", warnings)
		})
	}

	It("has not yet passed a case about timers", func(ctx context.Context) {
		const firstCount = 13
		run := func(arguments string) []string {
			s := testkit.Parse("steps: [declare-queue: {queue: q, args: {" + arguments + "}}, publish: {key: q}, expect: {queue: {name: q}}]")
			outcome := family.Run(ctx, testkit.Env(testkit.Stalling(untouched, firstCount, time.Second)), s)
			Expect(outcome.Failures).To(BeEmpty())
			return outcome.Marks
		}
		Expect(run("x-message-ttl: 200")).To(ConsistOf(attempts.MarkRetried, attempts.MarkTooSlow))
		Expect(run("")).To(BeEmpty())
	})
})

var _ = It("judges a broker that is 80 ms away, mostly at the first attempt", func() {
	const cases = 9
	retried := 0
	for _, c := range family.Checks() {
		retried += marksOf(c, testkit.Env(testkit.Distant(untouched, 80*time.Millisecond)), cases)[attempts.MarkRetried]
	}
	Expect(retried).To(BeNumerically("<=", cases*len(family.Checks())/20))
})
