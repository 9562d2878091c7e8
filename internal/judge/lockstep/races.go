package lockstep

import (
	"cmp"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
)

// In RabbitMQ every channel and queue is a process of its own, so what two of them do in one round can reach a third in
// either order. This file finds those races in the facts that the reference broker gives, and the other points at which
// RabbitMQ could reach another state.

// races follows the facts of one run on the reference broker.
type races struct {
	rules *profile.Quorum
	// found is the first race since it was last cleared.
	found string
	// forsaken names the quorum queues with a single active consumer that have lost a channel since it was last cleared.
	forsaken []string

	// lingers means that an outbox or such a queue's standbys have changed since it was last cleared, which no frame or count shows.
	lingers bool

	queues       map[any]*queueWatch
	round, burst uint64
	// resumes means that a settlement of this round has made room for a consumer that waited for its channel's shared prefetch.
	resumes bool
	// lastServed gives the queue that each channel last had a delivery from in this round, and served how many
	// deliveries each consumer has had in this burst.
	lastServed map[any]any
	served     map[any]int
}

type queueWatch struct {
	sawHighPriority bool
	// pausedIn is the last burst in which RabbitMQ could have paused one of its consumers.
	pausedIn uint64
	// cancelled are the consumers that RabbitMQ may have left in its rotation, where a new one with the tag finds them.
	cancelled map[consumerKey]bool
	roundWatch
}

type consumerKey struct {
	channel any
	tag     string
}

// roundWatch is what has reached a queue in one round.
type roundWatch struct {
	round uint64
	// source is the channel or queue that last sent it a message, and timeUp means that its own timer fired.
	source any
	timeUp bool
	// releaser is the last channel that gave the queue up, and the flags say whether there were several, and whether
	// any held messages.
	releaser                any
	severalReleasers, holds bool
	// reconfigured means that a policy has changed it.
	reconfigured bool
	// fleeting means that it has stored a message with a TTL of 0.
	fleeting bool
	// awaited means that a commit will send it something, and sensitive that it matters what it has when that arrives.
	awaited, sensitive bool
}

func newRaces(p profile.Profile) *races {
	return &races{rules: &p.Quorum, queues: map[any]*queueWatch{}, lastServed: map[any]any{}, served: map[any]int{}}
}

// alwaysOpen gives the facts after which RabbitMQ may be elsewhere in any state.
var alwaysOpen = map[history.FactKind]string{
	history.CreditedByTag:       "settling a cancelled consumer's delivery raises the prefetch of a new one with its tag",
	history.CommittedToDeleted:  "a transaction publishes to a queue that was deleted before the commit",
	history.ExpiredAfterJump:    "a priority queue may expire a message late if it arrived ahead of others",
	history.ExpiredAfterYounger: "messages of several priorities expire at one instant",
	history.TimedOutOnTick:      "a consumer timeout is noticed on a periodic tick",
	history.LetterMeetsFilling:  "a letter may reach a quorum queue before or after its batch fills or eases that",
	history.RetriedMany:         "more than 32 letters are tried again in any order",
	history.PoliciesTied:        "either of two policies of one priority may apply",
	history.RoutedByHash:        "the hash of a routing key is each broker's own",
	history.GaveUpOnCopies:      "dead letters multiply beyond what the reference broker follows",
}

func (r *races) take(fact history.Fact) {
	if r.round != fact.Round {
		r.round, r.resumes = fact.Round, false
		clear(r.lastServed)
	}
	if r.burst != fact.Burst {
		r.burst = fact.Burst
		clear(r.served)
	}
	w := r.queues[fact.Queue.ID]
	if w == nil {
		w = &queueWatch{cancelled: map[consumerKey]bool{}}
		r.queues[fact.Queue.ID] = w
	}
	if w.round != fact.Round {
		w.roundWatch = roundWatch{round: fact.Round}
	}
	r.lingers = r.lingers || fact.Kind == history.OutboxChanged
	race := racing{races: r, Fact: &fact, queueWatch: w}
	r.found = cmp.Or(r.found, alwaysOpen[fact.Kind], race.ofMessages(), race.ofSettling(), race.ofConsumers(), race.ofCommit())
}

// racing is one fact, with what came before it. Its methods each return the race that the fact shows, or "".
type racing struct {
	*races
	*history.Fact
	*queueWatch
}

func because(reason string, holds bool) string {
	if holds {
		return reason
	}
	return ""
}

func (r racing) isQuorum() bool { return r.Queue.Type == topology.Quorum }

// mindsArrivalTime reports whether it matters if a message arrives just before or after the head leaves.
func (r racing) mindsArrivalTime() bool {
	return r.Queue.Limited || r.Queue.DeclaresPriorities || r.rules.Priority == profile.PriorityTwoLevels && r.sawHighPriority
}

const arrivalRacesExpiry = "a message arrives at the instant at which the head expires"

func (r racing) ofMessages() string {
	const normalPriority = 4
	switch r.Kind {
	case history.Offered:
		return cmp.Or(r.arrival(), because("a dead letter may arrive before or after a shared prefetch lets a consumer go on",
			r.resumes && r.Queue.Consumers > 0 && r.mindsArrivalTime()))
	case history.Stored:
		// A quorum queue gives a message with a TTL of 0 a millisecond to live.
		r.sawHighPriority = r.sawHighPriority || r.Priority > normalPriority
		follows := r.fleeting
		r.fleeting = follows || r.TTL == 0
		return because("a burst may arrive before a message with a TTL of 0 has expired", follows && r.mindsArrivalTime())
	case history.RefusedWhenFull:
		return because("a burst of publishes may overshoot the limit of a quorum queue", r.Queue.FullSince >= r.Burst)
	case history.TimerFired:
		r.timeUp = true
		return because(arrivalRacesExpiry, r.source != nil && r.mindsArrivalTime())
	case history.Reconfigured:
		r.reconfigured = true
	case history.LeaseEnded:
		return cmp.Or(because("an unused quorum queue is deleted on a periodic tick", r.Queue.Type.ExpiresOnTick),
			because("a queue expires at the same instant as a message in it", r.timeUp || r.Queue.TimerDue))
	}
	return ""
}

func (r racing) arrival() string {
	earlier := r.source
	r.source = r.Sender
	return cmp.Or(because("messages from two sources arrive at one instant", earlier != nil && earlier != r.Sender),
		because("a policy may reach a queue before or after the dead letters that it causes elsewhere", r.reconfigured && r.Sender != r.Queue.ID),
		because(arrivalRacesExpiry, (r.timeUp || r.Queue.TimerDue) && r.mindsArrivalTime()))
}

func (r racing) ofSettling() string {
	abandoned := r.Settlement == history.Abandoned
	switch r.Kind {
	case history.Forsaken:
		if r.isQuorum() && r.Queue.SingleActive {
			r.forsaken, r.lingers = append(r.forsaken, r.Queue.Name), true
		}
		return r.release(false)
	case history.Settled:
		switch {
		case abandoned:
			return cmp.Or(r.release(true), r.orderOfReturns())
		case r.Settlement.Returns() && r.releaser == nil:
			return cmp.Or(r.arrival(), r.orderOfReturns(), because("a message may return while a burst of deliveries has paused", r.pausedIn == r.Burst && !r.isQuorum()))
		}
	case history.SettledForPredecessor:
		// The defect stale-ack: RabbitMQ sends the settlement to whichever queue has the name now.
		return because("a delivery from a deleted queue is settled while a new queue of its name has deliveries", r.Queue.Unacked > 0 && !abandoned)
	case history.SortedByConsumer:
		return because("deliveries are settled in the order of generated consumer tags",
			r.Consumer.GeneratedTag && r.Rival.GeneratedTag && (!abandoned || r.isQuorum() && !r.rules.RanksConsumers))
	case history.FreesSharedPrefetch:
		// A process of its own counts the shared prefetch, so the queue could as well have had the room first.
		ch := r.Channel
		r.resumes = r.resumes || ch.SharedWaiting
		competes := ch.SharedWaiting && (r.Queue.Consumers > 1 || ch.Transactional || r.Settlement.Returns() && r.Queue.Ready > r.Count)
		// A count of 0 ignores settlements, so it matters whether a new delivery raised it first.
		countsOnlyIfLate := ch.SharedLimit > 0 && r.SharedBefore == 0 && ch.SharedUsed != 0
		return because("a settlement reaches its queue and the channel's shared prefetch in either order", competes || countsOnlyIfLate)
	}
	return ""
}

// release is for a channel that ends: first for its consumers, and then for the messages that it holds.
func (r racing) release(holds bool) string {
	if r.Queue.Deleted {
		return ""
	}
	r.severalReleasers = r.severalReleasers || r.releaser != nil && r.releaser != r.Channel.ID
	r.releaser, r.holds = r.Channel.ID, r.holds || holds
	if holds {
		r.source = r.Channel.ID
	}
	// Only a classic queue that never had a consumer, and loses nothing on a return, ends up the same in any order.
	q := r.Queue
	return because("the channels of a connection end in any order",
		r.severalReleasers && (r.holds && (r.isQuorum() || q.HadConsumers || q.Limited || q.DeadLetters) || q.SingleActive))
}

// orderOfReturns is for deliveries that return to the front of a quorum queue together. One consumer's stay in order when
// their channel ends, but each get counts as a consumer.
func (r racing) orderOfReturns() string {
	count, toBack := r.Count, r.rules.UnlimitedRequeuesToBack && !r.Queue.LimitsDeliveries
	if r.Settlement == history.Abandoned {
		count, toBack = min(count, r.Queue.Counted), false
	}
	most := r.rules.OrderedReturnsMax
	return because("many messages that return together do so in any order", r.isQuorum() && !toBack && most > 0 && count > most)
}

func (r racing) ofConsumers() string {
	c, key := r.Consumer, consumerKey{r.Channel.ID, r.Consumer.Tag}
	switch r.Kind {
	case history.Assigned:
		r.lastServed[r.Channel.ID] = r.Queue.ID
		return r.burstOfDeliveries()
	case history.HeldBySharedPrefetch:
		last := r.lastServed[r.Channel.ID]
		return because("two queues compete for a channel's shared prefetch", last != nil && last != r.Queue.ID)
	case history.HeldBySocket:
		return because("how much a consumer gets depends on how fast it reads", r.Queue.Consumers > 1 || r.Queue.Limited)
	case history.Unsubscribed:
		r.cancelled[key] = r.cancelled[key] || c.Held > 0 || !r.rules.RanksConsumers
	case history.Subscribed:
		return because("a consumer may take over the turn of a cancelled one with its tag", r.cancelled[key] && r.Queue.Consumers > 0 && !r.Queue.SingleActive)
	case history.Continued:
		return cmp.Or(because("a consumer takes over more deliveries than its prefetch allows", c.Held > c.Prefetch || c.NoAck && c.Held == c.Prefetch),
			because("a consumer stands by under a tag that still has deliveries", r.Queue.HasActive))
	}
	return ""
}

// burstOfDeliveries watches for RabbitMQ pausing a consumer and serving others meanwhile. A classic queue waits for the
// socket, and a quorum queue for the channel to settle on behalf of a consumer that does not ack.
func (r racing) burstOfDeliveries() string {
	const unsentMax = 200
	c, paused := r.Consumer, r.pausedIn == r.Burst
	if r.served[c.ID]++; r.isQuorum() && c.NoAck && r.served[c.ID] >= c.Prefetch || !r.isQuorum() && r.served[c.ID] >= unsentMax {
		r.pausedIn = r.Burst
	}
	return because("how much of a burst a consumer gets depends on timing", paused && (r.Queue.Consumers > 1 || r.mindsArrivalTime()))
}

// ofCommit knows that a quorum queue handles every kind of settling ahead of the publishes that wait for it, and that a
// classic queue handles acks ahead of publishes, requeues and rejects.
func (r racing) ofCommit() string {
	switch r.Kind {
	case history.WillPublish:
		r.awaited, r.sensitive = true, r.sensitive || r.TTL == 0 || r.Priority > 0
	case history.WillSettle:
		if r.Settlement != history.Acked && !r.isQuorum() {
			r.awaited, r.sensitive = true, r.sensitive || r.Settlement.Returns()
		}
		return because("what a commit settles may overtake what it did earlier", r.awaited && (r.isQuorum() || r.Settlement == history.Acked) &&
			(r.sensitive || r.Settlement.Returns() || r.mindsArrivalTime() || r.Queue.Consumers > 1))
	case history.CommitFailed:
		return because("a commit that fails may close the channel before or after its deliveries", r.lastServed[r.Channel.ID] != nil)
	}
	return ""
}
