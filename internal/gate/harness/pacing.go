package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
)

// Waiting is counted in ticks, and each tick in which nothing happened ends with a ping that the driver answers.
// A slow machine therefore stretches every wait, and cannot make one run out.
const (
	tick = 20 * time.Millisecond
	// aftermath is how long the consequences of a failure are watched, in case one of them is its real cause.
	aftermath = 100 * time.Millisecond
	// recoveryPatience is added during an outage, since libraries add jitter to each retry, and may use up all ten
	// on a dead socket before they dial again.
	recoveryPatience = 8 * time.Second
	// pingPatience is how long a driver may leave a ping unanswered.
	pingPatience = 5 * time.Second
	// tolerableStall is the longest delay under which a heartbeat of one second can be judged.
	tolerableStall = 400 * time.Millisecond
	// maxEvents ends a run whose library never stops talking.
	maxEvents = 100_000
)

type pacing struct {
	// pinging is the id of the ping in flight, or 0.
	pinging int
	// quiet is the time counted since anything but a ping or a heartbeat happened.
	quiet time.Duration
	// writing counts the writes that sockets have yet to finish.
	writing int
	// stall is the longest that a ping took or a tick overran.
	stall time.Duration
}

// stir notes that something happened.
func (st *stage) stir() {
	if st.quiet = 0; len(st.history.Events) > maxEvents {
		st.find(crashed, appcheck.Finding{Check: DriverAnswers, Message: fmt.Sprintf("the library was still sending after %d commands and events", maxEvents)})
	}
}

// stalled reports whether the machine was too slow for the heartbeats that some socket agreed on, so many times over.
func (st *stage) stalled(times int) bool {
	return slices.ContainsFunc(st.sockets, func(s *socket) bool {
		seconds := time.Duration(s.judge.Agreed().Heartbeat)
		return seconds > 0 && st.stall > seconds*time.Duration(times)*tolerableStall
	}) && st.worst != crashed
}

// next handles one input. It returns false if the timer came first.
func (st *stage) next(timer <-chan time.Time) (handled bool) {
	defer st.pump()
	select {
	case message, open := <-st.process.Messages:
		st.heard(message, open)
	case input := <-st.inputs:
		input()
	case <-st.ctx.Done():
	case <-timer:
		return false
	}
	return true
}

// handleUntil handles inputs until done holds, for one tick at most.
func (st *stage) handleUntil(done func() bool) bool {
	timer, began := time.After(tick), time.Now()
	for !st.dead() && !done() {
		if !st.next(timer) {
			st.stall = max(st.stall, time.Since(began)-tick)
			return false
		}
	}
	return true
}

// ping makes a round trip through the driver.
func (st *stage) ping() {
	if st.dead() {
		return
	}
	began := time.Now()
	st.pinging = st.send(protocol.Request{Call: protocol.Ping})
	for waited := time.Duration(0); !st.handleUntil(func() bool { return st.pinging == 0 }); waited += tick {
		if waited > pingPatience+st.patience {
			st.find(crashed, appcheck.Finding{Check: DriverAnswers, Message: "the application hangs: its driver no longer answers a ping"})
		}
	}
	st.stall = max(st.stall, time.Since(began))
}

func (st *stage) send(request protocol.Request) int {
	id, err := st.process.Send(request)
	if err != nil {
		st.find(crashed, appcheck.Finding{Check: DriverAnswers, Message: "the application hangs", Got: err.Error()})
	}
	return id
}

// await reports whether done came to hold before the library had been quiet for as long as patience allows.
func (st *stage) await(done func() bool, patience func() time.Duration) bool {
	for st.quiet = 0; !st.handleUntil(done); {
		st.quiet += tick
		if st.ping(); st.quiet > patience() {
			return st.dead() || done()
		}
	}
	return true
}

// idle lets time pass on the wall clock.
func (st *stage) idle(duration time.Duration) {
	for end := time.Now().Add(duration); !st.dead() && time.Now().Before(end); st.ping() {
		st.handleUntil(func() bool { return false })
	}
}

func (st *stage) debts() []appcheck.Finding {
	debts := st.app.Due()
	for _, s := range st.sockets {
		for _, unanswered := range s.judge.Unanswered() {
			if !s.front.withholding() {
				debts = append(debts, appcheck.Finding{Check: unanswered.Check, Message: unanswered.Message})
			}
		}
	}
	return debts
}

// settle waits until the library has paid all that is due, and then for a round trip, in which it may do more.
func (st *stage) settle() {
	paid := func() bool { return st.halted() || st.writing == 0 && len(st.debts()) == 0 }
	patience := func() time.Duration {
		switch {
		case st.writing > 0:
			return st.patience + pingPatience
		case st.app.Recovering():
			return st.patience + recoveryPatience
		}
		return st.patience
	}
	for st.await(paid, patience) {
		if st.ping(); paid() {
			return
		}
	}
	for _, debt := range st.debts() {
		st.judged(debt)
	}
}
