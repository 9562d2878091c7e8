package lint_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/testkit"
)

// sample is a file with all that a check must find in it.
type sample struct {
	name, content string
	finds         []string
}

func exported(name, finds string, entries ...entry) sample {
	return sample{name, export(entries...), strings.FieldsFunc(finds, func(r rune) bool { return r == ',' })}
}

func captured(name, finds, steps string) sample {
	s := exported(name, finds)
	s.content = "version: 1\n" + steps
	return s
}

// ladder retries what the consumer of "work" rejects.
func ladder(work ...any) []entry {
	return []entry{
		exchange("main", "direct"), exchange("retry", "direct"), bind("main", "job", "work"), bind("retry", "job", "wait"),
		queue("work", append(work, dlx, "retry")...), queue("wait", ttl, 5000, dlx, "main"),
	}
}

func onOneFanout(queues int, arguments ...any) []entry {
	entries := []entry{exchange("all", "fanout")}
	for i := range queues {
		entries = append(entries, queue(fmt.Sprint("q", i), append(arguments, dlx, "all")...), bind("all", "", fmt.Sprint("q", i)))
	}
	return entries
}

func ring(queues int) (entries []entry) {
	for i := range queues {
		entries = append(entries, queue(fmt.Sprint("q", i), ttl, 1000, dlx, "", dlk, fmt.Sprint("q", (i+1)%queues)))
	}
	return entries
}

// sending has "work" take one binding key, and dead-letter with the message's key to an exchange that has some others.
func sending(inType, inKey, outType string, outKeys ...string) []entry {
	entries := []entry{exchange("in", inType), exchange("out", outType), queue("work", dlx, "out"), bind("in", inKey, "work"), queue("dead")}
	for _, key := range outKeys {
		entries = append(entries, bind("out", key, "dead"))
	}
	return entries
}

// delayLevels spells a delay in the first words of the key, a bit for each level, and the destination in the last.
func delayLevels(levels int, destinations ...string) []entry {
	entries, next := []entry{exchange("due", "topic")}, "due"
	for _, name := range destinations {
		entries = append(entries, queue(name), bind("due", "#."+name, name))
	}
	for i := range levels {
		name, higher := fmt.Sprint("level", i), strings.Repeat("*.", levels-1-i)
		entries = append(entries, exchange(name, "topic"), queue(name, ttl, 1000<<i, dlx, next), bind(name, higher+"1.#", name), link(name, higher+"0.#", next))
		next = name
	}
	return entries
}

var atLeastOnce = []any{kind, "quorum", "x-dead-letter-strategy", "at-least-once", "x-overflow", "reject-publish"}

var loopSamples = []sample{
	exported("a retry ladder that a reject drives", "", ladder()...),
	exported("one from a quorum queue, with the default delivery limit", "", ladder(kind, "quorum")...),
	exported("one whose working queue refuses when full", "", ladder("x-max-length", 10, "x-overflow", "reject-publish")...),
	exported("one whose working queue overflows", "warn dead-letter-loop:wait", ladder("x-max-length", 10)...),
	exported("one whose working queue has a TTL", "dead-letter-loop:wait", ladder(ttl, 60_000)...),
	exported("one whose working queue gets a TTL by policy", "dead-letter-loop:wait", append(ladder(), policy("p", "^work$", 0, "message-ttl", 60_000))...),
	exported("one that a delivery limit drives", "dead-letter-loop:wait", ladder(kind, "quorum", "x-delivery-limit", 3)...),
	exported("one with two delay queues on one key", "dead-letters-multiply:work",
		append(ladder(), queue("wait2", ttl, 9000, dlx, "main"), bind("retry", "job", "wait2"))...),
	exported("one that comes back to another queue too", "warn dead-letters-multiply:work", append(ladder(), queue("mail"), bind("main", "job", "mail"))...),
	exported("one in which headers choose the delay", "", exchange("delay", "headers"), queue("work", dlx, "delay"),
		queue("a", ttl, 1000, dlx, "", dlk, "work"), queue("b", ttl, 9000, dlx, "", dlk, "work"), bind("delay", "", "a", "n", 1), bind("delay", "", "b", "n", 2)),
	exported("a queue that expires messages into itself", "dead-letter-loop:q", queue("q", ttl, 1000, dlx, "")),
	exported("one that overflows into itself", "dead-letter-loop:q", queue("q", "x-max-length", 5, dlx, "")),
	exported("a loop of at-least-once queues", "dead-letter-loop:a",
		queue("a", slices.Concat(atLeastOnce, []any{ttl, 1000, dlx, "", dlk, "b"})...), queue("b", slices.Concat(atLeastOnce, []any{ttl, 1000, dlx, "", dlk, "a"})...)),
	exported("a loop through a bound exchange, an alternate one and headers", "dead-letter-loop:q",
		exchange("a", "topic"), exchange("b", "direct", ae, "c"), exchange("c", "headers"),
		queue("q", ttl, 1000, dlx, "a", dlk, "x.y"), link("a", "x.*", "b"), bind("c", "", "q", "x-match", "all", "to", "q")),
	exported("a loop through the alternate of a predeclared exchange", "dead-letter-loop:q",
		exchange("rest", "fanout"), queue("q", ttl, 1000, dlx, "amq.topic"), bind("rest", "", "q"), policy("p", "^amq", 0, ae, "rest")),
	exported("a loop that comes back with another key", "dead-letter-loop:wait",
		exchange("main", "direct"), exchange("dead", "direct"), queue("work", ttl, 1000, dlx, "dead"), queue("wait", ttl, 1000, dlx, "main", dlk, "again"), queue("parked"),
		bind("main", "job", "work"), bind("main", "again", "work"), bind("dead", "job", "wait"), bind("dead", "again", "parked")),
	exported("two queues that point at each other, with keys that part them", "",
		exchange("x", "direct"), exchange("y", "direct"), queue("a", ttl, 1, dlx, "y"), queue("b", ttl, 1, dlx, "x"), queue("end"),
		bind("x", "1", "a"), bind("y", "1", "end"), bind("y", "2", "b"), bind("x", "2", "end")),
	exported("a long loop", "dead-letter-loop:q0", ring(30)...),
	exported("two queues on the fanout that they dead-letter to", "dead-letter-loop:q0", onOneFanout(2, ttl, 100)...),
	exported("nine of them", "dead-letters-multiply:q0", onOneFanout(9, ttl, 100)...),
	exported("a queue that keeps dead letters for a week, under a policy for all", "warn dead-letter-loop:dead",
		exchange("dlx", "fanout"), queue("work"), queue("dead", ttl, 604_800_000), bind("dlx", "", "dead"), policy("all", ".*", 0, "dead-letter-exchange", "dlx")),
}

var nowhereSamples = []sample{
	exported("a missing dead-letter exchange, once for all its queues", "dead-letter-exchange-missing:dlx", queue("a", dlx, "dlx"), queue("b", dlx, "dlx")),
	exported("one of an at-least-once queue", "dead-letter-exchange-missing:dlx", queue("a", slices.Concat(atLeastOnce, []any{dlx, "dlx"})...)),
	exported("one that only another vhost has", "dead-letter-exchange-missing:dlx@b",
		exchange("dlx", "fanout"), queue("dead"), bind("dlx", "", "dead"), queue("a", dlx, "dlx"), queue("a", dlx, "dlx").with("vhost", "b")),
	exported("a predeclared one", "", queue("a", dlx, "amq.fanout"), queue("dead"), bind("amq.fanout", "", "dead")),
	exported("a predeclared one without bindings", "dead-letter-unroutable:amq.direct", queue("a", dlx, "amq.direct")),
	exported("a key that names no queue", "dead-letter-unroutable:amq.default/deed", queue("a", dlx, "", dlk, "deed"), queue("dead")),
	exported("a key that is kept, and bound", "", sending("direct", "job", "direct", "job")...),
	exported("a key that is kept, and not bound", "dead-letter-unroutable:out", sending("direct", "job", "direct", "dead")...),
	exported("a wildcard on a direct dead-letter exchange", "dead-letter-unroutable:out", sending("direct", "job", "direct", "#")...),
	exported("a wildcard that covers the keys", "", sending("topic", "order.*", "topic", "order.#")...),
	exported("a * where a # lets in longer keys", "dead-letter-unroutable:out", sending("topic", "#", "topic", "*")...),
	exported("one key where a wildcard lets in many", "dead-letter-unroutable:out", sending("topic", "order.*", "direct", "order.failed")...),
	exported("a wildcard of an internal exchange that gets only that key", "", exchange("in", "topic"), exchange("inner", "topic").with("internal", true), exchange("out", "direct"),
		queue("work", dlx, "out"), queue("dead"), link("in", "order.new", "inner"), bind("inner", "order.*", "work"), bind("out", "order.new", "dead")),
	exported("a list of keys that may be all in use", "warn dead-letter-unroutable:out", sending("topic", "order.*", "direct", "order.new", "order.paid")...),
	exported("keys that a fanout says nothing of", "warn dead-letter-unroutable:out", sending("fanout", "", "direct", "job")...),
	exported("dead letters that an alternate exchange saves", "", exchange("dlx", "direct", ae, "amq.fanout"), queue("a", dlx, "dlx"), queue("rest"), bind("amq.fanout", "", "rest")),
	exported("dead letters for an exchange that is bound to an empty one", "dead-letter-unroutable:a", exchange("a", "fanout"), exchange("b", "fanout"), link("a", "", "b"), queue("q", dlx, "a")),
	exported("dead letters for a stream", "", exchange("dlx", "fanout"), queue("a", dlx, "dlx"), queue("b", dlx, "", dlk, "log"), queue("log", kind, "stream"), bind("dlx", "", "log")),
	exported("dead letters for plugins' exchanges", "", exchange("a", "x-random"), exchange("b", "x-consistent-hash"), exchange("c", "x-delayed-message", "x-delayed-type", "topic"),
		queue("qa", dlx, "a"), queue("qb", dlx, "b"), queue("qc", dlx, "c"), queue("dead"), bind("b", "1", "dead"), bind("c", "#", "dead")),
	exported("a delay queue that takes any key, and returns it", "", exchange("main", "direct"), exchange("retry", "fanout"),
		queue("work", dlx, "retry"), queue("wait", ttl, 1000, dlx, "main"), bind("main", "job", "work"), bind("retry", "", "wait")),
	exported("delay levels that the key's first words choose", "", delayLevels(20, "a", "b")...),
	exported("a delay queue that takes more keys than come back", "warn dead-letter-unroutable:due", delayLevels(1, "a")...),
	exported("one with wildcards of which none comes back", "dead-letter-unroutable:out", exchange("in", "topic"), exchange("out", "topic"),
		queue("wait", ttl, 1000, dlx, "out"), bind("in", "retry.*", "wait"), queue("work"), bind("out", "order.#", "work"), bind("out", "*.*.eu", "work")),
	exported("a missing alternate exchange", "alternate-exchange-missing:rest", exchange("x", "topic", ae, "rest"), queue("q"), bind("x", "a.*", "q")),
	exported("one of a headers exchange", "alternate-exchange-missing:rest", exchange("x", "headers", ae, "rest"), queue("q"), bind("x", "", "q", "a", 1)),
	exported("one that a policy gives a predeclared exchange", "alternate-exchange-missing:rest", queue("q"), bind("amq.topic", "k", "q"), policy("p", "^amq.topic$", 0, ae, "rest")),
	exported("one that is never needed", "", exchange("x", "fanout", ae, "rest"), queue("q"), bind("x", "", "q")),
	exported("an alternate exchange without bindings", "message-unroutable:rest", exchange("x", "direct", ae, "rest"), exchange("rest", "fanout")),
	exported("a direct one", "message-unroutable:rest", exchange("x", "direct", ae, "rest"), exchange("rest", "direct"), queue("q"), bind("rest", "", "q")),
	exported("exchanges without bindings", "warn message-unroutable:unbound", exchange("x", "topic"), exchange("y", "fanout")),
	exported("a delay queue that expires first", "queue-expires-first:q", queue("q", ttl, 5000, "x-expires", 5000, dlx, "", dlk, "next"), queue("next")),
	exported("a quorum one, by policy", "queue-expires-first:q", queue("q", kind, "quorum", ttl, 5000, dlx, "", dlk, "next"), queue("next"), policy("p", "^q$", 0, "expires", 100)),
	exported("one that outlasts its messages", "", queue("q", ttl, 5000, "x-expires", 10_000, dlx, "", dlk, "next"), queue("next")),
	exported("a queue that expires first, and drops its messages anyway", "warn queue-expires-first:q", queue("q", ttl, 5000, "x-expires", 1000)),
}

var policySamples = []sample{
	exported("a policy that never wins", "policy-shadowed:own", queue("pay"), policy("own", "^pay$", 0, "message-ttl", 5000), policy("all", ".*", 1, "message-ttl", 9000)),
	exported("one with no key that a script can try", "policy-shadowed:own", queue("pay"), policy("own", "^pay$", 0, "consumer-timeout", 90_000), policy("all", ".*", 1, "max-length", 9)),
	exported("one for an exchange", "policy-shadowed:own", exchange("x", "direct"), queue("q"), bind("x", "k", "q"), bind("amq.fanout", "", "q"),
		policy("own", "^x$", 0, ae, "amq.fanout"), policy("all", ".*", 1, "max-length", 9)),
	exported("two of one priority", "policy-shadowed:b", queue("q"), policy("a", ".*", 0, "max-length", 9), policy("b", ".*", 0, "message-ttl", 9)),
	exported("a default with an exception", "", queue("q"), queue("other"), policy("all", ".*", 0, "max-length", 9), policy("own", "^q$", 1, "max-length", 99)),
	exported("a default that only exceptions are under so far", "", queue("q"), policy("all", ".*", 0, "max-length", 9), policy("own", "^q$", 1, "max-length", 99)),
	exported("a policy whose key none of its queues gets", "policy-shadowed:dlx", queue("o.a"), queue("o.b"), queue("dead"), bind("amq.fanout", "", "dead"),
		policy("dlx", "^o", 1, "dead-letter-exchange", "amq.fanout"), policy("ttl", "^o.[ab]$", 5, "message-ttl", 1000)),
	exported("an exception that forgets a key", "warn policy-shadowed:all", queue("q"), queue("other"), policy("all", ".*", 0, "max-length", 9), policy("own", "^q$", 1, "expires", 99)),
	exported("an operator policy beside a policy", "", queue("q"), policy("p", ".*", 0, "message-ttl", 9),
		entry{"parameters", object{"component": "operator_policy", "name": "op", "value": object{"pattern": ".*", "definition": object{"max-length": 5}}}}),
	exported("a key for quorum queues", "policy-skipped:p", queue("a"), queue("b", kind, "quorum"), policy("p", ".*", 0, "delivery-limit", 5, "max-length", 9)),
	exported("a key for classic queues", "policy-skipped:p", queue("b", kind, "quorum"), policy("p", ".*", 0, "queue-mode", "lazy", "message-ttl", 9)),
	exported("a policy that is only for quorum queues, and has some", "", queue("a"), queue("b", kind, "quorum"), policy("p", ".*", 0, "delivery-limit", 5)),
	exported("one that has none", "policy-skipped:p", queue("a"), policy("p", ".*", 0, "delivery-limit", 5)),
	exported("a policy for each type", "", queue("a"), queue("b", kind, "quorum"), policy("p", ".*", 1, "delivery-limit", 5, "max-length", 9), policy("q", ".*", 0, "max-length", 9)),
	exported("a queue's key for exchanges", "policy-skipped:p", queue("a"), policy("p", "^a$", 0, "expires", 9).with("apply-to", "exchanges")),
	exported("a policy that is defined twice", "setting-ignored:p", queue("a"), policy("p", "^a$", 0, "max-length", 1), policy("p", "^a$", 0, "max-length", 2)),
}

var settingSamples = []sample{
	exported("misspelt arguments", "setting-ignored:a/x-dead-letter-exchage,setting-ignored:b/message-ttl,setting-ignored:c/x_max_length,setting-ignored:i/x-epxires,"+
		"setting-ignored:d/x-max-priorty,setting-ignored:e/X-Expires,setting-ignored:f/queue-type,setting-ignored:g/x-max-lenggth-bytes,setting-ignored:h/singleActiveConsumer",
		queue("a", "x-dead-letter-exchage", "x"), queue("b", "message-ttl", 5), queue("c", "x_max_length", 5), queue("i", "x-epxires", 5), queue("d", "x-max-priorty", 5),
		queue("e", "X-Expires", 5), queue("f", "queue-type", "quorum"), queue("g", "x-max-lenggth-bytes", 5), queue("h", "singleActiveConsumer", true)),
	exported("a plugin's argument, and a stray one beside the right one", "", queue("a", "x-message-deduplication", true, "x-queue-mode", "lazy", "x-priority", 1), queue("b", "message-ttl", 5, ttl, 5)),
	exported("an alternate exchange with x-", "setting-ignored:x/x-alternate-exchange", exchange("x", "direct", "x-alternate-exchange", "rest"), queue("q"), bind("x", "k", "q")),
	exported("a queue's argument on an exchange", "setting-ignored:x/x-dead-letter-exchange", exchange("x", "fanout", dlx, "dead"), queue("q"), bind("x", "", "q")),
	exported("one on a binding", "setting-ignored:q/x-message-ttl", exchange("x", "fanout"), queue("q"), bind("x", "", "q", ttl, 5)),
	exported("reject-publish-dlx on a quorum queue", "setting-ignored:q/overflow", queue("q", kind, "quorum", "x-max-length", 5, "x-overflow", "reject-publish-dlx")),
	exported("at-least-once without reject-publish", "setting-ignored:q/dead-letter-strategy",
		queue("q", kind, "quorum", "x-dead-letter-strategy", "at-least-once", dlx, "", dlk, "dead"), queue("dead")),
	exported("a delivery limit in quotes", "setting-ignored:q/delivery-limit", queue("q", kind, "quorum", "x-delivery-limit", "3")),
	exported("a delayed retry before 4.3", "setting-ignored:q/delayed-retry-min", queue("q", kind, "quorum", "x-delayed-retry-type", "all", "x-delayed-retry-min", 1000)),
	exported("a policy with a dead-letter key alone", "setting-ignored:q/dead-letter-routing-key", queue("q"), policy("p", "^q$", 0, "dead-letter-routing-key", "dead")),
	exported("a type field", "setting-ignored:q", queue("q").with("type", "quorum")),
	exported("a queue that is defined twice, alike", "", queue("q", ttl, 5), queue("q", ttl, 5)),
	exported("an exchange that is defined twice, differently", "setting-ignored:x", exchange("x", "fanout"), exchange("x", "topic"), queue("q"), bind("x", "", "q")),
	exported("a wildcard on a direct exchange", "setting-ignored:x/order.%23", exchange("x", "direct"), queue("q"), bind("x", "order.#", "q")),
	exported("keys on a fanout", "warn setting-ignored:x/keys", exchange("x", "fanout"), queue("a"), queue("b"), bind("x", "1", "a"), bind("x", "2", "b")),
	exported("keys in place of headers", "warn setting-ignored:x/keys", exchange("x", "headers"), queue("a"), queue("b"), bind("x", "1", "a"), bind("x", "2", "b")),
	exported("a wildcard in a word", "warn setting-ignored:x/order*", exchange("x", "topic"), queue("q"), bind("x", "order*", "q")),
	exported("a TTL in quotes, once for all its queues", "refused:queue/a", queue("a", ttl, "5"), queue("b", ttl, "5"), queue("c", dlx, "", dlk, "a")),
	exported("an argument that the vhost's type of queue refuses", "refused:queue/q@v",
		entry{"vhosts", object{"name": "v", "default_queue_type": "quorum"}}, queue("q", "x-max-priority", 5).with("vhost", "v")),
	exported("a binding from a missing dead-letter exchange", "refused:binding/dlx", queue("a", dlx, "dlx"), queue("dead"), bind("dlx", "", "dead")),
	exported("a mirroring policy", "refused:policy/ha", queue("q"), policy("ha", ".*", 0, "ha-mode", "all"), policy("len", ".*", 1, "max-length", 5)),
	exported("a permission of an unknown user", "refused:permission/nobody", entry{"permissions", object{"user": "nobody", "configure": "", "write": "", "read": ""}}),
	exported("misspelt types", "refused:queue/q,refused:exchange/x", queue("q", kind, "quorom"), exchange("x", "topik"), bind("x", "", "q")),
	exported("a password in place of its hash", "refused:user/u", entry{"users", object{"name": "u", "password_hash": "my_secret"}}),
	exported("a queue that is not durable", "warn refused-by-next-version:queue/q", queue("q").with("durable", false)),
}

const delayQueue = `steps:
  - declare-queue: {queue: work}
  - declare-queue: {queue: wait, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: work}}
  - consume: {queue: work}
`

func prioritized(prefetch int, consume string) string {
	return fmt.Sprintf(`steps:
  - send: {method: {queue.declare: {queue: q, durable: true, arguments: {x-max-priority: 9}}}}
  - send: {method: {basic.qos: {prefetch-count: %d}}}
  - send: {method: {basic.consume: {queue: q%s}}}
  - send: {method: {basic.publish: {routing-key: q}}}
  - send: {method: {basic.publish: {routing-key: q}}, properties: {priority: 7}}
`, prefetch, consume)
}

var captureSamples = []sample{
	captured("mixed TTLs in a delay queue", "mixed-ttls:wait", delayQueue+`  - publish: {key: wait, expiration: "60000"}
  - publish: {key: wait, expiration: "1000"}`),
	captured("TTLs that differ by a jitter", "", delayQueue+`  - publish: {key: wait, expiration: "60000"}
  - publish: {key: wait, expiration: "59000"}`),
	captured("mixed TTLs that a headers exchange parts", "", delayQueue+`  - declare-exchange: {exchange: x, type: headers}
  - bind: {exchange: x, queue: wait, args: {to: wait}}
  - bind: {exchange: x, queue: work, args: {to: work}}
  - publish: {exchange: x, headers: {to: wait}, expiration: "60000"}
  - publish: {exchange: x, headers: {to: work}, expiration: "1000"}`),
	captured("a TTL on only some messages of a consumed queue", "warn mixed-ttls:work", delayQueue+`  - publish: {key: work}
  - publish: {key: work, expiration: "1000"}`),
	captured("a message's own TTL beyond its queue's lease", "queue-expires-first:q", delayQueue+
		`  - declare-queue: {queue: q, args: {x-expires: 1000, x-dead-letter-exchange: "", x-dead-letter-routing-key: work}}
  - publish: {key: q, expiration: "5000"}`),
	captured("a message's own TTL in a loop", "dead-letter-loop:q", `steps:
  - declare-queue: {queue: q, args: {x-dead-letter-exchange: ""}}
  - publish: {key: q, expiration: "5000"}`),
	captured("priorities behind a large prefetch", "warn priority-ignored:q", prioritized(250, "")),
	captured("priorities without acks", "warn priority-ignored:q", prioritized(1, ", no-ack: true")),
	captured("priorities behind a small prefetch", "", prioritized(1, "")),
	captured("priorities in a queue that has none", "warn priority-ignored:work", delayQueue+`  - publish: {key: work, priority: 1}
  - publish: {key: work, priority: 5}`),
	captured("a dead-letter exchange that may exist outside the capture", "warn dead-letter-exchange-missing:dlx", `steps:
  - declare-queue: {queue: q, args: {x-dead-letter-exchange: dlx}}`),
	captured("a persistent message without a route", "message-unroutable:x/jbo", `existing:
  exchanges: [{name: x, type: direct}]
  queues: [{name: q, durable: true}]
  bindings: [{source: x, destination: q, key: job}]
steps:
  - publish: {exchange: x, key: jbo, delivery-mode: 2}
  - publish: {exchange: x, key: other, delivery-mode: 2, mandatory: true}`),
	captured("a queue whose bindings and neighbours the capture lacks", "warn dead-letter-unroutable:dlx", `existing:
  exchanges: [{name: dlx, type: direct}]
  queues: [{name: q, durable: true, args: {x-dead-letter-exchange: dlx}}, {name: dead, durable: true}]
  bindings: [{source: dlx, destination: dead, key: job}]
  policies: [{name: p, pattern: ".*", definition: {delivery-limit: 5}}]
steps:
  - consume: {queue: q}`),
	captured("a queue that the broker names", "", `existing:
  exchanges: [{name: x, type: direct}]
steps:
  - send: {method: {queue.declare: {exclusive: true}}}
  - expect: {method: {queue.declare-ok: {queue: amq.gen-1}}}
  - send: {method: {queue.bind: {exchange: x, routing-key: k}}}
  - publish: {exchange: x, key: k, delivery-mode: 2}
  - publish: {key: amq.gen-1, delivery-mode: 2}`),
}

var samples = slices.Concat(loopSamples, nowhereSamples, policySamples, settingSamples, captureSamples)

// mend corrects the scenario of a sample's finding, which shows that it fails for that mistake and no other reason.
type mend struct{ sample, wrong, right string }

var mends = []mend{
	{"a key that is kept, and not bound", "key: dead", "key: job"},
	{"a key that names no queue", "deed", "a"},
	{"a missing alternate exchange", "key: a.*", `key: "#"`},
	{"a delay queue that expires first", "x-expires: 2000", "x-expires: 9000"},
	{"one with two delay queues on one key", "destination: wait2, key: job", "destination: wait2, key: other"},
	{"nine of them", "x-dead-letter-exchange: all", "x-dead-letter-exchange: other"},
	{"a policy that never wins", "priority: 1", "priority: -1"},
	{"one for an exchange", "priority: 1", "priority: -1"},
	{"a key for quorum queues", "delivery-limit: 5, ", ""},
	{"a queue's key for exchanges", "apply-to: exchanges", "apply-to: queues"},
	{"misspelt arguments", "exchage", "exchange"},
	{"misspelt arguments", "{message-ttl", "{x-message-ttl"},
	{"misspelt arguments", "x_max_length", "x-max-length"},
	{"misspelt arguments", "priorty", "priority"},
	{"misspelt arguments", "lenggth", "length"},
	{"misspelt arguments", "singleActiveConsumer", "x-single-active-consumer"},
	{"reject-publish-dlx on a quorum queue", "reject-publish-dlx", "reject-publish"},
	{"at-least-once without reject-publish", "x-max-length: 1", "x-max-length: 1, x-overflow: reject-publish"},
	{"a delivery limit in quotes", `"1"`, "1"},
	{"a delayed retry before 4.3", "rabbitmq-4.2", "rabbitmq-4.3"},
	{"mixed TTLs in a delay queue", `"60000"`, `"100"`},
	{"priorities behind a large prefetch", "prefetch: 250", "prefetch: 1"},
}

func (m mend) scenario() *scenario.Scenario {
	at := slices.IndexFunc(samples, func(s sample) bool { return s.name == m.sample })
	for _, r := range check(samples[at].content).Results {
		for _, f := range append(r.Failures, r.Warnings...) {
			if strings.Contains(f.Scenario, m.wrong) {
				return testkit.Must(file.Parse(m.sample, []byte(strings.ReplaceAll(f.Scenario, m.wrong, m.right))))
			}
		}
	}
	panic("no scenario has " + m.wrong)
}
