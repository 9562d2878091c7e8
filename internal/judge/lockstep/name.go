package lockstep

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/scenario/execute"
)

// hazards remembers what a run did that may only show some steps later, in whichever step comes next. A difference
// that traces back to one is named after it, so that one defect does not turn up under many names.
type hazards struct {
	// crowdedOut gives, for each message that one beat dead-lettered for length along with others, the type of its queue.
	crowdedOut map[string]string
	// twins is the same for messages that were there twice, whose copies show their order only in how they got there.
	twins map[string]string
	// types holds the type of each queue so far, and retyped the names that have had both.
	types   map[string]string
	retyped map[string]bool
}

func newHazards() hazards {
	return hazards{crowdedOut: map[string]string{}, twins: map[string]string{}, types: map[string]string{}, retyped: map[string]bool{}}
}

func (h *hazards) observe(y *yield) {
	for _, queue := range y.queues {
		kind := typeOf(queue)
		if before, known := h.types[queue.Name]; known && before != kind {
			h.retyped[queue.Name] = true
		}
		h.types[queue.Name] = kind
	}
	// A message enters, and then those that it crowds out leave, so a run of deaths belongs to one arrival.
	type run struct {
		last string
		dead map[string]bool
	}
	runs := map[string]run{}
	for _, note := range y.notes {
		switch {
		case note.Kind == history.Enqueued:
			delete(runs, note.Queue)
		case note.Kind == history.DeadLettered && note.Reason == "maxlen":
			r, follows := runs[note.Queue]
			switch kind := h.types[note.Queue]; {
			case !follows:
				r.dead = map[string]bool{}
			case r.dead[note.Label]:
				h.twins[note.Label] = kind
			default:
				h.crowdedOut[r.last], h.crowdedOut[note.Label] = kind, kind
			}
			r.last, r.dead[note.Label] = note.Label, true
			runs[note.Queue] = r
		}
	}
}

func typeOf(queues ...execute.Queue) string {
	switch {
	case slices.ContainsFunc(queues, func(q execute.Queue) bool { return q.Type == topology.Quorum }):
		return "quorum"
	case len(queues) > 0:
		return "classic"
	}
	return "no-queue"
}

// checkName gives the verb, the type of queue and what differed, so that listing one defect as known excuses no other.
func (h *hazards) checkName(y *yield, d *difference) string {
	if name := h.cause(y, d); name != "" {
		return name
	}
	queues, verb := y.queues, "drain"
	if d.queue != nil {
		queues = []execute.Queue{*d.queue}
	}
	if d.inContent {
		verb = "content"
	} else if y.beat.Number > 0 {
		verb = y.beat.Step.Verb()
	}
	return verb + "/" + typeOf(queues...) + "/" + d.what
}

func (h *hazards) cause(y *yield, d *difference) string {
	for _, message := range d.messages {
		if kind, crowded := h.crowdedOut[message]; crowded {
			return "overflow/" + kind + "/dead-letter-order"
		}
	}
	if kind, twice := h.twins[d.altered]; twice && d.altered != "" {
		return "overflow/" + kind + "/dead-letter-order"
	}
	if strings.HasPrefix(d.what, "connection-close") {
		return h.causeOfClose(y, d)
	}
	step := y.beat.Step
	at := slices.IndexFunc(y.queues, func(q execute.Queue) bool { return q.SingleActive })
	if at >= 0 && d.what == "missing-deliver" && (step.Cancel != nil || step.CloseChannel != nil || step.Disconnect != nil) {
		return "handover/" + typeOf(y.queues[at]) + "/" + d.what
	}
	return ""
}

func (h *hazards) causeOfClose(y *yield, d *difference) string {
	switch cause := property.ErrorTextCause(multiByteError(y)); {
	case cause != "":
		return cause + d.what
	case slices.ContainsFunc(y.queues, func(q execute.Queue) bool { return h.retyped[q.Name] }):
		return "reused-name/other-type/" + d.what
	}
	return ""
}

// multiByteError returns the longest multi-byte text that the beat made the broker put into an error, or "".
func multiByteError(y *yield) (longest string) {
	consider := func(text string) {
		if len(text) > len(longest) && property.ErrorTextCause(text) != "" {
			longest = text
		}
	}
	for i, queue := range y.queues {
		if y.counts[i].Code != 0 {
			consider(queue.Name)
		}
	}
	for _, seen := range y.commands {
		switch m := seen.Method.(type) {
		case *wire.ChannelClose:
			consider(m.ReplyText)
		case *wire.ConnectionClose:
			consider(m.ReplyText)
		}
	}
	return longest
}
