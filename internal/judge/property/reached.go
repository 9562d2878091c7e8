package property

import (
	"slices"

	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// The hard states that a history can be known to have reached, and the two ways in which it is judged only in part.
const (
	DroppedLoop     = "dropped-loop"
	RetryLadder     = "retry-ladder"
	BlockedHead     = "blocked-head"
	ThirdRedelivery = "third-redelivery"
	DeliveryLimit   = "delivery-limit"
	Overflow        = "overflow"
	BatchedNack     = "batched-nack"
	Return          = "return"
	Survivor        = "outlived-outage"
	// CutShort means that the history could not be followed to its end, and Untraced that some message could not.
	CutShort = "judged-in-part"
	Untraced = "message-untraced"
)

var copyStates = [...]struct {
	name    string
	reached func(*judge, *accounts.Copy) bool
}{
	{DroppedLoop, func(_ *judge, c *accounts.Copy) bool { return c.Looped[c.Fate] }},
	{RetryLadder, func(_ *judge, c *accounts.Copy) bool {
		return c.Deliveries > 0 && len(c.Deaths) > 1 && c.Deaths[1].Count > 1
	}},
	{BlockedHead, func(_ *judge, c *accounts.Copy) bool {
		return c.Final != nil && c.Final.Blocker != nil && c.Deadline.By.Before(c.Final.Out.From)
	}},
	{ThirdRedelivery, func(_ *judge, c *accounts.Copy) bool { return c.Deliveries > 3 }},
	{DeliveryLimit, func(_ *judge, c *accounts.Copy) bool { return c.Fate == accounts.Exhausted }},
	{Overflow, func(_ *judge, c *accounts.Copy) bool { return c.Fate == accounts.Overflowed }},
	{Survivor, func(j *judge, c *accounts.Copy) bool {
		outages := j.talk.Outages
		return len(outages) > 0 && c.Deliveries > 0 && c.Arrival.From.Before(outages[0].From) && outages[0].By.Before(c.First.Until.At)
	}},
}

func (j *judge) reached(whole bool) (names []string) {
	add := func(name string, reached bool) {
		if reached {
			names = append(names, name)
		}
	}
	for _, state := range copyStates {
		add(state.name, slices.ContainsFunc(j.book.Copies, func(c *accounts.Copy) bool { return c.Exists == bound.Yes && state.reached(j, c) }))
	}
	add(BatchedNack, j.talk.BatchedNack)
	add(Return, slices.ContainsFunc(j.talk.Publishes, func(p *requests.Publish) bool { return p.Returned != 0 }))
	add(CutShort, !whole)
	add(Untraced, j.book.Untraced > 0)
	return names
}
