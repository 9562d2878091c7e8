package property

import (
	"fmt"

	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/routing"
)

var expiry = []Property{
	{"never-expires-early", documented, "A message expires no sooner than the lower of its own TTL and its queue's, and not while it is held.", neverExpiresEarly},
	{"expires-only-at-the-head", documented, "A message past its deadline waits until those ahead of it have left.", expiresOnlyAtTheHead},
	{"never-delivered-late", documented, "A message is not delivered after its deadline, which a requeue does not move.", neverDeliveredLate},
}

// blocked reports whether the copy was dead-lettered as expired when it was due, but not yet at the head.
func blocked(cp *accounts.Copy) bool {
	final := cp.Final
	return final.Blocker != nil && bound.Max(cp.Deadline.From, final.In.From).Before(cp.Proof.At)
}

func neverExpiresEarly(j *judge) {
	j.eachUnexplainedDeath(accounts.Expired, func(at finding, message label, queue *routing.Queue) {
		j.report(at, "%s was dead-lettered from queue %q as expired, where it had no TTL or was not ready", message, queue.Name)
	})
	for _, cp := range j.book.Copies {
		if diedWithoutCause(cp, accounts.Expired) && !blocked(cp) {
			want, got := fmt.Sprint("no expiry before ", cp.Exits[accounts.Expired].At), fmt.Sprint("gone by ", cp.Final.Out.By.At)
			j.report(finding{cp.Proof.At.Event, cp.Queue.Queue, want, got},
				"%s expired early in queue %q, where its TTL is %v", labelOf(cp), cp.Queue.Name, cp.TTL)
		}
	}
}

func expiresOnlyAtTheHead(j *judge) {
	for _, cp := range j.book.Copies {
		if diedWithoutCause(cp, accounts.Expired) && blocked(cp) {
			blocker := labelOf(cp.Final.Blocker.Copy)
			j.report(finding{event: cp.Proof.At.Event, queue: cp.Queue.Queue, want: fmt.Sprint("no expiry until ", blocker, " has left")},
				"%s expired in queue %q while %s was ahead of it", labelOf(cp), cp.Queue.Name, blocker)
		}
	}
}

func neverDeliveredLate(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		cp := stay.Copy
		if !stay.Lazy && cp.Deadline.By.NotAfter(stay.Out.From) {
			j.report(delivered(stay, fmt.Sprint("no delivery after ", cp.Deadline.By.At), fmt.Sprint("one made after ", stay.Out.From.At)),
				"%s came from queue %q after its TTL of %v", labelOf(cp), cp.Queue.Name, cp.TTL)
		}
	})
}
