package management_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/refbroker/management"
	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestManagement(t *testing.T) {
	seeded.RunSpecs(t, "management")
}

// node is the reference broker or RabbitMQ.
type node struct {
	api    *url.URL
	amqp   string
	client *st.Client
	// last has the latest value of each field of text.
	last map[string]string
	// broker and handler are nil for RabbitMQ.
	broker  *server.Server
	handler http.Handler
}

func startNode(config server.Config) *node {
	broker, address := st.StartServer(config)
	handler := &management.API{Broker: broker, AMQP: st.Must(net.ResolveTCPAddr("tcp", address))}
	served := httptest.NewServer(handler)
	DeferCleanup(served.Close)
	api := st.Must(url.Parse(served.URL))
	api.User = url.UserPassword("guest", "guest")
	return &node{api: api, amqp: address, last: map[string]string{}, broker: broker, handler: handler}
}

type response struct {
	status int
	body   string
	header http.Header
}

// send takes a request such as "GET overview", and header lines. The user is the administrator if empty, and none if
// "nobody"; any other has the password "secret".
func (n *node) send(user, line, body string, headers ...string) response {
	GinkgoHelper()
	method, path, _ := strings.Cut(line, " ")
	request := st.Must(http.NewRequest(method, n.api.Scheme+"://"+n.api.Host+"/api/"+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	if password, _ := n.api.User.Password(); user == "" {
		request.SetBasicAuth(n.api.User.Username(), password)
	} else if user != "nobody" {
		request.SetBasicAuth(user, "secret")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	answer, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer answer.Body.Close()
	return response{answer.StatusCode, string(st.Must(io.ReadAll(answer.Body))), answer.Header}
}
