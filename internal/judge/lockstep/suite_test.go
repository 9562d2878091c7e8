package lockstep_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestLockstep(t *testing.T) {
	seeded.RunSpecs(t, "lockstep")
}
