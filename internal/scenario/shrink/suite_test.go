package shrink_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestShrink(t *testing.T) {
	seeded.RunSpecs(t, "shrink")
}
