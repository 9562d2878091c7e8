//go:build !windows

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/refbroker"
)

const childVariable = "CONFORM_TEST_CHILD"

// TestChild is the process that the specs below start: conform itself, or a broker that panics at some bytes.
func TestChild(t *testing.T) {
	switch words := strings.Fields(os.Getenv(childVariable)); {
	case len(words) == 0:
		t.Skip("it runs only as a child of another test")
	case words[0] == "conform":
		os.Args = words
		main()
	default:
		g := NewWithT(t)
		listener, err := net.Listen("tcp", words[0])
		g.Expect(err).NotTo(HaveOccurred())
		broker, err := refbroker.New(refbroker.Config{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(broker.Serve(poisonedListener{listener, poisons[words[1]]})).To(Succeed())
	}
}

var poisons = map[string]string{
	// The name of a queue that only the survey declares.
	"waiting": "waiting",
	// The end of a purge with no-wait.
	"purge": "-q\x01\xce",
	// The end of a tune-ok that takes the frame_max and turns heartbeats off.
	"heartbeat": "\x00\x02\x00\x00\x00\x00\xce",
}

type poisonedListener struct {
	net.Listener
	poison string
}

func (l poisonedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return poisonedConn{conn, l.poison}, err
}

type poisonedConn struct {
	net.Conn
	poison string
}

func (c poisonedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if bytes.Contains(buffer[:n], []byte(c.poison)) {
		fmt.Println("panic: it ate poison")
		os.Exit(3)
	}
	return n, err
}

func freeAddress() string {
	listener := testkit.Listen()
	defer listener.Close()
	return listener.Addr().String()
}

func brokerCommand(address, poison string) string {
	return shellescape.QuoteCommand([]string{"env", childVariable + "=" + address + " " + poison, os.Args[0], "-test.run=TestChild"})
}

func dial(address string) error {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

var _ = Describe("a broker that conform starts", func() {
	DescribeTable("is brought back after a crash, whose case and output are named, and is ended", func(ctx context.Context, form string) {
		if _, err := exec.LookPath("setsid"); err != nil && strings.Contains(form, "setsid") {
			Skip("there is no setsid")
		}
		address := freeAddress()
		command := shellescape.Quote(fmt.Sprintf(form, brokerCommand(address, "purge")))
		done := invokeLine(ctx, "run queue/purge/no-wait channel/open --url %s --start-cmd %s", address, command).expectExit(exitFailed)
		run := done.results()
		Expect(run.Stopped).To(BeEmpty())
		Expect(result.Members(run)).To(HaveExactElements(And(HaveField("Result.ID", "queue/purge/no-wait"),
			HaveField("Failure.Check", "broker-died"), HaveField("Failure.Message", ContainSubstring("panic: it ate poison")))))
		Expect(os.ReadFile(filepath.Join(done.dir, brokerLog))).To(ContainSubstring("panic: it ate poison"))
		Eventually(dial).WithArguments(address).WithTimeout(testkit.Patience).ShouldNot(Succeed())
	},
		Entry("in the foreground", "%s"),
		Entry("in the background", Label("long"), "%s &"),
		Entry("in a session of its own, by a script that lingers", Label("long"), "setsid %s & sleep 60"),
	)

	It("has no case blamed if conform's own login kills it", func(ctx context.Context) {
		address := freeAddress()
		run := invokeLine(ctx, "run channel/open connection/open --url %s --start-cmd %s", address, shellescape.Quote(brokerCommand(address, "heartbeat"))).
			expectExit(exitHeld).results()
		Expect(run.Notes).To(ContainElement(ContainSubstring("goes down on a login with heartbeat 0")))
	})

	It("does not pass if it dies in the survey alone", func(ctx context.Context) {
		address := freeAddress()
		run := invokeLine(ctx, "run channel/open connection/open --url %s --start-cmd %s", address, shellescape.Quote(brokerCommand(address, "waiting"))).
			expectExit(exitFailed).results()
		Expect(run.Problems).To(HaveExactElements(ContainSubstring("went down in the survey")))
	})

	It("is not waited for if the command fails", func(ctx context.Context) {
		done := invokeLine(ctx, "run --url %s --start-cmd 'echo no such file; exit 4'", freeAddress()).expectExit(exitNoVerdict)
		Expect(done.stderr).To(Equal("conform: --start-cmd failed (exit status 4): no such file\n"))
	})
})

var _ = Describe("a broker that the user starts", func() {
	start := func(address, poison string) {
		broker := exec.Command("sh", "-c", "sleep 0.3; exec "+brokerCommand(address, poison))
		Expect(broker.Start()).To(Succeed())
		DeferCleanup(func() { _ = broker.Process.Kill(); _ = broker.Wait() })
	}

	It("is waited for", func(ctx context.Context) {
		address := freeAddress()
		Expect(invokeLine(ctx, "run channel/open --url %s --wait 100ms", address).expectExit(exitNoVerdict).stderr).To(ContainSubstring("after waiting 100ms"))
		start(address, "purge")
		invokeLine(ctx, "run channel/open --url %s --wait 1m", address).expectExit(exitHeld)
	})

	It("is said to have died of the login, if it did", func(ctx context.Context) {
		address := freeAddress()
		start(address, "heartbeat")
		Expect(invokeLine(ctx, "run channel/open --url %s --wait 1m", address).expectExit(exitNoVerdict).stderr).To(ContainSubstring("conform's own login"))
	})

	It("may take longer over a restart step than a probe would wait", Label("long"), func(ctx context.Context) {
		address, pid := freeAddress(), filepath.Join(GinkgoT().TempDir(), "pid")
		launch := fmt.Sprintf("%s >/dev/null 2>&1 & echo $! >%s", brokerCommand(address, "purge"), pid)
		Expect(exec.Command("sh", "-c", launch).Run()).To(Succeed())
		DeferCleanup(exec.Command("sh", "-c", "kill $(cat "+pid+")").Run)
		file := temporaryFile([]byte("version: 1\nsteps:\n  - declare-queue: {queue: q}\n  - restart\n  - declare-queue: {queue: q}\n"))
		restart := shellescape.Quote("kill $(cat " + pid + "); sleep 4; " + launch)
		invokeLine(ctx, "replay %s --url %s --wait 1m --restart-cmd %s", file, address, restart).expectExit(exitHeld)
	})
})

var _ = Describe("a terminal that hangs up", func() {
	start := func(format string, args ...any) (*exec.Cmd, *gbytes.Buffer, io.Closer) {
		child := exec.Command(os.Args[0], "-test.run=TestChild")
		child.Env = append(os.Environ(), childVariable+"=conform "+fmt.Sprintf(format, args...))
		reader, writer, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		defer writer.Close()
		child.Stdout, child.Stderr = writer, writer
		Expect(child.Start()).To(Succeed())
		DeferCleanup(func() { _ = child.Process.Kill() })
		return child, gbytes.BufferReader(reader), reader
	}
	hangUp := func(child *exec.Cmd, terminal io.Closer) {
		Expect(terminal.Close()).To(Succeed())
		for range 2 {
			_ = child.Process.Signal(syscall.SIGHUP)
			time.Sleep(10 * time.Millisecond)
		}
		_ = child.Wait()
	}
	BeforeEach(func() {
		if signal.Ignored(syscall.SIGHUP) {
			Skip("the tests run under nohup")
		}
	})

	It("leaves no queue behind, and a report", func() {
		broker, out := configured("{}"), GinkgoT().TempDir()
		child, _, terminal := start("run heartbeat/dropped-client-requeues --url %s --out %s", broker.URL, out)
		Eventually(broker.Queues).WithTimeout(testkit.Patience).Should(ContainElement(HaveField("Consumers", 1)))
		hangUp(child, terminal)
		Expect(broker.Queues()).To(BeEmpty())
		Expect(filepath.Join(out, "results.json")).To(BeARegularFile())
	})

	It("keeps a tap's capture", func() {
		_, upstream := testkit.StartServer(server.Config{})
		address, out := freeAddress(), GinkgoT().TempDir()
		child, output, terminal := start("tap --listen %s --url %s --out %s", address, upstream, out)
		Eventually(output).WithTimeout(testkit.Patience).Should(gbytes.Say("listening"))
		testkit.Dial(address).Declare("kept", nil)
		hangUp(child, terminal)
		Expect(os.ReadFile(filepath.Join(out, captureFile))).To(ContainSubstring("kept"))
	})
})
