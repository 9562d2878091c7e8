package wirecheck_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestConduct(t *testing.T) {
	seeded.RunSpecs(t, "gate wirecheck")
}
