//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
)

// shell is a user's terminal: a folder, with the binary that $CONFORM names on the PATH.
type shell struct{ dir, bin string }

func newShell() shell {
	s := shell{GinkgoT().TempDir(), GinkgoT().TempDir()}
	Expect(os.Getenv("CONFORM")).To(BeARegularFile(), "set CONFORM to the binary")
	Expect(os.Symlink(os.Getenv("CONFORM"), filepath.Join(s.bin, "conform"))).To(Succeed())
	return s
}

// fail runs a line that must find failures, and gives its output and those.
func (s shell) fail(ctx SpecContext, line, out string) (string, []result.Member) {
	GinkgoHelper()
	By(line)
	results := filepath.Join(s.dir, out, "results.json")
	Expect(os.RemoveAll(results)).To(Succeed())
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "PATH="+s.bin+":"+os.Getenv("PATH"))
	output, _ := cmd.CombinedOutput()
	Expect(cmd.ProcessState.ExitCode()).To(Equal(1), string(output))
	run, err := result.Read(results)
	Expect(err).NotTo(HaveOccurred())
	return string(output), result.Members(run)
}

var printedCommand = regexp.MustCompile(`(?m)^ +(replay|rerun) +(conform .*)$`)

// expectCommandsToRepeat pastes the first command of each kind that a line prints, and demands the failure that it stood beside.
func (s shell) expectCommandsToRepeat(ctx SpecContext, line string, kinds ...string) {
	GinkgoHelper()
	output, failures := s.fail(ctx, line+` --out "it's out"`, "it's out")
	var printed []string
	for _, match := range printedCommand.FindAllStringSubmatch(output, -1) {
		kind, command := match[1], match[2]
		if slices.Contains(printed, kind) {
			continue
		}
		printed = append(printed, kind)
		at := slices.IndexFunc(failures, func(m result.Member) bool { return m.Failure.Replay == command || m.Failure.Rerun == command })
		Expect(at).NotTo(BeNumerically("<", 0), "no failure has the command %s", command)
		again, repeated := s.fail(ctx, command, "conform-out")
		Expect(repeated).To(ContainElement(HaveField("Failure.Check", failures[at].Failure.Check)), again)
	}
	Expect(printed).To(ContainElements(kinds), output)
}

var _ = Describe("the printed commands, pasted as they stand,", func() {
	BeforeEach(func() { Expect(os.Getenv("RABBITMQ_URL")).NotTo(BeEmpty(), "set RABBITMQ_URL to a RabbitMQ 4.2.5") })

	It("repeat a fixed case on RabbitMQ", func(ctx SpecContext) {
		newShell().expectCommandsToRepeat(ctx, `conform run channel/error/long-multibyte-queue-name --url "$RABBITMQ_URL"`, "rerun")
	})

	It("repeat a generated case on RabbitMQ, with the options that made it fail", func(ctx SpecContext) {
		// Held to a later release, which adds a header to redeliveries, RabbitMQ fails for certain. The shard has no storms.
		line := `conform run scenario/requeue --url "$RABBITMQ_URL" --profile rabbitmq-4.3 --without ttl,max-length ` +
			`--seed 7 --cases 150 --shard 1/3 --jobs 2 --fail-fast --no-shrink`
		newShell().expectCommandsToRepeat(ctx, line, "replay", "rerun")
	})

	It("repeat a scenario file on RabbitMQ", func(ctx SpecContext) {
		s := newShell()
		const wrong = "version: 1\nsteps:\n- get: {queue: missing}\n"
		Expect(os.WriteFile(filepath.Join(s.dir, "my $bug.yaml"), []byte(wrong), 0o600)).To(Succeed())
		s.expectCommandsToRepeat(ctx, `conform replay 'my $bug.yaml' --url "$RABBITMQ_URL"`, "replay", "rerun")
	})

	It("repeat a failure of a client library", func(ctx SpecContext) {
		s := newShell()
		for _, name := range []string{"go.mod", "go.sum"} {
			content, err := os.ReadFile(filepath.Join("../..", name))
			Expect(err).NotTo(HaveOccurred())
			Expect(os.WriteFile(filepath.Join(s.dir, name), content, 0o600)).To(Succeed())
		}
		s.expectCommandsToRepeat(ctx, "conform gate gate/confirm/batch-after-gap --driver amqp091-go", "replay", "rerun")
		s.expectCommandsToRepeat(ctx, "conform gate gate/scenario/confirms --driver amqp091-go --seed 7 --fail-fast", "replay", "rerun")
	})
})
