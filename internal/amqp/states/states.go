// Package states names what a scenario can make the reference broker do, so that a search can look for more of it and
// a report can say what a run left out.
//
// A situation is a [Rule] that fired, with the type of the queue or exchange in which it did. A state is a situation
// alone, or with one [Condition] that held: a feature in play, or what came just before.
package states

import (
	"slices"

	"github.com/conform/conform/internal/amqp/topology"
)

// Subject is a type of queue or exchange. The zero value is none.
type Subject uint8

var subjects = [...]string{"", topology.Classic.Name, topology.Quorum.Name, topology.Direct, topology.Fanout, topology.Topic, topology.Headers}

// SubjectNamed returns none for a type that a plugin adds.
func SubjectNamed(name string) Subject { return Subject(max(slices.Index(subjects[:], name), 0)) }

// Situation is a rule and its subject.
type Situation uint16

// Situations counts them.
const Situations = Situation(Rules) * Situation(len(subjects))

// In returns the situation of the rule firing in a subject.
func (r Rule) In(subject Subject) Situation {
	return Situation(r)*Situation(len(subjects)) + Situation(subject)
}

// String gives a name such as expired/quorum.
func (s Situation) String() string {
	rule, subject := Rule(int(s)/len(subjects)).String(), subjects[int(s)%len(subjects)]
	if subject == "" {
		return rule
	}
	return rule + "/" + subject
}

// Event is one firing of a rule.
type Event struct {
	Conditions Conditions
	Situation  Situation
	// Detail tells apart what has too many values for conditions, such as sizes. It guides the search, and is not reported.
	Detail uint32
}

// Trace is the events of one run, in order. A nil trace stays empty.
type Trace struct{ Events []Event }

// Len counts the events.
func (t *Trace) Len() int {
	if t == nil {
		return 0
	}
	return len(t.Events)
}

// Cut keeps only the first events.
func (t *Trace) Cut(length int) {
	if t != nil {
		t.Events = t.Events[:length]
	}
}
