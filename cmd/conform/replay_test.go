package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/refbroker/brokertest"
	"github.com/conform/conform/scenarios"
)

var _ = Describe("conform replay", func() {
	var dir string
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		GinkgoT().Setenv(urlVariable, "")
	})
	replay := func(ctx SpecContext, wantCode int, args ...string) (stdout, stderr string) {
		GinkgoHelper()
		var out, errOut bytes.Buffer
		code := execute(ctx, append([]string{"replay", "--out", filepath.Join(dir, "out")}, args...), &out, &errOut)
		Expect(code).To(Equal(wantCode), "%s%s", &out, &errOut)
		return out.String(), errOut.String()
	}
	write := func(content string) string {
		path := filepath.Join(dir, "mine.yaml")
		Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		return path
	}
	const lostLetter = `version: 1
steps:
  - declare-queue: {queue: other}
  - declare-queue: {queue: work, args: {x-dead-letter-exchange: typo}}
  - publish: {key: work}
  - get: {queue: work, answer: reject}
  - expect: {queue: {name: work, ready: 1}}
`

	It("runs an experiment by name, with its figures and explanations in the terminal and the report", func(ctx SpecContext) {
		const why = "m2 in classic: due at 300 ms, held behind m1 until 3000 ms"
		stdout, _ := replay(ctx, 0, "experiment/ttl-behind-the-head")
		Expect(stdout).To(And(MatchRegexp(`classic queue +3000 ms`), ContainSubstring(why)))
		Expect(os.ReadFile(filepath.Join(dir, "out", "results.json"))).To(ContainSubstring(why))
	})

	It("takes a broker's settings from the file, or from --config", func(ctx SpecContext) {
		const heldDelivery = `version: 1
steps:
  - declare-queue: {queue: tasks}
  - consume: {queue: tasks}
  - publish: {key: tasks}
  - wait: 70s
  - expect: {method: {channel.close: {reply-code: 406}}}
`
		replay(ctx, 1, write(heldDelivery))
		replay(ctx, 0, write(heldDelivery+"config: {consumer_timeout: 5000}"))
		_, stderr := replay(ctx, 0, write(heldDelivery+"config: {consumer_timeout: 500000}"), "--config", temporaryFile([]byte("consumer_timeout = 5000\ndefault_user = app")))
		Expect(stderr).To(ContainSubstring("default_user has no effect on a scenario"))
		_, stderr = replay(ctx, 2, write(heldDelivery+"config: {consumer_timout: 5000}"))
		Expect(stderr).To(ContainSubstring(`did you mean "consumer_timeout"`))
	})

	DescribeTable("judges by the default queue type of the settings", func(ctx SpecContext, declare string) {
		// Only a quorum queue has a delivery limit.
		steps := `, steps: [` + declare + `, {publish: {key: q}}, {get: {queue: q, answer: reject-requeue}}, {get: {queue: q}}]}`
		replay(ctx, 0, write(`{version: 1, mode: lockstep, config: {default_queue_type: quorum}`+steps))
		replay(ctx, 0, write(`{version: 1, config: {default_queue_type: quorum}`+steps))
		replay(ctx, 1, write(`{version: 1`+steps))
	},
		Entry(nil, "{declare-queue: {queue: q, args: {x-delivery-limit: 0}}}"),
		Entry(nil, "{send: {method: {queue.declare: {queue: q, durable: true, arguments: {x-delivery-limit: 0}}}}}"),
	)

	It("runs one on a broker, and leaves nothing there", func(ctx SpecContext) {
		broker := brokertest.Start(GinkgoT())
		stdout, _ := replay(ctx, 0, "experiment/priority-behind-prefetch", "--url", broker.URL)
		Expect(stdout).To(MatchRegexp(`position at prefetch 20 +21`))
		Expect(broker.Queues()).To(BeEmpty())
	})

	It("lists the experiments", func(ctx SpecContext) {
		stdout, _ := replay(ctx, 0, "experiment/")
		Expect(strings.Count(stdout, "\n")).To(Equal(len(scenarios.Experiments())))
		Expect(stdout).To(MatchRegexp(`experiment/ttl-behind-the-head +A short TTL waits behind a long one.`))
	})

	It("explains a failure, and gives the command that repeats it", func(ctx SpecContext) {
		path := write(lostLetter)
		stdout, _ := replay(ctx, 1, path)
		Expect(stdout).To(And(ContainSubstring("dead-letter exchange does not exist"), ContainSubstring("conform replay "+path)))
	})

	It("saves a failure with what went wrong, which the Go program for it repeats", func(ctx SpecContext) {
		replay(ctx, 1, write(lostLetter))
		saved := filepath.Join(dir, "out", "failures", "replay-mine-expect-queue.yaml")
		Expect(os.ReadFile(saved)).To(HavePrefix("# failed expect/queue\n# want   \"work\" with 1 ready\n# got    "))
		program, _ := replay(ctx, 0, saved, "--emit", "go")
		Expect(program).To(ContainSubstring(`// want   "work" with 1 ready`))
	})

	It("follows the broker's profile without remark if the file names none", func(ctx SpecContext) {
		broker := brokertest.Start(GinkgoT(), brokertest.WithProfile("rabbitmq-3.13"))
		stdout, _ := replay(ctx, 0, write("version: 1\nsteps: [confirm]\n"), "--url", broker.URL)
		Expect(stdout).To(And(ContainSubstring("profile rabbitmq-3.13"), Not(ContainSubstring("note"))))
	})

	It("notes a step that passes for the wrong reason", func(ctx SpecContext) {
		stdout, _ := replay(ctx, 0, write("version: 1\nsteps:\n  - publish: {key: work}\n  - await-confirms\n"))
		Expect(stdout).To(ContainSubstring("note step 2 (await-confirms): channel 1 of main has no confirm step"))
	})

	It("prints an experiment with its comments, as a file that replays", func(ctx SpecContext) {
		content, _ := replay(ctx, 0, "Experiment/Queue-TTL", "--emit", "yaml")
		Expect(content).To(HavePrefix("# "))
		stdout, _ := replay(ctx, 0, write(content))
		Expect(stdout).To(MatchRegexp(`TTL 500 ms +500 ms`))
	})

	It("prints a Go program and nothing else, and writes no report", func(ctx SpecContext) {
		stdout, _ := replay(ctx, 0, write(lostLetter), "--emit", "go")
		Expect(stdout).To(And(HavePrefix("// This program"), ContainSubstring("\npackage main\n"), HaveSuffix("}\n")))
		Expect(filepath.Join(dir, "out")).NotTo(BeAnExistingFile())
	})

	DescribeTable("refuses in one line", func(ctx SpecContext, want string, args ...string) {
		stdout, stderr := replay(ctx, 2, args...)
		Expect(stdout).To(BeEmpty())
		Expect(stderr).To(ContainSubstring(want))
	},
		Entry(nil, `did you mean "queue-ttl"?`, "experiment/queue-tll"),
		Entry(nil, "missing.yaml", "missing.yaml"),
		Entry(nil, "name one scenario file"),
		Entry(nil, "choose from go, yaml", "experiment/queue-ttl", "--emit", "python"),
		Entry(nil, "--emit runs nothing", "experiment/queue-ttl", "--emit", "go", "--shrink"),
		Entry(nil, "cannot express step 10 (crash)", "experiment/crash-durability", "--emit", "go"),
	)
})
