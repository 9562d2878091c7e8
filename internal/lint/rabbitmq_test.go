//go:build integration

package lint_test

import (
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/lint"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/testkit"
)

func outcomeOf(run execute.Result) string {
	switch {
	case run.Err != nil:
		return run.Err.Error()
	case run.Failure == nil:
		return "a pass"
	}
	return fmt.Sprintf("%s at step %d", run.Failure.Check, run.Failure.Step)
}

var _ = It("saves scenarios that end on RabbitMQ as in simulation, also when mended", func(ctx SpecContext) {
	on, err := remote.Connect(ctx, os.Getenv("RABBITMQ_URL"), remote.Options{Management: os.Getenv("RABBITMQ_MANAGEMENT_URL")})
	Expect(err).NotTo(HaveOccurred())
	var all []*scenario.Scenario
	for _, s := range samples {
		all = append(all, scenariosOf(testkit.Must(checkWith(lint.Options{Profile: on.Info().Profile}, s.content)))...)
	}
	for _, m := range mends {
		all = append(all, m.scenario())
	}
	var group errgroup.Group
	group.SetLimit(8)
	differences, tried := make([]string, len(all)), 0
	for i, s := range all {
		if s.Profile != on.Info().Profile.Name {
			continue
		}
		tried++
		group.Go(func() error {
			want, got := outcomeOf(simulate(s)), ""
			// As in a replay, a busy machine gets more time.
			for _, scale := range []int{1, 3, 10} {
				if got = outcomeOf(execute.Run(ctx, on, s, execute.Options{Scale: scale, Patience: scale})); got == want {
					return nil
				}
			}
			differences[i] = fmt.Sprintf("%s: wanted %s, got %s", s.About, want, got)
			return nil
		})
	}
	Expect(group.Wait()).To(Succeed())
	Expect(differences).To(HaveEach(BeEmpty()))
	AddReportEntry("scenarios", tried)
})
