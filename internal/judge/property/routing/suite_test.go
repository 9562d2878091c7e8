package routing_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestLayout(t *testing.T) {
	seeded.RunSpecs(t, "Layout")
}
