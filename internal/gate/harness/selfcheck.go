package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// DriverExits is the check that a driver ends with its input.
const DriverExits = "driver-exits"

// Scrutiny is how closely a run looks at the driver itself.
type Scrutiny int

const (
	// Strict fails the lines that other runs pass over, and with which checks would silently go undone.
	Strict Scrutiny = iota + 1
	// EndsInput also ends the driver's input after the last step.
	EndsInput
)

// advice names the usual mistake of a driver behind a check that starts so. The first that fits counts.
var advice = [][2]string{
	{appcheck.CallSettlesOnce, "Answer a call in one place only: not both when it returns and when it calls back."},
	{appcheck.CallSettles, `Answer every call under its "id", also if it throws, and flush the line.`},
	{appcheck.CallSucceeds, `Keep each new handle under the name in "as", and convert each argument to the library's form.`},
	{appcheck.CallFails, "Answer only when the library's call has ended: await its promise or callback."},
	{appcheck.RequestSent, "Pass the call on to the library before you answer it."},
	{appcheck.RequestAsAsked, "Pass on every argument. A body is Base64, and a value in a table is an object that names its type."},
	{appcheck.RequestAskedFor, "Do only what a call asks: no ack, publish or close of the driver's own."},
	{appcheck.ResultAsSent, "Report each member of the result under the protocol's name, with dashes."},
	{appcheck.ErrorAsSent, `Report the server's reply code as "code" and its reply text as "text". They may be in the exception's cause.`},
	{appcheck.EventArrives, `Register each listener that the hello names before you answer the open call, and report under that "via".`},
	{appcheck.EventOnce, `Report an event once for each listener. "call" is the id of the basic.consume or basic.publish.`},
	{appcheck.EventAsSent, "Report each member under the protocol's name. A body is Base64, and a value in a table is an object that names its type."},
	{DriverSurvives, "Catch what a call throws, and answer with an error. Keep closed handles, since the gate calls them."},
	{DriverAnswers, "Keep reading while calls are in progress, and answer each ping."},
	{DriverProtocol, "Write only lines of the protocol to standard output, and all else to standard error."},
	{DriverExits, "Exit when the input ends, whatever is still open."},
}

// suspicion is what a failure of the self-check adds to its message.
func suspicion(name string) string {
	const general = "\nAny working library passes this case, so suspect the driver."
	if at := slices.IndexFunc(advice, func(a [2]string) bool { return strings.HasPrefix(name, a[0]) }); at >= 0 {
		return general + "\n" + advice[at][1]
	}
	return general
}

// SelfCheck runs scenarios that every working library passes, so that a failure points at the driver.
func (e *Examiner) SelfCheck(ctx context.Context, env check.Env, scrutiny Scrutiny, scenarios ...*scenario.Scenario) check.Outcome {
	outcome := (&Examiner{Drivers: e.Drivers, Patience: e.Patience, scrutiny: scrutiny}).Run(ctx, env, scenarios...)
	for i, failure := range outcome.Failures {
		// A replay would not be as strict.
		if strings.HasPrefix(failure.Check, DriverProtocol) || strings.HasPrefix(failure.Check, DriverExits) {
			outcome.Failures[i].Reproducer = nil
		}
	}
	return outcome
}

// scrutinise finds a line that is well formed, and yet reaches no check.
func (st *stage) scrutinise(message protocol.Message) {
	_, name, _ := strings.Cut(message.On, ".")
	var problem string
	switch ours := strings.HasPrefix(message.On, st.prefix); {
	case message.Event == "" && !st.process.Asked(message.ID):
		problem = fmt.Sprintf("an answer has the id %d, which no call had", message.ID)
	case message.Event == "":
		return
	case name == "" || ours && st.app.Handle(name) == nil:
		problem = fmt.Sprintf(`%s is "on" %q, which no open call had as its "as"`, message.Event, message.On)
	case ours && strings.HasPrefix(message.Event, "connection.") != st.app.Handle(name).IsConnection():
		problem = fmt.Sprintf(`%s is "on" the wrong kind of handle, %q`, message.Event, message.On)
	case ours && len(st.style.Listeners[message.Event]) == 0 && slices.Contains([]string{protocol.Deliver, protocol.Confirm}, message.Event):
		problem = fmt.Sprintf(`the hello names no listener for %s, so the one via %q is never checked`, message.Event, message.Via)
	default:
		return
	}
	st.find(harmless, appcheck.Finding{Check: DriverProtocol, Message: problem})
}

// endInput demands that the driver ends with its input.
func (st *stage) endInput() {
	const patience = 5 * time.Second
	st.process.EndInput()
	st.gone = true
	for timer := time.After(patience); ; {
		select {
		case _, open := <-st.process.Messages:
			if !open {
				return
			}
		case <-st.ctx.Done():
			return
		case <-timer:
			st.find(harmless, appcheck.Finding{Check: DriverExits, Message: fmt.Sprintf("the driver was still running %v after its input ended", patience)})
			return
		}
	}
}
