package property

import (
	"fmt"

	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

var losses = []Property{
	{"routed-is-kept", spec, "A message stays in each queue that it is routed to, until something takes it out.", lost(routed, "was routed to")},
	{"confirmed-is-kept", documented, "A message that the broker acked stays in each queue that it is routed to, until something takes it out.", lost(confirmed, "was confirmed and routed to")},
	{"committed-is-kept", spec, "A message whose transaction was committed stays in each queue that it is routed to, until something takes it out.", lost(committed, "was committed to")},
	{"unsettled-comes-back", spec, "A delivery that is requeued, or whose channel ends, is ready again.", lost(requeued, "had to come back to")},
	{"dead-letters-arrive", documented, "A dead letter reaches each queue that it is routed to.", lost(deadLettered, "had to be dead-lettered to")},
	{"durable-survives", spec, "A persistent message that a durable queue has surely stored outlives an outage.", lost(stored, "had to outlive the outage in")},
	{"transient-does-not-survive", documented, "A transient message in a classic queue is gone after an outage.", transientDoesNotSurvive},
	{"purged-is-gone", spec, "A message that was ready at a purge is never delivered.", purgedIsGone},
	{"nothing-is-doubled", spec, "A queue has one copy of a message. One client holds it at a time, and it is gone once it is settled.", nothingIsDoubled},
}

// promise is why a copy had to be in its queue.
type promise int

const (
	routed promise = iota
	confirmed
	committed
	requeued
	deadLettered
	stored
)

func (j *judge) promiseTo(cp *accounts.Copy) promise {
	for _, outage := range j.talk.Outages {
		if cp.Arrival.From.Before(outage.From) && outage.From.Before(cp.Final.Out.By) {
			return stored
		}
	}
	switch {
	case cp.Final.After != nil:
		return requeued
	case cp.Parent != nil:
		return deadLettered
	case cp.Publish.Verdict == requests.Acked:
		return confirmed
	case cp.Publish.Commit != nil:
		return committed
	}
	return routed
}

func lost(broken promise, how string) func(*judge) {
	return func(j *judge) {
		for _, cp := range j.book.Copies {
			if !cp.Lost() || j.promiseTo(cp) != broken {
				continue
			}
			want := fmt.Sprint("a delivery of ", labelOf(cp))
			if cp.Parent != nil {
				want += " with " + accounts.FormatDeaths(cp.Deaths)
			}
			j.report(finding{event: j.eventAt(cp.Final.Out.By), queue: cp.Queue.Queue, want: want},
				"%s %s queue %q, which later did not have it", labelOf(cp), how, cp.Queue.Name)
		}
	}
}

func transientDoesNotSurvive(j *judge) {
	for _, outage := range j.talk.Outages {
		j.eachDelivered(func(stay *accounts.Stay) {
			cp := stay.Copy
			if !cp.Durable() && cp.Parent == nil && cp.Publish.From.Before(outage.From) && outage.By.Before(stay.Until.Source.From) {
				j.report(delivered(stay, "no delivery", ""), "%s is transient, but outlived an outage in queue %q", labelOf(cp), cp.Queue.Name)
			}
		})
	}
}

func purgedIsGone(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		queue := stay.Copy.Queue
		if purged := queue.PurgedBy(stay.Ready); purged != bound.Never && purged.NotAfter(stay.Out.From) && len(j.talk.Outages) == 0 {
			j.report(delivered(stay, "no delivery", ""), "%s was delivered after queue %q was purged of it", labelOf(stay.Copy), queue.Name)
		}
	})
}

func nothingIsDoubled(j *judge) {
	for _, misfit := range j.book.Misfits {
		if misfit.Earlier == nil {
			continue
		}
		state := map[requests.Outcome]string{
			requests.Taken: "needed no ack", requests.Acked: "was acked", requests.Rejected: "was rejected",
		}[misfit.Earlier.Outcome]
		if state == "" || misfit.Earlier.Settle != nil && misfit.Delivery.At.Before(misfit.Earlier.Settle.From) {
			state = "was still unsettled"
		}
		j.report(finding{event: misfit.Delivery.At.Event, queue: misfit.Queue, want: "no further delivery"},
			"%s came from queue %q, though its delivery at %v %s", label{misfit.Delivery.Content}, misfit.Queue.Name, misfit.Earlier.At.At, state)
	}
}
