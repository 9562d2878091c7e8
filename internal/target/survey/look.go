package survey

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/topology"
)

// How far the first look goes, and any later one.
const (
	firstMessages, mostMessages = 16, 1 << 14
	firstSize, mostBytes        = 256, 64 << 20
	firstWatch, longestWatch    = 300 * time.Millisecond, 45 * time.Second
)

// experiment tries one thing on queues of a type, and returns the policy that it shows, if any.
type experiment func(p *probe, t *topology.QueueType) (*Obstacle, error)

// mishap is what no policy explains.
type mishap string

func (m mishap) Error() string { return string(m) }

// coverage is how far the queues of a type are known to be free of further limits.
type coverage struct {
	messages, bytes int
	watched         time.Duration
	// canary is a queue in which one message has waited since planted. It shows long times at no cost.
	canary  string
	planted time.Time
}

// try runs an experiment on a connection of its own, and again if that shows anything, since a policy acts every time.
func (s *Survey) try(ctx context.Context, run experiment, t *topology.QueueType) (*Obstacle, error) {
	once := func() (*Obstacle, error) {
		p, err := newProbe(ctx, s)
		if err != nil {
			return nil, err
		}
		defer func() { s.postpone(p.close()) }()
		found, err := run(p, t)
		if _, lost := errors.AsType[*client.LostError](err); lost {
			err = &Lost{p.lastRequest(), err}
		}
		return found, err
	}
	first, firstErr := once()
	wrong, isMishap := errors.AsType[mishap](firstErr)
	if first == nil && !isMishap {
		if errors.Is(firstErr, errUnconfirmed) {
			s.note("%v", firstErr)
		}
		return nil, firstErr
	}
	second, err := once()
	again, isMishapAgain := errors.AsType[mishap](err)
	switch {
	case isMishap && isMishapAgain:
		// What repeats is for the cases to report, where a known-failures file can list it.
		s.note("in the survey of the broker, %s; a second try went wrong too", wrong)
	case isMishap && err == nil:
		s.problem(wrong + "; it did not happen again")
	case isMishap:
		s.problem(wrong)
	case isMishapAgain:
		s.problem(again)
	case first != nil && second != nil:
		return second, nil
	case err == nil && first.certainLoss:
		s.problem(mishap("once, and not again, " + first.Effect))
	case err == nil:
		s.note("once, and not again, %s", first.Effect)
	}
	return nil, err
}

// problem fails the run. Its cases may never see the mishap, and would pass a broker that has been seen to fail.
func (s *Survey) problem(wrong mishap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line := "in the survey of the broker, " + string(wrong); !slices.Contains(s.problems, line) {
		s.problems = append(s.problems, line)
	}
}

type trial struct {
	run       experiment
	queueType *topology.QueueType
	found     *Obstacle
	err       error
}

// LookForPolicies publishes a few messages to see what becomes of them. If it is not called, the first failure does it.
// Its error is an [Alarm] or a [*Lost].
func (s *Survey) LookForPolicies(ctx context.Context) error {
	s.looking.Lock()
	defer s.looking.Unlock()
	return s.lookForPolicies(ctx)
}

func (s *Survey) lookForPolicies(ctx context.Context) error {
	s.looked = true
	var trials []*trial
	for _, t := range topology.QueueTypes {
		if t != topology.Classic && !s.configurable {
			continue
		}
		s.covered[t] = &coverage{messages: firstMessages, bytes: firstMessages * firstSize, watched: firstWatch}
		experiments := []experiment{s.watching(firstWatch), filling(firstMessages, firstSize, 0)}
		if s.configurable {
			experiments = append(experiments, findOverflow, findDeadLettering)
		}
		for _, run := range experiments {
			trials = append(trials, &trial{run: run, queueType: t})
		}
	}
	if s.configurable {
		trials = append(trials, &trial{run: s.findDeliveryLimit, queueType: topology.Quorum},
			&trial{run: findAlternateExchange, queueType: topology.Classic}, &trial{run: s.findGlobalPrefetch, queueType: topology.Classic})
	}
	var group errgroup.Group
	for _, t := range trials {
		group.Go(func() error {
			t.found, t.err = s.try(ctx, t.run, t.queueType)
			return nil
		})
	}
	_ = group.Wait()
	s.removePostponed()
	var fatal error
	for _, t := range trials {
		if AtLimit(t.err) {
			t.found, t.err = s.try(ctx, t.run, t.queueType)
		}
		_, alarmed := errors.AsType[Alarm](t.err)
		if _, lost := errors.AsType[*Lost](t.err); alarmed || lost {
			fatal = t.err
		}
		s.add(t.found)
	}
	return fatal
}

func (s *Survey) add(found *Obstacle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found != nil && !slices.ContainsFunc(s.obstacles, func(o *Obstacle) bool {
		return o.overshadows && (o.queueType == found.queueType || found.queueType == nil && o.queueType == topology.Classic)
	}) {
		s.obstacles = append(s.obstacles, found)
	}
}

// lookFurther looks for the policies that would show in a session like one that failed.
func (s *Survey) lookFurther(ctx context.Context, u *usage) {
	s.looking.Lock()
	defer s.looking.Unlock()
	if !s.configurable || len(u.queues) == 0 {
		return
	}
	if !s.looked {
		_ = s.lookForPolicies(ctx)
	}
	for _, t := range topology.QueueTypes {
		known := s.covered[t]
		if u.queues[t] == nil || s.touching(u) != nil {
			continue
		}
		if min(u.messages, mostMessages) > known.messages || min(u.bytes, mostBytes) > known.bytes {
			keptBefore := known.bytes
			known.messages, known.bytes = min(max(2*u.messages, 4*firstMessages, known.messages), mostMessages), min(max(2*u.bytes, known.bytes), mostBytes)
			found, _ := s.try(ctx, filling(known.messages, known.bytes/known.messages+1, keptBefore), t)
			s.add(found)
		}
		if span := min(u.idle(), longestWatch); span > known.watched && s.touching(u) == nil && !s.canaryLives(ctx, known, span) {
			known.watched = span
			found, _ := s.try(ctx, s.watching(span), t)
			s.add(found)
		}
	}
}

// plant keeps a queue with a message in it, out of the reach of the probe's clean-up.
func (s *Survey) plant(p *probe, t *topology.QueueType, queue string) {
	if known := s.covered[t]; known.planted.IsZero() {
		known.canary, known.planted = queue, time.Now()
		p.keep(queue)
	}
}

// canaryLives reports whether the canary shows that a message and its queue last so long.
func (s *Survey) canaryLives(ctx context.Context, known *coverage, span time.Duration) bool {
	age := time.Since(known.planted)
	if known.canary == "" || age < span {
		return false
	}
	p, err := newProbe(ctx, s)
	if err != nil {
		return false
	}
	defer p.close()
	if count, _ := p.count(known.canary); count == 0 {
		return false
	}
	known.watched = age
	return true
}

// MakeRoom deletes the queues that the survey keeps, for a broker that is short of them.
func (s *Survey) MakeRoom() {
	s.looking.Lock()
	defer s.looking.Unlock()
	for _, t := range topology.QueueTypes {
		if known := s.covered[t]; known != nil && known.canary != "" {
			s.remove([]string{known.canary}, nil)
			known.canary = ""
		}
	}
}
