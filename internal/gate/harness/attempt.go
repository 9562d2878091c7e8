package harness

import (
	"cmp"
	"slices"
	"strings"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// attempt is what the run has shown.
func (st *stage) attempt() (a attempts.Attempt) {
	for _, s := range st.sockets {
		st.history.Frames += s.judge.Frames()
	}
	a.Outcome = check.Outcome{History: &st.history, Frames: st.history.Frames, Elapsed: st.now(), Marks: st.marks}
	if err := cmp.Or(st.unable, st.ctx.Err()); err != nil {
		a.Inconclusive, a.Last = err.Error(), true
		return a
	}
	stalled := st.stalled()
	for _, f := range st.findings {
		failure := check.Failure{Check: f.Check, Message: f.Message, Sent: f.Sent, Want: f.Want, Got: f.Got, History: &st.history, Aside: f.Limit, Event: f.event}
		if f.rank == crashed && st.process.Cases > 1 {
			failure.Message += "\nThe process had run other cases before, which may be behind this."
		}
		if f.rank == crashed && st.process.Complaints() != "" {
			failure.Message += "\nIts standard error:\n" + st.process.Complaints()
		}
		if st.scrutiny > 0 && !f.Warning {
			failure.Message += suspicion(f.Check)
		}
		// It takes long, and no other attempt could take it back.
		a.Last = a.Last || !f.Warning && strings.HasPrefix(f.Check, SilenceNoticed)
		if f.Warning {
			a.Warnings = append(a.Warnings, failure)
		} else if f.rank == harmless || f.rank == st.worst {
			a.Findings = append(a.Findings, attempts.Finding{Failure: failure, Certain: st.isCertain(f, stalled)})
		}
	}
	if len(a.Findings) == 0 {
		a.Skipped, stalled = st.unsupported, stalled && slices.ContainsFunc(st.scenario.ClientSteps, letsTimePass)
	}
	if a.Patient = true; stalled && !slices.ContainsFunc(a.Findings, func(f attempts.Finding) bool { return f.Certain }) {
		a.TooSlow = "the machine stalled for longer than heartbeats or timeouts allow"
	}
	return a
}

// inRounds makes one attempt of several runs: it is the first that does not simply pass, or else the last.
func inRounds(rounds int, run func() attempts.Attempt) attempts.Attempt {
	for ; ; rounds-- {
		if a := run(); rounds <= 1 || len(a.Findings) > 0 || a.TooSlow+a.Skipped+a.Inconclusive != "" {
			return a
		}
	}
}

// letsTimePass marks a scenario in which a stall could hide a failure, and not only cause one.
func letsTimePass(step scenario.ClientStep) bool {
	return step.Wait != nil || step.Server != nil && step.Server.Do == scenario.ServerMute
}

// isCertain reports whether neither the machine nor an earlier case in the same process can be behind a finding. What a
// library owes is waited for in round trips through its driver, so no delay explains a debt.
func (st *stage) isCertain(f finding, stalled bool) bool {
	switch {
	case f.rank == crashed:
		return st.process.Cases == 1 && !strings.HasPrefix(f.Check, DriverAnswers)
	case stalled && !strings.HasPrefix(f.Check, SilenceNoticed):
		// A library that misses heartbeats rightly gives up its connection, and all else follows from that.
		return f.rank == violated && !f.OnTheWire() && !strings.Contains(f.Check, "heartbeat")
	}
	return true
}
