package property

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

var refusals = []Property{
	{"valid-requests-succeed", spec, "The broker closes a channel or a connection only over a request that has something wrong with it.", validRequestsSucceed},
	{"invalid-requests-fail", documented, "A request that surely has something wrong with it is refused.", invalidRequestsFail},
	{"refusals-have-the-right-code", documented, "A refusal has the code of something that is wrong, and closes no more than it must.", refusalsHaveTheRightCode},
}

// objection is something that may be wrong with a request, or surely is.
type objection struct {
	code  uint16
	holds bound.Truth
	why   string
}

// objections collects what is wrong with one request.
type objections struct {
	*judge
	request *requests.Request
	// queue is the one that the request names, if that is known.
	queue *routing.Queue
	found []objection
}

func (o *objections) add(code uint16, holds bound.Truth, why string) {
	if holds != bound.No {
		o.found = append(o.found, objection{code, holds, why})
	}
}

func (o *objections) surely(code uint16, holds bool, why string) {
	o.add(code, bound.Known(holds), why)
}

func (o *objections) perhaps(code uint16, may bool, why string) {
	o.add(code, min(bound.Known(may), bound.Maybe), why)
}

// against returns all objections to the suspects of a closure, and the queue that one of them names.
func (j *judge) against(closure *requests.Closure) (found []objection, queue *routing.Queue) {
	o := objections{judge: j}
	for _, request := range closure.Suspects {
		o.consider(request)
	}
	return o.found, o.queue
}

func (j *judge) mayBeInvalid(request *requests.Request) bool {
	o := objections{judge: j}
	o.consider(request)
	return len(o.found) > 0
}

func validRequestsSucceed(j *judge) {
	for _, closure := range j.talk.Closures {
		if closure.Conn.Disturbed {
			continue
		}
		at := finding{event: closure.Event, want: "no close"}
		switch found, queue := j.against(closure); {
		case len(found) > 0:
		case len(closure.Suspects) > 0:
			at.queue = queue
			j.reportOn(closure.Suspects[0], at, "the broker refused a valid request: %s", j.describe(closure.Suspects[0].From.Event))
		case len(closure.Waiting) > 0:
			oldest := closure.Waiting[0]
			at.queue, _ = j.layout.Queue(oldest.Queue, &oldest.Action)
			j.reportOn(oldest, at, "the broker closed with %d while it had yet to deal with %s", closure.Code, j.describe(oldest.From.Event))
		default:
			j.report(at, "the broker closed with %d, and blamed no request that was waiting", closure.Code)
		}
	}
}

func invalidRequestsFail(j *judge) {
	o := objections{judge: j}
	for _, request := range j.talk.Requests {
		if request.Done != bound.Yes {
			continue
		}
		o.found, o.queue = o.found[:0], nil
		o.consider(request)
		for _, objection := range o.found {
			if objection.holds == bound.Yes {
				j.reportOn(request, finding{request.From.Event, o.queue, "a close with " + formatCode(objection.code), "success"},
					"the broker accepted %s, though %s", j.describe(request.From.Event), objection.why)
			}
		}
	}
}

func refusalsHaveTheRightCode(j *judge) {
	const leastHardError = 500
	for _, closure := range j.talk.Closures {
		if closure.Conn.Disturbed {
			continue
		}
		found, queue := j.against(closure)
		fits := slices.ContainsFunc(found, func(o objection) bool { return o.code == closure.Code })
		if len(found) == 0 || fits && (closure.Channel == nil) == (closure.Code >= leastHardError) {
			continue
		}
		likeliest, what := slices.MaxFunc(found, func(a, b objection) int { return int(a.holds) - int(b.holds) }), "channel"
		if likeliest.code >= leastHardError {
			what = "connection"
		}
		j.reportOn(closure.Suspects[0], finding{event: closure.Event, queue: queue, want: what + ".close " + formatCode(likeliest.code)},
			"the broker refused %s in the wrong way", j.describe(closure.Suspects[0].From.Event))
	}
}

func formatCode(code uint16) string { return fmt.Sprint(code, " ", wire.ReplyName(code)) }
