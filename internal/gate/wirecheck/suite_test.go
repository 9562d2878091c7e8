package wirecheck_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestConduct(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "gate wirecheck")
}
