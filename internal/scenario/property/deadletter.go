package property

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/scenario/property/layout"
	"github.com/conform/conform/internal/scenario/property/ledger"
	"github.com/conform/conform/internal/wire"
)

var deadLetters = []Property{
	{"x-death-is-exact", rabbit, "x-death has one entry for each queue and reason, latest first, with its count, exchange, keys and time.", xDeathIsExact},
	{"first-and-last-death-are-exact", rabbit, "The x-first-death and x-last-death headers name the right queue, reason and exchange.", firstAndLastAreExact},
	{"loops-are-dropped", rabbit, "A dead letter does not re-enter a queue that it died in, unless a client has rejected it since.", loopsAreDropped},
	{"dead-letters-only-for-cause", rabbit, "A dead letter comes from a death that happened, and goes only where it is routed.", deadLettersOnlyForCause},
}

// diedWithoutCause reports whether a dead letter shows a death that the copy could not have died yet.
func diedWithoutCause(cp *ledger.Copy, cause ledger.Cause) bool {
	return cp.Proof != nil && cp.Fate == cause && !cp.Possible(cause)
}

// strayDeaths returns the x-death of a misfit that no copy comes near, or nil.
func strayDeaths(misfit *ledger.Misfit) []ledger.Death {
	if misfit.Earlier != nil || misfit.Expected != nil {
		return nil
	}
	return ledger.AppendDeaths(nil, misfit.Delivery.Content.Headers)
}

// eachUnexplainedDeath visits the dead letters whose latest death has the cause, and cannot have happened.
func (j *judge) eachUnexplainedDeath(cause ledger.Cause, visit func(at finding, message label, queue *layout.Queue)) {
	for i := range j.ledger.Misfits {
		misfit := &j.ledger.Misfits[i]
		if queue := j.blameless(misfit); queue != nil && strayDeaths(misfit)[0].Reason == cause.Reason() {
			visit(finding{event: misfit.Delivery.At.Event, queue: queue, want: "no such dead letter"}, label{misfit.Delivery.Content}, queue)
		}
	}
	for _, cp := range j.ledger.Copies {
		if cause != ledger.Expired && diedWithoutCause(cp, cause) {
			visit(finding{event: cp.Proof.At.Event, queue: cp.Queue.Queue, want: "no such dead letter"}, labelOf(cp), cp.Queue.Queue)
		}
	}
}

// blameless returns the queue that a misfit claims to have died in, if nothing there could have killed it that way.
func (j *judge) blameless(misfit *ledger.Misfit) *layout.Queue {
	deaths := strayDeaths(misfit)
	if len(deaths) == 0 || misfit.Died || ledger.Loops(deaths, misfit.Queue.Name) {
		return nil
	}
	known := []string{ledger.Expired.Reason(), ledger.Overflowed.Reason(), ledger.Exhausted.Reason(), ledger.Rejected.Reason()}
	for _, queue := range slices.Backward(j.layout.Queues) {
		if queue.Name == deaths[0].Queue && slices.Contains(known, deaths[0].Reason) {
			return queue
		}
	}
	return nil
}

func loopsAreDropped(j *judge) {
	for i := range j.ledger.Misfits {
		misfit := &j.ledger.Misfits[i]
		if deaths := strayDeaths(misfit); ledger.Loops(deaths, misfit.Queue.Name) {
			j.report(finding{misfit.Delivery.At.Event, misfit.Queue, "no delivery", ledger.FormatDeaths(deaths)},
				"%s came back to queue %q, where it had died, with no reject since", label{misfit.Delivery.Content}, misfit.Queue.Name)
		}
	}
}

func deadLettersOnlyForCause(j *judge) {
	j.eachUnexplainedDeath(ledger.Rejected, func(at finding, message label, queue *layout.Queue) {
		j.report(at, "%s was dead-lettered from queue %q as rejected, which it was not", message, queue.Name)
	})
	for i := range j.ledger.Misfits {
		misfit := &j.ledger.Misfits[i]
		_, died := misfit.Delivery.Content.Headers.Get("x-death")
		deaths := strayDeaths(misfit)
		if died && misfit.Earlier == nil && misfit.Expected == nil && !ledger.Loops(deaths, misfit.Queue.Name) && j.blameless(misfit) == nil {
			j.report(finding{misfit.Delivery.At.Event, misfit.Queue, "no such dead letter", ledger.FormatDeaths(deaths)},
				"%s reached queue %q, to which none of its deaths leads", label{misfit.Delivery.Content}, misfit.Queue.Name)
		}
	}
}

func xDeathIsExact(j *judge) {
	for _, misfit := range j.ledger.Misfits {
		if misfit.Earlier == nil && misfit.Expected != nil {
			got := ledger.FormatDeaths(ledger.AppendDeaths(nil, misfit.Delivery.Content.Headers))
			j.report(finding{misfit.Delivery.At.Event, misfit.Queue, ledger.FormatDeaths(misfit.Expected.Deaths), got},
				"%s came from queue %q with the wrong history", label{misfit.Delivery.Content}, misfit.Queue.Name)
		}
	}
	j.eachDelivered(func(stay *ledger.Stay) {
		cp := stay.Copy
		entries, _ := wire.Lookup[wire.Array](stay.Until.Content.Headers, "x-death")
		for i, death := range cp.Deaths {
			got := entries[i].(wire.Table)
			if want := j.deathEntry(death, got); !want.Equal(got) {
				j.report(finding{stay.Until.At.Event, death.First.Queue.Queue, want.String(), got.String()},
					"%s came from queue %q with a wrong entry in x-death", labelOf(cp), cp.Queue.Name)
			}
		}
	})
}

// deathEntry returns what an entry of x-death must be, in key order. It takes the time from got if that is plausible.
func (j *judge) deathEntry(death ledger.Death, got wire.Table) wire.Table {
	first := death.First
	var keys wire.Array
	for _, key := range first.RecordedKeys() {
		keys = append(keys, key)
	}
	at, _ := wire.Lookup[wire.Timestamp](got, "time")
	if j.Virtual && !j.Epoch.IsZero() {
		second := func(since time.Duration) wire.Timestamp { return wire.Timestamp(j.Epoch.Add(since).Unix()) }
		at = max(second(first.Final.Out.From.At), min(at, second(first.Proof.At.At)))
	}
	entry := append(make(wire.Table, 0, 7), wire.Field{Key: "count", Value: death.Count}, wire.Field{Key: "exchange", Value: first.Envelope.Exchange})
	if expiration := first.Publish.Content.Expiration; first.Parent == nil && expiration != "" {
		entry = append(entry, wire.Field{Key: "original-expiration", Value: canonical(expiration)})
	}
	return append(entry, wire.Field{Key: "queue", Value: death.Queue}, wire.Field{Key: "reason", Value: death.Reason},
		wire.Field{Key: "routing-keys", Value: keys}, wire.Field{Key: "time", Value: at})
}

var deathHeaders = [2][3]string{
	{"x-first-death-queue", "x-first-death-reason", "x-first-death-exchange"},
	{"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange"},
}

func firstAndLastAreExact(j *judge) {
	for _, cp := range j.ledger.Copies {
		if cp.Parent == nil || cp.Deliveries == 0 {
			continue
		}
		// Each pair is a dead letter and so the death of its parent.
		for which, letter := range [...]*ledger.Copy{cp.Eldest, cp} {
			parent := letter.Parent
			for i, want := range [...]string{parent.Queue.Name, letter.Origin.Reason(), parent.Envelope.Exchange} {
				j.checkDeathHeader(cp, deathHeaders[which][i], want)
			}
		}
	}
}

func (j *judge) checkDeathHeader(cp *ledger.Copy, header, want string) {
	for stay := cp.First; stay != nil && stay.Until != nil; stay = stay.Next {
		value, _ := stay.Until.Content.Headers.Get(header)
		if got, isText := value.(string); !isText || got != want {
			j.report(delivered(stay, wire.FormatValue(want), wire.FormatValue(value)),
				"%s came from queue %q with the wrong %s", labelOf(cp), cp.Queue.Name, header)
		}
	}
}
