package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/gomega/format"
	"github.com/onsi/gomega/types"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
)

// Expect ends the case unless the value matches. The subject, such as "message-count", names the check.
func (t *T) Expect(subject string, actual any, matcher types.GomegaMatcher) {
	if ok, err := matcher.Match(actual); err != nil || !ok {
		t.fail(subject, subject+" "+demand(matcher, actual), subject+" "+show(actual))
	}
}

var gomegaTypeNote = regexp.MustCompile(`<[^<>]*>: `)

// demand is what a matcher wants, such as "to equal 3": its failure message without the actual value.
func demand(matcher types.GomegaMatcher, actual any) string {
	message := strings.TrimPrefix(matcher.FailureMessage(actual), "Expected\n"+format.Object(actual, 1))
	return strings.Join(strings.Fields(gomegaTypeNote.ReplaceAllString(message, "")), " ")
}

func show(value any) string {
	switch value.(type) {
	case nil, string, []byte, wire.Array:
		return wire.FormatValue(value)
	}
	return fmt.Sprint(value)
}

// fail ends the case, and blames the last command that it took.
func (t *T) fail(subject, want, got string) { panic(t.failure(subject, want, got, t.indexOf(t.seen))) }

// failWaiting ends the case over a wait that ended in an error.
func (t *T) failWaiting(subject, want string, err error) {
	end := t.failure(subject, want, err.Error(), len(t.history.Events)-1)
	end.timedOut = errors.Is(err, client.ErrTimeout)
	panic(end)
}

func (t *T) failure(subject, want, got string, event int) ending {
	failure := &check.Failure{
		Check: subject, Message: fmt.Sprintf("wanted %s, got %s", want, got),
		Want: want, Got: got, History: &t.history, Event: event,
	}
	if t.sent != nil {
		failure.Sent = t.sent.String()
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
