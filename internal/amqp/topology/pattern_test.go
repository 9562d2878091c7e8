package topology_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestTopology(t *testing.T) {
	seeded.RunSpecs(t, "topology")
}

var _ = Describe("a pattern", func() {
	DescribeTable("matches as PCRE does", func(source, matching, other string) {
		pattern, err := topology.CompilePattern(source)
		Expect(err).NotTo(HaveOccurred())
		Expect(pattern.MatchString(matching)).To(BeTrue())
		Expect(pattern.MatchString(other)).To(BeFalse())
	},
		Entry("anywhere in the name", `retry`, "a.retry.b", "a.b"),
		Entry("with alternatives after an anchor", `^a|b`, "xb", "xa"),
		Entry("with a negative lookahead", `^(?!amq\.).*`, "my.amq.q", "amq.gen"),
		Entry("with alternatives inside it", `^(?!amq\.|(tmp|x)\)[)])`, "tmp", "tmp))"),
		Entry("with several lookaheads", `^(?=.*z)(?!ab)a`, "az", "abz"),
		Entry("with the rest anchored too", `^(?!x)b`, "b", "ab"),
		Entry("with a lookahead in one alternative", `^(?!a)b|c`, "ac", "ab"),
		Entry("with a lookahead further on", `^a(?!b)`, "ac", "ab"),
		Entry("with a lookbehind", `^q.*(?<!\.dlq)$`, "q.dlq.a", "q.a.dlq"),
		Entry("with one inside another, and a flag", `(?i)(?<=a(?!c).)c`, "ABC", "acc"),
		Entry("with a lookahead at each character", `^(?:(?!dl).)*$`, "dxl", "xdlx"),
		Entry("with their signs escaped or in a class", `^[(?!]\(?=(?!b)`, "!=a", "!=b"),
		Entry("at once where backtracking would never end", `^(?=a)(a+)+$`, "aa", strings.Repeat("a", 254)+"b"),
	)

	DescribeTable("is refused rather than misread", func(source string) {
		_, err := topology.CompilePattern(source)
		Expect(err).To(HaveOccurred())
	},
		Entry("with a lookahead that never ends", `^(?!a`),
		Entry("with a back reference", `(a)\1`),
	)
})
