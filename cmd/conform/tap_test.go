package main

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

var _ = Describe("conform tap", func() {
	var out string
	BeforeEach(func() { out = GinkgoT().TempDir() })

	It("prints the traffic, and on Ctrl-C saves a capture that replays and a timeline", func() {
		_, address := st.StartServer(server.Config{})
		tap := startDaemon("tap", "--listen", "0", "--url", "amqp://app:hunter2@"+address, "--out", out)
		client := st.Dial(strings.TrimPrefix(tap.announced("listening"), "amqp://"))
		client.Declare("q", nil)
		client.Send("q", "hello")
		st.Next(client.Subscribe("q"))
		Eventually(tap.stdout, st.Patience).Should(gbytes.Say(`c1 <- ch1 basic.deliver .* body="hello"`))
		Expect(tap.stop()).To(Equal(exitHeld))

		Expect(os.ReadFile(tap.announced("report"))).To(ContainSubstring("basic.deliver"))
		for _, path := range st.Must(filepath.Glob(filepath.Join(out, "*"))) {
			Expect(os.ReadFile(path)).NotTo(ContainSubstring("hunter2"))
		}
		Expect(string(tap.stdout.Contents()) + string(tap.stderr.Contents())).NotTo(ContainSubstring("hunter2"))
		GinkgoT().Setenv(urlVariable, "")
		Expect(st.Next(startDaemon("replay", tap.announced("capture"), "--out", out).exit)).To(Equal(exitHeld))
	})

	It("says at once that the broker cannot be reached", func() {
		gone := st.Listen()
		Expect(gone.Close()).To(Succeed())
		tap := startDaemon("tap", "--listen", "0", "--url", "amqp://app:hunter2@"+gone.Addr().String(), "--out", out)
		Expect(st.Next(tap.exit)).To(Equal(exitNoVerdict))
		Expect(string(tap.stderr.Contents())).To(And(ContainSubstring("cannot reach amqp://app@"), Not(ContainSubstring("hunter2"))))
	})
})
