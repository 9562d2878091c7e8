package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestMutate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "mutate")
}

var _ = Describe("the mutation tool", func() {
	It("names each mutant by its function, and leaves notes alone", func() {
		const source = `package broker
func (q *queue) pop() {
	if q.size > 0 {
		q.size--
		q.size--
	}
	if q.full {
		q.noteFull()
	}
	q.tracing.popped = true
}`
		_, sites, err := instrument("queue.go", []byte(source), true, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(sites).To(ConsistOf(
			site{"queue.go", 3, "queue.pop", "never q.size > 0"}, site{"queue.go", 3, "queue.pop", "boundary of q.size > 0"},
			site{"queue.go", 4, "queue.pop", "without q.size--"}, site{"queue.go", 5, "queue.pop", "without q.size-- #2"}))
	})

	It("excuses only the survivors that the sorting does, and reads its own kills back", func() {
		totals, err := newTally("# note\na.go f\n\tlegal one\n\tinvisible two\n\ttellable three\n\tsetup gone\n")
		Expect(err).NotTo(HaveOccurred())
		var lines []string
		for change, v := range map[string]verdict{
			"one": differed, "two": differed, "three": survived, "four": unreached, "five": killedByScenario, "six": killedByFixedCase,
		} {
			lines = append(lines, totals.add(site{"a.go", 1, "f", change}, v))
		}
		Expect(totals.String()).To(And(
			ContainSubstring("of the 5 that a client could tell apart, the run kills 40.0%, and its generated scenarios alone 20.0%"),
			ContainSubstring("unsorted: a.go f: four"), ContainSubstring("listed as invisible: a.go f: two"), ContainSubstring("no longer a mutant: a.go f: gone")))

		output := filepath.Join(GinkgoT().TempDir(), "output")
		Expect(os.WriteFile(output, []byte(strings.Join(lines, "\n")+"\n"+totals.String()), 0o600)).To(Succeed())
		Expect(readKills(output)).To(Equal(map[string]verdict{"a.go f: five": killedByScenario, "a.go f: six": killedByFixedCase}))
	})

	It("can read the sorting in the repository", func() {
		Expect(newTally(survivors)).Error().NotTo(HaveOccurred())
	})
})
