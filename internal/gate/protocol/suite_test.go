package protocol_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestProtocol(t *testing.T) {
	seeded.RunSpecs(t, "gate protocol")
}
