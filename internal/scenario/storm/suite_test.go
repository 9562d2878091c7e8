package storm_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestStorms(t *testing.T) {
	seeded.RunSpecs(t, "Storms")
}
