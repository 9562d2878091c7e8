package property

import (
	"fmt"

	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/routing"
)

var lengthLimits = []Property{
	{"length-limit-holds", documented, "A queue that drops its head never holds more than its limit.", lengthLimitHolds},
	{"full-queue-refuses", documented, "A full queue that rejects publishes takes no more, and nacks them.", fullQueueRefuses},
	{"drops-only-the-head-when-full", documented, "Only the head of an overfull queue, or what a full one refuses, dies as maxlen.", dropsOnlyWhenFull},
}

func lengthLimitHolds(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		if stay.Dropped.NotAfter(stay.Out.From) {
			j.report(delivered(stay, "no delivery", ""), "%s was delivered, though the length limit of queue %q had pushed it out",
				labelOf(stay.Copy), stay.Copy.Queue.Name)
		}
	})
	for _, queue := range j.book.Queues {
		if queue.MaxLength == routing.None || queue.Refuses {
			continue
		}
		for _, use := range queue.Uses {
			if count, _, _ := shownCount(use.Reply); count > queue.MaxLength {
				j.report(finding{event: use.By.Event, queue: queue.Queue, want: fmt.Sprint("a message count of at most ", queue.MaxLength)},
					"queue %q held %d messages", queue.Name, count)
			}
		}
	}
}

func fullQueueRefuses(j *judge) {
	for _, cp := range j.book.Copies {
		if cp.Refusal != bound.Yes || cp.Exists != bound.Yes {
			continue
		}
		at := finding{queue: cp.Queue.Queue, want: "basic.nack, or a failed commit"}
		if vouched := cp.Vouched(); cp.Deliveries > 0 {
			at.event, at.want = cp.First.Until.At.Event, "no delivery"
		} else if vouched != bound.Never {
			at.event = vouched.Event
		} else {
			continue
		}
		j.report(at, "queue %q was full, and did not refuse %s", cp.Queue.Name, labelOf(cp))
	}
}

func dropsOnlyWhenFull(j *judge) {
	j.eachUnexplainedDeath(accounts.Overflowed, func(at finding, message label, queue *routing.Queue) {
		j.report(at, "%s was dead-lettered from queue %q for a length limit that did not call for it", message, queue.Name)
	})
}
