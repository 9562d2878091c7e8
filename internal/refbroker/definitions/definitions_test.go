package definitions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestDefinitions(t *testing.T) {
	seeded.RunSpecs(t, "definitions")
}

func read(name string) definitions.Definitions {
	GinkgoHelper()
	read, err := definitions.Read(filepath.Join("testdata", name))
	Expect(err).NotTo(HaveOccurred())
	return read
}

func parse(json string) definitions.Definitions {
	GinkgoHelper()
	parsed, err := definitions.Parse("file", []byte(json))
	Expect(err).NotTo(HaveOccurred())
	return parsed
}

var _ = It("passes over the byte order mark of an embedded file", func() {
	Expect(parse("\uFEFF" + `{"queues": [{"name": "q"}]}`).Topology.Queues).To(HaveLen(1))
})

var _ = DescribeTableSubtree("a real export", func(name string) {
	It("gives the queues, exchanges, bindings and policies", func() {
		got := read(name).Topology
		Expect(got.Access.Vhosts).To(ContainElement(topology.Vhost{Name: "shop", DefaultQueueType: "quorum"}))
		Expect(got.Queues).To(ContainElement(topology.Queue{
			Vhost: "shop", Name: "orders.retry", Durable: true,
			Arguments: wire.NewTable("x-max-priority", 5, "x-message-ttl", 60000, "x-queue-type", "classic"),
		}))
		Expect(got.Exchanges).To(ContainElement(topology.Exchange{
			Vhost: "shop", Name: "orders", Type: "topic", Durable: true, Arguments: wire.NewTable("alternate-exchange", "unrouted"),
		}))
		Expect(got.Bindings).To(ContainElements(
			topology.Binding{Vhost: "shop", Source: "orders", Destination: "by-region", ToExchange: true, Key: "#"},
			topology.Binding{
				Vhost: "shop", Source: "by-region", Destination: "orders.retry",
				Arguments: wire.NewTable("region", "eu", "rush", true, "tier", 2, "x-match", "any"),
			}))
		Expect(got.Policies).To(ContainElements(
			topology.Policy{Vhost: "shop", Name: "cap", Pattern: ".*", ApplyTo: "queues", Operator: true, Definition: wire.NewTable("max-length", 50)},
			topology.Policy{
				Vhost: "shop", Name: "dead-letters", Pattern: `^orders\.(new|retry)$`, ApplyTo: "queues", Priority: 1,
				Definition: wire.NewTable("dead-letter-exchange", "dead", "dead-letter-routing-key", "failed", "message-ttl", 3600000),
			}))
	})

	It("names what it leaves out, and understands every key", func() {
		got := read(name)
		Expect(got.Topology.Queues).NotTo(ContainElement(HaveField("Name", "audit")))
		Expect(got.Warnings).To(ContainElements(
			`queue "audit" in vhost "shop": left out: the type "stream" is not modelled, only classic and quorum`,
			`binding of queue "audit" to exchange "orders" in vhost "shop": left out: so was queue "audit"`,
			`policy "limits" in vhost "shop": "queue-leader-locator" has no effect here`,
			`vhost "shop": the limit "max-connections" is not enforced`))
		Expect(got.Warnings).NotTo(ContainElement(ContainSubstring("unknown key")))
	})
},
	Entry(nil, "rabbitmqctl-3.13.7.json"),
	Entry(nil, "rabbitmqctl-4.2.5.json"),
	Entry(nil, "management-4.2.5.json"),
	Entry(nil, "management-4.2.5-one-vhost.json"),
)

var _ = Describe("users", func() {
	DescribeTable("have the passwords that RabbitMQ hashed", func(name string) {
		right := map[string]string{"guest": "guest", "clerk": "clerk-secret", "auditor": "auditor-secret", "legacy": "legacy-secret"}
		users := read(name).Topology.Access.Users
		Expect(users).To(HaveLen(len(right) + 1))
		for _, user := range users {
			password, hasOne := right[user.Name]
			Expect(user.CheckPassword(password)).To(Equal(hasOne), user.Name)
			Expect(user.CheckPassword(password+"x")).To(BeFalse(), user.Name)
		}
	}, Entry(nil, "rabbitmqctl-3.13.7.json"), Entry(nil, "rabbitmqctl-4.2.5.json"))

	It("may have a plain password and tags in one string", func() {
		user := parse(`{"users": [{"name": "app", "password": "pw", "tags": "management,impersonator"}]}`).Topology.Access.Users[0]
		Expect(user.CheckPassword("pw")).To(BeTrue())
		Expect(user.Tags).To(Equal([]string{"management", "impersonator"}))
	})

	It("are granted nothing by a pattern that cannot be honoured", func() {
		got := parse(`{"permissions": [{"user": "guest", "configure": "(a)\\1", "write": "w", "read": "r"}]}`)
		Expect(got.Topology.Access.Permissions).To(Equal([]topology.Permission{{User: "guest", Vhost: "/", Write: "w", Read: "r"}}))
		Expect(got.Warnings).To(ConsistOf(ContainSubstring("grants no configure access")))
	})
})

var _ = Describe("a file", func() {
	const mirrored = `{"policies": [{"name": "p", "pattern": "", "definition": {"ha-mode": "all"}}]}`

	It("gives a queue the type that RabbitMQ does, whatever its type field says", func() {
		got := parse(`{"queues": [{"name": "q", "type": "quorum"}]}`)
		Expect(got.Topology.Queues[0].Arguments).To(BeEmpty())
		Expect(got.Ignored).To(ConsistOf(HaveField("Why", ContainSubstring(`it is classic, since RabbitMQ ignores the "type" field`))))
	})

	It("keeps the last policy of a name, with the keys that decide where it applies", func() {
		got := parse(`{"policies": [{"name": "p", "pattern": "a", "definition": {"max-length": 1}},
			{"name": "p", "pattern": "a(?<!b)", "definition": {"max-length": 2, "queue-mode": "lazy"}}]}`)
		Expect(got.Topology.Policies).To(ConsistOf(HaveField("Definition", wire.NewTable("max-length", 2, "queue-mode", "lazy"))))
		Expect(got.Refusals(profile.Default())).To(BeEmpty())
	})

	DescribeTable("that loads says why RabbitMQ would refuse it", func(json, refusal string) {
		got := parse(json)
		Expect(got.Refusals(profile.Default())).To(HaveLen(1))
		Expect(got.WarningsFor(profile.Default())[0]).To(HavePrefix("RabbitMQ 4.2.5 would refuse this file: " + refusal))
	},
		Entry(nil, mirrored, `policy "p" in vhost "/": ["ha-mode"] are not recognised`),
		Entry(nil, `{"policies": [{"name": "p", "pattern": "*.dlq", "definition": {"max-length": 1}}]}`, `policy "p" in vhost "/": the pattern "*.dlq"`),
		Entry(nil, `{"parameters": [{"component": "operator_policy", "name": "p", "value": {"pattern": "", "definition": {"dead-letter-exchange": "x"}}}]}`,
			`operator policy "p" in vhost "/": ["dead-letter-exchange"] are not recognised`),
		Entry(nil, `{"permissions": [{"user": "nobody", "configure": "", "write": "", "read": ""}]}`, `permission "nobody" in vhost "/": the file defines no such user`),
		Entry(nil, `{"users": [{"name": "u", "password_hash": "my_secret"}]}`, `user "u": its password_hash is not base64`),
		Entry(nil, `{"vhosts": [{"name": "a"}], "queues": [{"name": "q", "vhost": "b"}]}`, `vhost "b"`),
		Entry(nil, `{"bindings": [{"source": "amq.topic", "destination": "q"}]}`, `binding "amq.topic" in vhost "/": the file lacks queue "q"`),
		Entry(nil, `{"queues": [{"name": "q", "type": "quorum", "arguments": {"x-delivery-limit": 1}}]}`, `queue "q" in vhost "/": its "type" field is ignored`),
	)

	It("is refused only by the releases that lack one of its keys", func() {
		older, err := profile.Named("rabbitmq-3.13")
		Expect(err).NotTo(HaveOccurred())
		Expect(parse(mirrored).Refusals(older)).To(BeEmpty())
	})

	DescribeTable("names what is not honoured", func(json, warning string) {
		Expect(parse(json).Warnings).To(ConsistOf(ContainSubstring(warning)))
		Expect(parse(json).Warnings[0]).NotTo(ContainSubstring("hunter2"))
	},
		Entry("a plugin's exchange", `{"exchanges": [{"name": "x", "type": "x-recent-history"}]}`, `"x-recent-history" is not modelled`),
		Entry("a plugin's argument", `{"queues": [{"name": "q", "arguments": {"x-message-deduplication": true}}]}`, `"x-message-deduplication" has no effect`),
		Entry("a shovel", `{"parameters": [{"component": "shovel", "name": "s", "value": {"src-uri": "amqp://u:hunter2@h"}}]}`, `shovel "s" in vhost "/": left out`),
		Entry("a global parameter", `{"global_parameters": [{"name": "mqtt_port_to_vhost_mapping", "value": {}}]}`, "mqtt_port"),
		Entry("a topic permission", `{"topic_permissions": [{"user": "guest", "exchange": "x"}]}`, "routing keys are not checked"),
		Entry("a bad hash", `{"users": [{"name": "u", "password_hash": "hunter2"}]}`, "cannot log in"),
		Entry("a misspelt key", `{"queues": [{"name": "q", "auto-delete": true}]}`, `unknown key "auto-delete"`),
		Entry("a misspelt section", `{"queues": [{"name": "q"}], "bindngs": []}`, `unknown key "bindngs"`),
		Entry("a second definition", `{"queues": [{"name": "q"}], "queues": [{"name": "q"}]}`, "defined twice"),
		Entry("a missing end", `{"bindings": [{"source": "amq.topic", "destination": "q"}]}`, `lacks queue "q"`),
		Entry("a pattern", `{"policies": [{"name": "p", "pattern": "(a)\\1", "definition": {}}]}`, "is not supported"),
		Entry("control characters", `{"queues": [{"name": "amq.\u001b[2J"}]}`, `amq.\x1b[2J`),
	)

	DescribeTable("with a mistake gets its line", func(json, message string) {
		_, err := definitions.Parse("file", []byte(json))
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("nothing", " \n", "file: the file is empty"),
		Entry("a list", `[]`, "is a JSON object"),
		Entry("another kind of file", `{"name": "app", "version": "1.0.0"}`, "no definitions export"),
		Entry("a stray comma", "{\n\"queues\": [\n{},\n]}", "line 4: not JSON"),
		Entry("a cut", "{\"queues\": [\n{", "line 2: not JSON"),
		Entry("text after the end", `{} {}`, "not JSON"),
		Entry("Latin-1", "{\"queues\": [{\"name\": \"caf\xe9\"}]}", "not UTF-8"),
		Entry("a section that is no list", `{"queues": {}}`, `"queues" must be a list`),
		Entry("no name", "{\"queues\": [{\"name\": \"a\"},\n{}]}", `line 2: queue 2: "name" is missing`),
		Entry("a wrong type", `{"queues": [{"name": "q", "durable": "yes"}]}`, `queue "q" in vhost "/": "durable" must be true or false`),
		Entry("a misspelt choice", `{"policies": [{"name": "p", "pattern": "", "apply-to": "queus"}]}`, `did you mean "queues"`),
		Entry("a long name", `{"queues": [{"name": "`+strings.Repeat("q", 256)+`"}]}`, "longer than 255"),
		Entry("a huge number", `{"queues": [{"name": "q", "arguments": {"n": 99999999999999999999}}]}`, "out of range"),
		Entry("deep arguments", `{"queues": [{"name": "q", "arguments": {"a": `+strings.Repeat("[", 5000)+strings.Repeat("]", 5000)+`}}]}`, "field table"),
		Entry("a huge entry", `{"queues": [{"name": "`+strings.Repeat("q", 1<<20)+`"}]}`, "larger than the limit"),
	)

	It("counts the warnings that it does not list", func() {
		var entries []string
		for i := range 1005 {
			entries = append(entries, fmt.Sprintf(`{"name": "amq.%d"}`, i))
		}
		warnings := parse(`{"queues": [` + strings.Join(entries, ",") + `]}`).Warnings
		Expect(warnings[1000:]).To(Equal([]string{"and 5 more warnings"}))
	})

	DescribeTable("reads the same as people save it", func(resave func(string) (string, error)) {
		const clean = "{\n\"queues\": [{\"name\": \"café\"}],\n\"exchanges\": [{\"name\": \"x\", \"type\": \"topic\"}]\n}"
		saved, err := resave(clean)
		Expect(err).NotTo(HaveOccurred())
		path := filepath.Join(GinkgoT().TempDir(), "definitions.json")
		Expect(os.WriteFile(path, []byte(saved), 0o600)).To(Succeed())
		Expect(definitions.Read(path)).To(Equal(parse(clean)))
	},
		Entry("with a byte order mark", unicode.UTF8BOM.NewEncoder().String),
		Entry("as PowerShell redirects it", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String),
		Entry("with CRLF, blank lines and other letter case", func(s string) (string, error) {
			return strings.NewReplacer("\n", "\r\n\r\n", "queues", "Queues", "name", "NAME", "topic", "Topic").Replace(s), nil
		}),
	)
})
