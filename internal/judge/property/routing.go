package property

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

var routingProperties = []Property{
	{"routes-only-where-bound", spec, "A message reaches no queue that its exchange and key do not lead to.", routesOnlyWhereBound},
	{"unsent-stays-unsent", spec, "A publish that was refused, rolled back or never committed reaches no queue.", unsentStaysUnsent},
	{"unroutable-mandatory-returns", spec, "A mandatory message that reaches no queue comes back.", unroutableMandatoryReturns},
	{"returns-only-unroutable", spec, "Only a mandatory message that reaches no queue comes back.", returnsOnlyUnroutable},
	{
		"returns-once", spec, "A message comes back once, on the channel that published it.",
		strays(requests.StrayReturn, "nothing", "the broker returned a message twice, or one that the channel did not publish"),
	},
}

// unexplained reports whether the misfit is a delivery that shows no x-death, from a queue with no copy of it.
func unexplained(misfit *accounts.Misfit) bool {
	_, died := misfit.Delivery.Content.Headers.Get("x-death")
	return misfit.Earlier == nil && misfit.Expected == nil && !died
}

func routesOnlyWhereBound(j *judge) {
	for i := range j.book.Misfits {
		misfit := &j.book.Misfits[i]
		if publish := misfit.Delivery.Publish; unexplained(misfit) && publish.Sent() != bound.No {
			j.report(finding{event: misfit.Delivery.At.Event, want: "no copy in this queue"},
				"%s reached queue %q, where exchange %q does not route key %q", label{publish.Content}, misfit.Queue.Name, publish.Exchange, publish.RoutingKey)
		}
	}
}

func unsentStaysUnsent(j *judge) {
	for _, publish := range j.talk.Publishes {
		first := publish.First
		if first == nil || publish.Twin {
			continue
		}
		if publish.Sent() == bound.No || publish.Commit != nil && first.At.Before(publish.Commit.From) {
			j.report(finding{event: first.At.Event, want: "no delivery"}, "%s was delivered, though its publish had not taken effect", label{publish.Content})
		}
	}
}

func unroutableMandatoryReturns(j *judge) {
	for i, publish := range j.talk.Publishes {
		route := &j.book.Routes[i]
		if !publish.Mandatory || publish.Twin || publish.Returned != 0 || len(route.Targets) > 0 || route.Elsewhere || publish.Sent() != bound.Yes {
			continue
		}
		last := publish.Request
		if publish.Commit != nil {
			last = publish.Commit
		}
		if j.owed(last) || publish.Verdict == requests.Acked && !j.layout.SpecOnly {
			j.report(finding{event: publish.From.Event, want: "basic.return 312 NO_ROUTE", got: "nothing"},
				"%s is mandatory and reached no queue, but did not come back", label{publish.Content})
		}
	}
}

func returnsOnlyUnroutable(j *judge) {
	for i, publish := range j.talk.Publishes {
		if publish.Returned == 0 {
			continue
		}
		at, name := finding{event: publish.Returned, want: "no return"}, label{publish.Content}
		switch reached := surelyReached(&j.book.Routes[i]); {
		case !publish.Mandatory && !publish.Immediate:
			j.report(at, "%s came back, though it is not mandatory", name)
		case publish.Immediate:
		case publish.Mode == requests.Transactional && (publish.Commit == nil || publish.Returned < publish.Commit.From.Event):
			if !j.layout.SpecOnly {
				j.report(at, "%s came back before it was committed", name)
			}
		case reached != "":
			j.report(at, "%s came back, though it is routed to %s", name, reached)
		case publish.First != nil:
			j.report(at, "%s came back, and was delivered too", name)
		}
		if code := j.Events[publish.Returned].Method.(*wire.BasicReturn).ReplyCode; code != wire.NoRoute && !j.layout.SpecOnly && !publish.Immediate {
			j.report(finding{event: publish.Returned, want: fmt.Sprint("reply code ", wire.NoRoute)}, "%s came back with the wrong code", name)
		}
	}
}

// surelyReached names the queues that a message is known to reach.
func surelyReached(route *routing.Route) string {
	var names []string
	for _, target := range route.Targets {
		if target.Reached == bound.Yes {
			names = append(names, strconv.Quote(target.Queue.Name))
		}
	}
	return strings.Join(names, ", ")
}
