package causes_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestCauses(t *testing.T) {
	seeded.RunSpecs(t, "causes")
}
