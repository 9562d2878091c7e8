//go:build !windows

package remote_test

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"al.essio.dev/pkg/shellescape"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/refbroker/brokertest"
)

var _ = Describe("the user's commands", func() {
	var broker *brokertest.Server
	var log string
	BeforeEach(func() { broker, log = brokertest.Start(GinkgoT()), filepath.Join(GinkgoT().TempDir(), "log") })

	say := func(word string) string { return "echo " + word + " >>" + shellescape.Quote(log) }
	said := func() string {
		content, _ := os.ReadFile(log)
		return string(content)
	}
	open := func(ctx context.Context, commands remote.Commands) target.Session {
		t, err := remote.Connect(ctx, broker.URL, remote.Options{Commands: commands})
		Expect(err).NotTo(HaveOccurred())
		session, err := t.Open(ctx, target.Setup{})
		Expect(err).NotTo(HaveOccurred())
		return session
	}

	It("are the only way to disturb a broker", func(ctx context.Context) {
		session := open(ctx, remote.Commands{})
		Expect([]error{session.Crash(), session.Restart(), session.SetAlarm(true)}).To(HaveEach(MatchError(target.ErrNoControl)))
	})

	It("do not restart a broker that came back from its crash, nor wait for what they leave running", func(ctx context.Context) {
		session := open(ctx, remote.Commands{Crash: "(sleep 2 &); " + say("crash"), Restart: say("restart")})
		crashed := make(chan error)
		go func() { crashed <- session.Crash() }()
		Eventually(said).WithTimeout(time.Minute).ShouldNot(BeEmpty())
		broker.Crash()
		Expect(<-crashed).To(Succeed())
		Expect(said()).To(Equal("crash\n"))
	})

	It("must really stop the broker", func(ctx context.Context) {
		Expect(open(ctx, remote.Commands{Restart: "true"}).Restart()).To(MatchError(ContainSubstring("kept its connections")))
	})

	It("fail with their flag and last words, and not their text", func(ctx context.Context) {
		err := open(ctx, remote.Commands{Restart: "echo first; echo no such service >&2; exit 3 # s3cret"}).Restart()
		Expect(err).To(MatchError("--restart-cmd failed (exit status 3): no such service"))
	})

	It("clear an alarm that a cancelled case leaves raised", func(parent context.Context) {
		ctx, cancel := context.WithCancel(parent)
		session := open(ctx, remote.Commands{Alarm: say("raise"), ClearAlarm: say("clear")})
		Expect(session.SetAlarm(true)).To(Succeed())
		cancel()
		session.Close()
		Expect(said()).To(Equal("raise\nclear\n"))
	})
})
