package attempts

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/run/check"
)

// The same warning is a failure once several cases have shown it within a window of so many cases of their kind. The
// window keeps a long run from adding up accidents.
const (
	several = 3
	window  = 200
)

// memory is what the cases of one run learn from each other. A nil one learns nothing.
type memory struct {
	mutex sync.Mutex
	// settled gives the lowest index of a case that failed in each way every time.
	settled map[topic]int
	// unexcused is the same for the failures that fail the run.
	unexcused map[topic]int
	// warned lists the attempts behind each warning. No two ran at the same time, when one hiccup could have hit both.
	warned map[topic][]occasion
	// scales are where each kind's times start.
	scales map[string]float64
}

type topic struct {
	kind string
	check.Key
}

type occasion struct {
	index        int
	began, ended time.Time
}

type memoryKey struct{}

// Remember returns a context for one run on a real clock. Its cases learn from each other, and watch for stalls.
func Remember(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoryKey{}, &memory{settled: map[topic]int{}, unexcused: map[topic]int{}, warned: map[topic][]occasion{}, scales: map[string]float64{}})
}

type excusesKey struct{}

// WithExcuses returns a context for one case, whose failures do not fail the run if excused says so.
func WithExcuses(ctx context.Context, excused func(check.Failure) bool) context.Context {
	return context.WithValue(ctx, excusesKey{}, excused)
}

func excusesOf(ctx context.Context) func(check.Failure) bool {
	if excused, ok := ctx.Value(excusesKey{}).(func(check.Failure) bool); ok {
		return excused
	}
	return func(check.Failure) bool { return false }
}

func memoryOf(ctx context.Context) *memory {
	m, _ := ctx.Value(memoryKey{}).(*memory)
	return m
}

// with runs f under the lock, unless there is nothing to learn from or for.
func (m *memory) with(kind string, f func()) {
	if m != nil && kind != "" {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		f()
	}
}

func (m *memory) settle(c Case, key check.Key, excused bool) {
	m.with(c.Kind, func() {
		for _, lowest := range []map[topic]int{m.settled, m.table(excused)} {
			if index, known := lowest[topic{c.Kind, key}]; !known || c.Index < index {
				lowest[topic{c.Kind, key}] = c.Index
			}
		}
	})
}

// table holds what can settle a failure. An excused one proves nothing about one that would fail the run.
func (m *memory) table(excused bool) map[topic]int {
	if excused {
		return m.settled
	}
	return m.unexcused
}

func (m *memory) isSettled(c Case, key check.Key, excused bool) (settled bool) {
	m.with(c.Kind, func() {
		index, known := m.table(excused)[topic{c.Kind, key}]
		settled = known && index < c.Index
	})
	return settled
}

// recurs notes a warning, and returns on how many separate occasions nearby cases have given it.
func (m *memory) recurs(c Case, key check.Key, a *Attempt) (occasions int) {
	m.with(c.Kind, func() {
		warned := slices.DeleteFunc(m.warned[topic{c.Kind, key}], func(o occasion) bool { return o.index <= c.Index-window })
		if !slices.ContainsFunc(warned, func(o occasion) bool { return o.began.Before(a.ended) && a.began.Before(o.ended) }) {
			warned = append(warned, occasion{c.Index, a.began, a.ended})
		}
		m.warned[topic{c.Kind, key}], occasions = warned, len(warned)
	})
	return occasions
}

func (m *memory) scale(kind string) int {
	scale := 1
	m.with(kind, func() { scale = max(int(math.Round(m.scales[kind])), 1) })
	return scale
}

// pace makes a kind's times start longer while its cases are too slow for them, and lets them shrink again. Waiting
// costs a busy machine nothing, while a second attempt adds to its load. About one first attempt in 40 stays too slow.
func (m *memory) pace(kind string, tried int, tooSlow bool) {
	const growth, decay, largest = 2, 0.982, 10
	m.with(kind, func() {
		if tooSlow {
			m.scales[kind] = max(m.scales[kind], min(float64(tried)*growth, largest))
		} else {
			m.scales[kind] *= decay
		}
	})
}
