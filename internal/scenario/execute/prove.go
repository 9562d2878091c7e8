package execute

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
)

// Prover tells a run on a real clock which findings are worth the seconds that it takes to rule out a delay. A bug
// that strikes once will not be there in another attempt, so the proof has to come from this one.
type Prover interface {
	// Wants reports whether a failure is.
	Wants(failure check.Failure) bool
	// Pursued reports whether an earlier attempt has taken that time over the same failure.
	Pursued(failure check.Failure) bool
	// Doubts reports whether the events so far show something that is, and that only a delay could excuse.
	Doubts(events []history.Event, lag time.Duration) bool
}

func (m *Machine) wants(failure check.Failure) bool {
	return m.options.Prover != nil && m.options.Prover.Wants(failure)
}

// Pursue takes a run that has failed on to its end, so that the history shows where each message ended up. Unless
// the failure is suspect itself, that is reason enough to wait out a delay once.
func (m *Machine) Pursue(suspect bool) {
	f := m.result.Failure
	if f == nil || !f.Timing || m.err != nil || m.unresponsive || !m.wants(f.Failure) {
		return
	}
	m.stopTasks()
	m.halted, m.pursuing = false, !suspect && !m.options.Prover.Pursued(f.Failure)
	m.Finish()
	m.halted = true
}

// outwait rules out a delay if the prover has doubts, and reports whether it has marked a proven quiet in the history.
// That takes five seconds in which every channel and every queue keeps answering, the disk does too, and nothing moves.
// The time counts in round trips, so a broker or a machine that is slow makes it longer.
func (m *Machine) outwait() (proven bool) {
	const mostRounds, pause, longestPause = 60, time.Second, 5 * time.Second
	stillRounds := 5
	if m.cutOff {
		// Only time can show that the broker has read all that such a socket sent.
		stillRounds = 20
	}
	if m.halted || m.options.Prover == nil || m.obstructed() || !m.pursuing && !m.options.Prover.Doubts(m.history.Events, m.Lag()) {
		return false
	}
	m.pursuing = false
	m.history.BeginStep(m.Now(), 0, "wait for whatever is late")
	var before []Count
	for round, still := 0, 0; round < mostRounds && !m.halted; round++ {
		began, unprompted := m.Now(), m.unprompted
		if still == stillRounds-1 && !attempts.TouchDisk(m.Session, m.slowestType()) {
			return false
		}
		m.Ping()
		counts := m.peek()
		m.sleep(min(pause+2*(m.Now()-began), longestPause))
		m.Ping()
		if still++; m.unprompted != unprompted || round > 0 && !slices.Equal(counts, before) {
			still = 0
		}
		if before = counts; still == stillRounds && !m.halted {
			m.history.Add(history.Event{At: m.Now(), Kind: history.Quiet, Text: history.Proven})
			return true
		}
	}
	return false
}

// retractQuiet takes back the quiet moments before a proven one, if a socket had ended with no closing handshake. No round
// trip shows when the broker has read all that such a socket sent, so those moments were guesses.
func (m *Machine) retractQuiet() {
	for i := range m.history.Events {
		if event := &m.history.Events[i]; m.cutOff && event.Kind == history.Quiet && event.Text != history.Proven {
			event.Kind, event.Text = history.Step, "nothing comes for a moment"
		}
	}
}

// peek counts the queues, but for those whose lease that would renew.
func (m *Machine) peek() (counts []Count) {
	for _, q := range m.declared.queues {
		if _, leased := m.argumentsInEffect(q).Get("x-expires"); !leased {
			count, _ := m.count(q.onWire)
			counts = append(counts, count)
		}
	}
	return counts
}

// slowestType gives the arguments for a queue that waits for the same log as the run's own, if any of those has one.
func (m *Machine) slowestType() wire.Table {
	for _, q := range m.declared.queues {
		if q.confirmed && q.queueType.Logged {
			return wire.NewTable("x-queue-type", q.queueType.Name)
		}
	}
	return nil
}
