package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/text"
)

// The limits on a results file.
const (
	MaxFileSize = 256 << 20
	MaxShards   = 10_000
	// maxObjects bounds memory: an empty object is three bytes in a file and hundreds once read.
	maxObjects = 3_000_000
)

// Read reads a results file.
func Read(path string) (*Run, error) {
	data, err := text.ReadFile(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	run, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

// Parse reads the content of a results file. Its texts come back inert. Unknown fields are ignored.
func Parse(data []byte) (*Run, error) {
	if bytes.Count(data, []byte("{")) > maxObjects {
		return nil, fmt.Errorf("it holds more than the limit of %d objects", maxObjects)
	}
	// A later version may have changed the other fields' types, and should be refused as such.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, notResults(data, err)
	}
	if head.Version > Version {
		return nil, fmt.Errorf("it has version %d, and this conform reads version %d; upgrade conform", head.Version, Version)
	}
	run := new(Run)
	if err := json.Unmarshal(data, run); err != nil {
		return nil, notResults(data, err)
	}
	run = Inert(run)
	if err := validate(run); err != nil {
		return nil, err
	}
	return run, nil
}

func notResults(data []byte, err error) error {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, err = mismatch.Offset, fmt.Errorf("%q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	} else {
		return fmt.Errorf("not a results file: %w", err)
	}
	line := 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n"))
	return fmt.Errorf("not a results file: line %d: %w", line, err)
}

func validate(run *Run) error {
	if run.Version != Version || run.Results == nil {
		return errors.New(`not a results file: it needs "version": 1 and "results"`)
	}
	if s := run.Shard; s != (Shard{}) && (s.Index < 1 || s.Index > s.Count || s.Count > MaxShards) {
		return fmt.Errorf("%v is not a shard", s)
	}
	seen := map[string]bool{}
	for i, r := range run.Results {
		switch {
		case r.ID == "":
			return fmt.Errorf("result %d has no id", i+1)
		case seen[r.ID]:
			return fmt.Errorf("%s has two results", r.ID)
		case !slices.Contains(Statuses(), r.Status):
			return fmt.Errorf("%s has the unknown status %q", r.ID, r.Status)
		case r.Inconclusive < 0 || r.Cases < r.Inconclusive || r.Frames < 0:
			return fmt.Errorf("%s has impossible counts", r.ID)
		}
		seen[r.ID] = true
		completeFromStatus(&run.Results[i])
	}
	return nil
}

// completeFromStatus fills in the optional fields that a status implies, so that [Settle] arrives at it again.
func completeFromStatus(r *Result) {
	if r.Status != Skipped {
		r.Cases = max(r.Cases, 1)
	}
	if r.Status == Inconclusive && r.Inconclusive == 0 {
		r.Inconclusive = r.Cases
	}
	if (r.Status == Failed || r.Status == Known) && len(r.Failures) == 0 {
		r.Failures = []Failure{{Check: "unnamed"}}
	}
	for i := range r.Failures {
		r.Failures[i].Known = r.Failures[i].Known || r.Status == Known
	}
}
