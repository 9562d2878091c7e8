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

const (
	quorumQueue = "x-queue-type=quorum"
	// misread is no request, but the use of each failure in a case that has one which [misleads].
	misread = "misread-message"
	// Intermittent is no request either, but the use of a failure that other attempts at its case did not show.
	Intermittent = "intermittent"
)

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
	misread:               {"a message that arrived changed", rare, ""},
	Intermittent:          {"a race", rare, ""},
	"restart":             {"a restart", rare, ""},
	"policy":              {"a policy", special, ""},
	"alarm":               {"an alarm", rare, ""},
	quorumQueue:           {"a quorum queue", everyday, ""},
	"x-queue-type=stream": {"a stream", rare, ""},

	"given-back":          {"a message that was given back", common, ""},
	"requeue":             {"a requeue", special, "given-back"},
	"basic.recover":       {"basic.recover", rare, "given-back"},
	"close-with-unacked":  {"a close that leaves messages unacked", special, "given-back"},
	"lost-with-unacked":   {"a socket that ends with messages unacked", rare, "close-with-unacked"},
	"error-with-unacked":  {"a channel error that leaves messages unacked", rare, "close-with-unacked"},
	"second-delivery":     {"a message that came again", special, "given-back"},
	"third-delivery":      {"a message that came three times", rare, "second-delivery"},
	"cancel-with-unacked": {"a cancel that leaves messages unacked", rare, ""},
	"reject":              {"a reject without requeue", special, ""},
	"multiple":            {"several messages settled at once", rare, ""},
	"settle-all":          {"delivery tag 0 for all messages", rare, "multiple"},

	"prefetch":                 {"a prefetch limit", special, ""},
	"global-prefetch":          {"a global prefetch limit", rare, "prefetch"},
	"second-prefetch":          {"a second basic.qos", rare, "prefetch"},
	"large-prefetch":           {"a prefetch limit above 5", rare, "prefetch"},
	"several-consumers":        {"several consumers on a queue", special, "basic.consume"},
	"exclusive-consumer":       {"an exclusive consumer", rare, ""},
	"x-priority":               {"consumer priorities", rare, ""},
	"x-single-active-consumer": {"a single active consumer", rare, ""},
	"x-consumer-timeout":       {"x-consumer-timeout", rare, ""},

	"direct-exchange":      {"a direct exchange", common, ""},
	"fanout-exchange":      {"a fanout exchange", special, ""},
	"topic-exchange":       {"a topic exchange", special, ""},
	"topic-hash":           {"# in a topic binding", rare, "topic-exchange"},
	"topic-star":           {"* in a topic binding", rare, "topic-exchange"},
	"empty-word":           {"an empty word in a topic binding", rare, "topic-exchange"},
	"x-match=any":          {"x-match any", rare, "headers-exchange"},
	"x-match-with-x":       {"an x-match that ends in -with-x", rare, "headers-exchange"},
	"several-bindings":     {"several bindings of a queue", special, ""},
	"capitals-in-key":      {"capitals in a binding key", rare, ""},
	"long-key":             {"a routing key of over 100 bytes", rare, ""},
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

	"redeclare":            {"a queue that is declared again", special, ""},
	"queue.purge":          {"queue.purge", rare, ""},
	"queue.delete":         {"queue.delete", special, ""},
	"conditional-delete":   {"if-empty or if-unused", rare, "queue.delete"},
	"delete-with-consumer": {"a consumer on the deleted queue", rare, "queue.delete"},
	"exclusive-queue":      {"an exclusive queue", rare, ""},
	"auto-delete-queue":    {"an auto-delete queue", rare, ""},
	"x-expires":            {"x-expires", rare, ""},

	"ttl":           {"a TTL", common, ""},
	"x-message-ttl": {"x-message-ttl", special, "ttl"},
	"zero-ttl":      {"a TTL of 0", rare, "ttl"},
	"expiration":    {"a message's expiration", special, "ttl"},

	"length-limit":                  {"a length limit", common, ""},
	"x-max-length":                  {"x-max-length", special, "length-limit"},
	"zero-length":                   {"a length limit of 0", rare, "x-max-length"},
	"x-max-length-bytes":            {"x-max-length-bytes", rare, "length-limit"},
	"refusing-overflow":             {"a queue that rejects publishes when full", special, ""},
	"x-overflow=reject-publish":     {"x-overflow reject-publish", special, "refusing-overflow"},
	"x-overflow=reject-publish-dlx": {"x-overflow reject-publish-dlx", rare, "refusing-overflow"},

	"x-dead-letter-exchange":    {"dead-lettering", common, ""},
	"x-dead-letter-routing-key": {"x-dead-letter-routing-key", common, "x-dead-letter-exchange"},
	"several-deaths":            {"a message that died in several ways", rare, "x-dead-letter-exchange"},
	"x-dead-letter-strategy":    {"x-dead-letter-strategy", rare, ""},
	"x-delivery-limit":          {"x-delivery-limit", rare, ""},

	"x-max-priority":  {"a priority queue", special, ""},
	"priority":        {"message priorities", special, ""},
	"excess-priority": {"a priority above the queue's maximum", rare, "x-max-priority"},
	"persistent":      {"a persistent message", special, ""},
	"empty-body":      {"an empty body", rare, ""},
	"long-body":       {"a body of over 4 KB", rare, ""},
}

// invitedBy gives the uses that a case needs in order to try out another, so that having them too says little.
var invitedBy = map[string][]string{
	"reject": {"x-dead-letter-exchange"}, "ttl": {"x-dead-letter-exchange"}, "x-dead-letter-routing-key": {"x-dead-letter-exchange"},
	"length-limit": {"x-dead-letter-exchange", "refusing-overflow"}, "confirm.select": {"refusing-overflow", "restart"},
	"priority": {"x-max-priority"}, "binding-arguments": {"headers-exchange"}, "persistent": {"restart"},
	"given-back": {"x-delivery-limit"}, "second-delivery": {"given-back"}, "several-consumers": {"x-priority", "x-single-active-consumer"},
}

// useNamed also serves a name that only a later release knows.
func useNamed(name string) use {
	if u, known := vocabulary[name]; known {
		return u
	}
	return use{phrase: name, weight: special}
}

func weight(name string) float64 { return useNamed(name).weight }

// ownWeight is what a use adds to the one that it is a kind of.
func ownWeight(name string) float64 {
	const least = 1.2
	u := useNamed(name)
	if u.kindOf == "" {
		return u.weight
	}
	return max(u.weight-weight(u.kindOf), least)
}

func mass(uses []string) (sum float64) {
	for _, name := range uses {
		sum += ownWeight(name)
	}
	return sum
}
