package broker_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestBroker(t *testing.T) {
	seeded.RunSpecs(t, "broker")
}
