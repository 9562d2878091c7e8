package wire_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestWire(t *testing.T) {
	seeded.RunSpecs(t, "wire")
}
