package scenario_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestScenario(t *testing.T) {
	seeded.RunSpecs(t, "scenario")
}
