package reports_test

import (
	"testing"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestReports(t *testing.T) {
	seeded.RunSpecs(t, "reports")
}
