package outage

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

const (
	// moment is the time within which two events cannot be told apart on a busy machine.
	moment = 250 * time.Millisecond
	// novelty is how much nearer to an outage a request counts if the broker had never answered its like.
	novelty = time.Second
	// unrelated is the distance of a case that was waiting for nothing.
	unrelated = time.Duration(math.MaxInt64 / 2)
)

// Rank works out how likely each case is to have caused the outage, and by which request.
//
// A crash is dated by the broker's last sign of life. A hang may be partial, and is dated by the first request that it
// left unanswered since its last sound probe. The nearer to that date a case sent something that went unanswered, the likelier it is.
func (o *Outage) Rank(traces []*Trace) {
	var lastHeard, firstStuck time.Time
	for _, t := range traces {
		if t.heard.After(lastHeard) {
			lastHeard = t.heard
		}
	}
	for _, t := range traces {
		for _, r := range t.pending(lastHeard, o.Hung) {
			// A request that has never had an answer may be one that the broker ignores.
			if t.monitor.answered.count(r.shape) > 0 && r.awaitsReply() && r.at.After(o.sound) && (firstStuck.IsZero() || r.at.Before(firstStuck)) {
				firstStuck = r.at
			}
		}
	}
	date := lastHeard
	if o.Hung && !firstStuck.IsZero() {
		date = firstStuck
	}
	for _, t := range traces {
		t.likeliest, t.distance = request{}, unrelated+min(t.acted.Sub(date).Abs(), time.Hour)
		for _, r := range t.pending(lastHeard, o.Hung) {
			distance := r.at.Sub(date).Abs()
			if t.monitor.answered.count(r.shape) == 0 {
				distance -= novelty
			}
			if distance < t.distance {
				t.likeliest, t.distance = r, distance
			}
		}
	}
}

// pending lists the unanswered requests on the links that may have had a part in an outage.
func (t *Trace) pending(lastHeard time.Time, hung bool) []request {
	var pending []request
	for l, requests := range t.unanswered {
		outlived := !l.ended.IsZero() && lastHeard.Sub(l.ended) > moment
		// A greeting that went unanswered came after the outage.
		onlyGreeted := len(requests) == 1 && requests[0].shape == greeting
		if !outlived && !onlyGreeted && (!hung || slices.ContainsFunc(requests, request.awaitsReply)) {
			pending = append(pending, requests...)
		}
	}
	return pending
}

var greeting = parse([]byte(wire.ProtocolHeader))[0].shape

// Compare orders two ranked traces, the likelier first.
func Compare(a, b *Trace) int { return cmp.Compare(a.distance, b.distance) }

// Unanswered describes a ranked case's likeliest request, if it has one.
func (t *Trace) Unanswered() string {
	if t.likeliest.method == nil {
		return ""
	}
	sent := wire.Command{Channel: t.likeliest.channel, Method: t.likeliest.method}.String()
	if strings.HasSuffix(t.likeliest.shape, consumed) {
		sent += "," + consumed
	}
	return sent
}
