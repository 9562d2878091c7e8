package property

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
)

// highTurns is how many high messages go between two normal ones. Where the cycle starts is not looked at.
const highTurns = 2

func twoHighForEachNormal(j *judge) {
	if j.Profile.Quorum.Priority != profile.PriorityTwoLevels {
		return
	}
	for _, queue := range j.book.Queues {
		if queue.Type != topology.Quorum || queue.Unaccounted != bound.Never {
			continue
		}
		if high, normal, plain := levels(queue); plain && len(high) > 0 {
			j.checkShares(high, normal)
		}
	}
}

// levels splits the first stays of a queue, if they are few enough to compare and no others join them at the back.
func levels(queue *accounts.Queue) (high, normal []*accounts.Stay, plain bool) {
	stays, all := queue.Around(0)
	for _, stay := range stays {
		switch {
		case stay.Present == bound.No:
		case stay.After != nil:
			all = all && queue.DeliveryLimit >= 0
		case stay.High():
			high = append(high, stay)
		default:
			normal = append(normal, stay)
		}
	}
	return high, normal, all
}

func (j *judge) checkShares(high, normal []*accounts.Stay) {
	othersGone := bound.Start
	for i, stay := range normal {
		if i > 0 && stay.Until != nil && normal[i-1].Until != nil && stay.Unseen+normal[i-1].Unseen == 0 {
			j.checkHighServed(high, normal[i-1], stay)
		}
		if i+1 == len(normal) || j.book.Ahead(stay, normal[i+1]) == bound.Yes && stay.Ready.NotAfter(normal[i+1].In.From) {
			j.checkNormalServed(high, stay, bound.Max(othersGone, stay.Ready))
		}
		othersGone = bound.Max(othersGone, stay.Out.By)
	}
}

// checkHighServed looks for the high messages that had to leave between two normal ones.
func (j *judge) checkHighServed(high []*accounts.Stay, first, second *accounts.Stay) {
	span := bound.Span{From: bound.Min(first.Out.From, second.Out.From), By: bound.Max(first.Out.By, second.Out.By)}
	var waiting *accounts.Stay
	left := 0
	for _, stay := range high {
		if stay.Unseen == 0 && stay.Throughout(span) {
			waiting = stay
		} else if span.From.Before(stay.Out.By) && stay.In.From.Before(span.By) {
			left++
		}
	}
	if waiting != nil && left < highTurns {
		j.report(delivered(second, fmt.Sprint(labelOf(waiting.Copy), " first"), ""), "queue %q delivered %s and %s, of normal priority, while %s waited",
			second.Copy.Queue.Name, labelOf(first.Copy), labelOf(second.Copy), labelOf(waiting.Copy))
	}
}

// checkNormalServed counts the later high messages that passed a normal one which was first in line from the moment on.
func (j *judge) checkNormalServed(high []*accounts.Stay, normal *accounts.Stay, first bound.Moment) {
	passed := 0
	for _, stay := range high {
		if stay.Until == nil || stay.Unseen+normal.Unseen > 0 || stay.Out.From.Before(first) || !normal.Throughout(stay.Out) || !j.book.BeganFirst(normal, stay) {
			continue
		}
		if passed++; passed > highTurns {
			j.report(delivered(stay, fmt.Sprint(labelOf(normal.Copy), " first"), ""), "queue %q let %d high messages in a row pass %s",
				stay.Copy.Queue.Name, passed, labelOf(normal.Copy))
		}
	}
}
