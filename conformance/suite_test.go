package conformance_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance"
)

// TestConformance judges the simulated reference broker, or the one at CONFORM_URL.
func TestConformance(t *testing.T) {
	options := conformance.Options{
		Level: os.Getenv("CONFORM_LEVEL"), Without: strings.Split(os.Getenv("CONFORM_WITHOUT"), ","), Known: os.Getenv("CONFORM_KNOWN"),
	}
	if url := os.Getenv("CONFORM_URL"); url != "" {
		options.URL, options.KnownDefects = func() string { return url }, true
	} else {
		// An example that adds specs cannot run by itself.
		ExampleSpecs()
	}
	conformance.Specs(options)
	RegisterFailHandler(Fail)
	RunSpecs(t, "conformance")
}
