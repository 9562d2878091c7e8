package property

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/routing"
)

var deadLetters = []Property{
	{"x-death-is-exact", documented, "x-death has one entry for each queue and reason, latest first, with its count, exchange, keys and time.", xDeathIsExact},
	{"first-and-last-death-are-exact", documented, "The x-first-death and x-last-death headers name the right queue, reason and exchange.", firstAndLastAreExact},
	{"loops-are-dropped", documented, "A dead letter does not re-enter a queue that it died in, unless a client has rejected it since.", loopsAreDropped},
	{"dead-letters-only-for-cause", documented, "A dead letter comes from a death that happened, and goes only where it is routed.", deadLettersOnlyForCause},
}

// diedWithoutCause reports whether a dead letter shows a death that the copy could not have died yet.
func diedWithoutCause(cp *accounts.Copy, cause accounts.Cause) bool {
	return cp.Proof != nil && cp.Fate == cause && !cp.Possible(cause)
}

// strayDeaths returns the x-death of a misfit that no copy comes near, or nil.
func strayDeaths(misfit *accounts.Misfit) []accounts.Death {
	if misfit.Earlier != nil || misfit.Expected != nil {
		return nil
	}
	return accounts.AppendDeaths(nil, misfit.Delivery.Content.Headers)
}

// eachUnexplainedDeath visits the dead letters whose latest death has the cause, and cannot have happened.
func (j *judge) eachUnexplainedDeath(cause accounts.Cause, visit func(at finding, message label, queue *routing.Queue)) {
	for i := range j.book.Misfits {
		misfit := &j.book.Misfits[i]
		if queue := j.blameless(misfit); queue != nil && strayDeaths(misfit)[0].Reason == cause.Reason() {
			visit(finding{event: misfit.Delivery.At.Event, queue: queue, want: "no such dead letter"}, label{misfit.Delivery.Content}, queue)
		}
	}
	for _, cp := range j.book.Copies {
		if cause != accounts.Expired && diedWithoutCause(cp, cause) {
			visit(finding{event: cp.Proof.At.Event, queue: cp.Queue.Queue, want: "no such dead letter"}, labelOf(cp), cp.Queue.Queue)
		}
	}
}

// blameless returns the queue that a misfit claims to have died in, if nothing there could have killed it that way.
func (j *judge) blameless(misfit *accounts.Misfit) *routing.Queue {
	deaths := strayDeaths(misfit)
	if len(deaths) == 0 || misfit.Died || accounts.Loops(deaths, misfit.Queue.Name) {
		return nil
	}
	known := []string{accounts.Expired.Reason(), accounts.Overflowed.Reason(), accounts.Exhausted.Reason(), accounts.Rejected.Reason()}
	for _, queue := range slices.Backward(j.layout.Queues) {
		if queue.Name == deaths[0].Queue && slices.Contains(known, deaths[0].Reason) {
			return queue
		}
	}
	return nil
}

func loopsAreDropped(j *judge) {
	for i := range j.book.Misfits {
		misfit := &j.book.Misfits[i]
		if deaths := strayDeaths(misfit); accounts.Loops(deaths, misfit.Queue.Name) {
			j.report(finding{misfit.Delivery.At.Event, misfit.Queue, "no delivery", accounts.FormatDeaths(deaths)},
				"%s came back to queue %q, where it had died, with no reject since", label{misfit.Delivery.Content}, misfit.Queue.Name)
		}
	}
}

func deadLettersOnlyForCause(j *judge) {
	j.eachUnexplainedDeath(accounts.Rejected, func(at finding, message label, queue *routing.Queue) {
		j.report(at, "%s was dead-lettered from queue %q as rejected, which it was not", message, queue.Name)
	})
	for i := range j.book.Misfits {
		misfit := &j.book.Misfits[i]
		_, died := misfit.Delivery.Content.Headers.Get("x-death")
		deaths := strayDeaths(misfit)
		if died && misfit.Earlier == nil && misfit.Expected == nil && !accounts.Loops(deaths, misfit.Queue.Name) && j.blameless(misfit) == nil {
			j.report(finding{misfit.Delivery.At.Event, misfit.Queue, "no such dead letter", accounts.FormatDeaths(deaths)},
				"%s reached queue %q, to which none of its deaths leads", label{misfit.Delivery.Content}, misfit.Queue.Name)
		}
	}
}

func xDeathIsExact(j *judge) {
	for _, misfit := range j.book.Misfits {
		if misfit.Earlier == nil && misfit.Expected != nil {
			got := accounts.FormatDeaths(accounts.AppendDeaths(nil, misfit.Delivery.Content.Headers))
			j.report(finding{misfit.Delivery.At.Event, misfit.Queue, accounts.FormatDeaths(misfit.Expected.Deaths), got},
				"%s came from queue %q with the wrong history", label{misfit.Delivery.Content}, misfit.Queue.Name)
		}
	}
	j.eachDelivered(func(stay *accounts.Stay) {
		cp := stay.Copy
		entries, _ := wire.Lookup[wire.Array](stay.Until.Content.Headers, "x-death")
		for i, death := range cp.Deaths {
			got := entries[i].(wire.Table)
			want := j.deathEntry(death, got)
			if !j.exact() {
				got = without(got.Widened(), func(key string) bool { _, wanted := want.Get(key); return !wanted })
			}
			if !want.Equal(got) {
				j.report(finding{stay.Until.At.Event, death.First.Queue.Queue, want.String(), got.String()},
					"%s came from queue %q with a wrong entry in x-death", labelOf(cp), cp.Queue.Name)
			}
		}
	})
}

// deathEntry returns what an entry of x-death must be, in key order. It takes the time from got if that is plausible.
func (j *judge) deathEntry(death accounts.Death, got wire.Table) wire.Table {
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
	for _, cp := range j.book.Copies {
		if cp.Parent == nil || cp.Deliveries == 0 {
			continue
		}
		// Each pair is a dead letter and so the death of its parent.
		for which, letter := range [...]*accounts.Copy{cp.Eldest, cp} {
			parent := letter.Parent
			for i, want := range [...]string{parent.Queue.Name, letter.Origin.Reason(), parent.Envelope.Exchange} {
				j.checkDeathHeader(cp, deathHeaders[which][i], want)
			}
		}
	}
}

func (j *judge) checkDeathHeader(cp *accounts.Copy, header, want string) {
	for stay := cp.First; stay != nil && stay.Until != nil; stay = stay.Next {
		value, _ := stay.Until.Content.Headers.Get(header)
		if got, isText := value.(string); !isText || got != want {
			j.report(delivered(stay, wire.FormatValue(want), wire.FormatValue(value)),
				"%s came from queue %q with the wrong %s", labelOf(cp), cp.Queue.Name, header)
		}
	}
}
