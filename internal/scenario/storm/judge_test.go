package storm_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/scenarios"
)

// benchmarkJudge measures the properties alone, on the histories of the scenarios.
func benchmarkJudge(b *testing.B, scenarios ...*scenario.Scenario) {
	var runs []property.Run
	events := 0
	for _, s := range scenarios {
		result := execute.Run(context.Background(), simulated.New(simulated.Options{Profile: everything.Profile}), s, execute.Options{})
		if result.Err != nil || result.Failure != nil {
			b.Fatal(result.Err, result.Failure)
		}
		events += len(result.History.Events)
		runs = append(runs, property.Run{Events: result.History.Events, Profile: everything.Profile, Level: everything.Level, Virtual: true})
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if violations := property.Judge(runs[i%len(runs)]).Violations; len(violations) > 0 {
			b.Fatal(violations)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(events/len(runs)), "ns/event")
}

func BenchmarkJudge(b *testing.B) {
	for _, f := range families {
		b.Run(f.name, func(b *testing.B) {
			var cases []*scenario.Scenario
			for i := range 50 {
				cases = append(cases, draw(everything, scenario.Lockstep, f.lockstep, 2*i), draw(everything, scenario.Lockstep, f.lockstep, 2*i+1))
				cases = append(cases, draw(everything, scenario.Storm, f.storm, i))
			}
			benchmarkJudge(b, cases...)
		})
	}
}

// BenchmarkJudgeLong shows that the time for one event does not grow with the length of the scenario.
func BenchmarkJudgeLong(b *testing.B) {
	args := wire.NewTable("x-message-ttl", 50, "x-max-length", 30, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")
	round := []scenario.Step{
		{Publish: &scenario.Publish{Key: "work"}, Repeat: 4},
		{Qos: &scenario.Qos{Prefetch: 2}},
		{Consume: &scenario.Consume{Queue: "work"}},
		{Nack: &scenario.Settle{Requeue: true}},
		{Reject: &scenario.Settle{}},
		{Ack: &scenario.Settle{}},
		{CloseChannel: &scenario.Plain{}},
		{DeclareQueue: &scenario.DeclareQueue{Queue: "work", Passive: true}},
		{Get: &scenario.Get{Queue: "dead", NoAck: true}},
		{Wait: new(4 * time.Millisecond)},
	}
	for _, steps := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(steps, "-steps"), func(b *testing.B) {
			s := &scenario.Scenario{Version: scenario.Version, Mode: scenario.Lockstep, Steps: []scenario.Step{
				{DeclareQueue: &scenario.DeclareQueue{Queue: "dead"}}, {DeclareQueue: &scenario.DeclareQueue{Queue: "work", Args: args}},
			}}
			for len(s.Steps) < steps {
				s.Steps = append(s.Steps, round...)
			}
			benchmarkJudge(b, s)
		})
	}
}

var _ = Describe("the properties", func() {
	for _, name := range scenarios.Experiments() {
		It("hold on the hand-written experiment "+name, func() {
			content, err := scenarios.Experiment(name)
			Expect(err).NotTo(HaveOccurred())
			s, err := file.Parse(name, content)
			Expect(err).NotTo(HaveOccurred())
			judge(everything, s)
		})
	}
})
