package simnet_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/simnet"
)

var _ = Describe("the clock", func() {
	It("jumps to each event, and to the limit when none is due", func() {
		n := simnet.New(1)
		n.AfterFunc(time.Hour, func() {})
		Expect(n.Step(time.Minute)).To(BeFalse())
		Expect(n.Now()).To(Equal(time.Minute))
		Expect(n.Step(2 * time.Hour)).To(BeTrue())
		Expect(n.Now()).To(Equal(time.Hour))
		Expect(n.Step(0)).To(BeFalse())
		Expect(n.Now()).To(Equal(time.Hour), "it never moves back")
	})

	It("does not wrap the longest delay into the past", func() {
		n := simnet.New(1)
		n.Step(time.Second)
		n.AfterFunc(math.MaxInt64, func() {})
		Expect(n.Step(time.Hour)).To(BeFalse())
	})

	It("is idle while only timers wait", func() {
		n := simnet.New(1)
		client, _ := connect(n, "link", simnet.Shape{Latency: ms})
		n.AfterFunc(time.Hour, func() {})
		client.say("a")
		Expect(n.Idle()).To(BeFalse())
		runUntil(n, ms)
		Expect(n.Idle()).To(BeTrue())
	})

	It("fires timers by time, then in the order set, however they are reset and stopped", func() {
		type setting struct {
			Timer int
			After time.Duration // negative stops the timer
		}
		settings := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) setting {
			return setting{rapid.IntRange(0, 39).Draw(t, "timer"), time.Duration(rapid.IntRange(-3, 9).Draw(t, "after"))}
		}), 40, 200)
		for seed := range 100 {
			n := simnet.New(1)
			var timers []*simnet.Timer
			var got, want []setting
			for i := range 40 {
				timers = append(timers, n.AfterFunc(time.Hour, func() { got = append(got, setting{i, n.Now()}) }))
			}
			for _, s := range settings.Example(seed) {
				want = slices.DeleteFunc(want, func(old setting) bool { return old.Timer == s.Timer })
				if s.After < 0 {
					timers[s.Timer].Stop()
					continue
				}
				timers[s.Timer].Reset(s.After)
				want = append(want, s)
			}
			slices.SortStableFunc(want, func(a, b setting) int { return cmp.Compare(a.After, b.After) })
			runUntil(n, time.Second)
			Expect(got).To(Equal(want), "seed %d", seed)
		}
	})
})
