package conformance

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/refbroker/brokertest"
)

// renamer spells the queue of direct replies in a way that no broker knows.
type renamer struct{ io.Writer }

func (r renamer) Write(data []byte) (int, error) {
	return r.Writer.Write(bytes.ReplaceAll(data, []byte("amq.rabbitmq.reply-to"), []byte("amq.rabbitmq.reply-no")))
}

func brokerWithoutDirectReplies() string {
	address, err := url.Parse(brokertest.Start(GinkgoT()).URL)
	Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	upstream := address.Host
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if broker, err := net.Dial("tcp", upstream); err == nil {
				go func() { _, _ = io.Copy(renamer{broker}, client); _ = broker.Close() }()
				go func() { _, _ = io.Copy(client, broker); _ = client.Close() }()
			}
		}
	}()
	address.Host = listener.Addr().String()
	return address.String()
}

var _ = Describe("a spec that needs a missing feature", func() {
	judgedAt := func(ctx context.Context, level string) (failure, skipped string) {
		address := brokerWithoutDirectReplies()
		s, err := newSuite(Options{URL: func() string { return address }, Level: level, Patterns: []string{"direct-reply-to/per-channel"}})
		Expect(err).NotTo(HaveOccurred())
		return s.judge(ctx, s.checks[0])
	}

	It("is skipped at level documented", func(ctx context.Context) {
		_, skipped := judgedAt(ctx, "documented")
		Expect(skipped).To(ContainSubstring("the broker lacks the feature direct-reply-to"))
	})

	It("fails by default", func(ctx context.Context) {
		failure, _ := judgedAt(ctx, "")
		Expect(failure).To(ContainSubstring("404"))
	})
})
