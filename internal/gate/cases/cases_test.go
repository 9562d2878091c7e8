package cases

import (
	"fmt"
	"testing"

	"github.com/cespare/xxhash/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/gate/drivers"
	"github.com/conform/conform/internal/gate/harness"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestCases(t *testing.T) {
	seeded.RunSpecs(t, "gate cases")
}

var _ = Describe("the catalogue", func() {
	hello := protocol.Hello{Styles: []protocol.Style{{Name: "only", Features: []string{protocol.ConfirmWait}, Recovery: map[string][]string{"all": {
		protocol.RestoresChannels, protocol.RestoresConsumers, protocol.RestoresTransientTopology, protocol.RestoresAllTopology,
	}}}}}
	examiner := &harness.Examiner{Drivers: &drivers.Pool{Hello: hello}}

	// asFile checks that the scenario is valid and survives being saved.
	asFile := func(id string, s *scenario.Scenario) string {
		GinkgoHelper()
		data, err := file.Marshal(s)
		Expect(err).NotTo(HaveOccurred(), id)
		read, err := file.Parse(id, data)
		Expect(err).NotTo(HaveOccurred(), id)
		Expect(examiner.Validate(read)).To(Succeed(), id)
		again, err := file.Marshal(read)
		Expect(err).NotTo(HaveOccurred(), id)
		Expect(string(again)).To(Equal(string(data)), id)
		return string(data)
	}

	It("has ids that are distinct, and rules that are sentences", func() {
		seen := map[string]bool{}
		for _, c := range Checks(nil) {
			Expect(seen).NotTo(HaveKey(c.ID))
			seen[c.ID] = true
			Expect(c.ID).To(MatchRegexp(`^gate(/[a-z0-9-]+)+$`))
			Expect(c.Rule).To(HaveSuffix("."))
			Expect(c.Source).NotTo(BeEmpty())
		}
	})

	It("has fixed cases that are all replayable files", func() {
		for _, f := range allFixed() {
			scenarios := f.scenariosFor(hello)
			Expect(scenarios).NotTo(BeEmpty(), f.id)
			for _, s := range scenarios {
				asFile(f.id, s)
			}
		}
	})

	It("generates one scenario from one seed, and another from another", func() {
		for _, f := range families() {
			distinct := map[string]bool{}
			for seed := range uint64(10) {
				env := check.Env{Seed: seed << 8}
				text := asFile(f.name, f.generate(hello, env)[0])
				Expect(asFile(f.name, f.generate(hello, env)[0])).To(Equal(text))
				distinct[text] = true
			}
			Expect(distinct).To(HaveLen(10), f.name)
		}
	})

	// Rapid does not promise that, so an upgrade of it must not change these cases unnoticed.
	It("generates what it always has for a seed", func() {
		digest := xxhash.New()
		for _, f := range families() {
			_, _ = digest.WriteString(asFile(f.name, f.generate(hello, check.Env{Seed: 256})[0]))
		}
		Expect(fmt.Sprintf("%016x", digest.Sum64())).To(Equal("120735936a0c5825"))
	})

	It("tries every way to confirm three publishes", func() {
		distinct := map[string]bool{}
		for _, order := range confirmOrders(3) {
			var text string
			for _, step := range order.steps {
				text += fmt.Sprint(*step.Server)
			}
			distinct[text] = true
		}
		// A first confirm leaves two publishes in 6 ways, one in 2 and none in 2. Two take 10 ways, and one takes 2.
		Expect(distinct).To(HaveLen(6*10 + 2*2 + 2))
	})
})
