package topology

// The types of exchange.
const (
	Direct  = "direct"
	Fanout  = "fanout"
	Topic   = "topic"
	Headers = "headers"
)

// ExchangeTypes lists the types that every release has. The reference broker routes each in its package route.
var ExchangeTypes = []string{Direct, Fanout, Topic, Headers}

// StandardExchanges gives the type of each named exchange that the specification has every vhost predeclare.
var StandardExchanges = map[string]string{
	"amq.direct": Direct, "amq.fanout": Fanout, "amq.topic": Topic, "amq.headers": Headers, "amq.match": Headers,
}

// The internal topic exchanges that RabbitMQ adds.
const (
	TraceExchange = "amq.rabbitmq.trace"
	LogExchange   = "amq.rabbitmq.log"
)

// Predeclared reports whether an exchange is the broker's own.
func Predeclared(name string) bool {
	return name == "" || name == TraceExchange || name == LogExchange || StandardExchanges[name] != ""
}
