package remote_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/refbroker/brokertest"
)

func listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { _ = listener.Close() })
	return listener
}

// peer gives the address of a server that treats each connection in one way.
func peer(serve func(net.Conn)) func() string {
	return func() string {
		listener := listen()
		go func() {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				serve(socket)
				_ = socket.Close()
			}
		}()
		return listener.Addr().String()
	}
}

func answer(reply string) func() string {
	return peer(func(socket net.Conn) {
		_, _ = io.WriteString(socket, reply)
		_, _ = io.Copy(io.Discard, socket)
	})
}

func brokerAddress() string {
	_, address, _ := strings.Cut(brokertest.Start(GinkgoT()).URL, "@")
	return address
}

func closedPort() string {
	listener := listen()
	Expect(listener.Close()).To(Succeed())
	return listener.Addr().String()
}

var _ = Describe("connecting", func() {
	It("learns the product and its profile", func(ctx context.Context) {
		broker, err := remote.Connect(ctx, brokertest.Start(GinkgoT(), brokertest.WithProfile("rabbitmq-3.13")).URL, remote.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(broker.Info()).To(And(HaveField("Product", "conform reference broker"), HaveField("Profile.Name", "rabbitmq-3.13")))
	})

	DescribeTable("takes the first of the URL's mechanisms that the broker offers", func(ctx context.Context, names, chosen string) {
		url := brokerAddress() + "?auth_mechanism=" + strings.ReplaceAll(names, " ", "&auth_mechanism=")
		broker, err := remote.Connect(ctx, url, remote.Options{})
		Expect(err).NotTo(HaveOccurred())
		session, err := broker.Open(ctx, target.Setup{})
		Expect(err).NotTo(HaveOccurred())
		defer session.Close()
		Expect(session.Login().Mechanism).To(Equal(chosen))
	},
		Entry(nil, "amqplain plain", "AMQPLAIN"),
		Entry(nil, "external amqplain plain", "AMQPLAIN"),
		Entry(nil, "gssapi plain", "PLAIN"),
	)

	DescribeTable("fails with one clear line that has no password", func(ctx context.Context, form string, address func() string, cause string) {
		_, err := remote.Connect(ctx, strings.Replace(form, "HOST", address(), 1), remote.Options{})
		Expect(err).To(MatchError(And(ContainSubstring(cause), Not(MatchRegexp(`s3cret|:guest|[\x00-\x1f]`)))))
	},
		Entry("a closed port", "app:s3cret@HOST", closedPort, "refused"),
		Entry("a wrong password", "guest:s3cret@HOST", brokerAddress, `refused the login of user "guest" (403 ACCESS_REFUSED`),
		Entry("a missing vhost", "guest:guest@HOST/other", brokerAddress, `refused the vhost "other" (530 NOT_ALLOWED`),
		Entry("a mechanism that is not offered", "HOST?auth_mechanism=external&connection_timeout=2000", brokerAddress, "but not EXTERNAL"),
		Entry("TLS to a plain port", "amqps://app:s3cret@HOST", answer("AMQP\x00\x00\x09\x01"), "use amqp://"),
		Entry("a web server", "app:s3cret@HOST", answer("HTTP/1.1 400 Bad Request\r\n\x1b[2J"), "does not speak AMQP 0-9-1"),
		Entry("a broker for AMQP 1.0", "app:s3cret@HOST", answer("AMQP\x03\x01\x00\x00"), `it answered with "AMQP\x03\x01\x00\x00"`),
		Entry("a silent port", "app:s3cret@HOST?connection_timeout=500", answer(""), "no greeting within 500ms"),
		Entry("a port that hangs up", "app:s3cret@HOST", peer(func(net.Conn) {}), "does not speak AMQP 0-9-1"),
		Entry("a port that never stops sending", "app:s3cret@HOST?connection_timeout=500", peer(func(socket net.Conn) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(socket, "\x08\x00\x00\x00\x00\x00\x00\xce")
			}
		}), "does not speak AMQP 0-9-1"),
	)

	Describe("over TLS", func() {
		var address, authority string
		BeforeEach(func() {
			// This is for its certificate, which is valid for example.com and 127.0.0.1.
			web := httptest.NewTLSServer(http.NotFoundHandler())
			web.Close()
			authority = filepath.Join(GinkgoT().TempDir(), "ca.pem")
			Expect(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600)).To(Succeed())
			listener, broker := tls.NewListener(listen(), &tls.Config{Certificates: web.TLS.Certificates}), brokertest.Start(GinkgoT())
			go func() { _ = broker.Serve(listener) }()
			address = listener.Addr().String()
		})

		DescribeTable("checks the certificate as the URL says", func(ctx context.Context, parameters string, outcome OmegaMatcher) {
			_, err := remote.Connect(ctx, "amqps://"+address+"?"+strings.Replace(parameters, "CA", url.QueryEscape(authority), 1), remote.Options{})
			Expect(err).To(outcome)
		},
			Entry(nil, "cacertfile=CA", Succeed()),
			Entry(nil, "cacertfile=CA&server_name_indication=example.com", Succeed()),
			Entry(nil, "verify=verify_none", Succeed()),
			Entry(nil, "", MatchError(ContainSubstring("certificate was not accepted"))),
			Entry(nil, "cacertfile=CA&server_name_indication=other.test", MatchError(ContainSubstring("not other.test"))),
		)
	})
})
