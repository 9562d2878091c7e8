package generate_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestGenerate(t *testing.T) {
	seeded.RunSpecs(t, "generate")
}
