package causes_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/run/result"
)

var _ = DescribeTable("the symptom is the same whichever judge noticed it", func(symptom string, failures ...result.Failure) {
	for _, f := range failures {
		Expect(causes.Observe(f, nil, -1).Symptom).To(Equal(symptom), f.Check)
	}
},
	Entry(nil, "not-flagged", result.Failure{Check: "redelivery-is-flagged/quorum"},
		result.Failure{Check: "redelivered", Got: `ch1 basic.get-ok body=" redelivered"`}, result.Failure{Check: "nack/classic/redelivered"}),
	Entry(nil, "missing", result.Failure{Check: "publish/quorum/too-few-ready"}, result.Failure{Check: "message", Got: "basic.get-empty, still after 10s"},
		result.Failure{Check: "message-count", Want: `message-count=10 on "q1"`, Got: "message-count=9"}),
	Entry(nil, "refused/basic.recover/540",
		result.Failure{Check: "message", Want: "m1", Got: `ch0 connection.close 540 "no channel.close 404 here" on basic.recover`},
		result.Failure{Check: "valid-requests-succeed/basic.recover", Want: "no close", Got: "ch0 connection.close 540 on basic.recover"}),
	Entry(nil, "wrong-code/channel.close/connection.close", result.Failure{Check: "refusal", Want: "ch0 connection.close 530", Got: "ch2 channel.close 530"}),
	Entry(nil, "accepted/basic.ack/406", result.Failure{Check: "refusal", Sent: "ch1 basic.nack", Want: "ch1 channel.close 406", Got: "no error"},
		result.Failure{Check: "invalid-requests-fail/basic.reject", Want: "a close with 406 PRECONDITION_FAILED", Got: "success"}),
	Entry(nil, "unanswered/tx.select", result.Failure{Check: "answers/tx.select"},
		result.Failure{Check: "refusal", Sent: "ch2 tx.select", Want: "ch2 channel.close 406", Got: "nothing came in time (10s)"},
		result.Failure{Check: "tx.select-ok", Want: "ch2 tx.select-ok", Got: "nothing came in time (10s)"}),
	Entry(nil, "refused/protocol_header/a_closed_socket", result.Failure{Check: "connection.start", Got: "the broker closed the socket"},
		result.Failure{Check: "connection-opens", Got: "waiting for connection.start: the broker closed the socket"}),
	Entry(nil, "type/x-death's_count", result.Failure{Check: "x-death-is-exact", Want: `{count: 1, queue: "q"}`, Got: `{queue: "q", count: int32(1)}`}),
)

var _ = DescribeTable("the history decides the symptom", func(symptom string, f result.Failure, commands ...wire.Command) {
	h := new(history.History)
	for _, command := range commands {
		kind := history.Sent
		if name := command.Method.ID().String(); strings.HasSuffix(name, "-ok") || name == "connection.close" || name == "basic.return" {
			kind = history.Received
		}
		h.Add(history.Event{Kind: kind, Conn: 1, Command: command})
	}
	Expect(causes.Observe(f, h, len(commands)-1).Symptom).To(Equal(symptom))
},
	Entry("of a message that comes twice", "doubled", result.Failure{Check: "message", Got: "ch1 basic.get-ok"}, publish, fetched(), fetched()),
	Entry("of one that comes again after a requeue", "other-message", result.Failure{Check: "message", Got: "ch1 basic.get-ok"},
		publish, fetched(), wire.Command{Method: &wire.BasicReject{Requeue: true}}, fetched()),
	Entry("of a refusal that names no method", "refused/basic.publish/501", result.Failure{Check: "message", Got: "ch0 connection.close 501"},
		publish, wire.Command{Method: &wire.BasicGet{}}, wire.Command{Method: &wire.ConnectionClose{}}),
	Entry("of a count that is too high", "extra", result.Failure{Check: "count-matches-contents", Want: "a message count of 8", Got: "ch2 queue.declare-ok"},
		wire.Command{Method: &wire.QueueDeclareOk{MessageCount: 21}}),
	Entry("of a body that is another message's", "other-message", result.Failure{Check: "body"}, publish, fetched()),
	Entry("of a changed return", "returned/headers", result.Failure{Check: "properties"},
		publish, wire.Command{Method: &wire.BasicReturn{}, Content: publish.Content}),
)

var publish = wire.Command{Method: &wire.BasicPublish{}, Content: &wire.Content{Body: []byte("m1")}}

func fetched() wire.Command {
	return wire.Command{Method: &wire.BasicGetOk{}, Content: &wire.Content{Body: []byte("m1")}}
}

var _ = It("lists what else a case shows with a wrong x-death, and not the same in another case", func() {
	death, order := result.Failure{Check: "x-death-is-exact"}, result.Failure{Check: "first-in-first-out"}
	death.Observed = causes.Observe(death, nil, -1)
	triggers := causes.Triggers(&result.Run{Results: []result.Result{{ID: "scenario/x", Family: true, Failures: []result.Failure{death}}}})["field/x-death"]
	listed := func(o result.Observation) bool {
		return slices.ContainsFunc(triggers, func(t causes.Trigger) bool { return t.Matches(o) })
	}
	Expect(causes.Observe(order, nil, -1, death)).To(Satisfy(listed))
	Expect(causes.Observe(order, nil, -1)).NotTo(Satisfy(listed))
})

var _ = It("has a symptom for every property", func() {
	// These tell their symptom by the close that they show.
	refusals := []string{"valid-requests-succeed", "invalid-requests-fail", "refusals-have-the-right-code"}
	for _, p := range property.All() {
		if !slices.Contains(refusals, p.Name) {
			Expect(causes.Observe(result.Failure{Check: p.Name, Got: "ch1 basic.qos-ok"}, nil, -1).Symptom).
				To(Or(Not(HavePrefix("stray/")), Satisfy(func(string) bool { return p.Name == "replies-answer-requests" })), p.Name)
		}
	}
})

var _ = It("finds the uses up to the offence, and none after it", func() {
	h := new(history.History)
	add := func(kind history.Kind, method wire.Method) {
		h.Add(history.Event{Kind: kind, Conn: 1, Command: wire.Command{Channel: 1, Method: method}})
	}
	add(history.Sent, &wire.QueueDeclare{Queue: "q", Arguments: wire.NewTable("x-message-ttl", 5, "x-made-up", 1)})
	add(history.Sent, &wire.QueueDeclare{Queue: "q", Passive: true})
	add(history.Sent, &wire.BasicGet{Queue: "q"})
	add(history.Received, &wire.BasicGetOk{DeliveryTag: 1})
	add(history.Sent, &wire.ChannelClose{})
	add(history.Sent, &wire.QueuePurge{Queue: "q"})
	Expect(causes.Observe(result.Failure{Check: "message"}, h, 4).Uses).
		To(HaveExactElements("basic.get", "close-with-unacked", "get-with-ack", "given-back", "ttl", "x-message-ttl"))
})

var _ = It("takes a policy for the arguments that it stands for", func() {
	h, change := new(history.History), new(history.PolicyChange)
	change.Definition = wire.NewTable("message-ttl", 0)
	h.Add(history.Event{Kind: history.Step, Policy: change})
	Expect(causes.Observe(result.Failure{Check: "message"}, h, -1).Uses).To(HaveExactElements("policy", "ttl", "x-message-ttl", "zero-ttl"))
})

var _ = It("puts a request that seems unanswered down to a reply too many in the same case", func() {
	unanswered, stray := result.Failure{Check: "answers/basic.get"}, result.Failure{Check: "replies-answer-requests", Got: "ch1 queue.declare-ok"}
	Expect(causes.Observe(unanswered, nil, -1, stray).Symptom).To(Equal("stray/queue.declare-ok"))
	Expect(causes.Observe(unanswered, nil, -1).Symptom).To(Equal("unanswered/basic.get"))
})

// causesOf takes failures as a symptom and uses, and gives each cause as its id and the indexes of its failures.
func causesOf(failures ...string) (found []string) {
	run := new(result.Run)
	for i, failure := range failures {
		words := strings.Fields(failure)
		o := result.Observation{Symptom: words[0], Severity: result.Behaviour, Uses: words[1:]}
		if o.Symptom == "lost" {
			o.Severity = result.Loss
		}
		run.Results = append(run.Results, result.Result{ID: fmt.Sprint(i), Family: true, Failures: []result.Failure{{Observed: o}}})
	}
	causes.Assign(run)
	for _, c := range run.Causes {
		found = append(found, c.ID+" "+strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(c.Failures)), ""), ":", ""))
	}
	return found
}

var _ = DescribeTable("the triggers for generated cases", func(symptoms []string, unseen string, listed bool) {
	run := &result.Run{Results: []result.Result{{ID: "scenario/mixed", Family: true}}}
	for _, symptom := range symptoms {
		o := result.Observation{Symptom: symptom}
		run.Results[0].Failures = append(run.Results[0].Failures, result.Failure{Check: symptom, Observed: o, Variants: []result.Observation{o}})
	}
	all := slices.Concat(slices.Collect(maps.Values(causes.Triggers(run)))...)
	Expect(slices.ContainsFunc(all, func(t causes.Trigger) bool { return t.Matches(result.Observation{Symptom: unseen}) })).To(Equal(listed), "%v", all)
},
	Entry("name each request while those are few", []string{"refused/queue.bind/406", "refused/basic.get/404"}, "refused/basic.qos/540", false),
	Entry("and else the kind", []string{"refused/queue.bind/406", "refused/basic.get/404", "refused/tx.select/540"}, "refused/basic.qos/540", true),
	Entry("but no other kind", []string{"refused/queue.bind/406", "refused/basic.get/404", "refused/tx.select/540"}, "died/basic.qos", false),
	Entry("take one hang for any", []string{"hung/queue.delete"}, "hung/queue.declare", true),
)

var _ = Describe("grouping", func() {
	It("joins the symptoms of one defect, and parts defects that share only what most cases use", func() {
		Expect(causesOf(
			"missing basic.get x-expires", "queue-gone basic.get confirm.select x-expires", "order basic.get prefetch x-expires",
			"missing basic.get confirm.select queue.purge", "lost basic.get queue.purge",
		)).To(HaveExactElements("queue.purge 34", "x-expires 012"))
	})

	It("takes a rare wrong field for a side effect, but never a changed body", func() {
		Expect(causesOf("missing queue.purge", "extra queue.purge", "order queue.purge", "flagged queue.purge", "body queue.purge")).
			To(HaveExactElements("queue.purge 0123", "body 4"))
	})

	It("keeps a rare defect apart from a frequent one whose use it shares", func() {
		Expect(causesOf(
			"extra expiration ttl", "extra expiration ttl", "extra expiration prefetch ttl", "timing expiration ttl", "extra confirm.select expiration ttl",
			"order expiration priority ttl x-max-priority", "order confirm.select expiration priority ttl x-max-priority",
			"order expiration persistent priority ttl x-max-priority",
		)).To(HaveExactElements("expiration 01234", HaveSuffix(" 567")))
	})

	It("parts failures with one symptom that each need what the other lacks, unless a third needs neither", func() {
		timed, routed := "count/basic.get-ok basic.get ttl x-message-ttl", "count/basic.get-ok basic.get headers-exchange"
		Expect(causesOf(timed, routed)).To(HaveLen(2))
		Expect(causesOf(timed, routed, "count/basic.get-ok basic.get")).To(HaveLen(1))
	})

	It("gives long scenarios that fit no other cause one for each symptom", func() {
		run := new(result.Run)
		for i, uses := range [][]string{{"cc", "ttl"}, {"prefetch", "queue.purge"}, {"tx.select"}} {
			long := result.Failure{Steps: make([]string, 40), Observed: result.Observation{Symptom: []string{"missing", "order"}[i/2], Uses: uses}}
			run.Results = append(run.Results, result.Result{ID: fmt.Sprint(i), Family: true, Failures: []result.Failure{long}})
		}
		causes.Assign(run)
		Expect(run.Causes).To(HaveExactElements(HaveField("Failures", HaveLen(2)), HaveField("ID", "order")))
	})

	It("gives a client's defect one cause, whichever listener showed it", func() {
		run := &result.Run{Target: result.Target{Client: true}, Results: []result.Result{{ID: "gate/confirm", Failures: []result.Failure{
			{Check: "frame-size"}, {Check: "event-as-sent/confirm/NotifyConfirm/acked"}, {Check: "event-as-sent/confirm/NotifyPublish/acked"},
		}}}}
		causes.Assign(run)
		Expect(run.Causes).To(HaveExactElements(And(HaveField("Severity", result.Loss), HaveField("Failures", HaveLen(2))), HaveField("ID", "check/frame-size")))
	})
})
