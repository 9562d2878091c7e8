package property

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

var counts = []Property{
	{"get-finds-ready-messages", spec, "basic.get-empty means that no message is ready.", getFindsReady},
	{"count-matches-contents", documented, "The message count in a reply is that of the messages ready in the queue.", countMatchesContents},
	{"count-matches-consumers", documented, "The consumer count in a declare-ok is that of the queue's consumers.", countMatchesConsumers},
}

// tally counts the things that surely or possibly lasted through a span.
type tally struct{ surelyFrom, surelyUntil, possiblyFrom, possiblyUntil []bound.Moment }

func (t *tally) reset() {
	*t = tally{t.surelyFrom[:0], t.surelyUntil[:0], t.possiblyFrom[:0], t.possiblyUntil[:0]}
}

// possibly enters something that may have lasted for the span, and surely something that did.
func (t *tally) possibly(span bound.Span) {
	if span.From.Before(span.By) {
		t.possiblyFrom, t.possiblyUntil = append(t.possiblyFrom, span.From), append(t.possiblyUntil, span.By)
	}
}

func (t *tally) surely(span bound.Span) {
	if span.From.Before(span.By) {
		t.surelyFrom, t.surelyUntil = append(t.surelyFrom, span.From), append(t.surelyUntil, span.By)
	}
}

func (t *tally) sort() {
	for _, moments := range [...][]bound.Moment{t.surelyFrom, t.surelyUntil, t.possiblyFrom, t.possiblyUntil} {
		slices.SortFunc(moments, bound.Moment.Compare)
	}
}

func (t *tally) during(span bound.Span) accounts.Range {
	return accounts.Range{
		Least: max(bound.CountNotAfter(t.surelyFrom, span.From)-bound.CountBefore(t.surelyUntil, span.By), 0),
		Most:  bound.CountBefore(t.possiblyFrom, span.By) - bound.CountNotAfter(t.possiblyUntil, span.From),
	}
}

func getFindsReady(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		// A message that never shows again is reported as lost.
		queue := stay.Copy.Queue
		if empty := queue.EmptyBy(stay.Ready); empty != bound.Never && empty.NotAfter(stay.Out.From) {
			j.report(finding{event: empty.Event, queue: queue.Queue, want: "basic.get-ok"},
				"a get found queue %q empty while %s was ready in it", queue.Name, labelOf(stay.Copy))
		}
	})
}

// shownCount returns the message count in a reply, with the message that a get took put back.
func shownCount(reply wire.Method) (count, taken int, shown bool) {
	switch reply := reply.(type) {
	case *wire.QueueDeclareOk:
		return int(reply.MessageCount), 0, true
	case *wire.BasicGetOk:
		return int(reply.MessageCount), 1, true
	case *wire.QueuePurgeOk:
		return int(reply.MessageCount), 0, true
	case *wire.QueueDeleteOk:
		return int(reply.MessageCount), 0, true
	}
	return 0, 0, false
}

func countMatchesContents(j *judge) {
	if j.Uncounted {
		return
	}
	for _, queue := range j.book.Queues {
		j.tally.reset()
		for _, stay := range queue.Stays {
			if stay.Present != bound.No {
				j.tally.possibly(bound.Span{From: stay.In.From, By: stay.Out.By})
			}
			for _, span := range stay.Certain() {
				j.tally.surely(span)
			}
		}
		j.tally.sort()
		var removed map[int]int
		for i, use := range queue.Uses {
			count, taken, shown := shownCount(use.Reply)
			if !shown {
				continue
			}
			want := j.tally.during(use.Span)
			if id := use.Method.ID(); (id == wire.IDQueuePurge || id == wire.IDQueueDelete) && alone(queue.Uses, i) {
				if removed == nil {
					removed = j.removals(queue)
				}
				want.Least = removed[use.From.Event]
			}
			j.checkContents(queue, use, count, accounts.Range{Least: want.Least, Most: want.Most - taken})
		}
	}
}

func (j *judge) checkContents(queue *accounts.Queue, use *requests.Request, count int, want accounts.Range) {
	// A quorum queue that is slow to answer is reported as empty.
	if queue.Type.Logged && !j.prompt {
		want.Least = 0
	}
	wanted := formatRange(want)
	if queue.Unaccounted.Before(use.By) {
		want.Most, wanted = max(want.Least, count), fmt.Sprint("at least ", want.Least)
	}
	if !want.Has(count) {
		j.report(finding{event: use.By.Event, queue: queue.Queue, want: "a message count of " + wanted},
			"queue %q counted %d ready messages", queue.Name, count)
	}
}

// alone reports whether no later use of the queue was sent before this one was answered.
func alone(uses []*requests.Request, i int) bool {
	return i+1 == len(uses) || uses[i].Before(&uses[i+1].Action)
}

// removals counts, by the event of each purge or delete, the messages that it surely took.
func (j *judge) removals(queue *accounts.Queue) map[int]int {
	removed := map[int]int{}
	for _, stay := range queue.Stays {
		cp := stay.Copy
		if at := cp.Exits[accounts.Removed]; stay.Until == nil && stay.Present == bound.Yes && cp.Fate == accounts.Removed && stay.Ready.NotAfter(at) {
			removed[at.Event]++
		}
	}
	return removed
}

func countMatchesConsumers(j *judge) {
	for _, queue := range j.book.Queues {
		j.tally.reset()
		for _, consumer := range queue.Consumers {
			end := consumer.End
			if cancel := consumer.Cancel; cancel != nil && cancel.Reply != nil {
				end.By = cancel.By
			}
			if j.tally.possibly(bound.Span{From: consumer.From, By: end.By}); consumer.Done == bound.Yes {
				j.tally.surely(bound.Span{From: consumer.By, By: end.From})
			}
		}
		j.tally.sort()
		for _, use := range queue.Uses {
			reply, declared := use.Reply.(*wire.QueueDeclareOk)
			if !declared || queue.Deleted.From.Before(use.By) {
				continue
			}
			want, count := j.tally.during(use.Span), int(reply.ConsumerCount)
			if queue.Type.KeepsConsumers {
				// It also counts gets and cancelled consumers that hold something, and not those on standby.
				if want.Most = max(want.Most, count); queue.SingleActive || !j.prompt {
					want.Least = 0
				}
			}
			if !want.Has(count) {
				j.report(finding{event: use.By.Event, queue: queue.Queue, want: "a consumer count of " + formatRange(want)},
					"queue %q counted %d consumers", queue.Name, count)
			}
		}
	}
}
