package property

import (
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

var conversation = []Property{
	{"requests-are-answered", spec, "A request that has a reply gets it, or a close.", requestsAreAnswered},
	{
		"replies-answer-requests", spec, "The broker sends no reply that nobody asked for, and nothing on a closed channel.",
		strays(requests.StrayReply, "nothing", "the broker sent a method that answers no request"),
	},
	{
		"delivery-tags-count-up", rabbit, "The deliveries of a channel are numbered 1, 2, 3.",
		strays(requests.StrayTag, "the channel's next delivery tag", "a delivery tag is out of sequence"),
	},
	{
		"delivers-only-to-consumers", spec, "A consumer gets deliveries only between its consume-ok and its cancel-ok.",
		strays(requests.StrayDelivery, "nothing", "a delivery names a consumer that the channel does not have"),
	},
	{"connections-stay-up", spec, "A connection that no fault hits does not break.", connectionsStayUp},
}

func strays(kind requests.StrayKind, want, message string) func(*judge) {
	return func(j *judge) {
		for _, stray := range j.talk.Strays {
			if stray.Kind == kind {
				j.report(finding{event: stray.Event, want: want}, "%s", message)
			}
		}
	}
}

// owed reports whether the request's channel lived to see a quiet moment, by which its answer had to come.
func (j *judge) owed(request *requests.Request) bool {
	quiet := j.talk.Settled(request.From)
	return quiet != bound.Never && request.Channel.Open(quiet)
}

func requestsAreAnswered(j *judge) {
	for _, request := range j.talk.Requests {
		if request.Answerable && request.Reply == nil && j.owed(request) {
			j.report(finding{event: request.From.Event, want: "a reply", got: "nothing"}, "%s was never answered", request.Method.ID())
		}
	}
}

func connectionsStayUp(j *judge) {
	for _, conn := range j.talk.Conns {
		if conn.Dropped != 0 && !conn.Disturbed && !conn.Heartbeats {
			j.report(finding{event: conn.Dropped, want: "an open connection, or connection.close"}, "a connection broke for no reason")
		}
	}
}
