package harness_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestExam(t *testing.T) {
	seeded.RunSpecs(t, "gate harness")
}
