package main

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestCommand(t *testing.T) {
	seeded.RunSpecs(t, "conform")
}
