package conformance_test

import (
	. "github.com/onsi/ginkgo/v2"

	"github.com/conform/conform/conformance"
	"github.com/conform/conform/refbroker/brokertest"
)

// A broker of your own takes the place of brokertest here.
func ExampleSpecs() {
	Describe("my broker", func() {
		var url string
		BeforeEach(func() { url = brokertest.Start(GinkgoT()).URL })

		conformance.Specs(conformance.Options{
			URL:      func() string { return url },
			Patterns: []string{"queue/purge"},
			Level:    "spec",
			Without:  []string{"tx"},
		})
	})
}
