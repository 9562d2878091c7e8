package property_test

import (
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/judge/property"
)

// fork is a story with two endings: a legal one, and one that breaks the check.
type fork struct {
	check, about string
	tell         func(*story)
}

var forks = slices.Concat(channelForks, routingForks, confirmForks, lossForks, requeueForks, consumerForks, limitForks, deadLetterForks)

func (f fork) told(broken bool) *story {
	s := newStory(broken)
	f.tell(s)
	return s
}

var _ = Describe("each property", func() {
	for _, f := range forks {
		It(f.check+" fails when "+f.about+", and holds otherwise", func() {
			Expect(f.told(false).verdict().Violations).To(BeEmpty())

			s := f.told(true)
			violations := s.verdict().Violations
			var found property.Violation
			Expect(violations).To(ContainElement(HaveField("Check", f.check), &found))
			Expect([]string{found.Message, found.Want, found.Got}).NotTo(ContainElement(BeEmpty()))
			Expect(found.Event).To(And(BeNumerically(">", 0), BeNumerically("<", len(s.Events))))
			Expect(found.Timing).To(BeFalse())
		})
	}

	It("has a story that breaks it, and a line in the manual", func() {
		manual, err := os.ReadFile("../../../docs/checks.md")
		Expect(err).NotTo(HaveOccurred())
		for _, p := range property.All() {
			breaks := func(f fork) bool { return strings.HasPrefix(f.check+"/", p.Name+"/") }
			Expect(slices.ContainsFunc(forks, breaks)).To(BeTrue(), p.Name)
			Expect(string(manual)).To(ContainSubstring("| `%s` | %s | %s |", p.Name, p.Level, p.Rule))
		}
	})

	It("holds on every prefix of a legal story, on either clock", func() {
		for _, f := range forks {
			run := f.told(false).Run
			for events := run.Events; len(events) > 0; events = events[:len(events)-1] {
				run.Events, run.Virtual = events, len(events)%2 == 0
				Expect(property.Judge(run).Violations).To(BeEmpty(), "%s, up to event %d", f.about, len(events))
			}
		}
	})
})
