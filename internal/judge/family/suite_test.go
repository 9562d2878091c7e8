package family_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestFamily(t *testing.T) {
	seeded.RunSpecs(t, "family")
}
