package property_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestProperties(t *testing.T) {
	seeded.RunSpecs(t, "Properties")
}
