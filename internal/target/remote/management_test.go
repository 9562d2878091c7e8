package remote_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/testkit"
)

// fakeAPI records the changes that it is asked for, and answers them with a status of the spec's choice.
type fakeAPI struct {
	address, broker, cluster string
	mu                       sync.Mutex
	status, starting         int
	changes                  []string
}

func startAPI() *fakeAPI {
	api := &fakeAPI{broker: brokerAddress(), status: http.StatusNoContent}
	api.cluster, _ = testkit.Dial(api.broker).Conn.Properties["cluster_name"].(string)
	server := httptest.NewServer(api)
	DeferCleanup(server.Close)
	api.address = server.Listener.Addr().String()
	return api
}

func (api *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api.mu.Lock()
	defer api.mu.Unlock()
	switch _, password, _ := r.BasicAuth(); {
	case password != "guest":
		w.WriteHeader(http.StatusUnauthorized)
	case !strings.HasPrefix(r.URL.Path, "/api/"):
		w.WriteHeader(http.StatusNotFound)
	case api.starting > 0:
		api.starting--
		w.WriteHeader(http.StatusInternalServerError)
	case r.Method == http.MethodGet:
		_, _ = fmt.Fprintf(w, `{"cluster_name": %q}`, api.cluster)
	default:
		body, _ := io.ReadAll(r.Body)
		api.changes = append(api.changes, strings.TrimSpace(r.Method+" "+r.URL.EscapedPath()+" "+string(body)))
		w.WriteHeader(api.status)
		_, _ = io.WriteString(w, `{"reason": "Validation failed\n\nit is no good"}`)
	}
}

// answer sets the status from now on, and returns the changes since the last call.
func (api *fakeAPI) answer(status int) (changes []string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	changes, api.changes, api.status = api.changes, nil, status
	return changes
}

func (api *fakeAPI) connect(ctx context.Context, form string) (*remote.Target, error) {
	return remote.Connect(ctx, api.broker, remote.Options{Management: strings.Replace(form, "HOST", api.address, 1)})
}

var _ = Describe("the management API", func() {
	var api *fakeAPI
	BeforeEach(func() { api = startAPI() })
	short := topology.Policy{Name: "a/b", Pattern: "^q", Operator: true, Definition: wire.NewTable("max-length", 1)}
	open := func(ctx context.Context) (*remote.Target, target.Session) {
		broker := testkit.Must(api.connect(ctx, "HOST"))
		return broker, testkit.Must(broker.Open(ctx, target.Setup{}))
	}

	DescribeTable("is found by the URL as people paste it", func(ctx context.Context, form string) {
		address, ownLogin := testkit.Must(api.connect(ctx, form)).ManagementURL()
		Expect(address).To(Equal("http://" + api.address))
		Expect(ownLogin).To(BeFalse())
	}, Entry(nil, "HOST"), Entry(nil, " HTTP://HOST/\r\n"), Entry(nil, "http://guest:guest@HOST/api/"), Entry(nil, "http://HOST/#/queues"))

	DescribeTable("is refused in one line that has no password", func(ctx context.Context, form, cause string) {
		Expect(api.connect(ctx, form)).Error().To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("s3cret")))))
	},
		Entry(nil, "amqp://u:s3cret@HOST", "must start with http://"),
		Entry(nil, "http://u:s3cret@HOST", `refused the user "u"`),
		Entry(nil, "http://HOST/elsewhere", "is not RabbitMQ's"),
		Entry(nil, "https://u:s3cret@HOST", "does not answer"),
	)

	It("is given time for its first statistics", func(ctx context.Context) {
		api.starting = 2
		Expect(api.connect(ctx, "HOST")).Error().NotTo(HaveOccurred())
	})

	It("must be that of the broker", func(ctx context.Context) {
		api.cluster = "production"
		Expect(api.connect(ctx, "HOST")).Error().To(MatchError(ContainSubstring(`is that of "production"`)))
	})

	It("deletes what a session has set, and nothing else", func(ctx context.Context) {
		_, session := open(ctx)
		Expect(session.SetPolicy(short)).To(Succeed())
		Expect(session.ClearPolicy("theirs", false)).To(Succeed())
		session.Close()
		Expect(api.answer(0)).To(HaveExactElements(
			`PUT /api/operator-policies/%2F/a%2Fb {"apply-to":"all","definition":{"max-length":1},"pattern":"^q","priority":0}`,
			"DELETE /api/operator-policies/%2F/a%2Fb"))
	})

	It("tells a bad policy from a lack of rights", func(ctx context.Context) {
		_, session := open(ctx)
		defer session.Close()
		api.answer(http.StatusBadRequest)
		Expect(session.SetPolicy(short)).To(Equal(&target.Refusal{Reason: "Validation failed it is no good"}))
		api.answer(http.StatusUnauthorized)
		Expect(session.SetPolicy(short)).To(MatchError(target.ErrNotPermitted))
	})

	It("names what it cannot delete, and tries that again", func(ctx context.Context) {
		broker, session := open(ctx)
		Expect(session.SetPolicy(short)).To(Succeed())
		api.answer(http.StatusInternalServerError)
		session.Close()
		Expect(broker.ClearPolicies()).To(ConsistOf("a/b"))
		api.answer(http.StatusNoContent)
		Expect(broker.ClearPolicies()).To(BeEmpty())
	})
})
