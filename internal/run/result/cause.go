package result

import (
	"slices"
)

// Severity ranks a cause by the harm that it does.
type Severity string

// The severities.
const (
	// Loss is a message that is lost or doubled, and Corruption one that arrives changed.
	Loss       Severity = "loss"
	Corruption Severity = "corruption"
	// Crash is a peer that dies, hangs or drops a connection.
	Crash Severity = "crash"
	// Behaviour is any other wrong outcome, and Detail a right one with a wrong code, type or count in it.
	Behaviour Severity = "behaviour"
	Detail    Severity = "detail"
	// Stale is no fault of the target: the known-failures file lists a case that passes.
	Stale Severity = "stale"
)

// Rank is 0 for the worst severity, and counts up from there.
func (s Severity) Rank() int {
	all := []Severity{Loss, Corruption, Crash, Behaviour, Detail, Stale}
	if rank := slices.Index(all, s); rank >= 0 {
		return rank
	}
	return Behaviour.Rank()
}

// Cause is a group of failures that one defect probably explains.
type Cause struct {
	// ID is unique in a run.
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	// Failures are each an id, a colon and a check. The first is the one to read, with the smallest reproducer.
	Failures []string `json:"failures"`
}

// Observation is what a failure's history showed, reduced to what tells causes apart.
type Observation struct {
	// Symptom names what differed, whichever judge noticed it.
	Symptom  string   `json:"symptom"`
	Severity Severity `json:"severity"`
	// Uses names what the client had asked for by then, such as "x-message-ttl" or "requeue", in order of name.
	Uses []string `json:"uses,omitempty"`
}

// Member is one failure of a cause, and the result that holds it.
type Member struct {
	Result  *Result
	Failure *Failure
}

// Name is how [Cause.Failures] lists it.
func (m Member) Name() string { return m.Result.ID + ":" + m.Failure.Check }

// Members lists every failure of a run.
func Members(run *Run) []Member {
	var members []Member
	for i := range run.Results {
		for j := range run.Results[i].Failures {
			members = append(members, Member{&run.Results[i], &run.Results[i].Failures[j]})
		}
	}
	return members
}

// OpenCause is a cause with those of its failures that are not excused.
type OpenCause struct {
	Cause
	Members []Member
}

// Cases counts the cases that failed. One that broke two checks counts twice.
func (c OpenCause) Cases() (n int) {
	for _, m := range c.Members {
		n += max(m.Failure.Count, 1)
	}
	return n
}

// OpenCauses are those that a report leads with: the target's own, that have a failure which is not excused.
func OpenCauses(run *Run) []OpenCause {
	byName := map[string]Member{}
	for _, m := range Members(run) {
		byName[m.Name()] = m
	}
	var open []OpenCause
	for _, cause := range run.Causes {
		c := OpenCause{Cause: cause}
		for _, name := range cause.Failures {
			if m, found := byName[name]; found && !m.Failure.Known && m.Failure.Check != ListedButPassed {
				c.Members = append(c.Members, m)
			}
		}
		if len(c.Members) > 0 {
			open = append(open, c)
		}
	}
	return open
}

// ListedButPassed is the check that a fixed case breaks by passing while the known-failures file lists it. Where that
// is allowed, it is a warning.
const ListedButPassed = "listed-but-passed"

// Fixed returns the word of the known-failures file on a case that it lists and that passed, and otherwise nil.
func (r *Result) Fixed() *Failure {
	for _, failures := range [][]Failure{r.Failures, r.Warnings} {
		if at := slices.IndexFunc(failures, func(f Failure) bool { return f.Check == ListedButPassed }); at >= 0 {
			return &failures[at]
		}
	}
	return nil
}

// Broken gives the failures that are the target's, which that of a fixed case is not. The result may be nil.
func (r *Result) Broken() []Failure {
	if r == nil || r.Fixed() != nil {
		return nil
	}
	return r.Failures
}
