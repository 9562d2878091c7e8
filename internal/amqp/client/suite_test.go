package client_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestClient(t *testing.T) {
	seeded.RunSpecs(t, "client")
}
