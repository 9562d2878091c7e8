package catalogue_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
)

var _ = Describe("patterns", func() {
	checks := []check.Check{{ID: "scenario/ttl"}, {ID: "queue/get"}, {ID: "queue/get/quorum"}, {ID: "queue/get-empty"}}

	DescribeTable("select in order of id", func(patterns, want string) {
		selected, err := catalogue.Select(checks, strings.Fields(patterns))
		Expect(err).NotTo(HaveOccurred())
		Expect(catalogue.IDs(selected)).To(Equal(strings.Fields(want)))
	},
		Entry("everything by default", "", "queue/get queue/get-empty queue/get/quorum scenario/ttl"),
		Entry("by prefix, in any case", "Queue/ge", "queue/get queue/get-empty queue/get/quorum"),
		Entry("a whole id with its folder only", "queue/get", "queue/get queue/get/quorum"),
		Entry("by a glob that crosses slashes", "*quorum", "queue/get/quorum"),
		Entry("each check once", "scenario scenario/ttl", "scenario/ttl"),
	)

	DescribeTable("refuse", func(pattern, message string) {
		Expect(catalogue.Select(checks, []string{"queue", pattern})).Error().To(MatchError(message))
	},
		Entry("one that matches nothing", "senario", `no id matches "senario"; did you mean "scenario"?`),
		Entry("a broken glob", "queue/[", `"queue/[" is not a valid glob`),
	)
})
