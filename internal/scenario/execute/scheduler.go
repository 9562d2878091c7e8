package execute

import (
	"container/heap"
	"iter"
	"slices"
	"time"

	"github.com/conform/conform/internal/target"
)

// scheduler lets several tasks wait on one session. Tasks are coroutines, so only one runs at a time, and always in
// the same order. It is a session itself, whose Wait lets the other tasks go on.
type scheduler struct {
	target.Session
	tasks   []*task
	current *task
	timers  timers
	// arrivals counts the times that the session had something to deliver, and armed the timers ever set.
	arrivals, armed uint64
	halted          bool
	err             error
}

type task struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
	// The task sleeps until ready holds or the deadline has passed.
	ready    func() bool
	deadline time.Duration
	ended    bool
}

// floodGrace is how long past a deadline a broker that never stops sending is listened to.
const floodGrace = time.Second

func never() bool { return false }

// until waits for done to hold, and reports whether it does. It gives up at the deadline, or when the run halts.
func (s *scheduler) until(deadline time.Duration, done func() bool) bool {
	if t := s.current; t != nil && !s.halted && !done() {
		t.ready, t.deadline = done, deadline
		t.yield(struct{}{})
	}
	for s.current == nil && !s.halted && !done() && s.turn(deadline) {
	}
	return !s.halted && done()
}

func (s *scheduler) sleep(d time.Duration) { s.until(s.Now()+d, never) }

// Wait implements [target.Session].
func (s *scheduler) Wait(deadline time.Duration) (bool, error) {
	before := s.arrivals
	return s.until(deadline, func() bool { return s.arrivals != before }), s.err
}

// turn does the next thing that there is to do, and reports false if there was none before the deadline.
func (s *scheduler) turn(deadline time.Duration) bool {
	now := s.Now()
	if now > deadline+floodGrace {
		s.listen(now)
		return false
	}
	if s.fireTimers(now) || s.resumeTasks(now-floodGrace) {
		return true
	}
	wake := deadline
	if len(s.timers) > 0 {
		wake = min(wake, s.timers[0].at)
	}
	for _, t := range s.tasks {
		wake = min(wake, t.deadline)
	}
	// A task times out only once all that has arrived is read, or else a slow process would blame the broker.
	return s.listen(wake) || s.fireTimers(wake) || s.resumeTasks(wake) || wake < deadline
}

// listen reports whether something arrived by the deadline. Past it, it takes in what is waiting, up to a bound.
func (s *scheduler) listen(deadline time.Duration) bool {
	const mostLateReads = 1024
	before := s.arrivals
	for range mostLateReads {
		arrived, err := s.Session.Wait(deadline)
		if err != nil {
			s.halted, s.err = true, err
		}
		if arrived {
			s.arrivals++
		}
		if !arrived || s.Now() <= deadline {
			break
		}
	}
	return s.arrivals != before
}

// spawn runs f as a task, up to its first wait.
func (s *scheduler) spawn(f func()) {
	t := new(task)
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		f()
	})
	if s.run(t); !t.ended {
		s.tasks = append(s.tasks, t)
	}
}

func (s *scheduler) run(t *task) {
	outer := s.current
	s.current = t
	_, alive := t.resume()
	s.current, t.ended = outer, !alive
}

// resumeTasks runs the tasks that are ready, or whose deadline is no later than expired.
func (s *scheduler) resumeTasks(expired time.Duration) (resumed bool) {
	for i := 0; i < len(s.tasks); i++ {
		if t := s.tasks[i]; t.deadline <= expired || t.ready() {
			s.run(t)
			resumed = true
		}
	}
	if resumed {
		s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool { return t.ended })
	}
	return resumed
}

// join waits for all tasks, each of which has deadlines of its own.
func (s *scheduler) join() {
	for len(s.tasks) > 0 && !s.halted {
		s.turn(s.Now() + time.Hour)
	}
}

func (s *scheduler) stopTasks() {
	s.halted = true
	for _, t := range s.tasks {
		s.current = t
		t.stop()
	}
	s.tasks, s.current = nil, nil
}

// at calls f, which must not wait, at the given time.
func (s *scheduler) at(when time.Duration, f func()) {
	s.armed++
	heap.Push(&s.timers, &timer{when, s.armed, f})
}

func (s *scheduler) fireTimers(now time.Duration) (fired bool) {
	for len(s.timers) > 0 && s.timers[0].at <= now {
		heap.Pop(&s.timers).(*timer).fire()
		fired = true
	}
	return fired
}

type timer struct {
	at    time.Duration
	order uint64
	fire  func()
}

// timers implements [heap.Interface].
type timers []*timer

func (t timers) Len() int      { return len(t) }
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)   { *t = append(*t, x.(*timer)) }

func (t timers) Less(i, j int) bool {
	return t[i].at < t[j].at || t[i].at == t[j].at && t[i].order < t[j].order
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
