package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/refbroker/brokertest"
)

// invocation is one finished command line.
type invocation struct {
	code           int
	stdout, stderr string
	dir            string
}

// invokeLine runs a command line, without its leading "conform", with a fresh output folder.
func invokeLine(ctx context.Context, format string, args ...any) invocation {
	GinkgoHelper()
	words, err := shellquote.Split(fmt.Sprintf(format, args...))
	Expect(err).NotTo(HaveOccurred())
	dir := GinkgoT().TempDir()
	if words[0] == "run" || words[0] == "report" || words[0] == "replay" {
		words = append([]string{words[0], "--out", dir}, words[1:]...)
	}
	var stdout, stderr strings.Builder
	code := execute(ctx, words, &stdout, &stderr)
	return invocation{code, stdout.String(), stderr.String(), dir}
}

func (i invocation) results() *result.Run {
	GinkgoHelper()
	run, err := result.Read(filepath.Join(i.dir, "results.json"))
	Expect(err).NotTo(HaveOccurred(), i.stderr)
	return run
}

func (i invocation) expectExit(code int) invocation {
	GinkgoHelper()
	Expect(i.code).To(Equal(code), i.stdout+i.stderr)
	return i
}

// tamperedBroker is the URL of the reference broker behind a proxy that passes each of its writes through tamper.
func tamperedBroker(tamper func(client io.Writer, data []byte)) string {
	_, upstreamAddress, _ := strings.Cut(brokertest.Start(GinkgoT()).URL, "@")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", upstreamAddress)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
		buffer := make([]byte, 1<<16)
		for n, err := upstream.Read(buffer); err == nil; n, err = upstream.Read(buffer) {
			tamper(client, buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "amqp://" + listener.Addr().String()
}

// inPlaceOf makes a tamper that acts instead of passing on a write that starts with a method.
func inPlaceOf(method string, act func(client io.Writer)) func(io.Writer, []byte) {
	return func(client io.Writer, data []byte) {
		if len(data) > 11 && string(data[7:11]) == method {
			act(client)
		} else {
			_, _ = client.Write(data)
		}
	}
}

const channelOpenOk, queueDeclareOk = "\x00\x14\x00\x0b", "\x00\x32\x00\x0b"

func sendGarbage(client io.Writer) { _, _ = io.WriteString(client, "\x1b[2J not a frame") }

func sendForEver(client io.Writer) {
	heartbeats := strings.Repeat("\x08\x00\x00\x00\x00\x00\x00\xce", 4096)
	for err := error(nil); err == nil; {
		_, err = io.WriteString(client, heartbeats)
	}
}

var _ = Describe("conform run", func() {
	BeforeEach(func() { GinkgoT().Setenv(urlVariable, "") })

	It("has one digest for a seed, whatever the cores and the workers", func(ctx context.Context) {
		digest := func(cores, jobs, seed int) result.Digest {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			return invokeLine(ctx, "run scenario queue --cases 10 --jobs %d --seed %d", jobs, seed).expectExit(exitHeld).results().Digest
		}
		first := digest(1, 1, 5)
		Expect(digest(4, 7, 5)).To(Equal(first))
		Expect(digest(4, 7, 6)).NotTo(Equal(first))
	})

	It("gives the same results in four merged shards, and conform report refuses three", func(ctx context.Context) {
		const selection = "run scenario queue --cases 10"
		var shards []string
		for i := range 4 {
			shards = append(shards, invokeLine(ctx, selection+" --shard %d/4", i+1).expectExit(exitHeld).dir)
		}
		whole, merged := invokeLine(ctx, selection).results(), invokeLine(ctx, "report %s", shellquote.Join(shards...)).expectExit(exitHeld).results()
		for _, run := range []*result.Run{whole, merged} {
			run.Started, run.WallSeconds = time.Time{}, 0
			for i := range run.Results {
				run.Results[i].WallSeconds = 0
			}
		}
		Expect(merged).To(Equal(whole))
		Expect(invokeLine(ctx, "report %s", shellquote.Join(shards[1:]...)).expectExit(exitNoVerdict).stderr).To(ContainSubstring("shard 1/4 "))
	})

	It("searches out the same cases whatever the jobs and the shards, and says which states they reached", func(ctx context.Context) {
		const selection = "run scenario/requeue --cases 10 --seed 5 --candidates "
		whole := invokeLine(ctx, selection+"4 --jobs 1").expectExit(exitHeld)
		Expect(whole.stdout).To(MatchRegexp(`note the scenarios reached \d\d% of [\d,]+ known states, and never \S+/(classic|quorum), `))
		first, second := invokeLine(ctx, selection+"4 --jobs 7 --shard 2/2"), invokeLine(ctx, selection+"4 --shard 1/2")
		merged, blind := invokeLine(ctx, "report %s", shellquote.Join(first.dir, second.dir)).results(), invokeLine(ctx, selection+"1").results()
		Expect(merged.Digest).To(Equal(whole.results().Digest))
		Expect(merged.States).To(Equal(whole.results().States))
		Expect(merged.States.Reached()).To(BeNumerically(">", max(blind.States.Reached(), first.results().States.Reached())))
		Expect(invokeLine(ctx, "run queue/purge").results().States).To(BeNil())
	})

	DescribeTable("refuses a mistake in one line", func(ctx context.Context, line, message string) {
		refused := invokeLine(ctx, "%s", line).expectExit(exitNoVerdict)
		Expect(refused.stderr).To(And(ContainSubstring(message), MatchRegexp(`^conform: .*\n$`)))
		Expect(refused.stdout).To(BeEmpty())
	},
		Entry(nil, "run scenario/tll", `did you mean "scenario/ttl"`),
		Entry(nil, "list nothing/here", "no id matches"),
		Entry(nil, "run amqp://localhost", "goes after --url"),
		Entry(nil, "run --url ''", "--url is empty"),
		Entry(nil, "run --cases 0", "--cases must be"),
		Entry(nil, "run --cases 5 --duration 1s", "not both"),
		Entry(nil, "run --candidates 0", "--candidates must be"),
		Entry(nil, "run --jobs 100000", "--jobs must be"),
		Entry(nil, "run --shard 0/4", "I from 1 to N"),
		Entry(nil, "run --without qorum", `did you mean "quorum"`),
		Entry(nil, "run --profile rabbitmq-9", "unknown profile"),
		Entry(nil, "run --known missing.txt", "--known: open missing.txt"),
		Entry(nil, "run --restart-cmd true", "need --url"),
		Entry(nil, "run --out run_test.go/out", "--out: "),
		Entry(nil, "report run_test.go", "not a results file"),
		Entry(nil, "report ../../reports/testdata/before.json --out ''", "--out is empty"),
	)

	It("suggests a subcommand in plain words", func(ctx context.Context) {
		var stderr strings.Builder
		Expect(execute(ctx, []string{"lsit"}, io.Discard, &stderr)).To(Equal(exitNoVerdict))
		Expect(stderr.String()).To(HaveSuffix("\n  list\n"))
	})

	DescribeTable("keeps the password of a misplaced URL out of its error", func(ctx context.Context, line string) {
		Expect(invokeLine(ctx, "%s", line).expectExit(exitNoVerdict).stderr).To(And(ContainSubstring("app:***@mq"), Not(ContainSubstring("s3c"))))
	},
		Entry(nil, "amqp://app:s3cret@mq"),
		Entry(nil, `run 'app:s3c"ret@mq'`),
		Entry(nil, "run --cases=amqp://app:s3cret@mq"),
		Entry(nil, "replay amqp://app:s3c@ret@mq/"),
		Entry(nil, "serve amqp://app:s3cret@mq"),
	)

	It("has no verdict if it judged nothing", func(ctx context.Context) {
		Expect(invokeLine(ctx, "run scenario/ttl --without ttl").expectExit(exitNoVerdict).stderr).To(ContainSubstring("no case was judged"))
	})

	It("cleans up and writes its reports when interrupted", func(parent context.Context) {
		broker := brokertest.Start(GinkgoT())
		ctx, interrupt := context.WithCancel(parent)
		go func() {
			defer interrupt()
			for len(broker.Queues()) < 4 && parent.Err() == nil {
				time.Sleep(time.Millisecond)
			}
		}()
		run := invokeLine(ctx, "run scenario --duration 1h --jobs 8 --url %s", broker.URL).expectExit(exitNoVerdict).results()
		Expect(run.Stopped).To(Equal("it was interrupted"))
		Eventually(broker.Queues).WithTimeout(10 * time.Second).Should(BeEmpty())
	})

	DescribeTable("fails a broker that", func(ctx context.Context, tamper func(io.Writer, []byte)) {
		failed := invokeLine(ctx, "run scenario/routing --cases 1 --no-shrink --url %s", tamperedBroker(tamper)).expectExit(exitFailed)
		Expect(failed.stdout).To(And(ContainSubstring("the broker broke the framing"), Not(ContainSubstring("\x1b"))))
	},
		Entry("sends garbage", inPlaceOf(channelOpenOk, sendGarbage)),
		Entry("never stops sending", inPlaceOf(queueDeclareOk, sendForEver)),
	)

	It("gives commands that repeat a failure, lets a team list it, and notices when it is mended", func(ctx context.Context) {
		const id = "queue/declare/passive-missing"
		url := tamperedBroker(func(client io.Writer, data []byte) {
			_, _ = io.WriteString(client, strings.Replace(string(data), "\x00\x14\x00\x28\x01\x94", "\x00\x14\x00\x28\x01\x93", 1))
		})
		file := shellquote.Join(filepath.Join(GinkgoT().TempDir(), "known.txt"))
		failed := invokeLine(ctx, "run %s --url %s --write-known %s", id, url, file).expectExit(exitFailed)
		failure := failed.results().Results[0].Failures[0]
		Expect(failure).To(And(HaveField("Want", ContainSubstring("404")), HaveField("Got", ContainSubstring("403"))))
		invokeLine(ctx, "%s", strings.TrimPrefix(failure.Rerun, "conform ")).expectExit(exitFailed)

		Expect(invokeLine(ctx, "run %s --url %s --known %s", id, url, file).expectExit(exitHeld).results().Results[0].Status).To(Equal(result.Known))
		stale := invokeLine(ctx, "run %s --known %s", id, file).expectExit(exitFailed).results().Results[0].Failures[0]
		Expect(stale.Check).To(Equal("listed-but-passed"))
		invokeLine(ctx, "%s", strings.TrimPrefix(stale.Rerun, "conform ")).expectExit(exitFailed)

		mended := invokeLine(ctx, "run %s", id)
		invokeLine(ctx, "report %s", shellquote.Join(failed.dir, mended.dir)).expectExit(exitHeld)
		invokeLine(ctx, "report %s", shellquote.Join(mended.dir, failed.dir)).expectExit(exitFailed)
	})

	It("stores no password, even in the commands that it gives", func(ctx context.Context) {
		broker := brokertest.Start(GinkgoT(), brokertest.WithDefinitions([]byte(`{
			"users": [{"name": "app", "password": "s3cret-word"}], "vhosts": [{"name": "team"}],
			"permissions": [{"user": "app", "vhost": "team", "configure": ".*", "write": ".*", "read": ".*"}]}`)))
		url := strings.Replace(broker.URL, "guest:guest", "app:s3cret-word", 1) + "/team"
		refused := temporaryFile([]byte("version: 1\nsteps:\n  - get: {queue: missing}\n"))
		failed := invokeLine(ctx, "replay %s --profile rabbitmq-3.13 --url %s", refused, url).expectExit(exitFailed)
		Expect(failed.results().Results[0].Failures[0]).To(And(
			HaveField("Rerun", HaveSuffix("--profile rabbitmq-3.13")), HaveField("Replay", HaveSuffix("--profile rabbitmq-3.13"))))
		Expect(failed.stdout + failed.stderr).To(And(ContainSubstring("--url amqp://app@127.0.0.1"), Not(ContainSubstring("s3cret"))))
		for _, pattern := range []string{"*.*", "failures/*"} {
			files, _ := filepath.Glob(filepath.Join(failed.dir, pattern))
			Expect(files).To(HaveEach(WithTransform(os.ReadFile, Not(ContainSubstring("s3cret")))))
		}
	})
})

var _ = Describe("conform list", func() {
	It("shows the id, level and rule of what a run would judge", func(ctx context.Context) {
		Expect(invokeLine(ctx, "list scenario").stdout).To(MatchRegexp(`(?m)^scenario/ttl +documented +\S.*\.$`))
		Expect(invokeLine(ctx, "list scenario --level spec").stdout).To(And(ContainSubstring("scenario/routing"), Not(ContainSubstring("scenario/ttl"))))
	})

	It("completes ids a folder at a time, and flag values", func(ctx context.Context) {
		Expect(invokeLine(ctx, "__complete run scen").stdout).To(HavePrefix("scenario/\n:"))
		Expect(invokeLine(ctx, "__complete list scenario/t").stdout).To(HavePrefix("scenario/ttl\n:"))
		Expect(invokeLine(ctx, "__complete run --profile ''").stdout).To(ContainSubstring("rabbitmq-3.13\n"))
	})
})
