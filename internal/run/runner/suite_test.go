package runner_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestRunner(t *testing.T) {
	seeded.RunSpecs(t, "runner")
}
