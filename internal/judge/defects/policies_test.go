package defects_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/testkit"
)

var _ = Describe("the reproducer of a defect that takes a policy", func() {
	for _, d := range []*defects.Defect{defects.LimitBeforeOverflow, defects.RefusalOutlivesOverflow, defects.RefusalOutlivesLimit} {
		It("meets the trigger of "+d.ID+" alone", func(ctx context.Context) {
			s := testkit.Must(file.Parse(d.ID, testkit.Must(os.ReadFile("testdata/"+d.ID+".yaml"))))
			var met []string
			for _, event := range execute.Run(ctx, testkit.Reference, s, execute.Options{Notes: true}).History.Events {
				if event.Kind == history.Inside && event.Note.Kind == history.Triggered {
					met = append(met, event.Note.Reason)
				}
			}
			Expect(met).To(ConsistOf(d.ID))
		})
	}
})
