package property

import (
	"fmt"
	"iter"
	"slices"

	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

var consumers = []Property{
	{"prefetch-is-never-exceeded", spec, "A consumer, or a channel under a global limit, holds no more than its prefetch.", prefetchHolds},
	{"no-message-waits-beside-room", spec, "At rest, no queue has both a ready message and a consumer with room.", noMessageWaits},
	{"higher-consumer-first", documented, "No consumer is served while one of higher x-priority has room.", higherConsumerFirst},
	{"consumers-take-turns", documented, "No consumer is served twice running while its equal has room.", consumersTakeTurns},
	{"one-active-consumer", documented, "A queue with a single active consumer serves no other until that one leaves.", oneActiveConsumer},
	{"cancel-is-announced", documented, "The consumers of a deleted queue, and no others, are sent basic.cancel.", cancelIsAnnounced},
}

func prefetchHolds(j *judge) {
	check := func(window *requests.Window, whose string) {
		if over := window.Overrun; over != nil {
			j.report(finding{event: over.At.Event, queue: j.layout.Source(over), want: "no delivery until one is settled"},
				"consumer %q got %s with %s prefetch full", over.Consumer.Tag, label{over.Content}, whose)
		}
	}
	for _, consumer := range j.talk.Consumers {
		check(&consumer.Window, "its")
	}
	for _, channel := range j.talk.Channels {
		check(&channel.Shared, "its channel's")
	}
}

func noMessageWaits(j *judge) {
	for _, queue := range j.book.Queues {
		if len(queue.Consumers) == 0 {
			continue
		}
		var present []*requests.Consumer
		coming, next := queue.Consumers, 0
		for _, stay := range queue.Stays {
			for quiet := range j.quietDuring(stay, &next) {
				for ; len(coming) > 0 && coming[0].From.Before(quiet); coming = coming[1:] {
					present = append(present, coming[0])
				}
				present = slices.DeleteFunc(present, func(c *requests.Consumer) bool { return j.gone(queue, c).NotAfter(quiet) })
				if idle := idleConsumer(queue, present, quiet); idle != nil {
					j.report(finding{quiet.Event, queue.Queue, fmt.Sprint("a delivery of ", labelOf(stay.Copy), ", or of one ahead of it"), "nothing"},
						"%s waited in queue %q while consumer %q had room", labelOf(stay.Copy), queue.Name, idle.Tag)
				}
			}
		}
	}
}

// quietDuring yields the quiet moments at which a stay surely went on, from the next'th, and moves next past them.
func (j *judge) quietDuring(stay *accounts.Stay, next *int) iter.Seq[bound.Moment] {
	return func(yield func(bound.Moment) bool) {
		quiet := j.talk.Quiet
		for _, span := range stay.Certain() {
			if span.By.Before(span.From) {
				continue
			}
			for at := max(*next, bound.CountBefore(quiet, span.From)); at < len(quiet) && quiet[at].NotAfter(span.By); at++ {
				if *next = at + 1; !yield(quiet[at]) {
					return
				}
			}
		}
	}
}

// gone returns when a consumer no longer matters. A quorum queue keeps a single active one until it holds nothing.
func (j *judge) gone(queue *accounts.Queue, consumer *requests.Consumer) bound.Moment {
	gone := consumer.End.By
	if !queue.SingleActive || !queue.Type.KeepsConsumers || gone == bound.Never {
		return gone
	}
	for _, delivery := range consumer.Deliveries {
		switch {
		case delivery.Settle != nil:
			gone = bound.Max(gone, j.talk.Effect(delivery.Settle).By)
		case delivery.Outcome == requests.Held:
			return consumer.Channel.End.By
		}
	}
	return gone
}

// idleConsumer returns a consumer that had to be served at a quiet moment, if there is one.
func idleConsumer(queue *accounts.Queue, present []*requests.Consumer, quiet bound.Moment) *requests.Consumer {
	hasRoom := func(c *requests.Consumer) bool { return c.HasRoom(quiet) }
	at := slices.IndexFunc(present, hasRoom)
	switch {
	case at < 0:
		return nil
	case !queue.SingleActive:
		return present[at]
	case outranksAny(queue):
		return nil
	}
	for _, consumer := range present {
		if becameActive(queue, consumer).NotAfter(quiet) && consumer.Active(bound.Span{From: quiet, By: quiet}) {
			present = []*requests.Consumer{consumer}
		}
	}
	if slices.ContainsFunc(present, func(c *requests.Consumer) bool { return !hasRoom(c) }) {
		return nil
	}
	return present[0]
}

// outranksAny reports whether priority may move the role of single active consumer from one to another.
func outranksAny(queue *accounts.Queue) bool {
	return queue.Type.KeepsConsumers && slices.ContainsFunc(queue.Consumers, func(c *requests.Consumer) bool { return c.Priority() != queue.Consumers[0].Priority() })
}

// becameActive returns a moment by which the consumer was the single active one, or Never.
func becameActive(queue *accounts.Queue, consumer *requests.Consumer) bound.Moment {
	switch all := queue.Consumers; {
	case consumer == all[0] && (len(all) == 1 || consumer.Before(&all[1].Action)):
		return consumer.By
	case len(consumer.Deliveries) > 0:
		return consumer.Deliveries[0].At
	}
	return bound.Never
}

// eachRival calls visit for each consumer, with each of those that began around it on the same queue.
func (j *judge) eachRival(singleActive bool, visit func(queue *accounts.Queue, consumer, rival *requests.Consumer)) {
	const neighbours = 8
	for _, queue := range j.book.Queues {
		if queue.SingleActive != singleActive || singleActive && outranksAny(queue) {
			continue
		}
		for i, consumer := range queue.Consumers {
			for _, rival := range queue.Consumers[max(i-neighbours, 0):min(i+neighbours, len(queue.Consumers))] {
				if rival != consumer && rival.From.Before(consumer.End.By) && consumer.From.Before(rival.End.From) {
					visit(queue, consumer, rival)
				}
			}
		}
	}
}

// roomThroughout reports whether the consumer had room from the quiet moment before the span to that after it.
func (j *judge) roomThroughout(consumer *requests.Consumer, span bound.Span) (bound.Span, bool) {
	span = bound.Span{From: j.talk.LastQuiet(span.From), By: j.talk.Settled(span.By)}
	return span, span.By != bound.Never && consumer.Active(span) && consumer.HasRoom(span.From) &&
		!consumer.Window.Changed(span) && !consumer.Channel.Shared.Changed(span)
}

func higherConsumerFirst(j *judge) {
	j.eachRival(false, func(queue *accounts.Queue, consumer, rival *requests.Consumer) {
		if rival.Priority() <= consumer.Priority() {
			return
		}
		for _, delivery := range consumer.Deliveries {
			span, room := j.roomThroughout(rival, bound.Span{From: delivery.From, By: delivery.At})
			// The broker may hold the rival to be full when the client, whose settlements it has yet to see, does not.
			if freed := rival.Channel.Freed; room && bound.CountNotAfter(freed, span.From) == bound.CountNotAfter(freed, span.By) {
				j.report(finding{event: delivery.At.Event, queue: queue.Queue, want: fmt.Sprintf("a delivery to %q", rival.Tag)},
					"consumer %q got %s while %q, of higher priority, had room", consumer.Tag, label{delivery.Content}, rival.Tag)
			}
		}
	})
}

func consumersTakeTurns(j *judge) {
	j.eachRival(false, func(queue *accounts.Queue, consumer, rival *requests.Consumer) {
		if rival.Priority() != consumer.Priority() || rival.Channel.SharesLimit {
			return
		}
		served := rival.Deliveries
		for i := 1; i < len(consumer.Deliveries); i++ {
			second := consumer.Deliveries[i]
			span, room := j.roomThroughout(rival, bound.Span{From: consumer.Deliveries[i-1].From, By: second.At})
			for len(served) > 0 && served[0].At.Before(span.From) {
				served = served[1:]
			}
			if room && (len(served) == 0 || span.By.Before(served[0].At)) {
				j.report(finding{event: second.At.Event, queue: queue.Queue, want: fmt.Sprintf("a delivery to %q", rival.Tag)},
					"consumer %q got %s, its second in a row, while %q had room", consumer.Tag, label{second.Content}, rival.Tag)
			}
		}
	})
}

func oneActiveConsumer(j *judge) {
	j.eachRival(true, func(queue *accounts.Queue, consumer, rival *requests.Consumer) {
		since := becameActive(queue, rival)
		for _, delivery := range consumer.Deliveries {
			// Without priorities the role moves only when its holder leaves, so two who are both there cannot both have had it.
			both := bound.Max(since, delivery.At)
			if both != bound.Never && both.NotAfter(rival.End.From) && (since.NotAfter(delivery.From) || both.NotAfter(consumer.End.From)) {
				j.report(finding{event: both.Event, queue: queue.Queue, want: "deliveries to one consumer only"},
					"queue %q served consumer %q while %q was its single active consumer", queue.Name, consumer.Tag, rival.Tag)
			}
		}
	})
}

func cancelIsAnnounced(j *judge) {
	for _, queue := range j.book.Queues {
		for _, consumer := range queue.Consumers {
			conn, quiet := consumer.Channel.Conn, j.talk.Settled(queue.Deleted.By)
			switch {
			case consumer.Dismissed != 0 && !conn.Disturbed && j.momentOf(consumer.Dismissed).Before(queue.Deleted.From):
				j.report(finding{event: consumer.Dismissed, queue: queue.Queue, want: "nothing"},
					"the broker cancelled consumer %q, though queue %q was still there", consumer.Tag, queue.Name)
			case consumer.Dismissed == 0 && conn.HearsCancels && quiet != bound.Never && consumer.Active(bound.Span{From: queue.Deleted.From, By: quiet}):
				j.report(finding{quiet.Event, queue.Queue, "basic.cancel", "nothing"},
					"consumer %q was not told that queue %q is gone", consumer.Tag, queue.Name)
			}
		}
	}
}
