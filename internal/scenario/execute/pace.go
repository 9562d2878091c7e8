package execute

import (
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target"
)

// storm runs each actor's steps as a task, from one barrier to the next.
func (m *Machine) storm() {
	beats := firstBeats(m.scenario)
	for len(beats) > 0 && !m.halted {
		count := 0
		for count < len(beats) && beats[count].Step.By != "" {
			count++
		}
		if count == 0 {
			m.inOrder(beats[:1])
			beats = beats[1:]
		} else {
			m.sideBySide(beats[:count])
			beats = beats[count:]
		}
		m.join()
		// On a real clock, and before a crash, coming to rest would cost a storm its races.
		if m.info.ExactRest && count > 0 && len(beats) > 0 && beats[0].Step.Crash == nil {
			m.rest()
		}
	}
}

func (m *Machine) sideBySide(beats []Beat) {
	var parts [][]Beat
	index := map[string]int{}
	for _, beat := range beats {
		at, known := index[beat.Step.By]
		if !known {
			at, parts = len(parts), append(parts, nil)
			index[beat.Step.By] = at
		}
		parts[at] = append(parts[at], beat)
	}
	for _, part := range parts {
		m.spawn(func() { m.inOrder(part) })
	}
}

func (m *Machine) inOrder(beats []Beat) {
	for _, beat := range beats {
		if at := m.began + m.scaled(beat.Step.At); beat.Step.At > 0 && at > m.Now() {
			m.until(at, never)
		}
		if m.halted {
			return
		}
		if beat.Step.Overlap {
			m.spawn(func() { m.performAll(beat) })
		} else {
			m.performAll(beat)
		}
	}
}

// Fence waits until the broker has dealt with the last beat, as far as a client can tell. On a virtual clock that
// is exact. On a real one it says nothing of what the broker's queues still have to do.
func (m *Machine) Fence() {
	if m.info.ExactRest {
		m.rest()
		return
	}
	ch := m.unfenced
	if ch == nil {
		return
	}
	if ch.confirms.active && ch.confirms.outstanding > 0 {
		m.awaitConfirms(ch, 1)
	} else {
		m.await(ch, m.roundTrip(ch))
	}
}

// Until reads from the broker until done holds or the time is up, and reports whether it holds.
func (m *Machine) Until(patience time.Duration, done func() bool) bool {
	return m.until(m.Now()+patience, done)
}

// Ping makes a round trip on every open channel, which brings in what the broker had ready for each.
func (m *Machine) Ping() {
	var channels []*channel
	var requests []*request
	for _, a := range m.roster {
		for _, ch := range a.channels {
			if r := m.roundTrip(ch); r != nil {
				channels, requests = append(channels, ch), append(requests, r)
			}
		}
	}
	for i, r := range requests {
		m.await(channels[i], r)
	}
}

// rest waits until nothing happens any more, and marks that in the history. If that takes too long it gives up.
func (m *Machine) rest() {
	const longest = 2 * time.Second
	if m.halted || m.obstructed() {
		return
	}
	deadline, atRest := m.Now()+time.Duration(m.options.Patience)*longest+m.slowness()+m.Lag(), false
	if rester, ok := m.Session.(target.Rester); ok {
		var err error
		if atRest, err = rester.Rest(deadline); err != nil {
			m.abandon(err)
		}
	} else {
		for atRest = m.staysSilent(); !atRest && !m.halted && m.Now() < deadline; {
			atRest = m.staysSilent()
		}
	}
	if atRest && !m.halted && !m.obstructed() {
		m.mark(history.Quiet)
	}
}

// Lag is how long an effect may take on a real broker, to judge by its slowest reply in this run.
func (m *Machine) Lag() time.Duration {
	if m.info.VirtualClock {
		return 0
	}
	return 3 * m.slowest
}

// staysSilent is the nearest that a real clock gets to rest: a round trip on every channel, and then nothing for a while.
func (m *Machine) staysSilent() bool {
	const idle, longestLag = 15 * time.Millisecond, time.Second
	start := m.Now()
	m.Ping()
	frames := m.history.Frames
	// A broker that is slow to answer is slow at everything else too.
	m.sleep(time.Duration(m.options.Patience*m.options.Patience)*idle + 2*(m.Now()-start) + min(m.slowest, longestLag))
	return m.history.Frames == frames
}
