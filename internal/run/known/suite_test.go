package known_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestKnown(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "known")
}
