package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
)

var _ = Describe("conform check", func() {
	const example = "../../examples/shop-definitions.json"
	var dir, out string
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		out = filepath.Join(dir, "out")
		GinkgoT().Setenv(urlVariable, "")
	})
	conform := func(ctx SpecContext, wantCode int, args ...string) string {
		GinkgoHelper()
		var output bytes.Buffer
		Expect(execute(ctx, append(args, "--out", out), &output, &output)).To(Equal(wantCode), "%s", &output)
		return output.String()
	}
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		return path
	}

	It("finds the example's six mistakes, each with a file that fails in a replay", func(ctx SpecContext) {
		Expect(conform(ctx, 1, "check", example)).To(And(ContainSubstring("6 failures with 6 causes"), ContainSubstring(`did you mean "shop.dead"?`)))
		run, err := result.Read(filepath.Join(out, "results.json"))
		Expect(err).NotTo(HaveOccurred())
		Expect(run.Topology.Marks).To(HaveLen(6))
		var names []string
		for _, m := range result.Members(run) {
			names = append(names, m.Name())
			conform(ctx, 1, "replay", filepath.Join(out, m.Failure.File))
		}
		Expect(names).To(ConsistOf("check/alternate-exchange-missing:unrouted", "check/dead-letter-exchange-missing:shop.daed", "check/dead-letter-loop:billing",
			"check/dead-letter-unroutable:shop.dead/shiping", "check/policy-shadowed:parked-size", "check/queue-expires-first:reminders")) //nolint:misspell // That is the mistake.
	})

	It("excuses what --known lists, and fails a line that no longer applies", func(ctx SpecContext) {
		known := "check/dead-letter-*:*\ncheck/alternate-exchange-missing:unrouted\ncheck/queue-expires-first:reminders # on purpose\n"
		Expect(conform(ctx, 1, "check", example, "--known", write("known", known))).To(ContainSubstring("1 failure with 1 cause"))
		known += "check/policy-shadowed\n"
		conform(ctx, 0, "check", example, "--known", write("known", known))
		Expect(conform(ctx, 1, "check", example, "--known", write("known", known+"check/refused\n"))).To(ContainSubstring("fixed check/refused"))
	})

	It("warns of what the next version refuses, and fails it under that profile", func(ctx SpecContext) {
		path := write("export", "\uFEFF\r\n"+`{"queues": [{"name": "q\u001b[2J", "durable": false}]}`)
		Expect(conform(ctx, 0, "check", path)).To(And(ContainSubstring("WARN check/refused-by-next-version"), Not(ContainSubstring("\x1b"))))
		conform(ctx, 1, "check", path, "--profile", "rabbitmq-4.3")
	})

	It("reads a scenario file", func(ctx SpecContext) {
		Expect(conform(ctx, 1, "check", "../../examples/late-retry.yaml")).To(ContainSubstring("FAIL check/mixed-ttls: retry"))
	})

	DescribeTable("refuses", func(ctx SpecContext, name, content, message string) {
		Expect(conform(ctx, 2, "check", write(name, content))).To(ContainSubstring(message))
	},
		Entry("an empty file", "a.json", "", "empty"),
		Entry("other JSON", "a", `{"name": "app"}`, "no definitions export"),
		Entry("other YAML", "a.yaml", "name: app", "not a scenario file"),
		Entry("a file that is cut short", "a.json", strings.Repeat(`{"queues": [`, 2), "line 1"),
	)
})
