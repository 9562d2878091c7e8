package reports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

// sample is a run with one result of each status. Its failure's timeline has so many frames before the offence.
func sample(frames int) *reports.Run {
	timeline := &result.Timeline{Lanes: []string{"producer", "consumer"}, Events: []result.Event{
		{Kind: "sent", Lane: 1, Text: "ch0 connection.open"},
		{Kind: "step", Step: 1, Text: "publish"},
	}}
	for i := range frames {
		at := time.Duration(i) * time.Microsecond
		timeline.Events = append(timeline.Events,
			result.Event{At: at, Kind: "sent", Lane: 1, Step: 1, Text: fmt.Sprintf(`ch1 basic.publish body="m%d"`, i+1)},
			result.Event{At: at, Kind: "depth", Depth: &result.Depth{Queue: "work", Ready: i + 1}})
	}
	timeline.Events = append(timeline.Events,
		result.Event{At: time.Second, Kind: "fault", Text: "hold confirms"},
		result.Event{At: time.Second, Kind: "inside", Text: "m1 expired in work"},
		result.Event{At: 2 * time.Second, Kind: "received", Lane: 2, Step: 2, Text: `ch1 basic.deliver body="m1"`, Offending: true})
	run := &reports.Run{Command: "run", Seed: 1<<64 - 1, Target: result.Target{Product: "MockMQ", Version: "1.0", Profile: "rabbitmq-4.2", Flags: "--url amqp://mq"}}
	run.Results = []result.Result{
		{ID: "queue/purge", Rule: "A purge counts ready messages.", Cases: 1},
		{ID: "queue/quorum", Reason: "the run is without quorum"},
		{ID: "queue/slow", Cases: 1, Inconclusive: 1, Reason: "the machine stalled"},
		{ID: "tx/rollback", Cases: 1, Failures: []result.Failure{{Check: "requeues", Known: true, Excuse: "reported upstream"}}},
		{ID: "scenario/ttl", Rule: "Nothing is delivered late.", Family: true, Cases: 200, Failures: []result.Failure{{
			Check: "never-delivered-late", Message: "m1 came after its deadline", Case: 17, Count: 3, Want: "nothing", Got: "ch1 basic.deliver",
			Steps: []string{"publish: {body: m1}", "consume: {queue: work}"}, ShrunkFrom: 40, Scenario: "version: 1\n",
			Rerun: "conform run scenario/ttl --case 17", Timeline: timeline,
		}}},
	}
	result.Settle(run)
	return run
}

// hostile is text that would act if any format let it: markup, escapes, control characters and invalid UTF-8.
const hostile = "</script><img src=x onerror=\"window.attacked=1\"><!--]]>&amp; ``` `x` | [a](http://x.test) @all \x1b[2J\x00\x07\r\n# h\u202e\xff"

// hostileRun has that text in every field that a peer, a user or a results file can reach.
func hostileRun() *reports.Run {
	timeline := &result.Timeline{Lanes: []string{hostile}, Events: []result.Event{
		{Kind: "received", Lane: 1, Text: hostile, Depth: &result.Depth{Queue: hostile, Ready: 1}, Offending: true},
		{Kind: hostile, Lane: 99, At: -1},
	}}
	failure := result.Failure{
		Check: hostile, Message: hostile, File: "../../escape", Sent: hostile, Want: hostile, Got: hostile,
		Steps: []string{hostile}, Rerun: hostile, Scenario: "</script>", Timeline: timeline,
	}
	run := &reports.Run{
		Conform: hostile, Command: hostile, Stopped: hostile, Problems: []string{hostile}, Notes: []string{hostile},
		Target: result.Target{Product: hostile, Version: hostile, Profile: hostile, Address: hostile, Flags: hostile},
		Results: []result.Result{
			{
				ID: "../" + hostile, Rule: hostile, Source: hostile, Level: hostile, Cases: 1, Marks: map[string]int{hostile: 1},
				Explanations: []string{hostile}, Figures: []result.Figure{{Name: hostile, Value: hostile}}, Failures: []result.Failure{failure}, Warnings: []result.Failure{failure},
			},
			{ID: hostile, Reason: hostile},
		},
	}
	result.Settle(run)
	return run
}

func write(runs ...*reports.Run) (dir string) {
	GinkgoHelper()
	dir = filepath.Join(GinkgoT().TempDir(), "my out")
	Expect(reports.Write(dir, runs...)).To(Succeed())
	return dir
}

func read(dir, name string) string {
	GinkgoHelper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	Expect(err).NotTo(HaveOccurred())
	return string(content)
}
