//go:build !windows

package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"
)

const exploredVariable = "CONFORM_EXPLORED_URL"

// TestExploredService is the test that the specs below explore. Its last argument says how it treats a nack.
func TestExploredService(t *testing.T) {
	url, behaviour := os.Getenv(exploredVariable), os.Args[len(os.Args)-1]
	if url == "" {
		t.Skip("it runs only under conform explore")
	}
	g := NewWithT(t)
	conn, err := amqp.Dial(url)
	g.Expect(err).NotTo(HaveOccurred())
	defer conn.Close()
	ch, err := conn.Channel()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ch.Confirm(false)).To(Succeed())
	g.Expect(ch.QueueDeclare("orders", true, false, false, false, nil)).Error().NotTo(HaveOccurred())
	if behaviour == "shards" {
		g.Expect(ch.ExchangeDeclare("shards", "x-modulus-hash", true, false, false, false, nil)).To(Succeed())
	}
	for done := false; !done; {
		confirmation, err := ch.PublishWithDeferredConfirm("", "orders", false, false, amqp.Publishing{MessageId: "order-1"})
		g.Expect(err).NotTo(HaveOccurred())
		if done = confirmation.Wait() || behaviour == "ignores"; !done && behaviour == "acks-it" {
			g.Expect(ch.Ack(7, false)).To(Succeed())
			return
		}
	}
	if _, stored, _ := ch.Get("orders", true); !stored {
		t.Fatal("\x1b[31mthe order is <lost>")
	}
}

var _ = Describe("conform explore", func() {
	var dir string
	BeforeEach(func() { dir = GinkgoT().TempDir() })

	conform := func(ctx context.Context, args ...string) (code int, output string) {
		var out, errs bytes.Buffer
		code = execute(ctx, append([]string{args[0], "--out", dir}, args[1:]...), &out, &errs)
		return code, out.String() + errs.String()
	}
	service := func(behaviour string, args ...string) (int, string) {
		return conform(context.Background(), append(args, "--", os.Args[0], "-test.run=^TestExploredService$", behaviour)...)
	}
	nacks := []string{"explore", "--env", exploredVariable, "--faults", " Nack-Publish", "--runs", "1"}

	It("finds a bug, and saves a plan that fails until it is fixed", func() {
		code, output := service("ignores", nacks...)
		Expect(code).To(Equal(exitFailed), output)
		Expect(output).To(And(ContainSubstring("explore/nack-ignored"), ContainSubstring("order-1 (orders) was nacked"),
			ContainSubstring("the order is <lost>"), Not(ContainSubstring("\x1b")), ContainSubstring("10 of 10 reruns")))
		Expect(os.ReadFile(filepath.Join(dir, "results.json"))).To(And(ContainSubstring(`"timeline"`), ContainSubstring(`"severity": "loss"`)))
		plans, _ := filepath.Glob(filepath.Join(dir, "failures", "*.yaml"))
		Expect(plans).To(HaveLen(1))
		Expect(output).To(ContainSubstring("conform replay " + plans[0] + " -- "))

		code, output = service("ignores", "replay", plans[0])
		Expect(code).To(Equal(exitFailed), output)
		Expect(output).To(ContainSubstring("a nack was ignored"))
		code, output = service("retries", "replay", plans[0])
		Expect(code).To(Equal(exitHeld), output)
		code, output = conform(context.Background(), "replay", plans[0])
		Expect(code).To(Equal(exitNoVerdict))
		Expect(output).To(ContainSubstring("give the command after --"))
	})

	It("passes a correct service, and one whose bug is listed as known", func() {
		code, output := service("retries", nacks...)
		Expect(code).To(Equal(exitHeld), output)
		known := filepath.Join(dir, "known.txt")
		Expect(os.WriteFile(known, []byte("explore/nack-ignored\n"), 0o600)).To(Succeed())
		code, output = service("ignores", append(nacks, "--known", known)...)
		Expect(code).To(Equal(exitHeld), output)
		Expect(output).To(ContainSubstring("1 known"))
	})

	It("saves the plugins in a plan, and enables them for its replay", func() {
		code, output := service("ignores", append(nacks, "--plugins", "rabbitmq_sharding")...)
		Expect(code).To(Equal(exitFailed), output)
		plans, _ := filepath.Glob(filepath.Join(dir, "failures", "*.yaml"))
		code, output = service("shards", "replay", plans[0])
		Expect(code).To(Equal(exitHeld), output)
	})

	writePlan := func(faults string) string {
		path := filepath.Join(dir, "plan.yaml")
		Expect(os.WriteFile(path, []byte("version: 1\r\nenv: "+exploredVariable+"\r\nfaults:\r\n  - "+faults+"\r\n"), 0o600)).To(Succeed())
		return path
	}

	It("fails a broken rule of the wire, though the command succeeds", func() {
		code, output := service("acks-it", "replay", writePlan("{do: nack-publish}"))
		Expect(code).To(Equal(exitFailed), output)
		Expect(output).To(ContainSubstring("explore/wire: ack-known-tag"))
	})

	It("gives no verdict on a plan whose fault never fires, or that is wrong", func() {
		code, output := service("retries", "replay", writePlan("{do: reset, after: basic.publish, key: invoices}"))
		Expect(code).To(Equal(exitNoVerdict))
		Expect(output).To(ContainSubstring("never fired"))
		_, output = service("retries", "replay", writePlan("{do: rest}"))
		Expect(output).To(ContainSubstring(`plan.yaml:4: fault 1: unknown action "rest"`))
	})

	DescribeTable("ends the command's children", func(timeout, says string, interrupt bool) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		pidFile := filepath.Join(dir, "pid")
		child := func() (int, error) {
			content, _ := os.ReadFile(pidFile)
			return strconv.Atoi(strings.TrimSpace(string(content)))
		}
		if interrupt {
			go func() {
				defer GinkgoRecover()
				defer cancel()
				Eventually(child, time.Minute).Should(BeNumerically(">", 0))
			}()
		}
		code, output := conform(ctx, "explore", "--timeout", timeout, "--", "sh", "-c", `trap "" TERM; sleep 300 & echo $! >"$0"; wait`, pidFile)
		Expect(code).To(Equal(exitNoVerdict))
		Expect(output).To(ContainSubstring(says))
		pid, err := child()
		Expect(err).NotTo(HaveOccurred())
		Eventually(func() bool {
			// In a container nobody may reap it.
			state, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
			return syscall.Kill(pid, 0) != nil || bytes.Contains(state, []byte(") Z "))
		}, time.Minute).Should(BeTrue())
	},
		Entry("on a timeout", "2s", "had not ended after 2s", false),
		Entry("on Ctrl-C", "5m", "interrupted", true),
	)

	DescribeTable("gives no verdict", func(says string, args ...string) {
		code, output := conform(context.Background(), append([]string{"explore"}, args...)...)
		Expect(code).To(Equal(exitNoVerdict))
		Expect(output).To(And(ContainSubstring(says), Not(ContainSubstring("hunter2"))))
	},
		Entry(nil, "fails undisturbed", "--", "sh", "-c", "exit 3", "--password", "hunter2"),
		Entry(nil, "never connected; have it dial $AMQP_URL", "--", "true"),
		Entry(nil, "cannot run the test command", "--", "no-such-program-anywhere"),
		Entry(nil, "after --", "npm", "test"),
		Entry(nil, `did you mean "reset"?`, "--faults", "rest", "--", "true"),
		Entry(nil, "not both", "--runs", "3", "--duration", "1s", "--", "true"),
		Entry(nil, "leave out --jobs", "--jobs", "2", "--listen", "5671", "--", "true"),
	)
})
