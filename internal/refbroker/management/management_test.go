package management_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

// These are the answers that a transcript cannot compare.
var _ = Describe("the management API", func() {
	var n *node
	BeforeEach(func() { n = startNode(server.Config{}) })
	call := func(line string, body ...string) string {
		GinkgoHelper()
		answer := n.send("", line, strings.Join(body, ""))
		Expect(answer.status).To(BeNumerically("<", http.StatusMultipleChoices), answer.body)
		return answer.body
	}

	It("counts a message at once", func() {
		client := st.Dial(n.amqp)
		client.Declare("q", nil)
		client.Send("q", "m")
		Expect(call("GET queues/%2F/q?columns=messages")).To(MatchJSON(`{"messages": 1}`))
	})

	DescribeTable("refuses", func(line, body string, status int, reason string, headers ...string) {
		answer := n.send("", line, body, headers...)
		Expect(answer.body).To(ContainSubstring(reason))
		Expect(answer.status).To(Equal(status))
	},
		Entry("a shovel", "PUT parameters/shovel/%2F/s", "{}", 501, "does not model"),
		Entry("a limit", "PUT vhost-limits/%2F/max-queues", `{"value": 1}`, 501, "does not model"),
		Entry("a stream", "PUT queues/%2F/s", `{"durable": true, "arguments": {"x-queue-type": "stream"}}`, 501, "stream"),
		Entry("tracing", "PUT vhosts/v", `{"tracing": true}`, 501, "tracing"),
		Entry("an import of topic permissions", "POST definitions", `{"topic_permissions": [{}]}`, 501, "topic_permissions, entry 1"),
		Entry("a web page", "DELETE vhosts/%2F", "", 403, "web pages", "Origin: http://example.org"),
		Entry("a name that another's DNS may stand behind", "GET overview", "", 403, "example.org", "Host: example.org"),
		Entry("a large body", "PUT vhosts/v", strings.Repeat(" ", 1<<20+1), 400, "size limit"),
		Entry("deep arguments", "PUT queues/%2F/q", `{"arguments":`+strings.Repeat(`{"a":`, 500)+"1"+strings.Repeat("}", 501), 400, "deep"),
		Entry("a long name", "PUT queues/%2F/"+strings.Repeat("q", 256), "{}", 400, "255"),
		Entry("a body that is no object", "PUT queues/%2F/q", "[1]", 400, "not_json"),
	)

	It("asks for a login, and takes guest's from loopback only", func() {
		Expect(n.send("nobody", "GET overview", "").header.Get("WWW-Authenticate")).To(HavePrefix("Basic"))
		request, answer := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/api/overview", nil), httptest.NewRecorder()
		request.SetBasicAuth("guest", "guest")
		n.handler.ServeHTTP(answer, request)
		Expect(answer).To(And(HaveHTTPStatus(http.StatusUnauthorized), HaveHTTPBody(ContainSubstring("localhost"))))
	})

	It("reports an alarm", func() {
		n.broker.Do(func(b *broker.Broker) { b.SetAlarm(broker.DiskAlarm, true) })
		answer := n.send("", "GET health/checks/alarms", "")
		Expect(answer.status).To(Equal(http.StatusServiceUnavailable))
		Expect(answer.body).To(ContainSubstring(`"resource":"disk"`))
	})

	It("gives a closed client the caller's reason", func() {
		client := st.Dial(n.amqp)
		n.send("", "DELETE connections/username/guest", "", "X-Reason: a drill")
		Expect(st.Next(client.Ended).Reason).To(Equal("CONNECTION_FORCED - a drill"))
	})

	It("gives clients and exports the cluster's new name", func() {
		call("PUT cluster-name", `{"name": "east"}`)
		Expect(st.Dial(n.amqp).Conn.Properties).To(HaveKeyWithValue("cluster_name", "east"))
		Expect(call("GET definitions?columns=global_parameters")).To(MatchJSON(`{"global_parameters": [{"name": "cluster_name", "value": "east"}]}`))
	})

	It("keeps what it made through a restart, and loses it in a reset", func() {
		call("PUT vhosts/v")
		call("PUT queues/v/q", `{"durable": true}`)
		n.broker.Restart()
		Expect(call("GET queues?columns=vhost,name")).To(MatchJSON(`[{"vhost": "v", "name": "q"}]`))
		Expect(n.broker.Reset()).To(Succeed())
		Expect(call("GET vhosts?columns=name")).To(MatchJSON(`[{"name": "/"}]`))
	})

	It("exports what --definitions and an import by form both load whole", func() {
		loaded := st.Must(definitions.Parse("export", st.Must(os.ReadFile("../definitions/testdata/rabbitmqctl-4.2.5.json"))))
		n = startNode(server.Config{Topology: loaded.Topology})
		export := call("GET definitions")
		Expect(export).To(ContainSubstring("orders.dead"))

		n = startNode(server.Config{Topology: st.Must(definitions.Parse("export", []byte(export))).Topology})
		Expect(call("GET definitions")).To(MatchJSON(export))

		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		Expect(form.WriteField("file", export)).To(Succeed())
		Expect(form.Close()).To(Succeed())
		n = startNode(server.Config{})
		Expect(n.send("", "POST definitions", body.String(), "Content-Type: "+form.FormDataContentType()).status).To(Equal(http.StatusNoContent))
		Expect(call("GET definitions")).To(MatchJSON(export))
	})
})
