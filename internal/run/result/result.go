// Package result is the one model behind every report, and the format of results.json.
//
// A [Run] is one invocation. It has a [Result] for each id, and that has a [Failure] for each distinct check
// that was broken. Nothing here knows how results arose.
package result

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Version is that of the file format.
const Version = 1

// Run is the results of one invocation, or of its merged shards.
type Run struct {
	Version int `json:"version"`
	// Conform is the version of the tool, and Command its subcommand.
	Conform string `json:"conform,omitempty"`
	Command string `json:"command,omitempty"`
	Seed    uint64 `json:"seed"`
	// Digest is the sum of the digests of the results.
	Digest      Digest    `json:"digest"`
	Target      Target    `json:"target"`
	Options     Options   `json:"options,omitzero"`
	Shard       Shard     `json:"shard,omitzero"`
	Started     time.Time `json:"started,omitzero"`
	WallSeconds float64   `json:"wall_seconds"`
	// Stopped is why the run ended before its work did.
	Stopped string `json:"stopped,omitempty"`
	// Withheld is why some cases got no verdict, which leaves the run without one unless something failed.
	Withheld string `json:"withheld,omitempty"`
	// Problems fail the run though they belong to no result.
	Problems []string `json:"problems,omitempty"`
	// Features are the rows of the scorecard.
	Features []Feature `json:"features,omitempty"`
	// States is set if generated scenarios ran in lockstep.
	States *States `json:"states,omitempty"`
	// Notes do not change the verdict.
	Notes []string `json:"notes,omitempty"`
	// Causes group the failures, worst first. Each failure is in exactly one.
	Causes  []Cause  `json:"causes"`
	Results []Result `json:"results"`
	// Topology is set by conform check.
	Topology *Topology `json:"topology,omitempty"`
}

// Target is what was judged.
type Target struct {
	Product   string `json:"product"`
	Version   string `json:"version"`
	Profile   string `json:"profile"`
	Simulated bool   `json:"simulated"`
	// Client means that the product is a client, which the reference broker examined.
	Client bool `json:"client,omitempty"`
	// Address is a broker's URL without its password.
	Address string `json:"address,omitempty"`
	// Flags are the shell words that name this target in a command.
	Flags string `json:"flags,omitempty"`
}

// Name is the product with its version.
func (t Target) Name() string {
	if t.Simulated {
		return strings.TrimSpace(t.Product + " (simulated)")
	}
	return strings.TrimSpace(t.Product + " " + t.Version)
}

// Options are the choices that decide which cases a run has.
type Options struct {
	Patterns []string `json:"patterns,omitempty"`
	Skip     []string `json:"skip,omitempty"`
	Level    string   `json:"level,omitempty"`
	Without  []string `json:"without,omitempty"`
	Cases    int      `json:"cases,omitempty"`
	Duration string   `json:"duration,omitempty"`
	// Candidates is how many scenarios the search tried for each, if there was one.
	Candidates int `json:"candidates,omitempty"`
}

// Shard is one part of a run, counted from 1. The zero value is the whole.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Status is the verdict on one id.
type Status string

// The statuses.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Known        Status = "known"
	Skipped      Status = "skipped"
	Inconclusive Status = "inconclusive"
)

// Statuses lists every status, most urgent first.
func Statuses() []Status { return []Status{Failed, Inconclusive, Known, Passed, Skipped} }

// Result is the verdict on a fixed case, or on all cases of a family.
type Result struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Reason is why cases were skipped or inconclusive.
	Reason string `json:"reason,omitempty"`
	Level  string `json:"level,omitempty"`
	Rule   string `json:"rule,omitempty"`
	Source string `json:"source,omitempty"`
	Family bool   `json:"family,omitempty"`
	// Feature is the one that a fixed case is about. Lacks is the one that the broker was found to lack, on the result
	// of its probe and on those that were skipped for that.
	Feature string `json:"feature,omitempty"`
	Lacks   string `json:"lacks,omitempty"`
	// Spared is the check that a case would have broken, had it not been kept from bringing the broker down. No file holds it.
	Spared string `json:"-"`
	// Cases counts those that ran, the inconclusive ones included.
	Cases        int `json:"cases"`
	Inconclusive int `json:"inconclusive,omitempty"`
	Frames       int `json:"frames"`
	// WallSeconds and VirtualSeconds are sums over the cases, which may have run side by side.
	WallSeconds    float64 `json:"wall_seconds"`
	VirtualSeconds float64 `json:"virtual_seconds"`
	// Digest is the sum of the cases' trace hashes.
	Digest Digest `json:"digest"`
	// Marks count the cases that reached each state of interest.
	Marks   map[string]int `json:"marks,omitempty"`
	Figures []Figure       `json:"figures,omitempty"`
	// Explanations say why messages were late or vanished.
	Explanations []string  `json:"explanations,omitempty"`
	Failures     []Failure `json:"failures"`
	// Warnings do not change the status.
	Warnings []Failure `json:"warnings,omitempty"`
	// Timeline is that of a single case that did not fail, where one was asked for.
	Timeline *Timeline `json:"timeline,omitempty"`
}

// Figure is one measurement.
type Figure struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Failure is one of the cases that broke one check: the first by [Failure.Precedes].
type Failure struct {
	Check   string `json:"check"`
	Message string `json:"message" text:"block"`
	// File is the scenario file's path within the report's folder.
	File string `json:"file,omitempty"`
	// Case is the index of this case in its family, and Count how many cases broke the check.
	Case  int `json:"case"`
	Count int `json:"count"`
	// Cause is the id of its cause, which follows from Observed.
	Cause    string      `json:"cause,omitempty"`
	Observed Observation `json:"observed,omitzero"`
	// Variants are what the cases that Count counts showed, before any shrinking. No file holds them.
	Variants []Observation `json:"-"`
	// Defect is the known defect of the broker's release that explains it.
	Defect Defect `json:"defect,omitzero"`
	// FormerCheck is an earlier name of Check, which known-failures files still match.
	FormerCheck string `json:"former_check,omitempty"`
	// Once means that other attempts at the case did not show it.
	Once bool `json:"did_not_repeat,omitempty"`
	// Aside means that the difference left the state alone, so that the fixed case went on past it.
	Aside bool `json:"aside,omitempty"`
	// Known means that it is excused, with Excuse as the reason.
	Known  bool     `json:"known,omitempty"`
	Excuse string   `json:"known_reason,omitempty"`
	Sent   string   `json:"sent,omitempty"`
	Want   string   `json:"want,omitempty"`
	Got    string   `json:"got,omitempty"`
	Steps  []string `json:"steps,omitempty"`
	// ShrunkFrom is how many steps there were before shrinking, if more.
	ShrunkFrom int `json:"shrunk_from,omitempty"`
	// Replay is the command that runs File, and Rerun the one that runs the case from its seed.
	Replay string `json:"replay,omitempty"`
	Rerun  string `json:"rerun,omitempty"`
	// Scenario is the content of File, so that the results alone can give the whole report again.
	Scenario string    `json:"scenario,omitempty" text:"raw"`
	Timeline *Timeline `json:"timeline,omitempty"`
}

// Defect names a known defect, and the release that was found to have it.
type Defect struct {
	ID      string `json:"id"`
	Release string `json:"release"`
	Summary string `json:"summary"`
}

// Precedes reports whether f is to be shown rather than another case that broke the same check. So that an excuse hides
// nothing, the unexcused come first, then those that no known defect explains, and then the lowest index.
func (f Failure) Precedes(other Failure) bool {
	switch explained := f.Defect.ID != ""; {
	case f.Known != other.Known:
		return other.Known
	case explained != (other.Defect.ID != ""):
		return !explained
	}
	return f.Case < other.Case
}

// Digest is a sum of hashes, written as 16 hexadecimal digits.
type Digest uint64

func (d Digest) String() string { return fmt.Sprintf("%016x", uint64(d)) }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(digits []byte) error {
	value, err := strconv.ParseUint(string(digits), 16, 64)
	if err != nil {
		return fmt.Errorf("the digest %.40q is not a number of up to 16 hexadecimal digits", digits)
	}
	*d = Digest(value)
	return nil
}
