package remote_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestRemote(t *testing.T) {
	seeded.RunSpecs(t, "remote")
}
