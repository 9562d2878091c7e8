package script

import (
	"errors"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
)

// Demand ends the case unless a condition holds. The subject, such as "message-count", names the check.
func (t *T) Demand(subject string, holds bool, want, got string) {
	if !holds {
		t.fail(subject, want, got)
	}
}

// Equal demands a value, which is of a type that a field table can hold. An int stands for an int64.
func (t *T) Equal(subject string, got, want any) {
	pair := wire.NewTable("got", got, "want", want)
	got, want = pair[0].Value, pair[1].Value
	t.Demand(subject, wire.EqualValues(got, want), subject+" "+wire.FormatValue(want), subject+" "+wire.FormatValue(got))
}

// Between demands a number from least to most.
func (t *T) Between(subject string, got, least, most int) {
	t.Demand(subject, got >= least && got <= most, fmt.Sprintf("%s from %d to %d", subject, least, most), fmt.Sprintf("%s %d", subject, got))
}

// fail ends the case, and blames the last command that it took.
func (t *T) fail(subject, want, got string) { panic(t.failure(subject, want, got, t.indexOf(t.seen))) }

// notice records a difference that leaves the state alone, and lets the case go on to test its own rule.
// It returns the failure for the caller to add to.
func (t *T) notice(subject, want, got string) *check.Failure {
	end := t.failure(subject, want, got, t.indexOf(t.seen))
	if end.overran {
		// A delay may be behind it, so it takes another attempt like any failure at such a time.
		panic(end)
	}
	end.failure.Aside = true
	if slices.ContainsFunc(t.asides, func(f check.Failure) bool { return f.Check == subject }) {
		return end.failure
	}
	t.asides = append(t.asides, *end.failure)
	return &t.asides[len(t.asides)-1]
}

// failWaiting ends the case over a wait that ended in an error.
func (t *T) failWaiting(subject, want string, err error) {
	end := t.failedWait(subject, want, err)
	end.timedOut = errors.Is(err, client.ErrTimeout)
	panic(end)
}

// failedWait does not say that nothing came if a close did.
func (t *T) failedWait(subject, want string, err error) ending {
	if closed, came := t.unreadClose(); came && errors.Is(err, client.ErrTimeout) {
		return t.failure(subject, want, closed.Command.String(), t.indexOf(closed))
	}
	return t.failure(subject, want, err.Error(), len(t.history.Events)-1)
}

func (t *T) failure(subject, want, got string, event int) ending {
	failure := &check.Failure{
		Check: subject, Message: fmt.Sprintf("wanted %s, got %s", want, got),
		Want: want, Got: got, History: &t.history, Event: event,
	}
	if sent := t.requestBehind(event); sent != nil {
		failure.Sent = sent.String()
	}
	return ending{failure: failure, overran: t.overdue || t.window != 0 && t.client.Now() >= t.window}
}

func (t *T) indexOf(event history.Event) int {
	for i, e := range slices.Backward(t.history.Events) {
		if e.Kind == event.Kind && e.At == event.At && e.Conn == event.Conn && e.Command == event.Command {
			return i
		}
	}
	return -1
}
