package attempts

import (
	"context"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// leastStall is the shortest hold-up that counts as a stall. Less is the everyday jitter of a busy machine.
const leastStall = 250 * time.Millisecond

// Stalls watches for times in which this process did not get to run. A nil one sees none.
type Stalls struct {
	began      time.Time
	stop, done chan struct{}
	seen       []stall
}

type stall struct{ from, length time.Duration }

// WatchStalls starts watching, in a run that [Remember] began. The caller must call Stop.
func WatchStalls(ctx context.Context) *Stalls {
	const tick = 50 * time.Millisecond
	if memoryOf(ctx) == nil {
		return nil
	}
	s := &Stalls{began: time.Now(), stop: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for stopped := false; !stopped; {
			from := time.Since(s.began)
			select {
			case <-time.After(tick):
			case <-s.stop:
				stopped = true
			}
			if late := time.Since(s.began) - from - tick; late > tick {
				s.seen = append(s.seen, stall{from, late})
			}
		}
	}()
	return s
}

// Stop returns the longest stall that began before so much time had passed.
func (s *Stalls) Stop(before time.Duration) (longest time.Duration) {
	if s == nil {
		return 0
	}
	close(s.stop)
	<-s.done
	for _, seen := range s.seen {
		if seen.from < before {
			longest = max(longest, seen.length)
		}
	}
	return longest
}

// Stalled says how the machine or the broker stood still for long enough to hide a timer that fired early, or gives "".
// The timer is the shortest that the case is about, at scale 1. The broker stood still if it took long over a request
// that costs it nothing.
func Stalled(machine time.Duration, events []history.Event, timer time.Duration, try Try) string {
	tolerable := max(timer/2, leastStall) * time.Duration(try.Scale)
	if machine > tolerable {
		return fmt.Sprintf("the machine stalled for %v in a case about timers", machine.Round(time.Millisecond))
	}
	if broker := longestLookUp(events); broker > tolerable {
		return fmt.Sprintf("the broker stalled for %v in a case about timers", broker.Round(time.Millisecond))
	}
	return ""
}

// longestLookUp is the longest that a passive declare or a get waited on a channel with nothing else to do. What a
// scenario's own faults hold up does not count.
func longestLookUp(events []history.Event) (longest time.Duration) {
	type place struct {
		conn    int
		channel uint16
	}
	asked := map[place]time.Duration{}
	for i := range events {
		event := &events[i]
		at := place{event.Conn, event.Channel}
		since, waiting := asked[at]
		switch event.Kind {
		case history.Fault, history.Crashing, history.Stopping, history.AlarmRaised:
			return longest
		case history.Received:
			if delete(asked, at); waiting {
				longest = max(longest, event.At-since)
			}
		case history.Sent:
			if !waiting && isLookUp(event.Method) {
				asked[at] = event.At
			}
		}
	}
	return longest
}

func isLookUp(method wire.Method) bool {
	switch m := method.(type) {
	case *wire.QueueDeclare:
		return m.Passive && !m.NoWait
	case *wire.ExchangeDeclare:
		return m.Passive && !m.NoWait
	}
	return method.ID() == wire.IDBasicGet
}
