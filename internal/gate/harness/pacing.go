package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
)

// Waiting is counted in ticks, and each tick in which nothing happened ends with a ping that the driver answers.
// A slow machine therefore stretches every wait, and cannot make one run out. Nor does one run out while the driver
// has a thread at work.
const (
	tick = 20 * time.Millisecond
	// aftermath is how long the consequences of a failure are watched, in case one of them is its real cause.
	aftermath = 100 * time.Millisecond
	// recoveryPatience is added during an outage, since libraries add jitter to each retry, and may use up all ten
	// on a dead socket before they dial again.
	recoveryPatience = 8 * time.Second
	// pingPatience is how long a driver may leave a ping unanswered.
	pingPatience = 5 * time.Second
	// workPatience is added while the driver has a thread at work, and calmTicks is how long it must have had none.
	workPatience = 10 * time.Second
	calmTicks    = 2
	// A driver gets so many pauses to come to rest after a step.
	restPause, restLooks = time.Millisecond, 200
	// chatterPatience is added for a library that is never quiet for long, and yet gets nowhere.
	chatterPatience = 30 * time.Second
	// tolerableStall is the longest delay under which a heartbeat of one second can be judged.
	tolerableStall = 300 * time.Millisecond
	// shortestTimeout is below the timeouts that libraries have for a handshake or a call.
	shortestTimeout = 3 * time.Second
	// slowestSplit takes its place where bytes are split, which is slow on any machine. No heartbeat can pass a frame that trickles.
	slowestSplit = 10 * time.Second
	// So many events, and so many more for each step, end a run whose library never stops talking.
	maxEvents, maxEventsOfStep = 1500, 50
)

type pacing struct {
	// pinging is the id of the ping in flight, or 0.
	pinging  int
	pingedAt time.Time
	// quiet is the time counted since anything but a ping or a heartbeat happened.
	quiet time.Duration
	// writing counts the writes that sockets have yet to finish.
	writing int
	// stall is the longest that a ping took or a tick overran.
	stall time.Duration
	// awakeAt is when the stage last had an input or a tick.
	awakeAt time.Time
	// steps counts those begun. dueAt is when the last one began with no call in progress, plus the time since spent waiting on purpose.
	steps int
	dueAt time.Time
	// timedOut means that some finding may come from a timeout.
	timedOut bool
}

// mayHaveTimedOut reports whether the finding is what a library's own timeout looks like, after a delay long enough for one.
func (st *stage) mayHaveTimedOut(check string) bool {
	limit := shortestTimeout
	if st.scenario.Gate.Split > 0 {
		limit = slowestSplit
	}
	return (strings.HasPrefix(check, appcheck.ConnectionSurvives) || strings.HasPrefix(check, appcheck.CallSucceeds)) && time.Since(st.dueAt) > limit
}

// stir notes that something happened.
func (st *stage) stir() {
	most := maxEvents + maxEventsOfStep*st.steps
	if st.quiet = 0; len(st.history.Events) > most {
		st.find(crashed, appcheck.Finding{Check: DriverAnswers, Message: fmt.Sprintf("the library was still sending after %d commands and events", most)})
	}
}

// stalled reports whether the machine was too slow for the library's timeouts, or for the heartbeats that some socket agreed on.
func (st *stage) stalled() bool {
	return st.worst != crashed && (st.timedOut || slices.ContainsFunc(st.sockets, func(s *socket) bool {
		seconds := time.Duration(s.judge.Agreed().Heartbeat)
		return seconds > 0 && st.stall > seconds*tolerableStall
	}))
}

// next handles one input. It returns false if the timer came first.
func (st *stage) next(timer <-chan time.Time) (handled bool) {
	defer st.pump()
	defer func() {
		if !st.awakeAt.IsZero() {
			st.stall = max(st.stall, time.Since(st.awakeAt)-tick)
		}
		st.awakeAt = time.Now()
	}()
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
	timer := time.After(tick)
	for !st.dead() && !done() {
		if !st.next(timer) {
			if st.writing == 0 {
				st.dueAt = st.dueAt.Add(tick)
			}
			return false
		}
	}
	return true
}

// ping makes a round trip through the driver.
func (st *stage) ping() {
	st.awaitPing()
	st.startPing()
	st.awaitPing()
}

func (st *stage) startPing() {
	if !st.dead() && st.pinging == 0 {
		st.pinging, st.pingedAt = st.send(protocol.Request{Call: protocol.Ping}), time.Now()
	}
}

func (st *stage) awaitPing() {
	for waited := time.Duration(0); !st.handleUntil(func() bool { return st.pinging == 0 }); waited += tick {
		if waited > pingPatience+st.patience {
			st.find(crashed, appcheck.Finding{Check: DriverAnswers, Message: "the application hangs: its driver no longer answers a ping"})
		}
	}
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
	calm, waited := 0, time.Duration(0)
	for st.quiet = 0; !st.handleUntil(done); {
		st.quiet, waited = st.quiet+tick, waited+tick
		if calm++; st.quiet <= patience()-calmTicks*tick || st.process.Working() {
			calm = 0
		}
		if st.ping(); st.quiet > patience() && calm >= calmTicks || st.quiet > patience()+workPatience || waited > patience()+chatterPatience {
			return st.dead() || done()
		}
	}
	return true
}

// watch waits until the library has been quiet for so long and is at rest, or has shown that it will not be.
func (st *stage) watch(quiet time.Duration) {
	const mostEvents = 30
	enough := len(st.history.Events) + mostEvents
	st.await(func() bool { return len(st.history.Events) > enough }, func() time.Duration { return quiet })
}

// idle lets time pass on the wall clock. Its pings only measure stalls, so a slow driver does not make it longer.
func (st *stage) idle(duration time.Duration) {
	for end := time.Now().Add(duration); !st.dead() && time.Now().Before(end); {
		st.startPing()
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

// awaitRest lets calls in progress get as far as they can. A library with a thread for each call may answer a ping
// before it has begun one, and the next step would then race with that call.
func (st *stage) awaitRest() {
	for looks := 0; looks < restLooks && !st.dead() && st.process.Working(); looks++ {
		st.next(time.After(restPause))
	}
	st.ping()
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
		if st.ping(); !st.app.AllSettled() {
			st.awaitRest()
		}
		if paid() {
			return
		}
	}
	st.dueAt = time.Now() // however long the wait took, it caused none of the debts
	for _, debt := range st.debts() {
		st.judged(debt)
	}
}
