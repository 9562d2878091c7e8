package requests

import (
	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
)

// Publish is one message, from its publish on.
type Publish struct {
	*Request
	*wire.BasicPublish
	Content *wire.Content
	// Twin means that another publish has the same body and message-id, so that its deliveries cannot be told.
	Twin bool
	// Number is its place among the channel's publishes in confirm mode, from 1, or 0.
	Number uint64
	// Verdict is Acked, Rejected for a nack, or Held while none has come. Confirmed is when it came.
	Verdict   Outcome
	Confirmed bound.Moment
	// Returned is the event that brought the message back, or 0.
	Returned int
	// Commit ended its transaction. It is nil outside one, and in one that was rolled back or left open.
	Commit *Request
	// First is the first of its deliveries from any queue.
	First, last *Delivery
}

// Sent reports whether the message went on to the queues.
func (p *Publish) Sent() bound.Truth {
	switch {
	case p.Mode != Transactional:
		return p.Done
	case p.Commit == nil:
		return bound.No
	case p.Commit.Done == bound.Yes:
		return bound.Yes
	}
	// A commit that fails may have been carried out in part.
	return min(p.Done, bound.Maybe)
}

// publishing is a channel's part in publishes.
type publishing struct {
	// numbered are the publishes in confirm mode, and the first judged of them all have their verdict.
	numbered    []*Publish
	judged      int
	uncommitted []*Publish
}

func identity(content *wire.Content) uint64 {
	hash := xxhash.Sum64(content.Body)
	if content.MessageID != "" {
		hash ^= xxhash.Sum64String(content.MessageID)*31 + 1
	}
	return hash
}

func (d *Log) publish(request *Request, method *wire.BasicPublish, content *wire.Content) {
	if content == nil {
		d.giveUp(d.now.Event)
		return
	}
	publish, channel := d.publishes.New(), request.Channel
	publish.Request, publish.BasicPublish, publish.Content, publish.Confirmed = request, method, content, bound.Never
	request.Publish = publish
	d.Publishes = append(d.Publishes, publish)
	key := identity(content)
	if earlier := d.byIdentity[key]; earlier != nil {
		earlier.Twin, publish.Twin = true, true
	} else {
		d.byIdentity[key] = publish
	}
	switch channel.mode {
	case Confirming:
		channel.numbered = append(channel.numbered, publish)
		publish.Number = uint64(len(channel.numbered))
	case Transactional:
		channel.uncommitted = append(channel.uncommitted, publish)
	}
}

func (d *Log) verdict(channel *Channel, number uint64, multiple bool, verdict Outcome) {
	if multiple && number == 0 {
		d.giveUp(d.now.Event)
		return
	}
	if number == 0 || number > uint64(len(channel.numbered)) || channel.numbered[number-1].Verdict != Held {
		d.stray(StrayVerdict)
		return
	}
	from, count := int(number)-1, 0
	if multiple {
		from, channel.judged = channel.judged, int(number)
	}
	for _, publish := range channel.numbered[from:number] {
		if publish.Verdict == Held {
			publish.Verdict, publish.Confirmed = verdict, d.now
			count++
		}
	}
	d.BatchedNack = d.BatchedNack || verdict == Rejected && count > 1
	channel.answered(channel.numbered[number-1].Request, d.now)
}

func (d *Log) returned(channel *Channel, content *wire.Content) {
	switch publish := d.byIdentity[identity(content)]; {
	case publish != nil && publish.Twin:
	case publish == nil || publish.Channel != channel || publish.Returned != 0:
		d.stray(StrayReturn)
	default:
		publish.Returned = d.now.Event
		channel.answered(publish.Request, d.now)
	}
}
