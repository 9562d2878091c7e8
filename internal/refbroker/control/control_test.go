package control_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/control"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestControl(t *testing.T) {
	seeded.RunSpecs(t, "control")
}

var _ = Describe("the control API", func() {
	var api http.Handler
	var address string
	var client *st.Client
	// send takes a request line such as "GET /queues", and header lines.
	send := func(line, body string, headers ...string) *httptest.ResponseRecorder {
		method, target, _ := strings.Cut(line, " ")
		request := httptest.NewRequest(method, "http://127.0.0.1:1"+target, strings.NewReader(body))
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			if request.Header.Set(name, value); name == "Host" {
				request.Host = value
			}
		}
		response := httptest.NewRecorder()
		api.ServeHTTP(response, request)
		return response
	}
	call := func(line string, body ...string) string {
		GinkgoHelper()
		response := send(line, strings.Join(body, "\n"))
		Expect(response).To(HaveHTTPStatus(http.StatusOK))
		return response.Body.String()
	}

	BeforeEach(func() {
		var broker *server.Server
		broker, address = st.StartServer(server.Config{ManualClock: true, Journal: explain.NewJournal(nil, nil), Topology: topology.Topology{Queues: []topology.Queue{{Name: "due", Durable: true}}}})
		api, client = control.Handler(broker, []string{"broker"}), st.Dial(address)
	})

	It("says what happened and why, from a number on, until a reset", func() {
		client.Declare("loop", st.DeadLetterTo("loop", time.Hour))
		Expect(client.Publish("", "loop", false, false, amqp.Publishing{MessageId: "order-1", Body: []byte("{}")})).To(Succeed())
		var events []struct{ Number int }
		Expect(json.Unmarshal([]byte(call("GET /events")), &events)).To(Succeed())
		Expect(call("GET /events")).To(And(ContainSubstring(`"kind":"sent","connection":1,"text":"ch1 basic.publish`), Not(ContainSubstring("guest"))))
		Expect(call("GET /explanations")).To(MatchJSON("[]"))

		call("POST /clock/advance?by=2h")
		last := events[len(events)-1].Number
		Expect(call(fmt.Sprint("GET /events?after=", last))).To(And(ContainSubstring("order-1 expired in loop"), Not(ContainSubstring("basic.publish"))))
		Expect(call("GET /explanations")).To(MatchJSON(fmt.Sprintf(`[{"number": %d, "at_ms": 3600000, "effect": "lost", "message": "order-1", "queue": "loop",
			"text": "order-1 in loop: expired, and dropped: dead-letter loop (it has been in loop before, and was not rejected since)"}]`, last+3)))
		Expect(send("GET /events?after=-1", "")).To(HaveHTTPStatus(http.StatusBadRequest))

		call("POST /reset")
		Expect(call("GET /explanations")).To(MatchJSON("[]"))
	})

	It("advances the clock past what was just published", func() {
		client.Declare("wait", st.DeadLetterTo("due", time.Hour))
		client.Send("wait", "m")
		Expect(call("POST /clock/advance?by=1h")).To(ContainSubstring(`"elapsed_ms":3600000`))
		Expect(call("GET /clock")).To(ContainSubstring(`"mode":"manual"`))
		Expect(call("GET /queues/due")).To(MatchJSON(`{"vhost": "/", "name": "due", "type": "classic", "durable": true,
			"auto_delete": false, "exclusive": false, "arguments": {"x-queue-type": "classic"}, "ready": 1, "unacked": 0, "consumers": 0}`))
		Expect(call("GET /queues/due/messages")).To(ContainSubstring(`"x-first-death-reason":"expired"`))
	})

	It("refuses to advance a real clock", func() {
		broker, _ := st.StartServer(server.Config{})
		api = control.Handler(broker, nil)
		Expect(send("POST /clock/advance?by=1s", "")).To(And(HaveHTTPStatus(http.StatusConflict), HaveHTTPBody(ContainSubstring("--clock manual"))))
	})

	It("shows any message in a queue of any name", func() {
		client.Declare("a/b <c>", amqp.Table{"n": math.Inf(1)})
		Expect(client.Publish("", "a/b <c>", false, false, amqp.Publishing{
			Body: []byte{0xff}, Priority: 3, Timestamp: time.Unix(1<<40, 0), Headers: amqp.Table{"n": []any{math.NaN(), int8(1)}},
		})).To(Succeed())
		client.Send("a/b <c>", "text", "beyond the limit")
		Expect(call("GET /queues/a%2Fb%20%3Cc%3E/messages?limit=2&vhost=%2F")).To(MatchJSON(`[
			{"exchange": "", "routing_key": "a/b <c>", "redelivered": false, "body_base64": "/w==",
			 "properties": {"priority": 3, "timestamp": "36812-02-20T00:36:16Z"}, "headers": {"n": ["NaN", 1]}},
			{"exchange": "", "routing_key": "a/b <c>", "redelivered": false, "body_base64": "dGV4dA==", "body": "text",
			 "properties": {"delivery-mode": 2}, "headers": {}}]`))
		Expect(call("GET /queues")).To(ContainSubstring(`"n":"+Inf"`))
	})

	It("arms faults from JSON and YAML, and says which have fired", func() {
		deliveries := st.Must(client.Consume("due", "worker", false, false, false, false, nil))
		Expect(call("GET /connections")).To(ContainSubstring(`"consumers":[{"tag":"worker","queue":"due","channel":1`))
		call("POST /faults", "{", "\t\"do\": \"hold-confirms\",", "\t\"for\": \"5s\"", "}")
		Expect(call("POST /faults", "- do: cancel-consumer", "  consumer: worker")).To(MatchJSON(`[
			{"fault": "hold-confirms for 5s before confirm", "seen": 0, "fired": 0},
			{"fault": "cancel-consumer \"worker\"", "seen": 0, "fired": 1}]`))
		Expect(st.Next(deliveries).Acknowledger).To(BeNil(), "the consumer has ended")
		call("DELETE /faults")
		Expect(call("GET /faults")).To(MatchJSON(`[]`))
	})

	It("raises and clears alarms", func() {
		notices := client.Conn.NotifyBlocked(make(chan amqp.Blocking, 2))
		call("POST /alarms/disk")
		client.Send("due", "m")
		Expect(st.Next(notices).Reason).To(Equal("low on disk"))
		call("DELETE /alarms/disk")
		Expect(st.Next(notices).Active).To(BeFalse())
	})

	DescribeTable("ends all connections", func(line string, code, ready, elapsed int) {
		client.Send("due", "persistent")
		Expect(client.Publish("", "due", false, false, amqp.Publishing{})).To(Succeed())
		call("POST /clock/advance?by=1ms")
		call(line)
		Expect(st.Next(client.Ended).Code).To(Equal(code))
		Expect(st.Dial(address).QueueDeclarePassive("due", true, false, false, false, nil)).To(HaveField("Messages", ready))
		Expect(call("GET /clock")).To(ContainSubstring(`"elapsed_ms":%d}`, elapsed))
	},
		Entry("in a crash, which keeps what is durable", "POST /crash", amqp.FrameError, 1, 1),
		Entry("in a restart, which says so", "POST /restart", amqp.ConnectionForced, 1, 1),
		Entry("in a reset, which keeps only the definitions", "POST /reset", amqp.ConnectionForced, 0, 0),
	)

	DescribeTable("says what is wrong with a request", func(line, body string, status int, reason string) {
		Expect(send(line, body)).To(And(HaveHTTPStatus(status), HaveHTTPBody(And(HavePrefix(`{"error":`), ContainSubstring(reason)))))
	},
		Entry(nil, "POST /clock/advance?by=60", "", 400, "a duration such as"),
		Entry(nil, "POST /clock/advance?by=-1s", "", 400, "forward only"),
		Entry(nil, "POST /clock/advance?bye=1s", "", 400, "did you mean"),
		Entry(nil, "GET /clock/advance?by=1s", "", 405, "use POST"),
		Entry(nil, "GET /", "", 404, "GET /queues"),
		Entry(nil, "GET /queues/due?vhost=other", "", 404, "no queue"),
		Entry(nil, "GET /queues/due/messages?limit=0", "", 400, "from 1 to"),
		Entry(nil, "POST /alarms/cpu", "", 404, "memory, disk"),
		Entry(nil, "POST /faults", "", 400, "must be a fault"),
		Entry(nil, "POST /faults", `{"do": "rest"}`, 400, "did you mean"),
		Entry(nil, "POST /faults", `{"do": "reset", "aftr": "confirm"}`, 400, "aftr"),
		Entry("a huge body", "POST /faults", strings.Repeat(" ", 2<<20), 413, "over 1048576 bytes"),
	)

	DescribeTable("refuses what a web page could send", func(headers ...string) {
		Expect(send("POST /clock/advance?by=1h", "", headers...)).To(HaveHTTPStatus(http.StatusForbidden))
		Expect(send("GET /queues", "", headers...)).To(HaveHTTPStatus(http.StatusForbidden))
		Expect(call("GET /clock")).To(ContainSubstring(`"elapsed_ms":0`))
	},
		Entry("from another site", "Origin: https://example.org"),
		Entry("from a file or sandbox", "Origin: null"),
		Entry("from another port of this machine", "Origin: http://127.0.0.1:3000"),
		Entry("as an image", "Sec-Fetch-Site: cross-site"),
		Entry("from an old browser's form", "Referer: http://example.org/"),
		Entry("through a name that now resolves to this machine", "Host: rebound.example:15673"),
		Entry("through a name that starts like an address", "Host: 127.0.0.1.rebound.example"),
	)

	DescribeTable("serves", func(headers ...string) {
		Expect(send("GET /queues", "", headers...)).To(HaveHTTPStatus(http.StatusOK))
	},
		Entry("localhost", "Host: LOCALHOST:15673"),
		Entry("an IPv6 address", "Host: [::1]:15673"),
		Entry("a name that was allowed", "Host: broker:15673"),
		Entry("the address bar", "Sec-Fetch-Site: none"),
		Entry("Node's fetch", "Sec-Fetch-Mode: cors"),
	)
})
