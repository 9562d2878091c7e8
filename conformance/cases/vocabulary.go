package cases

import (
	"fmt"
	"strconv"
	"time"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

type (
	story      = script.T
	group      = script.Group
	testCase   = script.Case
	channel    = script.Channel
	death      = script.Death
	option     = script.Option
	answer     = script.Answer
	source     = script.Source
	queueTypes = script.QueueTypes
	message    = script.Message
)

const (
	classic = script.Classic
	quorum  = script.Quorum
	both    = script.Both

	accepted           = script.Accepted
	hangup             = script.Hangup
	anyChannelError    = script.ChannelException
	anyConnectionError = script.ConnectionException

	ack  = script.Ack
	nack = script.Nack
)

// spec cites a method, field or rule of the specification's XML.
func spec(place string) script.Source {
	return script.Source{Level: feature.LevelSpec, Text: "AMQP 0-9-1, " + place}
}

// section cites the specification's text.
func section(number string) script.Source { return spec("section " + number) }

// page cites RabbitMQ's documentation.
func page(name string) script.Source {
	return script.Source{Level: feature.LevelDocumented, Text: "https://www.rabbitmq.com/docs/" + name}
}

// errata cites RabbitMQ's notes on where it departs from the specification.
func errata(number int) script.Source {
	return script.Source{Level: feature.LevelDocumented, Text: fmt.Sprint("https://www.rabbitmq.com/amqp-0-9-1-errata#section_", number)}
}

// unpromised is for a rule that the documentation touches on without promising it: a default setting, a part of the
// specification that RabbitMQ lacks, or a detail that the page leaves open.
func unpromised(from source) source {
	from.Level = feature.LevelRabbitMQ
	return from
}

// bySpecAlone gives answers that the specification allows and RabbitMQ's documentation rules out.
func bySpecAlone(t *story, answers ...answer) []answer {
	if t.Documented {
		return nil
	}
	return answers
}

// observed is for what RabbitMQ does without documenting it.
var observed = script.Source{Level: feature.LevelRabbitMQ, Text: "RabbitMQ's behaviour"}

// onlyIf skips a case about something that the profile does not have.
func onlyIf(t *story, has bool, what string) {
	if !has {
		t.Skip(fmt.Sprintf("the profile %s has no %s", t.Profile.Name, what))
	}
}

func acceptedIf(allowed bool, refusal answer) answer {
	if allowed {
		return accepted
	}
	return refusal
}

// quorumTick is how often RabbitMQ looks whether a quorum queue has expired.
const quorumTick = 5 * time.Second

// series gives the labels from m<first> to m<last>.
func series(first, last int) []string {
	var labels []string
	for n := first; n <= last; n++ {
		labels = append(labels, "m"+strconv.Itoa(n))
	}
	return labels
}

// again marks labels as redeliveries.
func again(labels []string) []string { return suffixed(labels, "*") }

func suffixed(labels []string, suffix string) []string {
	marked := make([]string, len(labels))
	for i, label := range labels {
		marked[i] = label + suffix
	}
	return marked
}

func persistent(p *script.Publication) { p.DeliveryMode = wire.Persistent }
func mandatory(p *script.Publication)  { p.Mandatory = true }
func rewritten(p *script.Publication)  { p.Rewritten = true }

func sized(bytes int) option { return script.Sized(bytes) }

func priority(level uint8) option {
	return func(p *script.Publication) { p.Priority, p.Blank = level, p.Blank|wire.FlagPriority }
}

func expiration(ms int) option { return expirationText(strconv.Itoa(ms)) }

func expirationText(text string) option {
	return func(p *script.Publication) { p.Expiration, p.Blank = text, p.Blank|wire.FlagExpiration }
}

func headers(pairs ...any) option {
	return func(p *script.Publication) { p.Headers = wire.NewTable(pairs...) }
}

func properties(all wire.Properties) option {
	return func(p *script.Publication) { p.Properties = all }
}

// forever is a time to live, in milliseconds, that no case outlasts.
const forever = 3_600_000

// threeFrames is a body size that takes three frames at RabbitMQ's default frame_max.
const threeFrames = 300_000

// everyProperty has all the properties that have no effect on delivery. Priority 4 is what quorum queues assume.
var everyProperty = wire.Properties{
	ContentType: "text/plain", ContentEncoding: "identity", Headers: wire.NewTable("trace", "t1", "attempt", int32(7)),
	DeliveryMode: wire.Persistent, Priority: 4, CorrelationID: "c-1", ReplyTo: "replies", MessageID: "id-1",
	Timestamp: 1_700_000_000, Type: "order.created", AppID: "shop",
}

// distinctNames demands that two names which the broker chose are not empty, and differ.
func distinctNames(t *story, subject, first, second string) {
	t.Demand(subject, first != "" && second != "" && first != second, "two different names, neither empty", fmt.Sprintf("%q and %q", first, second))
}

func passiveQueue(name string) *wire.QueueDeclare {
	return &wire.QueueDeclare{Queue: name, Passive: true}
}

func passiveExchange(name string) *wire.ExchangeDeclare {
	return &wire.ExchangeDeclare{Exchange: name, Type: "direct", Passive: true}
}

func noAckConsumer(queue, tag string) *wire.BasicConsume {
	return &wire.BasicConsume{Queue: queue, ConsumerTag: tag, NoAck: true}
}

// queueWith opens a channel and declares the queue that most cases start from, with these messages ready in it.
func queueWith(t *story, labels ...string) (*channel, string) {
	ch := t.Channel()
	q := ch.Queue("q")
	ch.Fill(q, labels...)
	return ch, q
}

// deadLettering declares a queue whose dead letters go to a classic queue, under that one's name, and returns both.
func deadLettering(ch *channel, arguments ...any) (q, dead string) {
	dead = ch.ClassicQueue("dead")
	return ch.Queue("q", append(deadLetterTo(dead), arguments...)...), dead
}

func deadLetterTo(queue string, more ...any) []any {
	return append([]any{"x-dead-letter-exchange", "", "x-dead-letter-routing-key", queue}, more...)
}

// refusesArguments expects 406 for a queue declared with each value of the argument in turn.
func refusesArguments(t *story, key string, values ...any) {
	ch := t.Channel()
	for _, value := range values {
		ch.Answers(t.Declaration("q", key, value), wire.PreconditionFailed)
	}
	ch.Answers(passiveQueue(t.Name("q")), wire.NotFound)
}
