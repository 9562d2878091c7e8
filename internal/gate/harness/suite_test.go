package harness_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestExam(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "gate harness")
}
