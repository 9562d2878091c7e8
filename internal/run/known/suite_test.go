package known_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestKnown(t *testing.T) {
	seeded.RunSpecs(t, "known")
}
