package conformance_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance"
	"github.com/conform/conform/internal/target/remote"
)

// TestConformance judges the simulated reference broker, or the one at CONFORM_URL.
func TestConformance(t *testing.T) {
	options := conformance.Options{
		Level: os.Getenv("CONFORM_LEVEL"), Without: strings.Split(os.Getenv("CONFORM_WITHOUT"), ","), Known: os.Getenv("CONFORM_KNOWN"),
	}
	if url := os.Getenv("CONFORM_URL"); url != "" {
		broker, err := remote.Connect(context.Background(), url, remote.Options{})
		if err != nil {
			t.Fatal(err)
		}
		options.URL = func() string { return url }
		if options.Known == "" {
			options.Known = shippedList(broker.Info().Product, broker.Info().Version)
		}
	} else {
		// An example that adds specs cannot run by itself.
		ExampleSpecs()
	}
	conformance.Specs(options)
	RegisterFailHandler(Fail)
	RunSpecs(t, "conformance")
}

// shippedList is the known-failures file for this very release, if there is one.
func shippedList(product, version string) string {
	files, _ := filepath.Glob("known/*.txt")
	for _, file := range files {
		if filepath.Base(file) == strings.ToLower(product+"-"+version+".txt") {
			return file
		}
	}
	return ""
}
