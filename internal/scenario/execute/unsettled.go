package execute

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// delivery is a message that awaits its ack.
type delivery struct {
	tag uint64
	// consumer is nil for a get.
	consumer *consumer
	content  *wire.Content
	// beat is the one in which it came, in lockstep, and otherwise 0.
	beat int
}

func (d delivery) consumerName() string {
	if d.consumer == nil {
		return ""
	}
	return d.consumer.name
}

func byTag(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) }

// unsettled is what a channel holds.
type unsettled struct {
	// deliveries are in the order of their tags.
	deliveries []delivery
	// uncommitted were settled in a transaction that is still open.
	uncommitted   []delivery
	transactional bool
	lastSettled   uint64
	one           [1]delivery
}

func (u *unsettled) find(tag uint64) (int, bool) {
	return slices.BinarySearchFunc(u.deliveries, tag, byTag)
}

// settle removes what a tag covers and returns it, valid until the next call.
func (u *unsettled) settle(tag uint64, multiple bool) (settled []delivery) {
	at, found := u.find(tag)
	switch {
	case multiple && tag == 0:
		settled, u.deliveries = u.deliveries, nil
	case !found:
		return nil
	case multiple:
		settled, u.deliveries = u.deliveries[:at+1], u.deliveries[at+1:]
	default:
		u.one[0] = u.deliveries[at]
		settled = u.one[:]
		u.remove(at)
	}
	if len(settled) > 0 {
		u.lastSettled = settled[len(settled)-1].tag
	}
	if u.transactional {
		u.uncommitted = append(u.uncommitted, settled...)
	}
	return settled
}

// remove closes the gap from the nearer end, so that settling the oldest or the newest takes constant time.
func (u *unsettled) remove(at int) {
	if at < len(u.deliveries)/2 {
		copy(u.deliveries[1:], u.deliveries[:at])
		u.deliveries = u.deliveries[1:]
	} else {
		u.deliveries = slices.Delete(u.deliveries, at, at+1)
	}
}

func (u *unsettled) rollBack() {
	u.deliveries, u.uncommitted = append(u.uncommitted, u.deliveries...), nil
	slices.SortFunc(u.deliveries, func(a, b delivery) int { return byTag(a, b.tag) })
}

// choose returns the tag that a step means, and false if there is none.
func (u *unsettled) choose(settle *scenario.Settle) (uint64, bool) {
	switch {
	case settle.Tag != 0:
		return settle.Tag, true
	case settle.All:
		return 0, true
	case settle.Again:
		return u.lastSettled, u.lastSettled != 0
	}
	candidates := u.deliveries
	if settle.Consumer != "" {
		candidates = u.of(settle)
	}
	if len(candidates) == 0 {
		return 0, false
	}
	at := settle.Skip % len(candidates)
	if settle.Newest {
		at = len(candidates) - 1 - at
	}
	// A broker may interleave one beat's deliveries to several consumers as it likes. Ordering them by consumer makes
	// a position mean the same message on every broker.
	from, to := sameBeat(candidates, at)
	if peers := candidates[from:to]; len(peers) > 1 {
		peers = slices.Clone(peers)
		slices.SortStableFunc(peers, func(a, b delivery) int { return cmp.Compare(a.consumerName(), b.consumerName()) })
		return peers[at-from].tag, true
	}
	return candidates[at].tag, true
}

// of returns one consumer's deliveries, or enough of the oldest to choose from.
func (u *unsettled) of(settle *scenario.Settle) (deliveries []delivery) {
	for _, d := range u.deliveries {
		if d.consumerName() == settle.Consumer {
			deliveries = append(deliveries, d)
		}
		if !settle.Newest && len(deliveries) > settle.Skip {
			break
		}
	}
	return deliveries
}

// sameBeat returns the range of the deliveries that came in the same beat as one, if several consumers share it.
func sameBeat(deliveries []delivery, at int) (from, to int) {
	const widestSought = 4096
	beat, mixed := deliveries[at].beat, false
	from, to = at, at+1
	for ; beat != 0 && from > 0 && deliveries[from-1].beat == beat && at-from < widestSought; from-- {
		mixed = mixed || deliveries[from-1].consumer != deliveries[at].consumer
	}
	for ; beat != 0 && to < len(deliveries) && deliveries[to].beat == beat && to-at < widestSought; to++ {
		mixed = mixed || deliveries[to].consumer != deliveries[at].consumer
	}
	if !mixed {
		return at, at + 1
	}
	return from, to
}

// coverage names the consumer of each delivery that a tag covers, as far as the broker's interleaving decides that.
func (u *unsettled) coverage(tag uint64, multiple bool) (consumers []string) {
	at, found := u.find(tag)
	if !found {
		return nil
	}
	from, _ := sameBeat(u.deliveries, at)
	for _, d := range u.deliveries[from : at+1] {
		if multiple || d.consumer == u.deliveries[at].consumer {
			consumers = append(consumers, d.consumerName())
		}
	}
	slices.Sort(consumers)
	return consumers
}
