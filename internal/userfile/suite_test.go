package userfile_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestUserFile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "userfile")
}
