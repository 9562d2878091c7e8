package harness

import (
	"cmp"
	"strings"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
)

// attempt is what the run has shown.
func (st *stage) attempt(try attempts.Try) (a attempts.Attempt) {
	for _, s := range st.sockets {
		st.history.Frames += s.judge.Frames()
	}
	a.Outcome = check.Outcome{History: &st.history, Frames: st.history.Frames, Elapsed: st.now(), Marks: st.marks}
	if err := cmp.Or(st.unable, st.ctx.Err()); err != nil {
		a.Inconclusive, a.Last = err.Error(), true
		return a
	}
	stalled := st.stalled(1)
	for _, f := range st.findings {
		failure := check.Failure{Check: f.Check, Message: f.Message, Sent: f.Sent, Want: f.Want, Got: f.Got, History: &st.history, Event: f.event}
		if f.rank == crashed && st.process.Cases > 1 {
			failure.Message += "\nThe process had run other cases before, which may be behind this."
		}
		if f.Warning {
			a.Warnings = append(a.Warnings, failure)
		} else if f.rank == harmless || f.rank == st.worst {
			a.Findings = append(a.Findings, attempts.Finding{Failure: failure, Certain: st.isCertain(f, stalled)})
		}
	}
	if len(a.Findings) == 0 {
		// Heartbeats cannot be stretched, so on a machine that always stalls a later pass has to do.
		a.Skipped, stalled = st.unsupported, st.stalled(try.Patience)
	}
	if a.Patient = true; stalled {
		a.TooSlow = "the machine stalled for longer than heartbeats allow"
	}
	return a
}

// isCertain reports whether neither the machine nor an earlier case in the same process can be behind a finding. What a
// library owes is waited for in round trips through its driver, so no delay explains a debt.
func (st *stage) isCertain(f finding, stalled bool) bool {
	switch {
	case f.rank == crashed:
		return st.process.Cases == 1 && !strings.HasPrefix(f.Check, DriverAnswers)
	case stalled:
		// A library that misses heartbeats rightly gives up its connection, and all else follows from that.
		return f.rank == violated && !f.OnTheWire() && !strings.Contains(f.Check, "heartbeat")
	}
	return true
}
