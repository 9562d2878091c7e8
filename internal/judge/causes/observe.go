package causes

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/result"
)

// Observe reduces a broker's failure to what differed and what had been asked for. The history may be nil, and the
// index of the offending event -1. Beside it stand the other failures of the same case.
func Observe(f result.Failure, h *history.History, offending int, beside ...result.Failure) result.Observation {
	e := evidence{Failure: f, rule: ruleOf(f.Check)}
	if h != nil {
		if e.events = h.Events; offending >= 0 && offending < len(h.Events) {
			e.events, e.offence = h.Events[:offending+1], h.Events[offending]
		}
	}
	e.uses = usesOf(e.events)
	if closeText.MatchString(bare(f.Got)) && e.offence.Kind == history.Received {
		// A refusal is not its own condition.
		e.uses = usesOf(e.events[:offending])
	}
	o := result.Observation{Symptom: e.symptom(), Uses: e.uses}
	if slices.ContainsFunc(beside, func(other result.Failure) bool {
		return misleads(evidence{Failure: other, rule: ruleOf(other.Check)}.symptom())
	}) {
		o.Uses = slices.Sorted(slices.Values(append(o.Uses, misread)))
	}
	for _, other := range beside {
		// A reply too many puts the later ones out of step, so that a request seems to go without.
		if stray := (evidence{Failure: other, rule: ruleOf(other.Check)}).symptom(); kindName(o.Symptom) == "unanswered" && kindName(stray) == "stray" && strings.HasSuffix(stray, "-ok") {
			o.Symptom = stray
		}
	}
	if f.Once {
		o.Uses = slices.Sorted(slices.Values(append(o.Uses, Intermittent)))
	}
	// A message that is absent is lost, unless the case has something that is meant to remove messages, or to hold them back.
	removes := func(use string) bool {
		return slices.Contains([]string{"ttl", "length-limit", "x-dead-letter-exchange", "x-delivery-limit", "x-expires", "prefetch"}, use)
	}
	if o.Severity = kindOf(o.Symptom).severity; o.Symptom == "missing" && h != nil && !slices.ContainsFunc(o.Uses, removes) {
		o.Severity = result.Loss
	}
	return o
}

// misleads reports whether a symptom spoils what the judges know a message and its path by. What else they find in that
// case may be a side effect.
func misleads(symptom string) bool {
	return symptom == "body" || symptom == "property/CC_or_BCC_header" || kindName(symptom) == "field" && symptom != "field/delivery-tag"
}

// evidence is a failure with the events that led to it.
type evidence struct {
	result.Failure
	rule    string
	events  []history.Event
	offence history.Event
	uses    []string
}

// ruleOf takes from a check's name what does not depend on the step and the queue: of a difference in lockstep the
// last part, and of a property the first.
func ruleOf(check string) string {
	parts := strings.Split(check, "/")
	if len(parts) == 3 && !strings.Contains(parts[1], ".") {
		return parts[2]
	}
	return parts[0]
}

// The texts of a failure are conform's own, and spell commands alike whichever judge wrote them.
var (
	closeText  = regexp.MustCompile(`(?:(channel|connection)\.close|a close with) (\d{3})?`)
	methodText = regexp.MustCompile(`\b(?:connection|channel|access|exchange|queue|basic|confirm|tx)\.[a-z-]+`)
	blameText  = regexp.MustCompile(` on (` + methodText.String() + `)$`)
	// answered matches the methods that get a reply unless they are refused.
	answered = regexp.MustCompile(`^(?:exchange|queue|tx)\.`)
	quoted   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

const (
	accepted       = "the request to be accepted"
	unknownRequest = "a_request"
)

func (e evidence) symptom() string {
	return cmp.Or(e.outage(), e.refusal(), e.content(), e.reply(), "check/"+e.rule)
}

// bare is a text without its quoted names and bodies, in which a peer could spell anything.
func bare(text string) string { return quoted.ReplaceAllString(text, `""`) }

func (e evidence) outage() string {
	switch {
	case e.rule == "broker-died":
		return "died/" + e.lastRequest()
	case e.rule == "broker-hung":
		return "hung/" + e.lastRequest()
	case e.rule == "sends-valid-frames", e.offence.Kind == history.Garbage, strings.Contains(bare(e.Got), "broke the framing"):
		return "garbage"
	case (e.rule == "connection.start" || strings.HasPrefix(e.Got, "waiting for connection.start:")) && !strings.Contains(e.Got, "nothing"):
		return "refused/protocol_header/a_closed_socket"
	case e.rule == "connect" || e.rule == "connects":
		return "check/connect"
	case e.offence.Kind == history.Lost && closeText.MatchString(bare(e.Want)) && e.rule != "connections-stay-up":
		return "wrong-code/only_a_closed_socket/connection.close"
	case e.offence.Kind == history.Lost && e.request("") == unknownRequest:
		return "check/" + e.rule
	case e.rule == "connections-stay-up", e.rule == "socket-closed", e.offence.Kind == history.Lost:
		return "dropped/" + e.request("")
	case e.Check == "answers/basic.publish" && slices.Contains(e.uses, "confirm.select"):
		return "confirms"
	case e.rule == "answers":
		return "unanswered/" + e.request(methodText.FindString(e.Check))
	case strings.HasPrefix(e.Got, "nothing") && e.rule == "refusal" && strings.HasPrefix(e.Want, accepted):
		return "unanswered/" + e.request(methodText.FindString(bare(e.Sent)))
	case e.rule == "requests-are-answered", strings.HasPrefix(e.Got, "nothing") && strings.HasSuffix(methodText.FindString(bare(e.Want)), "-ok"):
		return "unanswered/" + e.request(strings.TrimSuffix(methodText.FindString(bare(e.Want)), "-ok"))
	}
	return ""
}

// lastRequest names what brought the broker down. If that did not happen again, the case's request is only a guess.
func (e evidence) lastRequest() string {
	if e.Once {
		return "several_clients_at_once"
	}
	return cmp.Or(methodText.FindString(bare(e.Sent)), "a_bad_frame")
}

// refusal covers a close that should not have come, one that did not come, and one with the wrong code.
func (e evidence) refusal() string {
	want, got := closeText.FindStringSubmatch(bare(e.Want)), closeText.FindStringSubmatch(bare(e.Got))
	if strings.HasPrefix(e.Want, accepted) {
		want = nil
	}
	var blamed string
	if blame := blameText.FindStringSubmatch(e.Got); blame != nil {
		blamed = blame[1]
	}
	switch {
	case got != nil && got[2] == "541":
		return "dropped/" + e.request(blamed)
	case ruleSymptoms[e.rule] == "wrong-blame":
		return "wrong-blame"
	case got != nil && want == nil && strings.HasPrefix(e.Want, "the socket to close"):
		return "wrong-code/connection.close/only_a_closed_socket"
	case got != nil && want == nil && slices.Contains([]string{"basic.ack", "basic.nack", "basic.reject"}, blamed):
		return "refused/ack_or_reject/" + got[2]
	case got != nil && want == nil:
		return "refused/" + e.request(cmp.Or(blamed, e.unansweredPublish())) + "/" + got[2]
	case got != nil && want[2] == got[2] && want[1] != got[1]:
		return "wrong-code/" + got[1] + ".close/" + want[1] + ".close"
	case got != nil:
		return "wrong-code/" + got[2] + "/" + cmp.Or(want[2], "another_code")
	case strings.HasPrefix(e.Want, "the socket to close") && e.rule == "refusal":
		return "accepted/" + e.refusable() + "/an_error"
	case want != nil && strings.HasPrefix(e.Got, "nothing") && answered.MatchString(e.refusable()):
		return "unanswered/" + e.refusable()
	case want != nil:
		return "accepted/" + e.refusable() + "/" + cmp.Or(want[2], "an_error")
	}
	return ""
}

// request names the last request of a method, or with "" the last of any, and says whether it was passive.
func (e evidence) request(method string) string {
	for _, event := range slices.Backward(e.events) {
		if event.Kind != history.Sent || e.offence.Conn != 0 && event.Conn != e.offence.Conn {
			continue
		}
		if name := event.Method.ID().String(); name == method || method == "" && !strings.HasSuffix(name, "-ok") {
			return requestName(event.Method)
		}
	}
	return cmp.Or(method, methodText.FindString(bare(e.Sent)), unknownRequest)
}

// unansweredPublish is basic.publish if one was sent since the connection last heard from the broker, and otherwise "".
// The request that merely followed it is not what the broker has refused.
func (e evidence) unansweredPublish() string {
	for _, event := range slices.Backward(e.events[:max(len(e.events)-1, 0)]) {
		if event.Conn == e.offence.Conn && event.Kind == history.Received {
			break
		}
		if _, published := event.Method.(*wire.BasicPublish); published && event.Conn == e.offence.Conn {
			return "basic.publish"
		}
	}
	return ""
}

func requestName(method wire.Method) string {
	queue, _ := method.(*wire.QueueDeclare)
	exchange, _ := method.(*wire.ExchangeDeclare)
	if queue != nil && queue.Passive || exchange != nil && exchange.Passive {
		return "passive_" + method.ID().String()
	}
	return method.ID().String()
}

// refusable names the request that should have been refused.
func (e evidence) refusable() string {
	if blame := blameText.FindStringSubmatch(e.Want); blame != nil {
		return blame[1]
	}
	method := cmp.Or(methodText.FindString(e.Check+" "+bare(e.Sent)), "a_bad_frame")
	if method == "basic.nack" || method == "basic.reject" {
		return "basic.ack"
	}
	return method
}

// reply covers what the broker sent, or did not send, where no message's content is at fault.
func (e evidence) reply() string {
	beforeTables, _, _ := strings.Cut(bare(e.Got), "{")
	got := methodText.FindString(beforeTables)
	switch {
	case e.rule == "redelivered" && strings.Contains(bare(e.Got), " redelivered") && !strings.Contains(e.Got, "redelivered false"):
		return "flagged"
	case e.rule == "redelivered":
		return "not-flagged"
	case ruleSymptoms[e.rule] != "":
		return ruleSymptoms[e.rule]
	case e.rule == "message-count" && got == "" && !e.isGet(), e.rule == "count-matches-contents" && e.isProbe():
		return e.miscount()
	case e.rule == "message-count", e.rule == "count-matches-contents", strings.Contains(bare(e.Want+e.Got), "message-count=") && got == e.rule:
		return "count/" + cmp.Or(got, e.offenceName())
	case got == "basic.get-empty":
		return "missing"
	case e.rule == "message" && strings.HasPrefix(e.Got, "nothing"):
		return "undelivered"
	case (e.rule == "message" || e.rule == "nothing-more") && e.deliveredBefore():
		return "doubled"
	case e.rule == "message" && (got == "" || got == "basic.get-ok" || got == "basic.deliver"):
		return "other-message"
	case got == "basic.get-ok":
		return "extra"
	case got == "basic.deliver":
		return "overdelivered"
	case got == "basic.return":
		return "extra-return"
	case got == "basic.ack" || got == "basic.nack":
		return "confirms"
	case got == "basic.cancel":
		return "cancel-notice"
	case got != "" && got != e.rule:
		return "stray/" + got
	}
	return ""
}

func (e evidence) offenceName() string {
	if e.offence.Method == nil {
		return "a_reply"
	}
	return e.offence.Method.ID().String()
}

func (e evidence) isGet() bool {
	_, fetched := e.offence.Method.(*wire.BasicGetOk)
	return fetched
}

// isProbe reports whether the offence is the answer to a look at a queue.
func (e evidence) isProbe() bool {
	_, declared := e.offence.Method.(*wire.QueueDeclareOk)
	return declared
}

var number = regexp.MustCompile(`\d+`)

// miscount reads a wrong depth as messages that are missing, or extra.
func (e evidence) miscount() string {
	want, got := number.FindString(bare(e.Want)), number.FindString(bare(e.Got))
	if declared, ok := e.offence.Method.(*wire.QueueDeclareOk); ok {
		got = strconv.Itoa(int(declared.MessageCount))
	}
	if cmp.Or(cmp.Compare(len(got), len(want)), strings.Compare(got, want)) < 0 {
		return "missing"
	}
	return "extra"
}

// deliveredBefore reports whether the offending message has come more often than it was published, and as if new.
func (e evidence) deliveredBefore() bool {
	// What was given back may come again, and if the flag is missing then, that is another symptom.
	if e.offence.Content == nil || slices.Contains(e.uses, "given-back") {
		return false
	}
	published, delivered := 0, 0
	for _, event := range e.events {
		if event.Content == nil || !slices.Equal(event.Content.Body, e.offence.Content.Body) {
			continue
		}
		if event.Kind == history.Sent {
			published++
		} else if e.source(event) == e.source(e.offence) {
			delivered++
		}
	}
	// A case that writes its frames by hand has no publish in its history.
	return delivered > max(published, 1) && !strings.Contains(bare(e.Got), " redelivered")
}

// source is the consumer or the queue that a delivery came from.
func (e evidence) source(delivery history.Event) string {
	if deliver, ok := delivery.Method.(*wire.BasicDeliver); ok {
		return deliver.ConsumerTag
	}
	var queue string
	for _, event := range e.events {
		if get, ok := event.Method.(*wire.BasicGet); ok {
			queue = get.Queue
		} else if event.Content == delivery.Content {
			break
		}
	}
	return queue
}
