package property

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Some defects break whichever rule comes next. They are named after their cause, so that one defect has one name, and
// listing it as known excuses nothing else.

// ErrorTextCause is the start of the check's name if a broker breaks down over an error that has to quote this text,
// or "" if the text is plain.
func ErrorTextCause(text string) string {
	const long = 180
	switch {
	case utf8.RuneCountInString(text) == len(text):
		return ""
	case len(text) > long:
		return "error-text/multi-byte/"
	}
	return "error-text/short-multi-byte/"
}

// reportErrorText reports a closed connection if the broker owed it an error that quotes a multi-byte name.
func (j *judge) reportErrorText(closure *requests.Closure) (reported bool) {
	for _, request := range closure.Waiting {
		o := objections{judge: j}
		if o.consider(request); len(o.found) == 0 {
			continue
		}
		if cause := ErrorTextCause(longestMultiByteName(request)); cause != "" {
			j.keep(fmt.Sprint(cause, "connection-close-", closure.Code), finding{event: closure.Event, want: "a close with " + formatCode(o.found[0].code)},
				"the broker closed the connection over %s", []any{j.describe(request.From.Event)})
			return true
		}
	}
	return false
}

func longestMultiByteName(request *requests.Request) (longest string) {
	names := []string{request.Queue}
	for _, argument := range wire.Arguments(request.Method) {
		if argument.Value.Kind() == reflect.String {
			names = append(names, argument.Value.String())
		}
	}
	for _, name := range names {
		if len(name) > len(longest) && ErrorTextCause(name) != "" {
			longest = name
		}
	}
	return longest
}

// orderedBy returns the queue to name for a dead letter that is out of place. Later queues pass on the order in which an
// overflow dropped it, so that is a quorum queue which did, or else the queue that it died in last.
func orderedBy(letter *accounts.Copy) *routing.Queue {
	for cp := letter; cp.Parent != nil; cp = cp.Parent {
		if cp.Origin == accounts.Overflowed && cp.Parent.Queue.Type == topology.Quorum {
			return cp.Parent.Queue.Queue
		}
	}
	return letter.Parent.Queue.Queue
}

const checkDeadLetterOrder = "dead-letters-keep-their-order"

// reportWrongDrop is report for a length limit that pushed out the wrong message. If a quorum queue's limit in bytes sent
// the queue several dead letters, their order decided that.
func (j *judge) reportWrongDrop(f finding, format string, arguments ...any) {
	sent := map[*routing.Queue]int{}
	for _, cp := range j.book.Copies {
		if cp.Queue.Queue != f.queue || cp.Parent == nil || cp.Exists == bound.No {
			continue
		}
		if source := orderedBy(cp); source.Type == topology.Quorum && source.MaxBytes != routing.None {
			if sent[source]++; sent[source] > 1 {
				f.queue = source
				j.keep(checkDeadLetterOrder, f, format, arguments)
				return
			}
		}
	}
	j.report(f, format, arguments...)
}

const checkCommittedIsKept = "committed-is-kept"

// followsRefusedCommit reports whether the finding's queue had been committed a message that it may have been too full
// for, and that never showed. Every rule takes that message to be there.
func (j *judge) followsRefusedCommit(f finding) bool {
	return f.queue != nil && f.queue.Refuses && slices.ContainsFunc(j.book.Copies, func(cp *accounts.Copy) bool {
		return cp.Queue.Queue == f.queue && cp.Publish.Commit != nil && cp.Vouched().NotAfter(j.momentOf(f.event)) &&
			cp.Refusal != bound.No && cp.Deliveries == 0 && cp.Proof == nil
	})
}

// settledBeforeClose reports whether a message came again because its channel's end overtook its settlement.
func (j *judge) settledBeforeClose(misfit accounts.Misfit) bool {
	settle := misfit.Earlier.Settle
	if settle == nil || misfit.Earlier.Outcome == requests.Requeued || !misfit.Delivery.Redelivered || len(j.talk.Outages) > 0 {
		return false
	}
	end := settle.Channel.End.From
	if !end.Before(misfit.Delivery.At) || end.Event < settle.From.Event {
		return false
	}
	return !slices.ContainsFunc(j.Events[settle.From.Event:end.Event], isQuiet)
}

// dropConsequences leaves out what went wrong from a lost settlement on, which no rule can judge soundly.
func (j *judge) dropConsequences() {
	j.violations = slices.DeleteFunc(j.violations, func(v Violation) bool {
		return v.Event >= j.lostSettlement && !strings.HasPrefix(v.Check, checkSettledBeforeClose)
	})
}

const checkSettledBeforeClose = "nothing-is-doubled/settled-before-close"

func isQuiet(event history.Event) bool { return event.Kind == history.Quiet }
