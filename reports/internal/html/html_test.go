package html

import (
	"regexp"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestHTML(t *testing.T) {
	seeded.RunSpecs(t, "html")
}

// The files share one scope, in which a second function of a name replaces the first without a word.
var _ = It("declares each function of the script once", func() {
	declared := map[string]int{}
	for _, function := range regexp.MustCompile(`(?m)^function \w+`).FindAllString(string(bundle("*.js")), -1) {
		declared[function]++
	}
	Expect(declared).To(HaveEach(1))
})
