package file_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestFile(t *testing.T) {
	seeded.RunSpecs(t, "file")
}
