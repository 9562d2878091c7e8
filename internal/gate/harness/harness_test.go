package harness_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/gate/cases"
	"github.com/conform/conform/internal/gate/drivers"
	"github.com/conform/conform/internal/gate/harness"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/fault"
)

// Bugs are planted by this program itself, which then stands in front of the real driver and rewrites its lines.
const plantArgument = "plant"

// struckVariable, if set, names a folder that the bug creates when it strikes. It strikes no more after that.
const struckVariable = "CONFORM_TEST_STRUCK"

func mayStrike() bool {
	path := os.Getenv(struckVariable)
	return path == "" || os.Mkdir(path, 0o700) == nil
}

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == plantArgument {
		os.Exit(plant(os.Args[2], regexp.MustCompile(os.Args[3]), os.Args[4]))
	}
	if len(os.Args) == 4 && os.Args[1] == faultArgument {
		os.Exit(withFault(os.Args[2], os.Args[3]))
	}
	os.Exit(m.Run())
}

func plant(program string, pattern *regexp.Regexp, replacement string) int {
	real := exec.Command(program)
	real.Stdin = os.Stdin
	output, err := real.StdoutPipe()
	if err != nil || real.Start() != nil {
		return 1
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch line := lines.Text(); {
		case !pattern.MatchString(line) || !mayStrike():
			fmt.Println(line)
		case replacement == "crash":
			fmt.Fprintln(os.Stderr, "noise\npanic: planted\n\tat some frame")
			return 3
		case replacement == "time out":
			time.Sleep(3200 * time.Millisecond)
			fmt.Println(pattern.ReplaceAllString(line, `"error":{"text":"timed out"}`))
		case replacement == "hang":
			_, _ = io.Copy(io.Discard, output)
		default:
			fmt.Println(pattern.ReplaceAllString(line, replacement))
		}
	}
	return 0
}

var goDriver drivers.Command

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	goDriver, err = drivers.Prepare(ctx, "amqp091-go", "", GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
})

func examinerOf(command drivers.Command) *harness.Examiner {
	GinkgoHelper()
	pool, err := drivers.NewPool(context.Background(), command, 4)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(pool.Close)
	return &harness.Examiner{Drivers: pool}
}

func planted(pattern, replacement string) *harness.Examiner {
	return examinerOf(drivers.Command{Args: []string{os.Args[0], plantArgument, goDriver.Args[0], pattern, replacement}})
}

func run(examiner *harness.Examiner, id string, index int) check.Outcome {
	GinkgoHelper()
	for _, c := range cases.Checks(examiner) {
		if c.ID == "gate/"+id {
			return c.Run(context.Background(), check.Env{Profile: profile.Default(), Seed: uint64(index) * 2, Index: index})
		}
	}
	Fail("no such check: " + id)
	return check.Outcome{}
}

func checksOf(outcome check.Outcome) (names []string) {
	for _, failure := range outcome.Failures {
		names = append(names, failure.Check)
	}
	return names
}

func parse(steps string) *scenario.Scenario {
	GinkgoHelper()
	s, err := file.Parse("test.yaml", []byte("version: 1\n"+steps))
	Expect(err).NotTo(HaveOccurred())
	return s
}

var _ = Describe("the examiner, with amqp091-go", func() {
	It("passes what the library does right, in one process", func() {
		examiner := examinerOf(goDriver)
		Expect(examiner.Drivers.Hello.Version).To(MatchRegexp(`^1\.\d+\.\d+$`))
		for _, id := range []string{
			"settle/get/socket-ends", "settle/mixed-publishes/channel-closes", "settle/channel-close/blocked", "confirm/batched", "error/handshake/open",
			"receive/uint32", "send/properties", "framing/interleaved-channels", "handles/reused-number/close", "notice/cancel", "recovery/server-forgets",
		} {
			outcome := run(examiner, id, 0)
			Expect(checksOf(outcome)).To(BeEmpty(), id)
			Expect(outcome.Skipped+outcome.Inconclusive).To(BeEmpty(), id)
			Expect(outcome.Frames).To(BeNumerically(">", 5), id)
		}
		process, err := examiner.Drivers.Lend(context.Background(), false)
		Expect(err).NotTo(HaveOccurred())
		defer examiner.Drivers.Return(process, true)
		Expect(process.Cases).To(BeNumerically(">", 1))
	})

	It("skips what the library cannot do", func() {
		examiner := examinerOf(goDriver)
		Expect(run(examiner, "confirm/wait", 0).Skipped).To(ContainSubstring("confirm-wait"))
		Expect(run(examiner, "range/priority", 0).Skipped).To(ContainSubstring("cannot express"))
	})

	It("reaches the hard states in generated scenarios", func() {
		examiner := examinerOf(goDriver)
		var marks []string
		for index := range 8 {
			for _, family := range []string{"confirms", "disruption", "handles"} {
				marks = append(marks, run(examiner, "scenario/"+family, index).Marks...)
			}
		}
		Expect(marks).To(ContainElements("confirm out of order", "socket ended during a call", "call on a dead handle", "calls overlapped"))
	})

	DescribeTable("catches a planted bug",
		func(id, pattern, replacement, name string) {
			Expect(checksOf(run(planted(pattern, replacement), id, 0))).To(ConsistOf(name))
		},
		Entry("a close that never settles", "settle/channel-close/blocked", `^\{"error".*`, "", "call-settles/channel.close"),
		Entry("a wrong sign", "receive/int64", `"int64":"-`, `"int64":"`, "event-as-sent/basic.deliver/Consume/headers/int64"),
		Entry("a fixed error code", "error/handshake/open", `"code":530`, `"code":403`, "error-as-sent/connection.open"),
		Entry("a return reported twice", "confirm/returned", `.*"event":"basic.return".*`, "$0\n$0", "event-once/basic.return/NotifyReturn"),
		Entry("a lost cancel", "notice/cancel", `.*"event":"basic.cancel".*`, "", "event-arrives/basic.cancel/NotifyCancel"),
		Entry("stray output", "notice/blocked", `.*"event":"connection.blocked".*`, "blocked!", "driver-protocol"),
		Entry("a hang", "notice/blocked", `"event":"connection.blocked"`, "hang", "driver-answers"),
	)

	// onlyOnce has the bug in the first process that meets it, and in no later one.
	onlyOnce := func(pattern, replacement string) *harness.Examiner {
		GinkgoT().Setenv(struckVariable, filepath.Join(GinkgoT().TempDir(), "struck"))
		return planted(pattern, replacement)
	}

	It("fails a bug that strikes once, and says that it did not repeat", func() {
		outcome := run(onlyOnce(`"int64":"-`, `"int64":"`), "receive/int64", 0)
		Expect(outcome.Failures).To(ConsistOf(And(HaveField("Once", true), HaveField("History.Events", Not(BeEmpty())))))
	})

	It("only warns of a call that fails once in a step slow enough for the library's own timeout", func() {
		const reply = `"result":\{"consumer-count[^}]*\}`
		outcome := run(onlyOnce(reply, "time out"), "send/bool", 0)
		Expect(outcome).To(And(HaveField("Failures", BeEmpty()), HaveField("Inconclusive", ""), HaveField("Marks", ContainElement(attempts.MarkTooSlow))))
		Expect(outcome.Warnings).To(ConsistOf(HaveField("Check", "call-succeeds/queue.declare")))

		By("failing the same error if it comes at once")
		Expect(checksOf(run(onlyOnce(reply, `"error":{"text":"timed out"}`), "send/bool", 0))).To(ConsistOf("call-succeeds/queue.declare"))
	})

	It("runs a scenario's rounds until one fails", func(ctx context.Context) {
		// The names of a process's handles start with the number of the run.
		checks := func(rounds int) []string {
			return checksOf(planted(`.*"event":"connection.blocked","on":"5\.conn".*`, "$0\n$0").Run(ctx, check.Env{Profile: profile.Default()},
				parse(fmt.Sprintf("gate: {rounds: %d}\nsteps: [{call: {name: connection.open, as: conn}}, {server: {do: block, on: conn}}]", rounds))))
		}
		Expect(checks(4)).To(BeEmpty())
		Expect(checks(6)).To(ConsistOf("event-once/connection.blocked/NotifyBlocked"))
	})

	It("warns of a crash that an earlier case may have caused, and that a new process does not have", func() {
		examiner := onlyOnce(`"event":"connection.blocked"`, "crash")
		Expect(checksOf(run(examiner, "receive/int64", 0))).To(BeEmpty())
		outcome := run(examiner, "notice/blocked", 0)
		Expect(outcome.Failures).To(BeEmpty())
		Expect(outcome.Warnings).To(ConsistOf(And(HaveField("Check", "driver-survives"), HaveField("Once", true))))
	})

	It("fails the case that crashes a driver, and no other", func() {
		examiner := planted(`"event":"connection.blocked"`, "crash")
		Expect(run(examiner, "notice/blocked", 0).Failures).To(ConsistOf(And(
			HaveField("Check", "driver-survives"), HaveField("Got", "exit status 3: panic: planted"),
			HaveField("Message", HaveSuffix("Its standard error:\nnoise\npanic: planted\n    at some frame")))))
		Expect(checksOf(run(examiner, "notice/cancel", 0))).To(BeEmpty())
	})

	It("passes a sound driver in the self-check", func() {
		examiner := examinerOf(goDriver)
		for _, id := range []string{"handles", "ping", "topology", "publish", "receive", "settle", "confirms", "events", "errors", "transactions", "exit"} {
			Expect(run(examiner, "driver/"+id, 0)).To(And(HaveField("Failures", BeEmpty()), HaveField("Skipped", ""), HaveField("Inconclusive", "")), id)
		}
	})

	DescribeTable("names a driver's mistake in the self-check",
		func(ctx context.Context, id, pattern, replacement, name, advice string) {
			failures := run(planted(pattern, replacement), "driver/"+id, 0).Failures
			// A report shows the failure that shrinking returns.
			for i, failure := range failures {
				if failure.Reproducer != nil {
					failures[i] = failure.Reproducer.Shrink(ctx)
				}
			}
			Expect(failures).To(ContainElement(And(
				HaveField("Check", name), HaveField("Message", And(ContainSubstring("suspect the driver"), ContainSubstring(advice))))))
		},
		Entry("a misnamed member", "topology", `message-count`, "messageCount", "result-as-sent/queue.declare/message-count", "with dashes"),
		Entry("a misnamed listener", "receive", `"via":"Consume"`, `"via":"consume"`, "event-arrives/basic.deliver/Consume", `did come via "consume"`),
		Entry("an unknown handle", "receive", `"on":"\d+\.a"`, `"on":"a"`, "driver-protocol", "no open call"),
	)

	It("shrinks a failure to a file that replays", func(ctx context.Context) {
		examiner := planted(`("acked":)false(.*NotifyPublish)`, "${1}true$2")
		long := parse(`gate: {manual-confirms: true}
steps:
  - call: {name: connection.open, as: conn}
  - call: {name: channel.open, on: conn, as: other}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - call: {name: queue.declare, on: other, args: {queue: q, durable: true}}
  - call: {name: basic.consume, on: other, args: {queue: q, consumer-tag: c}}
  - call: {name: basic.publish, on: a, args: {routing-key: q}}
    repeat: 3
  - server: {do: ack, on: a}
  - call: {name: basic.ack, on: other}
  - server: {do: nack, on: a}
  - call: {name: channel.close, on: other}
`)
		env := check.Env{Profile: profile.Default()}
		outcome := examiner.Run(ctx, env, long)
		Expect(checksOf(outcome)).To(ConsistOf("event-as-sent/confirm/NotifyPublish/acked"))
		small := outcome.Failures[0].Reproducer.Shrink(ctx)
		Expect(len(small.Reproducer.Steps())).To(BeNumerically("<", len(long.ClientSteps)))
		data, err := small.Reproducer.File()
		Expect(err).NotTo(HaveOccurred())
		again, err := file.Parse("small.yaml", data)
		Expect(err).NotTo(HaveOccurred())
		Expect(checksOf(examiner.Run(ctx, env, again))).To(Equal(checksOf(outcome)))
	})

	It("keeps up heartbeats while it swallows confirms and holds replies", func(ctx context.Context) {
		outcome := examinerOf(goDriver).Run(ctx, check.Env{Profile: profile.Default()}, parse(`gate: {manual-confirms: true}
steps:
  - call: {name: connection.open, as: conn, args: {heartbeat: 1}}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - server: {do: hold, on: conn}
  - call: {name: basic.publish, on: a}
  - call: {name: basic.qos, on: a}
  - wait: 2s
`))
		Expect(checksOf(outcome)).To(BeEmpty())
	})

	It("takes every fault action as a server step", func(ctx context.Context) {
		examiner := examinerOf(goDriver)
		for _, action := range fault.Actions() {
			outcome := examiner.Run(ctx, check.Env{Profile: profile.Default(), KeepHistory: true}, parse(`steps:
  - call: {name: connection.open, as: conn}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - call: {name: queue.declare, on: a, args: {queue: q, durable: true}}
  - call: {name: basic.consume, on: a, args: {queue: q, consumer-tag: c}}
  - server: {do: `+string(action)+`, on: a}
  - call: {name: basic.publish, on: a, args: {routing-key: q, outcome: true}}
`))
			Expect(outcome.Failures).To(BeEmpty(), string(action))
			Expect(outcome.History.Events).To(ContainElement(And(
				HaveField("Step", 5), HaveField("Kind", BeElementOf(history.Fault, history.Lost, history.Crashing, history.Stopping, history.AlarmRaised)))), string(action))
		}
	})

	It("returns at once when it is cancelled", func() {
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		defer cancel()
		outcome := examinerOf(goDriver).Run(ctx, check.Env{Profile: profile.Default()}, parse("gate: {}\nsteps: [{wait: 24h}]"))
		Expect(outcome.Inconclusive).NotTo(BeEmpty())
	})

	DescribeTable("names the mistake in a scenario",
		func(text, complaint string) {
			Expect(examinerOf(goDriver).Validate(parse(text))).To(MatchError(ContainSubstring(complaint)))
		},
		Entry(nil, "steps: [{call: {name: queue.declare, on: a, args: {durabel: true}}}]", `step 1 (call): unknown argument "durabel"; did you mean "durable"?`),
		Entry(nil, "steps: [{call: {name: basic.qos, on: a, args: {prefetch-count: many}}}]", "prefetch-count takes an integer"),
		Entry(nil, "steps: [{call: {name: basic.publish, on: a, args: {properties: {type: 1}}}}]", "type takes a string"),
		Entry(nil, "steps: [{call: {name: basic.consume, on: a}}]", "needs a consumer-tag"),
		Entry(nil, "steps: [{purge: {queue: q}}]", "only call, server and wait steps"),
		Entry(nil, "gate: {}\nsteps: [{wait: 1ms, repeat: 5001}]", "at most 5000 steps"),
		Entry(nil, "gate: {style: promise}\nsteps: [{wait: 1ms}]", `no style "promise"`),
	)
})

var _ = Describe("the examiner, with a faulty library", func() {
	behind := func(fault string) *harness.Examiner {
		return examinerOf(drivers.Command{Args: []string{os.Args[0], faultArgument, goDriver.Args[0], fault}})
	}

	It("gives one name to all that goes wrong only with split bytes", func() {
		examiner := behind("short-reads")
		Expect(checksOf(run(examiner, "framing/single-bytes", 0))).To(ConsistOf(harness.SameWhenSplit))
	})

	It("fails a library that sends heartbeats only in answer to the server's", func() {
		Expect(checksOf(run(behind("echoes-heartbeats"), "heartbeat/receiving", 0))).To(ConsistOf("heartbeats-in-time"))
	})

	It("does not blame a library for another program that calls its port", func() {
		Expect(checksOf(run(behind("has-a-stranger"), "send/bool", 0))).To(BeEmpty())
	})

	It("ends a recovery that dials for ever", func() {
		Expect(run(behind("redials"), "recovery/transactions", 0).Failures).To(ConsistOf(And(
			HaveField("Check", "recovery-restores/connection"), HaveField("Got", ContainSubstring("attempts in a row")))))
	})
})

var _ = Describe("a driver that cannot start", func() {
	It("is one line that says why", func(ctx context.Context) {
		Expect(drivers.NewPool(ctx, drivers.Command{Args: []string{"no-such-program-anywhere"}}, 1)).Error().To(MatchError(ContainSubstring("not found")))
		Expect(drivers.NewPool(ctx, drivers.Command{Args: []string{os.Args[0], plantArgument, goDriver.Args[0], "protocol", "crash"}}, 1)).Error().To(
			MatchError("the driver did not start: exit status 3: panic: planted"))
		Expect(drivers.Prepare(ctx, "amqp091-go", GinkgoT().TempDir(), GinkgoT().TempDir())).Error().To(MatchError(ContainSubstring("no Go module that requires amqp091-go")))
		Expect(drivers.Prepare(ctx, "pica", "", GinkgoT().TempDir())).Error().To(MatchError(ContainSubstring(`did you mean "pika"?`)))
		GinkgoT().Setenv("PATH", "")
		Expect(drivers.Prepare(ctx, "amqplib", "", GinkgoT().TempDir())).Error().To(MatchError("the amqplib driver needs node, which is not on PATH"))
	})
})
