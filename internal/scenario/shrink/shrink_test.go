package shrink_test

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/scenario/shrink"
)

const noisy = `version: 1
mode: storm
network: {latency: 5ms}
steps:
  - declare-exchange: {exchange: x}
  - {declare-queue: {queue: q, args: {x-overflow: drop-head, x-max-length: 90, x-message-ttl: 500}}, by: a, channel: 3}
  - {qos: {prefetch: 7}, by: b}
  - {publish: {key: q, size: 1000, mandatory: true, priority: 9}, by: a, channel: 3, repeat: 5}
  - get: {queue: q}
  - ack: {}
  - wait: 2s
`

// bug stands for a broker that fails on a large publish to a limited queue with a TTL, from the channel that
// declared it, when gets and acks balance.
func bug(s *scenario.Scenario) bool {
	declare := slices.IndexFunc(s.Steps, func(step scenario.Step) bool { return step.DeclareQueue != nil })
	publish := slices.IndexFunc(s.Steps, func(step scenario.Step) bool { return step.Publish != nil })
	gets := slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Get != nil })
	acks := slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Ack != nil })
	if declare < 0 || publish < 0 || gets != acks {
		return false
	}
	d, p := s.Steps[declare], s.Steps[publish]
	limit, _ := d.DeclareQueue.Args.Int("x-max-length")
	_, hasTTL := d.DeclareQueue.Args.Get("x-message-ttl")
	return limit >= 3 && hasTTL && p.Publish.Key == "q" && p.Publish.Size > 256 && d.By == p.By && d.Channel == p.Channel
}

var _ = Describe("shrinking", func() {
	var original *scenario.Scenario
	var runs int
	minimal := []string{
		"declare-queue: {queue: q, args: {x-max-length: 3, x-message-ttl: 500}}",
		"publish: {key: q, size: 257}",
	}

	BeforeEach(func() {
		var err error
		original, err = file.Parse("noisy", []byte(noisy))
		Expect(err).NotTo(HaveOccurred())
		runs = 0
	})

	reproducer := func(budget int, fails func(*scenario.Scenario) bool) check.Reproducer {
		return shrink.Reproducer(check.Failure{Check: "the-bug"}, original, func(_ context.Context, s *scenario.Scenario) []check.Failure {
			runs++
			if fails(s) {
				return []check.Failure{{Check: "another"}, {Check: "the-bug", Message: "again"}}
			}
			return []check.Failure{{Check: "another"}}
		}, budget)
	}

	It("keeps only what the same check needs, and leaves the original alone", func(ctx context.Context) {
		large := reproducer(1000, bug)
		before := large.Steps()
		failure := large.Shrink(ctx)
		Expect(failure.Message).To(Equal("again"))
		Expect(failure.Reproducer.Steps()).To(Equal(minimal))
		Expect(failure.Reproducer.File()).NotTo(ContainSubstring("latency"))
		Expect(large.Steps()).To(Equal(before))
	})

	It("finds a seed on which a smaller storm fails, and keeps it", func(ctx context.Context) {
		racy := func(s *scenario.Scenario) bool { return bug(s) && (len(s.Steps) == 7 || s.Seed == 2) }
		small := reproducer(1000, racy).Shrink(ctx).Reproducer
		Expect(small.Steps()).To(Equal(minimal))
		Expect(small.File()).To(ContainSubstring("seed: 2"))
	})

	It("shortens a long name wherever it stands", func(ctx context.Context) {
		var err error
		original, err = file.Parse("long", []byte(`{version: 1, steps: [
			{declare-queue: {queue: überaus-lang, args: {x-dead-letter-routing-key: überaus-lang}}}, {publish: {key: überaus-lang}}]}`))
		Expect(err).NotTo(HaveOccurred())
		loops := func(s *scenario.Scenario) bool {
			if len(s.Steps) < 2 {
				return false
			}
			declared := s.Steps[0].DeclareQueue
			return len(declared.Args) == 1 && declared.Args[0].Value == declared.Queue && s.Steps[1].Publish.Key == declared.Queue
		}
		Expect(reproducer(100, loops).Shrink(ctx).Reproducer.Steps()).To(Equal([]string{
			"declare-queue: {queue: n1, args: {x-dead-letter-routing-key: n1}}", "publish: {key: n1}",
		}))
	})

	It("does not let a script's expectation fail for lack of its cause", func(ctx context.Context) {
		original.Mode = scenario.Script
		late := func(_ context.Context, s *scenario.Scenario) []check.Failure {
			if bug(s) {
				return []check.Failure{{Check: "expect", Got: fmt.Sprint(len(s.Steps), " ms late")}}
			}
			return []check.Failure{{Check: "expect", Got: "nothing"}}
		}
		Expect(shrink.Reproducer(late(ctx, original)[0], original, late, 1000).Shrink(ctx).Reproducer.Steps()).To(Equal(minimal))
	})

	It("stops at its budget", func(ctx context.Context) {
		Expect(reproducer(5, bug).Shrink(ctx).Check).To(Equal("the-bug"))
		Expect(runs).To(Equal(5))
	})

	It("trusts no run that was cancelled", func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		Expect(reproducer(1000, func(*scenario.Scenario) bool { cancel(); return true }).Shrink(ctx).Reproducer.Steps()).To(HaveLen(7))
	})
})
