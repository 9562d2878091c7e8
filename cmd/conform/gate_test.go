package main

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"
)

const gatedVariable = "CONFORM_GATED_URL"

// TestGatedClient is the test suite that the specs below run under conform gate. Its last argument says how it behaves.
func TestGatedClient(t *testing.T) {
	url, behaviour := os.Getenv(gatedVariable), os.Args[len(os.Args)-1]
	if url == "" || behaviour == "idle" {
		t.Skip("it runs only under conform gate")
	}
	g := NewWithT(t)
	g.Expect(url).NotTo(HaveSuffix("/"), `to many clients that names the vhost ""`)
	if behaviour == "manages" {
		request, _ := http.NewRequest(http.MethodPut, os.Getenv(managementVariable)+"/api/vhosts/made", nil)
		response, err := http.DefaultClient.Do(request)
		g.Expect(response, err).To(HaveHTTPStatus(http.StatusCreated))
		g.Expect(response.Body.Close()).To(Succeed())
		url += "/made"
	}
	conn, err := amqp.Dial(url)
	g.Expect(err).NotTo(HaveOccurred())
	defer conn.Close()
	if behaviour == "manages" {
		g.Expect(conn.Config.FrameSize).To(Equal(8192))
	}
	ch, err := conn.Channel()
	g.Expect(err).NotTo(HaveOccurred())
	queue, err := ch.QueueDeclare("", false, false, true, false, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ch.Publish("", queue.Name, false, false, amqp.Publishing{Body: make([]byte, 300_000)})).To(Succeed())
	message, _, err := ch.Get(queue.Name, false)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(message.Ack(false)).To(Succeed())
	if behaviour == "acks-twice" {
		closed := ch.NotifyClose(make(chan *amqp.Error, 1))
		g.Expect(message.Ack(false)).To(Succeed())
		<-closed
	}
	g.Expect(behaviour).NotTo(Equal("fails"))
}

var _ = Describe("conform gate", func() {
	var dir string
	BeforeEach(func() { dir = GinkgoT().TempDir() })

	gate := func(args ...string) (code int, output string) {
		var both bytes.Buffer
		code = execute(context.Background(), append([]string{"gate", "--out", dir}, args...), &both, &both)
		return code, both.String()
	}
	suite := func(behaviour string, flags ...string) (int, string) {
		return gate(append(flags, "--env", gatedVariable, "--", os.Args[0], "-test.run=^TestGatedClient$", behaviour)...)
	}

	Describe("around a test command", func() {
		It("passes a well-behaved client", func() {
			code, output := suite("well")
			Expect(code).To(BeZero(), output)
			Expect(filepath.Join(dir, "results.json")).To(BeARegularFile())
		})

		It("offers the management API, and a broker with the given settings", func() {
			code, output := suite("manages", "--config", temporaryFile([]byte("frame_max = 8192\ndefault_user = app\ndefault_pass = s3cret/@")))
			Expect(code).To(BeZero(), output)
			Expect(output).NotTo(ContainSubstring("s3cret"))
		})

		It("fails when the command fails", func() {
			code, output := suite("fails")
			Expect(code).To(Equal(1), output)
			Expect(output).To(ContainSubstring("the test command failed: exit status 1"))
		})

		It("fails a passing command that broke the protocol, unless that is known", func() {
			known := filepath.Join(dir, "known.txt")
			code, output := suite("acks-twice", "--write-known", known)
			Expect(code).To(Equal(1), output)
			Expect(output).To(And(ContainSubstring("gate/wire/ack-once"), ContainSubstring("already settled")))
			code, output = suite("acks-twice", "--known", known)
			Expect(code).To(BeZero(), output)
		})

		It("gives no verdict on a command that never connected", func() {
			code, output := suite("idle")
			Expect(code).To(Equal(2), output)
			Expect(output).To(ContainSubstring("never connected"))
		})
	})

	It("finds a nack that amqp091-go reports as an ack, in a file that replays", func() {
		code, output := gate("gate/confirm/batch-after-gap", "--driver", "amqp091-go")
		Expect(code).To(Equal(1), output)
		Expect(output).To(MatchRegexp(`amqp091-go 1\.\d+\.\d+`))
		files, err := filepath.Glob(filepath.Join(dir, "failures", "*.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(files).NotTo(BeEmpty())
		var replayed bytes.Buffer
		Expect(execute(context.Background(), []string{"replay", files[0], "--driver", "amqp091-go", "--out", GinkgoT().TempDir()}, &replayed, &replayed)).To(Equal(1))
		Expect(replayed.String()).To(ContainSubstring("event-as-sent/confirm/NotifyPublish/acked"))
	})

	It("traces the lines to and from a driver", func() {
		code, output := gate("gate/driver/transactions", "--driver", "amqp091-go", "--trace")
		Expect(code).To(BeZero(), output)
		Expect(output).To(And(MatchRegexp(`(?m)^< \{.*"protocol":1`), MatchRegexp(`(?m)^> \{.*"call":"tx.commit"`)))
	})

	It("fails a candidate on a case that only the last release was judged by", func(ctx context.Context) {
		last, candidate := filepath.Join(dir, "last"), filepath.Join(dir, "candidate")
		invokeLine(ctx, "gate gate/send/bool gate/send/void --driver amqp091-go --out %s", last).expectExit(exitHeld)
		invokeLine(ctx, "gate gate/send/bool gate/send/void --skip gate/send/void --driver amqp091-go --out %s", candidate).expectExit(exitHeld)
		invokeLine(ctx, "report %s %s", last, candidate).expectExit(exitHeld)
		invokeLine(ctx, "report %s %s --fail-unjudged", candidate, last).expectExit(exitHeld)
		Expect(invokeLine(ctx, "report %s %s --fail-unjudged", last, candidate).expectExit(exitFailed).stdout).To(ContainSubstring("gate/send/void: still-judged"))
	})

	DescribeTable("answers a mistake with one line and exit 2",
		func(complaint string, args ...string) {
			code, output := gate(args...)
			Expect(code).To(Equal(2), output)
			Expect(output).To(And(ContainSubstring(complaint), MatchRegexp(`^[^\n]*\n$`)))
		},
		Entry(nil, "give --driver"),
		Entry(nil, `did you mean "amqplib"`, "--driver", "amqlib"),
		Entry(nil, "not both", "--driver", "pika", "--driver-cmd", "x"),
		Entry(nil, "--driver-cmd is empty", "--driver-cmd", " "),
		Entry(nil, "the driver did not start", "--driver-cmd", "no-such-program-anywhere --flag"),
		Entry(nil, "gate/nothing", "gate/nothing", "--driver", "pika"),
		Entry(nil, "--env goes with a command", "--driver", "pika", "--env", "URL"),
		Entry(nil, "--driver does not go with a command", "--driver", "pika", "--", "true"),
		Entry(nil, "--trace goes with a driver", "--trace", "--", "true"),
		Entry(nil, "not both", "gate/send", "--self-check", "--driver", "pika"),
		Entry(nil, "give the test command", "--"),
		Entry(nil, "cannot run the test command", "--", "no-such-program-anywhere"),
	)
})
