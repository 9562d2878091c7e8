package execute_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestExecute(t *testing.T) {
	seeded.RunSpecs(t, "execute")
}
