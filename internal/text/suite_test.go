package text_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestText(t *testing.T) {
	seeded.RunSpecs(t, "text")
}
