package bound_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestBound(t *testing.T) {
	seeded.RunSpecs(t, "Bound")
}
