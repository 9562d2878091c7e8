package catalogue_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target/remote"
)

// firstDifference names the first event at which two histories part, or is empty.
func firstDifference(a, b *history.History) string {
	describe := func(h *history.History, i int) string {
		if i >= len(h.Events) {
			return "nothing more"
		}
		return h.Describe(i)
	}
	for i := range max(len(a.Events), len(b.Events)) {
		if first, second := describe(a, i), describe(b, i); first != second {
			return fmt.Sprintf("event %d was %q, and then %q", i, first, second)
		}
	}
	return ""
}

var _ = Describe("determinism", func() {
	It("holds for every check: a case run twice has the same events and the same hash", func(ctx context.Context) {
		const casesOfAFamily = 20
		env, err := runner.Connect(ctx, "", remote.Options{})
		Expect(err).NotTo(HaveOccurred())
		for _, c := range catalogue.All() {
			for env.Index = 0; env.Index == 0 || c.Family && env.Index < casesOfAFamily; env.Index++ {
				env.Seed, env.KeepHistory = runner.CaseSeed(1, c.ID, env.Index), true
				first, second := c.Run(ctx, env), c.Run(ctx, env)
				if first.Skipped != "" {
					continue
				}
				Expect(firstDifference(first.History, second.History)).To(BeEmpty(), "in %s, case %d", c.ID, env.Index)
				Expect(second.Hash).To(Equal(first.Hash), "in %s, case %d, bytes differ that no event shows", c.ID, env.Index)

				env.KeepHistory = false
				Expect(c.Run(ctx, env).Hash).To(Equal(first.Hash), "in %s, case %d, keeping the history changes it", c.ID, env.Index)
			}
		}
	})

	It("would name the first event that differs", func() {
		histories := [2]history.History{}
		for i := range histories {
			histories[i].AddConn(0, "worker")
			histories[i].Add(history.Event{At: time.Duration(i+1) * time.Second, Kind: history.Lost, Conn: 1})
		}
		Expect(firstDifference(&histories[0], &histories[1])).To(Equal(`event 1 was "1s worker lost", and then "2s worker lost"`))
	})
})
