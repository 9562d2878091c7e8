package defects

import (
	"reflect"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Violation is a broken property.
type Violation struct {
	// Rule is the property, and Check its name with the method and the type of queue.
	Rule, Check string
	Event       int
	// Queue is nil if it is about none.
	Queue *routing.Queue
}

// History looks for triggers in what the properties have read of a history.
type History struct {
	Broker
	Log  *requests.Log
	Book *accounts.Book
	// Invalid reports whether the broker may have owed a request an error.
	Invalid func(*requests.Request) bool

	// lost holds the settlements that a close overtook, once searched is set.
	lost     []accounts.Misfit
	searched bool
}

// Label explains a violation.
func (h *History) Label(v Violation) Label {
	suspicions := append(h.atClose(v), h.atPublish(v))
	if v.Queue != nil {
		suspicions = append(suspicions, h.afterLostSettlement(v), h.afterOverflow(v), h.afterExpiryAtGet(v), h.afterRefusedCommit(v), h.afterHandover(v))
		suspicions = append(suspicions, h.atDeletion(v))
	}
	return h.label(v.Check, suspicions...)
}

func (h *History) momentOf(event int) bound.Moment {
	return bound.Moment{At: h.Log.Events[min(event, len(h.Log.Events)-1)].At, Event: event}
}

// formerly names a check as the first release did.
func formerly(name string, queue *routing.Queue) string {
	if queue.Type == topology.Classic {
		return name
	}
	return name + "/" + queue.Type.Name
}

func (h *History) closureAt(event int) *requests.Closure {
	if at := slices.IndexFunc(h.Log.Closures, func(c *requests.Closure) bool { return c.Event == event }); at >= 0 {
		return h.Log.Closures[at]
	}
	return nil
}

// atClose is for a connection that closed while it was owed an error.
func (h *History) atClose(v Violation) []suspicion {
	closure := h.closureAt(v.Event)
	if closure == nil || v.Rule != "valid-requests-succeed" && v.Rule != "refusals-have-the-right-code" {
		return nil
	}
	var suspicions []suspicion
	for _, request := range closure.Waiting {
		if !h.Invalid(request) {
			continue
		}
		names := []string{request.Queue}
		for _, argument := range wire.Arguments(request.Method) {
			if argument.Value.Kind() == reflect.String {
				names = append(names, argument.Value.String())
			}
		}
		suspicions = append(suspicions, overErrorText(closure.Code, names)...)
	}
	return suspicions
}

// atDeletion is for a crash over a bind that the end of its queue may have overtaken.
func (h *History) atDeletion(v Violation) suspicion {
	closure, deleted := h.closureAt(v.Event), v.Queue.Deleted
	return suspicion{defect: when(closure != nil && closure.Code == wire.InternalError && deleted.From.Before(h.momentOf(v.Event)) &&
		slices.ContainsFunc(closure.Waiting, func(request *requests.Request) bool {
			return request.Method.ID() == wire.IDQueueBind && request.Queue == v.Queue.Name && request.From.Before(deleted.By)
		}), BindMeetsDeletion)}
}

// atPublish is for a connection that closed over a publish, for lack of a queue whose end may have overtaken that.
func (h *History) atPublish(v Violation) suspicion {
	closure := h.closureAt(v.Event)
	if closure == nil || closure.Code != wire.ResourceError || closure.Method != wire.IDBasicPublish || len(closure.Suspects) == 0 {
		return suspicion{}
	}
	closing, is := h.Log.Events[v.Event].Method.(*wire.ConnectionClose)
	if !is || !strings.Contains(closing.ReplyText, "not_found") {
		return suspicion{}
	}
	isCut := strings.HasSuffix(closing.ReplyText, "...")
	return suspicion{defect: when(slices.ContainsFunc(h.Book.Queues, func(queue *accounts.Queue) bool {
		// A busy broker may take any time over an expiry.
		unfinished := closure.Suspects[0].From.Before(queue.Deleted.By) || queue.Expires != routing.None
		return (isCut || strings.Contains(closing.ReplyText, `"`+queue.Name+`"`)) && queue.Deleted.From.Before(h.momentOf(v.Event)) && unfinished
	}), PublishMeetsDeletion)}
}

// afterLostSettlement is for a queue to which a message came back because its channel's end overtook its settlement,
// and for the queues that its dead letters reach.
func (h *History) afterLostSettlement(v Violation) (s suspicion) {
	if !h.searched {
		h.lost = slices.DeleteFunc(slices.Clone(h.Book.Misfits), func(m accounts.Misfit) bool { return !h.settledBeforeClose(m) })
		h.searched = true
	}
	for _, misfit := range h.lost {
		settle := misfit.Earlier.Settle
		if v.Event < settle.From.Event || !h.feeds(misfit.Queue, v.Queue) {
			continue
		}
		// One lost ack does not explain the next message that comes twice.
		explains := v.Rule != "nothing-is-doubled" || v.Event == misfit.Delivery.At.Event
		s.formerCheck = formerly("nothing-is-doubled/settled-before-close", misfit.Queue)
		if explains && misfit.Queue.Type == topology.Quorum && h.endsBurst(settle) {
			return suspicion{AcksBeforeClose, s.formerCheck}
		}
	}
	return s
}

func (h *History) settledBeforeClose(misfit accounts.Misfit) bool {
	if misfit.Earlier == nil {
		return false
	}
	settle := misfit.Earlier.Settle
	if settle == nil || misfit.Earlier.Outcome == requests.Requeued || !misfit.Delivery.Redelivered || len(h.Log.Outages) > 0 {
		return false
	}
	end := settle.Channel.End.From
	if !end.Before(misfit.Delivery.At) || end.Event < settle.From.Event {
		return false
	}
	return !slices.ContainsFunc(h.Log.Events[settle.From.Event:end.Event], func(e history.Event) bool { return e.Kind == history.Quiet })
}

// endsBurst reports whether a channel may have had so many requests under way to a queue that it held back this one.
func (h *History) endsBurst(settle *requests.Request) bool {
	const inFlightMax = 32
	sent, count := h.Log.Events[settle.From.Event], 0
	for _, event := range slices.Backward(h.Log.Events[:settle.From.Event]) {
		if event.Kind == history.Quiet || count == inFlightMax {
			break
		}
		// A channel also settles by itself, for a consumer that does not ack.
		if event.Conn == sent.Conn && event.Channel == sent.Channel && event.Method != nil {
			count++
		}
	}
	return count == inFlightMax
}

// feeds reports whether what is in one queue can reach the other.
func (h *History) feeds(from, to *routing.Queue) bool {
	return from == to || slices.ContainsFunc(h.Book.Copies, func(cp *accounts.Copy) bool {
		for ancestor := cp.Parent; ancestor != nil && cp.Queue.Queue == to; ancestor = ancestor.Parent {
			if ancestor.Queue.Queue == from {
				return true
			}
		}
		return false
	})
}

// drops returns the copies that a quorum queue's length limit dead-lettered on a letter's way here.
func drops(letter *accounts.Copy) (dropped []*accounts.Copy) {
	for cp := letter; cp.Parent != nil; cp = cp.Parent {
		if cp.Origin == accounts.Overflowed && cp.Parent.Queue.Type == topology.Quorum {
			dropped = append(dropped, cp.Parent)
		}
	}
	return dropped
}

// droppedInCompany reports whether a quorum queue may have dropped a letter together with another of the letter's queue.
func (h *History) droppedInCompany(letter *accounts.Copy) bool {
	for _, a := range drops(letter) {
		// Against a limit in messages, one publish pushes out one. Only returns can push out more.
		if a.Queue.MaxBytes == routing.None && !slices.ContainsFunc(a.Queue.Stays, func(s *accounts.Stay) bool { return s.After != nil || s.Unseen > 0 }) {
			continue
		}
		meets := func(b *accounts.Copy) bool {
			return b != a && b.Queue == a.Queue &&
				a.Exits[accounts.Overflowed].NotAfter(b.Final.Out.By) && b.Exits[accounts.Overflowed].NotAfter(a.Final.Out.By)
		}
		if slices.ContainsFunc(h.Book.Copies, func(other *accounts.Copy) bool {
			return other.Queue == letter.Queue && other.Exists != bound.No && slices.ContainsFunc(drops(other), meets)
		}) {
			return true
		}
	}
	return false
}

// afterOverflow is for dead letters out of place, and for a length limit that pushed out the wrong one of them. Later
// queues pass on the order in which a quorum queue dropped them.
func (h *History) afterOverflow(v Violation) suspicion {
	const former = "dead-letters-keep-their-order/quorum"
	sent := map[*routing.Queue]int{}
	for _, cp := range h.Book.Copies {
		switch dropped := drops(cp); {
		case dropped == nil:
		case v.Rule == "dead-letters-keep-their-order":
			for stay := cp.First; stay != nil && stay.Until != nil; stay = stay.Next {
				if stay.Until.At.Event == v.Event {
					return suspicion{when(h.droppedInCompany(cp), ReversedDeadLetters), former}
				}
			}
		case v.Rule != "length-limit-holds" && v.Rule != "drops-only-the-head-when-full":
			return suspicion{}
		case cp.Queue.Queue == v.Queue && cp.Exists != bound.No && dropped[0].Queue.MaxBytes != routing.None:
			source := dropped[0].Queue.Queue
			if sent[source]++; sent[source] > 1 {
				return suspicion{ReversedDeadLetters, former}
			}
		}
	}
	return suspicion{}
}

// afterExpiryAtGet is for a dead letter out of place that a get may have found expired in a quorum queue on its way.
func (h *History) afterExpiryAtGet(v Violation) suspicion {
	for _, letter := range h.Book.Copies {
		for stay := letter.First; stay != nil && stay.Until != nil; stay = stay.Next {
			if stay.Until.At.Event == v.Event {
				return suspicion{defect: when(expiredAtGet(letter), ReversedExpiry)}
			}
		}
	}
	return suspicion{}
}

func expiredAtGet(letter *accounts.Copy) bool {
	for cp := letter; cp.Parent != nil; cp = cp.Parent {
		source, due := cp.Parent.Queue, cp.Parent.Exits[accounts.Expired]
		if cp.Origin == accounts.Expired && source.Type == topology.Quorum && slices.ContainsFunc(source.Uses, func(use *requests.Request) bool {
			return use.Method.ID() == wire.IDBasicGet && due.Before(use.By) && use.From.Before(cp.Arrival.By)
		}) {
			return true
		}
	}
	return false
}

// afterRefusedCommit is for a queue that was committed a message that it may have been too full for, and that never showed.
func (h *History) afterRefusedCommit(v Violation) suspicion {
	aboutMessages := v.Rule != "nothing-is-doubled" && !strings.Contains(v.Check, ".")
	if !aboutMessages || !v.Queue.Refuses || !slices.ContainsFunc(h.Book.Copies, func(cp *accounts.Copy) bool {
		return cp.Queue.Queue == v.Queue && cp.Publish.Commit != nil && cp.Vouched().NotAfter(h.momentOf(v.Event)) &&
			cp.Refusal != bound.No && cp.Deliveries == 0 && cp.Proof == nil
	}) {
		return suspicion{}
	}
	return suspicion{when(v.Queue.Type == topology.Quorum, RefusedCommit), formerly("committed-is-kept", v.Queue)}
}

// afterHandover is for a classic queue whose single active consumer may have been cancelled while another stood by.
func (h *History) afterHandover(v Violation) suspicion {
	queue, now := v.Queue, h.momentOf(v.Event)
	if queue.Type != topology.Classic || !queue.SingleActive {
		return suspicion{}
	}
	handedOver := slices.ContainsFunc(queue.Consumers, func(leaver *requests.Consumer) bool {
		return leaver.Cancel != nil && leaver.Cancel.From.Before(now) && slices.ContainsFunc(queue.Consumers, func(standby *requests.Consumer) bool {
			return standby != leaver && standby.From.Before(leaver.End.By) && leaver.Cancel.From.Before(standby.End.By)
		})
	})
	crashed := slices.ContainsFunc(h.Log.Closures, func(c *requests.Closure) bool { return c.Code == wire.InternalError })
	needsCrash := v.Rule == "nothing-is-doubled" || v.Rule == "valid-requests-succeed"
	return suspicion{defect: when(handedOver && (crashed || !needsCrash), StrandedBacklog)}
}
