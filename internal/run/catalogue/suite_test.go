package catalogue_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestCatalogue(t *testing.T) {
	seeded.RunSpecs(t, "catalogue")
}
