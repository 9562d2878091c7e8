package reports

import "github.com/conform/conform/internal/run/result"

// Run is the content of a results file. Its fields, and those of the types below, are those of the file.
type Run = result.Run

// The parts of a [Run].
type (
	// Target is the broker or client that was judged.
	Target = result.Target
	// Options are the choices that decide which cases a run has.
	Options = result.Options
	// Shard is one part of a run, counted from 1.
	Shard = result.Shard
	// Digest is a sum of hashes of what was sent and received.
	Digest = result.Digest
	// Result is the verdict on a fixed case, or on all cases of a family of generated scenarios.
	Result = result.Result
	// Status is the verdict of a [Result].
	Status = result.Status
	// Failure is the first case that broke one check.
	Failure = result.Failure
	// Cause is a group of failures that one defect probably explains, and Severity the harm that it does.
	Cause    = result.Cause
	Severity = result.Severity
	// Observation is what a [Failure] showed, from which its [Cause] follows.
	Observation = result.Observation
	// Defect is a known defect of the broker's release.
	Defect = result.Defect
	// Figure is one measurement.
	Figure = result.Figure
	// Timeline is what happened in one case.
	Timeline = result.Timeline
	// Event is one row of a [Timeline].
	Event = result.Event
	// Depth is how many messages a queue held at an [Event].
	Depth = result.Depth
)

// The values of [Status].
const (
	Passed       = result.Passed
	Failed       = result.Failed
	Known        = result.Known
	Skipped      = result.Skipped
	Inconclusive = result.Inconclusive
)
