package property

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

var redelivery = []Property{
	{"redelivery-is-flagged", spec, "Each delivery of a copy after its first has redelivered set.", redeliveryIsFlagged},
	{"first-delivery-is-not-flagged", documented, "A first delivery does not have redelivered set, unless an earlier one may have been lost on the way.", firstIsNotFlagged},
	{"delivery-count-is-right", documented, "A quorum queue counts returns in x-delivery-count, and a classic queue does not.", deliveryCountIsRight},
	{"delivery-limit-holds", documented, "A message that has used up its delivery limit is not delivered again.", deliveryLimitHolds},
	{"delivery-limit-is-not-early", documented, "A message is not dead-lettered for its delivery limit before it has used that up.", deliveryLimitIsNotEarly},
	{"retry-waits-its-delay", documented, "Where a quorum queue delays retries, a returned message is not delivered before its delay is over.", retryWaitsItsDelay},
}

func redeliveryIsFlagged(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		if stay.After != nil && !stay.Until.Redelivered {
			j.report(delivered(stay, "redelivered=true", ""), "%s came from queue %q again without the flag", labelOf(stay.Copy), stay.Copy.Queue.Name)
		}
	})
}

func firstIsNotFlagged(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		cp := stay.Copy
		inherited := cp.Counted && (cp.Queue.Type.CountsDeliveries || j.Profile.ClassicCountsFailures)
		if stay.After == nil && stay.Until.Redelivered && stay.Unseen == 0 && !inherited {
			j.report(delivered(stay, "redelivered=false", ""), "%s came from queue %q for the first time with the flag", labelOf(cp), cp.Queue.Name)
		}
	})
}

func deliveryCountIsRight(j *judge) {
	for _, cp := range j.book.Copies {
		// A dead letter keeps the headers that an earlier quorum queue gave it.
		inherited := cp.Counted
		returns := accounts.Range{}
		for stay := cp.First; stay != nil && stay.Until != nil; stay = stay.Next {
			if inherited && (stay.After == nil || !cp.Queue.Type.CountsDeliveries) {
				continue
			}
			want := accounts.Range{}
			if cp.Queue.Type.CountsDeliveries {
				want = accounts.Range{Least: stay.Failures.Least, Most: stay.Failures.Most + stay.Unseen}
			}
			j.checkCount(stay, "x-delivery-count", want)
			if cp.Queue.Type.CountsDeliveries && j.Profile.Quorum.CountsFailuresOnly && !inherited && len(j.talk.Outages) == 0 {
				returns.Most += stay.Unseen
				j.checkCount(stay, "x-acquired-count", returns)
				returns = accounts.Range{Least: returns.Least + 1, Most: returns.Most + 1}
			}
		}
	}
}

func (j *judge) checkCount(stay *accounts.Stay, header string, want accounts.Range) {
	value, present := stay.Until.Content.Headers.Get(header)
	if !j.exact() {
		value = wire.Widened(value)
	}
	count, isLong := value.(int64)
	if want.Has(int(count)) && present == (isLong && count > 0) {
		return
	}
	wanted, got := "no "+header, "none"
	if want.Most > 0 {
		wanted = fmt.Sprintf("%s %s, as a 64-bit integer", header, formatRange(want))
	}
	if present {
		got = wire.FormatValue(value)
	}
	j.report(delivered(stay, wanted, got), "%s came from queue %q with the wrong %s", labelOf(stay.Copy), stay.Copy.Queue.Name, header)
}

func formatRange(r accounts.Range) string {
	if r.Least == r.Most {
		return fmt.Sprint(r.Least)
	}
	return fmt.Sprintf("%d to %d", r.Least, r.Most)
}

func deliveryLimitHolds(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		if queue := stay.Copy.Queue; stay.Exhausted() {
			j.report(delivered(stay, "no delivery", ""), "%s came back to queue %q %d times, with a delivery limit of %d, and was delivered again",
				labelOf(stay.Copy), queue.Name, stay.Failures.Least, queue.DeliveryLimit)
		}
	})
}

func deliveryLimitIsNotEarly(j *judge) {
	j.eachUnexplainedDeath(accounts.Exhausted, func(at finding, message label, queue *routing.Queue) {
		j.report(at, "%s was dead-lettered from queue %q for a delivery limit that it had not used up", message, queue.Name)
	})
}

func retryWaitsItsDelay(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		queue, after := stay.Copy.Queue, stay.After
		if queue.RetryKind == "" || after == nil || after.Outcome != requests.Requeued || after.Settle.Done != bound.Yes || len(j.talk.Outages) > 0 {
			return
		}
		delay := min(queue.RetryStep*time.Duration(max(stay.Failures.Least, 1)), queue.RetryDelay)
		due := j.layout.Due(stay.In, delay).From
		if delayed := queue.RetryKind == "all" || after.Failed == (queue.RetryKind == "failed"); delayed && stay.Until.At.Before(due) {
			j.report(delivered(stay, fmt.Sprint("no delivery before ", due.At), fmt.Sprint("one at ", stay.Until.At.At)),
				"%s came from queue %q again before its delay of %v", labelOf(stay.Copy), queue.Name, delay)
		}
	})
}
