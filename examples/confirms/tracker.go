package confirms

import (
	"maps"
	"slices"
)

// BySequence is a correct tracker.
type BySequence map[uint64]string

// Sent remembers a message.
func (t BySequence) Sent(sequence uint64, body string) { t[sequence] = body }

// Confirmed forgets a message.
func (t BySequence) Confirmed(sequence uint64) string {
	defer delete(t, sequence)
	return t[sequence]
}

// Pending counts the messages that await their confirm.
func (t BySequence) Pending() int { return len(t) }

// Reconnected hands back every unconfirmed message and forgets it, since its number means nothing on a new channel.
func (t BySequence) Reconnected() (bodies []string) {
	defer clear(t)
	for _, sequence := range slices.Sorted(maps.Keys(t)) {
		bodies = append(bodies, t[sequence])
	}
	return bodies
}

// Watermark is a tracker with a bug. It sends again whatever lies above the highest number confirmed, and keeps that
// number when it reconnects, although a new channel counts from 1 again. One outage does no harm. A second one loses
// messages, if it comes before the new channel has caught up with the old number.
type Watermark struct {
	BySequence
	highest uint64
}

// Confirmed forgets a message, and raises the watermark.
func (t *Watermark) Confirmed(sequence uint64) string {
	t.highest = max(t.highest, sequence)
	return t.BySequence.Confirmed(sequence)
}

// Reconnected hands back the messages above the watermark.
func (t *Watermark) Reconnected() []string {
	maps.DeleteFunc(t.BySequence, func(sequence uint64, _ string) bool { return sequence <= t.highest })
	return t.BySequence.Reconnected()
}
