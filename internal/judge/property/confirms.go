package property

import (
	"fmt"

	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

var confirms = []Property{
	{"each-publish-gets-a-verdict", documented, "In confirm mode, each publish is acked or nacked.", eachPublishGetsAVerdict},
	{
		"no-publish-gets-two-verdicts", documented, "A confirm names a publish that was made and has not been acked or nacked before.",
		strays(requests.StrayVerdict, "a verdict on a publish that awaits one", "the broker confirmed a publish twice, or one that was not made"),
	},
	{"return-precedes-ack", documented, "A returned message is acked, and after its return.", returnPrecedesAck},
	{"nacks-only-when-full", documented, "A publish is nacked only if a queue that refuses when full may have been full.", nacksOnlyWhenFull},
}

func eachPublishGetsAVerdict(j *judge) {
	for _, publish := range j.talk.Publishes {
		if publish.Number == 0 || publish.Verdict != requests.Held {
			continue
		}
		// A disk may still be syncing at an earlier quiet moment, so it is the channel's last that counts.
		if quiet := j.talk.LastQuiet(publish.Channel.End.From); publish.From.Before(quiet) {
			j.report(finding{event: publish.From.Event, want: fmt.Sprintf("basic.ack or basic.nack of %d", publish.Number), got: "nothing"},
				"%s, publish %d of its channel, was never confirmed", label{publish.Content}, publish.Number)
		}
	}
}

func returnPrecedesAck(j *judge) {
	for _, publish := range j.talk.Publishes {
		switch {
		case publish.Returned == 0 || publish.Verdict == requests.Held:
		case publish.Confirmed.Event < publish.Returned:
			j.report(finding{event: publish.Confirmed.Event, want: "basic.return first"}, "%s was confirmed before it came back", label{publish.Content})
		case publish.Verdict != requests.Acked:
			j.report(finding{event: publish.Confirmed.Event, want: "basic.ack"}, "%s came back, and was then nacked", label{publish.Content})
		}
	}
}

func nacksOnlyWhenFull(j *judge) {
	roomy := map[*requests.Publish]int{}
	for _, cp := range j.book.Copies {
		if cp.Parent == nil && cp.Publish.Verdict == requests.Rejected && mayRefuse(cp.Queue.Queue) &&
			(cp.Refusal == bound.No || cp.Deliveries > 0) {
			roomy[cp.Publish]++
		}
	}
	for i, publish := range j.talk.Publishes {
		route := &j.book.Routes[i]
		if publish.Verdict != requests.Rejected || publish.Returned != 0 || route.Elsewhere || publish.Channel.Conn.Disturbed && len(j.talk.Outages) > 0 {
			continue
		}
		at, excuses := finding{event: publish.Confirmed.Event, want: "basic.ack"}, -roomy[publish]
		for _, target := range route.Targets {
			if at.queue == nil || mayRefuse(target.Queue) {
				at.queue = target.Queue
			}
			if target.Queue.Deleted.From.Before(publish.Confirmed) {
				excuses += 2
			} else if mayRefuse(target.Queue) {
				excuses++
			}
		}
		if excuses <= 0 {
			j.report(at, "%s was nacked, though no queue that it is routed to was full and refused it", label{publish.Content})
		}
	}
}

func mayRefuse(queue *routing.Queue) bool { return queue.Refuses && queue.Bounded() }
