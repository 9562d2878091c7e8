package family

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/run/check"
)

// timerSlack is how late a real broker's timer may fire in a first attempt.
const timerSlack = 50 * time.Millisecond

// applyProperties judges an attempt's history.
func (t *trial) applyProperties(a *attempt, patience int) {
	verdict := property.Judge(property.Run{
		Events: a.History.Events, Profile: t.env.Profile, Level: t.env.Level,
		Virtual: t.info.VirtualClock, Slack: time.Duration(patience) * timerSlack, Epoch: a.Epoch,
	})
	a.marks = append(a.marks, verdict.Reached...)
	for _, v := range verdict.Violations {
		failure := check.Failure{
			Check: v.Check, Message: a.Plain(v.Message), Want: a.Plain(v.Want), Got: a.Plain(v.Got), History: a.History, Event: v.Event,
		}
		a.add(finding{Failure: failure, echo: v.Event >= a.differsFrom || slices.Contains(a.blemished, v.Event)}, v.Timing)
	}
}
