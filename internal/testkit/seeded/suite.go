package seeded

import (
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// RunSpecs runs a package's Ginkgo specs, in the same order every time. It leaves out those labelled "long" unless
// -ginkgo.label-filter or -ginkgo.focus makes another choice.
func RunSpecs(t *testing.T, name string) {
	gomega.RegisterFailHandler(ginkgo.Fail)
	suite, reporter := ginkgo.GinkgoConfiguration()
	if suite.LabelFilter == "" && len(suite.FocusStrings) == 0 {
		suite.LabelFilter = "!long"
	}
	suite.RandomSeed = 1
	ginkgo.RunSpecs(t, name, suite, reporter)
}
