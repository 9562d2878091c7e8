package storm_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestStorms(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Storms")
}
