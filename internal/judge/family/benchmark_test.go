package family_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/testkit"
)

// timeCases runs a family's first cases on one goroutine, and gives cases and frames per second.
func timeCases(b *testing.B, c check.Check, env check.Env, cases int) (caseRate, frameRate float64) {
	start, frames := time.Now(), 0
	for index := range cases {
		env.Index, env.Seed = index, runner.CaseSeed(1, c.ID, index)
		outcome := c.Run(context.Background(), env)
		if frames += outcome.Frames; env.Target.Info().VirtualClock && len(outcome.Failures) > 0 {
			b.Fatalf("case %d: %s", index, outcome.Failures[0].Message)
		}
	}
	seconds := time.Since(start).Seconds()
	return float64(cases) / seconds, float64(frames) / seconds
}

// BenchmarkSimulated counts generating, running and judging a case.
func BenchmarkSimulated(b *testing.B) {
	for _, c := range family.Checks() {
		b.Run(strings.TrimPrefix(c.ID, "scenario/"), func(b *testing.B) {
			b.ReportAllocs()
			caseRate, frameRate := timeCases(b, c, testkit.Env(testkit.Reference), b.N)
			b.ReportMetric(caseRate, "cases/s")
			b.ReportMetric(frameRate, "frames/s")
		})
	}
}

// equipped is the reference broker with only the controls of a real one, so that the two get the same cases.
type equipped struct {
	target.Target
	like target.Info
}

func (e equipped) Info() target.Info {
	info := e.Target.Info()
	info.Controls, info.SetsPolicies = e.like.Controls, e.like.SetsPolicies
	return info
}

// BenchmarkAgainstReal runs the same cases in simulation and on the broker at CONFORM_URL, with one job each. It also
// times the search that chose them.
func BenchmarkAgainstReal(b *testing.B) {
	const cases, simulatedRounds = 60, 20
	url := os.Getenv("CONFORM_URL")
	if url == "" {
		b.Skip("CONFORM_URL names no broker")
	}
	onReal, err := runner.Connect(context.Background(), url, remote.Options{})
	if err != nil {
		b.Fatal(err)
	}
	onReal.RunSeed, onReal.Candidates = 1, family.Candidates
	inSimulation := onReal
	inSimulation.Target = equipped{onReal.Reference, onReal.Target.Info()}
	for i, c := range family.Checks() {
		if runner.SkipReason(c, onReal) != "" {
			continue
		}
		b.Run(strings.TrimPrefix(c.ID, "scenario/"), func(b *testing.B) {
			for b.Loop() {
				// The first round has the search in it, and leaves its cases for the others.
				timeCases(b, c, inSimulation, cases)
				search, start := family.All()[i].Search(onReal), time.Now()
				for range cases {
					search.Extend()
				}
				candidateRate := float64(search.Tried) / time.Since(start).Seconds()
				realRate, _ := timeCases(b, c, onReal, cases)
				var seconds float64
				for range simulatedRounds {
					rate, _ := timeCases(b, c, inSimulation, cases)
					seconds += cases / rate
				}
				simulatedRate := simulatedRounds * cases / seconds
				b.ReportMetric(realRate, "real-cases/s")
				b.ReportMetric(simulatedRate, "simulated-cases/s")
				b.ReportMetric(simulatedRate/realRate, "times")
				b.ReportMetric(candidateRate/realRate, "candidates/real-case")
			}
		})
	}
}

// long returns a scenario that publishes, gives back and acks, while a tenth of its messages pile up unacked.
func long(mode scenario.Mode, steps int) *scenario.Scenario {
	s := &scenario.Scenario{Version: scenario.Version, Mode: mode, Steps: []scenario.Step{
		{DeclareQueue: &scenario.DeclareQueue{Queue: "q"}}, {Confirm: &scenario.Plain{}}, {Consume: &scenario.Consume{Queue: "q"}},
	}}
	for i := 0; len(s.Steps) < steps; i++ {
		s.Steps = append(s.Steps, scenario.Step{Publish: &scenario.Publish{Key: "q", Window: 1}}, scenario.Step{Nack: &scenario.Settle{Requeue: true}})
		if i%10 != 0 {
			s.Steps = append(s.Steps, scenario.Step{Ack: &scenario.Settle{}})
		}
	}
	return s
}

// BenchmarkLongScenario shows that time and memory per step stay flat as a scenario grows.
func BenchmarkLongScenario(b *testing.B) {
	for _, kind := range []struct {
		name string
		mode scenario.Mode
		env  check.Env
	}{
		{"script", scenario.Script, testkit.Env(testkit.Reference)},
		{"storm", scenario.Storm, testkit.Env(testkit.Reference)},
		{"lockstep", scenario.Lockstep, testkit.Env(testkit.Reference)},
		{"compared", scenario.Lockstep, testkit.Env(untouched)},
	} {
		for _, steps := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(kind.name, "/", steps), func(b *testing.B) {
				s := long(kind.mode, steps)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					if outcome := family.Run(context.Background(), kind.env, s); len(outcome.Failures) > 0 || outcome.Inconclusive != "" {
						b.Fatal(outcome.Failures, outcome.Inconclusive)
					}
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steps), "ns/step")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*steps), "B/step")
			})
		}
	}
}

// BenchmarkSearch counts all that a candidate costs: mutating, generating, rehearsing and scoring it.
func BenchmarkSearch(b *testing.B) {
	env := testkit.Env(testkit.Reference)
	for _, f := range family.All() {
		b.Run(strings.TrimPrefix(f.ID, "scenario/"), func(b *testing.B) {
			b.ReportAllocs()
			env.Candidates = family.Candidates
			s := f.Search(env)
			for s.Tried < b.N {
				s.Extend()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(s.Tried), "ns/op")
		})
	}
}
