package accounts

import (
	"slices"
	"sort"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// blindSpot is a span in which a queue may have made deliveries that no client saw, as to a channel that was closing.
type blindSpot struct {
	bound.Span
	// keeps means that such deliveries do not come back.
	keeps bool
	// sated means that the consumer had no room for what was ready at From, and got none.
	sated bool
	// channel is set if the spot is the end of that channel.
	channel *requests.Channel
	// reach is the latest By of this spot and all that start before it.
	reach bound.Moment
}

// survey finds a queue's blind spots, and the requests that show it empty.
func (l *Book) survey(queue *Queue) {
	for _, use := range queue.Uses {
		switch method := use.Method.(type) {
		case *wire.BasicGet:
			if use.Done == bound.Maybe {
				queue.blindSpots = append(queue.blindSpots, blindSpot{Span: use.Span, keeps: method.NoAck})
			} else if use.Delivery == nil {
				queue.empties = append(queue.empties, use.Span)
			}
		case *wire.QueuePurge:
			span := use.Span
			if use.Done != bound.Yes {
				span.By = bound.Never
			}
			queue.purges = append(queue.purges, span)
		}
	}
	for _, consumer := range queue.Consumers {
		if spot, blind := l.blindSpotOf(queue, consumer); blind {
			queue.blindSpots = append(queue.blindSpots, spot)
		}
	}
	for _, outage := range l.talk.Outages {
		queue.blindSpots = append(queue.blindSpots, blindSpot{Span: outage.Span})
	}
	slices.SortStableFunc(queue.blindSpots, func(a, b blindSpot) int { return a.From.Compare(b.From) })
	reach := bound.Start
	for i := range queue.blindSpots {
		reach = bound.Max(reach, queue.blindSpots[i].By)
		queue.blindSpots[i].reach = reach
	}
}

func (l *Book) blindSpotOf(queue *Queue, consumer *requests.Consumer) (blindSpot, bool) {
	cancel, channel := consumer.Cancel, consumer.Channel
	cancelled := cancel != nil && cancel.Reply != nil
	// A classic queue's last delivery comes before cancel-ok. A quorum queue's may be turned back on the way.
	if !queue.Type.Logged && !l.layout.SpecOnly && (cancelled || consumer.End.By.Before(channel.End.From)) {
		return blindSpot{}, false
	}
	quiet := l.talk.LastQuiet(bound.Min(consumer.End.From, l.talk.End()))
	spot := blindSpot{Span: bound.Span{From: bound.Max(quiet, consumer.From), By: consumer.End.By}, keeps: consumer.NoAck}
	until := spot.By
	if cancelled {
		until = cancel.By
	} else if cancel == nil && consumer.Dismissed == 0 {
		spot.channel = channel
	}
	freed := bound.CountNotAfter(channel.Freed, until) > bound.CountNotAfter(channel.Freed, quiet)
	mayTakeOver := queue.SingleActive && len(queue.Consumers) > 1
	spot.sated = consumer.From.Before(quiet) && !freed && !mayTakeOver
	return spot, true
}

// exposes reports whether the stay's message may have been delivered in the spot.
func (b *blindSpot) exposes(stay *Stay) bool {
	switch {
	case !stay.In.From.Before(b.By), b.sated && stay.Ready.NotAfter(b.From):
		return false
	case stay.After != nil && stay.After.Outcome == requests.Held:
		// A channel's consumers are gone before its deliveries come back.
		return b.channel != stay.After.Source.Channel
	}
	return true
}

// expose allows for the blind spots of a stay, and returns when one may first have kept the message.
func (l *Book) expose(stay *Stay) (kept bound.Moment) {
	const mostSpots = 64
	spots := stay.Copy.Queue.blindSpots
	stay.Ready, stay.Unseen, stay.Exposed, kept = stay.In.By, 0, bound.Never, bound.Never
	stay.Out.By = l.goneBy(stay)
	if len(spots) > 1 {
		spots = spots[sort.Search(len(spots), func(i int) bool { return stay.In.From.Before(spots[i].reach) }):]
	}
	for i := 0; i < len(spots) && spots[i].From.Before(stay.Out.By); i++ {
		spot := &spots[i]
		if i == mostSpots {
			stay.Ready, stay.Unseen, stay.Exposed = bound.Never, countless, bound.Min(stay.Exposed, spot.From)
			stay.Out.By = l.goneBy(stay)
			return bound.Min(kept, spot.From)
		}
		if spot.exposes(stay) {
			stay.Exposed = bound.Min(stay.Exposed, spot.From)
			stay.Ready = bound.Max(stay.Ready, spot.By.Latest(stay.Copy.Queue.RetryDelay))
			stay.Out.By = l.goneBy(stay)
			if stay.Unseen++; spot.keeps {
				kept = bound.Min(kept, spot.From)
			}
		}
	}
	return kept
}
