package result_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestResult(t *testing.T) {
	seeded.RunSpecs(t, "result")
}
