package appcheck_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestLedger(t *testing.T) {
	seeded.RunSpecs(t, "gate appcheck")
}
