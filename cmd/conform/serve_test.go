package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

// daemon is a subcommand that runs until it is interrupted.
type daemon struct {
	stdout, stderr *gbytes.Buffer
	interrupt      func()
	exit           chan int
}

func startDaemon(args ...string) *daemon {
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	d := &daemon{gbytes.NewBuffer(), gbytes.NewBuffer(), cancel, make(chan int, 1)}
	go func() { d.exit <- execute(ctx, args, d.stdout, d.stderr) }()
	return d
}

// announced waits for the line that starts with the word, and returns its rest.
func (d *daemon) announced(word string) string {
	GinkgoHelper()
	line := regexp.MustCompile(`(?m)^` + word + ` (.*)\n`)
	Eventually(d.stdout.Contents, st.Patience).Should(MatchRegexp(line.String()), func() string { return string(d.stderr.Contents()) })
	return string(line.FindSubmatch(d.stdout.Contents())[1])
}

func (d *daemon) stop() int {
	d.interrupt()
	return st.Next(d.exit)
}

func temporaryFile(content []byte) string {
	path := filepath.Join(GinkgoT().TempDir(), "file")
	Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}

var _ = Describe("conform serve", func() {
	It("announces its ports, enforces a real export, and shuts down cleanly", func() {
		serve := startDaemon("serve", "--listen", ":0", "--control", "0", "--clock", "Manual",
			"--definitions", "../../internal/refbroker/definitions/testdata/rabbitmqctl-3.13.7.json")
		url := serve.announced("listening")
		Expect(url).To(MatchRegexp(`^amqp://guest:guest@127\.0\.0\.1:\d+$`))
		Expect(serve.stderr).To(gbytes.Say(`warning: queue "audit" in vhost "shop": left out(?s:.*)all data in memory`))

		address := strings.TrimPrefix(url, "amqp://guest:guest@")
		clerk := st.Dial("clerk:clerk-secret@" + address + "/shop")
		Expect(clerk.Publish("orders", "order.1.created", false, false, amqp.Publishing{})).To(Succeed())
		response := st.Must(http.Post(serve.announced("control")+"/clock/advance?by=1h", "", nil)) //nolint:bodyclose // Closed next.
		Expect(response.Body.Close()).To(Succeed())
		auditor := st.Dial("auditor:auditor-secret@" + address + "/shop")
		Expect(st.Next(auditor.Subscribe("orders.dead")).RoutingKey).To(Equal("failed"))
		Expect(auditor.QueuePurge("orders.new", false)).Error().To(HaveField("Code", amqp.AccessRefused))
		_, err := amqp.Dial("amqp://clerk:clerk-secret@" + address)
		Expect(err).To(MatchError(ContainSubstring("530")))

		Expect(serve.stop()).To(Equal(exitHeld))
		Expect(st.Next(clerk.Ended).Code).To(Equal(amqp.ConnectionForced))
	})

	It("takes settings from a file and from variables, and serves the management API", func() {
		GinkgoT().Setenv("RABBITMQ_DEFAULT_USER", "app")
		GinkgoT().Setenv("RABBITMQ_DEFAULT_PASS", "s3cret")
		GinkgoT().Setenv("RABBITMQ_DEFAULT_VHOST", "a/b")
		serve := startDaemon("serve", "--listen", "0", "--management", "0", "--control", "0", "--config", temporaryFile([]byte(
			"default_user = other\nchannel_max = 7\nmax_message_size = 10\ndefault_queue_type = quorum\nlog.console = true\n"+
				"deprecated_features.permit.transient_nonexcl_queues = false\n")))
		api := serve.announced("management")
		Expect(serve.stdout.Contents()).To(MatchRegexp(`^listening amqp://127\.0\.0\.1:\d+/a%2Fb\ncontrol .*\nmanagement http://127\.0\.0\.1:\d+\n$`))
		Expect(string(serve.stderr.Contents())).To(And(ContainSubstring("file:5: log.console has no effect here"), Not(ContainSubstring("s3cret"))))

		address := strings.TrimPrefix(serve.announced("listening"), "amqp://")
		_, err := amqp.Dial("amqp://guest:guest@" + address)
		Expect(err).To(HaveField("Code", amqp.AccessRefused))
		client := st.Dial("app:s3cret@" + address)
		Expect(client.Conn.Config.ChannelMax).To(BeEquivalentTo(7))
		client.Declare("q", nil)
		closed := client.NotifyClose(make(chan *amqp.Error, 1))
		client.Send("q", "ten bytes.", "eleven more")
		Expect(st.Next(closed).Reason).To(ContainSubstring("larger than configured max size 10"))
		//nolint:bodyclose // The matcher closes it.
		Expect(http.Get(strings.Replace(api, "//", "//app:s3cret@", 1) + "/api/queues?columns=vhost,type,messages")).To(
			HaveHTTPBody(MatchJSON(`[{"vhost": "a/b", "type": "quorum", "messages": 1}]`)))
		_, err = st.Open(client.Conn).QueueDeclare("transient", false, false, false, false, nil)
		Expect(err).To(MatchError(ContainSubstring("not permitted per the configuration")))
		Expect(serve.stop()).To(Equal(exitHeld))
	})

	It("traces commands, and says why a message is lost", func() {
		serve := startDaemon("serve", "--listen", "0", "--trace")
		client := st.Dial(strings.TrimPrefix(serve.announced("listening"), "amqp://"))
		client.Send("typo", "hello")
		Eventually(serve.stderr, st.Patience).Should(gbytes.Say(`c1 -> ch1 basic.publish (?s:.*) why hello: dropped: .*there is no queue "typo"`))
		Expect(serve.stop()).To(Equal(exitHeld))
	})

	DescribeTable("carries traffic and ends although nobody reads its output", func(args func() []string) {
		ctx, interrupt := context.WithCancel(context.Background())
		DeferCleanup(interrupt)
		output, unread := io.Pipe()
		DeferCleanup(output.Close)
		exit, arguments := make(chan int, 1), args()
		go func() { exit <- execute(ctx, arguments, unread, unread) }()
		lines := bufio.NewScanner(output)
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "listening ") {
		}
		client := st.Dial(strings.TrimPrefix(lines.Text(), "listening amqp://"))
		client.Declare("q", nil)
		client.Send("q", "hello")
		Expect(st.Next(client.Subscribe("q")).Body).To(BeEquivalentTo("hello"))
		interrupt()
		Expect(st.Next(exit)).To(Equal(exitHeld))
	},
		Entry("with --trace", func() []string { return []string{"serve", "--listen", "0", "--trace"} }),
		Entry("as does tap", func() []string {
			_, address := st.StartServer(server.Config{})
			return []string{"tap", "--listen", "0", "--url", "amqp://" + address, "--out", GinkgoT().TempDir()}
		}),
	)

	It("serves TLS", func() {
		certified := httptest.NewTLSServer(nil)
		defer certified.Close()
		certificate, roots := certified.TLS.Certificates[0], x509.NewCertPool()
		roots.AddCert(certified.Certificate())
		serve := startDaemon("serve", "--listen", "0",
			"--tls-cert", temporaryFile(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})),
			"--tls-key", temporaryFile(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: st.Must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))})))
		url := serve.announced("listening")
		Expect(url).To(HavePrefix("amqps://"))
		st.Open(st.Must(amqp.DialTLS(url, &tls.Config{RootCAs: roots}))).Declare("q", nil)
		Expect(serve.stop()).To(Equal(exitHeld))
	})

	DescribeTable("refuses to start with", func(reason string, flags func() []string) {
		serve := startDaemon(append([]string{"serve", "--listen", "0"}, flags()...)...)
		Expect(st.Next(serve.exit)).To(Equal(exitNoVerdict))
		Expect(serve.stderr).To(gbytes.Say(reason))
		Expect(serve.stdout.Contents()).To(BeEmpty())
	},
		Entry("a misspelt clock", `did you mean "manual"`, func() []string { return []string{"--clock", "manul"} }),
		Entry("a size that is none", "--memory-limit", func() []string { return []string{"--memory-limit", "lots"} }),
		Entry("an address that is none", "--control takes HOST:PORT", func() []string { return []string{"--control", "localhost"} }),
		Entry("a port that is taken", "--control: ", func() []string {
			taken := st.Listen()
			DeferCleanup(taken.Close)
			return []string{"--control", taken.Addr().String()}
		}),
		Entry("a setting that is wrong", "file:2: heartbeat must be a whole number", func() []string {
			return []string{"--config", temporaryFile([]byte("\nheartbeat = 60s"))}
		}),
		Entry("a queue that RabbitMQ would refuse", `queue "q": .*x-message-ttl`, func() []string {
			return []string{"--definitions", temporaryFile([]byte(`{"queues": [{"name": "q", "arguments": {"x-message-ttl": "soon"}}]}`))}
		}),
	)
})
