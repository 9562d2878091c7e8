package causes

// use is something that a client can ask for.
type use struct {
	// phrase follows "with" in a summary.
	phrase string
	// weight is how much it says that several failures share the use: the rarer it is among cases, the more.
	weight float64
	// kindOf is the wider use that it implies.
	kindOf string
}

// The weights, each about the negative logarithm of the share of small cases that have such a use.
const (
	// everyday is how cases look at a broker, whatever they are about.
	everyday = 0.7
	common   = 1.6
	special  = 2.6
	rare     = 3.3
)

const quorumQueue = "x-queue-type=quorum"

// vocabulary has the uses, by the names that results.json and known-failures files give them. The names are stable.
var vocabulary = map[string]use{
	"basic.get":           {"basic.get", everyday, ""},
	"get-with-ack":        {"a basic.get that needs an ack", everyday, "basic.get"},
	"basic.consume":       {"a consumer", everyday, ""},
	"basic.ack":           {"basic.ack", common, ""},
	"confirm.select":      {"confirms", common, ""},
	"mandatory":           {"mandatory", common, ""},
	"immediate":           {"immediate", rare, ""},
	"refusal":             {"an earlier refusal", common, ""},
	"tx.select":           {"a transaction", special, ""},
	"tx.rollback":         {"tx.rollback", rare, "tx.select"},
	"channel.flow":        {"channel.flow", rare, ""},
	"restart":             {"a restart", rare, ""},
	"alarm":               {"an alarm", rare, ""},
	quorumQueue:           {"a quorum queue", everyday, ""},
	"x-queue-type=stream": {"a stream", rare, ""},

	"given-back":          {"a message that was given back", common, ""},
	"requeue":             {"a requeue", special, "given-back"},
	"basic.recover":       {"basic.recover", rare, "given-back"},
	"close-with-unacked":  {"a close that leaves messages unacked", special, "given-back"},
	"cancel-with-unacked": {"a cancel that leaves messages unacked", rare, ""},
	"reject":              {"a reject without requeue", special, ""},
	"multiple":            {"several messages settled at once", rare, ""},

	"prefetch":                 {"a prefetch limit", special, ""},
	"global-prefetch":          {"a global prefetch limit", rare, "prefetch"},
	"exclusive-consumer":       {"an exclusive consumer", rare, ""},
	"x-priority":               {"consumer priorities", rare, ""},
	"x-single-active-consumer": {"a single active consumer", rare, ""},
	"x-consumer-timeout":       {"x-consumer-timeout", rare, ""},

	"direct-exchange":      {"a direct exchange", common, ""},
	"fanout-exchange":      {"a fanout exchange", special, ""},
	"topic-exchange":       {"a topic exchange", special, ""},
	"topic-hash":           {"# in a topic binding", rare, "topic-exchange"},
	"topic-star":           {"* in a topic binding", rare, "topic-exchange"},
	"headers-exchange":     {"a headers exchange", rare, ""},
	"binding-arguments":    {"a binding with arguments", special, ""},
	"alternate-exchange":   {"an alternate exchange", special, ""},
	"internal-exchange":    {"an internal exchange", rare, ""},
	"auto-delete-exchange": {"an auto-delete exchange", rare, ""},
	"exchange.bind":        {"exchange.bind", special, ""},
	"exchange.unbind":      {"exchange.unbind", rare, ""},
	"exchange.delete":      {"exchange.delete", rare, ""},
	"queue.unbind":         {"queue.unbind", rare, ""},
	"cc":                   {"a CC or BCC header", special, ""},

	"redeclare":          {"a queue that is declared again", special, ""},
	"queue.purge":        {"queue.purge", rare, ""},
	"queue.delete":       {"queue.delete", special, ""},
	"conditional-delete": {"if-empty or if-unused", rare, "queue.delete"},
	"exclusive-queue":    {"an exclusive queue", rare, ""},
	"auto-delete-queue":  {"an auto-delete queue", rare, ""},
	"x-expires":          {"x-expires", rare, ""},

	"ttl":           {"a TTL", common, ""},
	"x-message-ttl": {"x-message-ttl", special, "ttl"},
	"expiration":    {"a message's expiration", special, "ttl"},

	"length-limit":                  {"a length limit", common, ""},
	"x-max-length":                  {"x-max-length", special, "length-limit"},
	"x-max-length-bytes":            {"x-max-length-bytes", rare, "length-limit"},
	"refusing-overflow":             {"a queue that rejects publishes when full", special, ""},
	"x-overflow=reject-publish":     {"x-overflow reject-publish", special, "refusing-overflow"},
	"x-overflow=reject-publish-dlx": {"x-overflow reject-publish-dlx", rare, "refusing-overflow"},

	"x-dead-letter-exchange":    {"dead-lettering", common, ""},
	"x-dead-letter-routing-key": {"x-dead-letter-routing-key", common, "x-dead-letter-exchange"},
	"x-dead-letter-strategy":    {"x-dead-letter-strategy", rare, ""},
	"x-delivery-limit":          {"x-delivery-limit", rare, ""},

	"x-max-priority": {"a priority queue", special, ""},
	"priority":       {"message priorities", special, ""},
	"empty-body":     {"an empty body", rare, ""},
	"long-body":      {"a body of over 4 KB", rare, ""},
}

// useNamed also serves a name that only a later release knows.
func useNamed(name string) use {
	if u, known := vocabulary[name]; known {
		return u
	}
	return use{phrase: name, weight: special}
}
