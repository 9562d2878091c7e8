package script

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/judge/attempts"
)

const (
	// patience is how long an effect may take before it counts as missing.
	patience = 10 * time.Second
	// longestTimer is the longest, at scale 1, that a case waits for outside [Watch.Within]: missed heartbeats.
	longestTimer = 4 * time.Second
	// settle is how long a case listens for what must not come, after a fence.
	settle = 25 * time.Millisecond
	// clockSlack allows for a broker that counts in whole milliseconds.
	clockSlack = 2 * time.Millisecond
)

// Scaled stretches a time, in any unit, for a broker or a machine that is too slow for it as it stands.
func (t *T) Scaled(n int) int { return n * t.try.Scale }

// Calendar is the date and time by the broker's clock, if that agrees with ours.
func (t *T) Calendar() time.Time { return t.client.Session.Epoch().Add(t.client.Now()) }

// NeedVirtualClock skips, on a real broker, a case whose wait would hold up the whole run.
func (t *T) NeedVirtualClock() {
	if !t.traits.VirtualClock {
		t.Skip("it waits for minutes, so it runs under the virtual clock only")
	}
}

// Sleep lets so many milliseconds pass.
func (t *T) Sleep(ms int) { t.sleep(millis(ms)) }

func (t *T) sleep(d time.Duration) {
	if err := t.client.Sleep(d); err != nil {
		t.failWaiting("wait", "time to pass", err)
	}
}

func millis(ms int) time.Duration { return time.Duration(ms) * time.Millisecond }

func (t *T) deadline() time.Duration {
	if t.window != 0 {
		return t.window
	}
	return t.client.Now() + max(patience*time.Duration(min(t.try.Patience, 2)), longestTimer*time.Duration(t.try.Scale))
}

// poll repeats the probe until it is satisfied, and otherwise fails with what the probe last saw.
func (t *T) poll(subject, want string, probe func() (satisfied bool, saw string)) {
	began, deadline := t.client.Now(), t.deadline()
	outwaited, proven := false, false
	for {
		satisfied, saw := probe()
		now := t.client.Now()
		switch {
		case satisfied:
			return
		case now < deadline:
			t.sleep(min(max(time.Millisecond, (now-began)/4), deadline-now))
		case !outwaited && t.mayOutwait():
			outwaited, proven = true, t.outwait()
		default:
			end := t.failure(subject, want, fmt.Sprintf("%s, still after %v", saw, (now-began).Round(time.Millisecond)), t.indexOf(t.seen))
			end.timedOut = !proven
			panic(end)
		}
	}
}

func (t *T) mayOutwait() bool { return !t.traits.VirtualClock && t.window == 0 && !t.alarmed }

// outwait gives what is overdue a last chance, and reports whether no delay can explain it if it is still missing after
// another round trip. That is so if the broker and its disk were brisk just before a pause.
func (t *T) outwait() (proven bool) {
	const brisk, pause = 2 * time.Second, time.Second
	began := t.client.Now()
	answered := attempts.TouchDisk(t.client.Session, t.Declaration("").Arguments)
	proven = answered && t.client.Now()-began < brisk
	t.sleep(pause)
	return proven
}

// isAbout notes a time that the case holds the broker to.
func (t *T) isAbout(ms int) {
	if timer := millis(ms) / time.Duration(t.try.Scale); t.timer == 0 || timer < t.timer {
		t.timer = timer
	}
}

// Watch measures from just before the request that starts a timer in the broker.
type Watch struct {
	t     *T
	start time.Duration
}

// Watch starts a stopwatch.
func (t *T) Watch() Watch { return Watch{t, t.client.Now()} }

// NotBefore demands that what the case took last came at least so many milliseconds after the start.
// No slowness explains an early event, though it can hide one.
func (w Watch) NotBefore(ms int) {
	w.t.isAbout(ms)
	if after := w.t.seen.At - w.start; after < millis(ms)-clockSlack {
		w.t.window = 0
		w.t.fail("too-early", fmt.Sprintf("nothing before %v", millis(ms)), fmt.Sprintf("%v, after %v", w.t.seen, after))
	}
}

// Within runs steps that hold only until so many milliseconds after the start. On a real clock, a failure
// past that time is tried again at a larger scale.
func (w Watch) Within(ms int, steps func()) {
	t := w.t
	t.isAbout(ms)
	t.window = w.start + millis(ms)
	steps()
	if t.seen.At > t.window {
		got := fmt.Sprintf("%v, after %v", t.seen, (t.seen.At - w.start).Round(time.Millisecond))
		end := t.failure("too-late", fmt.Sprintf("these steps within %v", millis(ms)), got, t.indexOf(t.seen))
		end.timedOut = true
		panic(end)
	}
	t.window = 0
}

// SleepUntil lets time pass until so many milliseconds after the start.
func (w Watch) SleepUntil(ms int) { w.t.sleep(max(0, w.start+millis(ms)-w.t.client.Now())) }

// ByNow runs steps that hold only if the broker's timers have kept up. On a real clock, a failure is tried again
// at a larger scale.
func (t *T) ByNow(steps func()) {
	t.isAbout(t.Scaled(1))
	t.overdue = true
	steps()
	t.overdue = false
}

// Until repeats a step until it reports that what is wanted has happened.
func (t *T) Until(want string, step func() bool) {
	t.poll("progress", want, func() (bool, string) { return step(), "nothing" })
}
