package tap

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/profile"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/text"
	"github.com/conform/conform/internal/topology"
	"github.com/conform/conform/internal/wire"
)

const fullNote = "the capture reached its limit, so it holds only the start of the traffic"

// Script is a capture as the steps of a scenario: what the clients sent, and what the broker answered as expectations.
type Script struct {
	// Product, Version and Profile describe the broker.
	Product, Version string
	Profile          profile.Profile
	// Notes say what a replay will lack, each in one line that is safe in a terminal.
	Notes []string

	existing topology.Topology
	entries  []*entry
}

// entry is a step, with the reply that it waits for if it is a request.
type entry struct {
	step  scenario.Step
	reply *scenario.Expect
	lane  lane
	// serial is the entry's place in the capture.
	serial int
	// seen is when the command passed the proxy, and done when the broker showed that it had handled it, or zero.
	seen, done time.Duration
	// notFound marks a request that the broker refused with 404, and dropped an entry that is no longer a step.
	notFound, dropped bool
}

// lane is a channel, in which the broker keeps the order of commands. Channel 0 is part of all its connection's lanes.
type lane struct {
	conn    int
	channel uint16
}

func (l lane) overlaps(other lane) bool {
	return l.conn == other.conn && (l.channel == other.channel || l.channel == 0 || other.channel == 0)
}

func (e *entry) isAction() bool { return e.step.Expect == nil }

// NewScript converts a capture. The definitions are those of the broker before it began, and may be empty.
func NewScript(capture *Capture, definitions topology.Topology) *Script {
	s := &Script{Profile: profile.Default()}
	c := newConverter(s, capture, definitions)
	for _, event := range capture.History.Events {
		c.convert(event)
	}
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return e.dropped })
	for i, e := range s.entries {
		e.serial = i
	}
	s.addExisting(existingIn(definitions, c.vhost))
	if c.strangers > 0 {
		s.note("%d delivered messages were not published through the proxy, so the actor %q publishes them", c.strangers, strangersActor)
	}
	if capture.Labelled > 0 {
		s.note("%d bodies were too large to keep, so labels of the same size stand in for them", capture.Labelled)
	}
	if capture.Full {
		s.note(fullNote)
	}
	return s
}

func (s *Script) addExisting(x *existing) {
	const mostNamed = 20
	u := usageOf(s.entries)
	s.existing = x.reachedBy(u)
	var missing []string
	for _, n := range u.required {
		if !x.has(n) {
			missing = append(missing, n.String())
		}
	}
	if len(missing) > mostNamed {
		missing = append(missing[:mostNamed], fmt.Sprintf("%d more", len(missing)-mostNamed))
	}
	if len(missing) > 0 {
		s.note("missing, since the clients used but never declared them: %s; capture with --definitions, or add them under existing",
			strings.Join(missing, ", "))
	}
}

func (s *Script) note(format string, args ...any) {
	const mostNotes = 50
	if note := text.Line(fmt.Sprintf(format, args...)); len(s.Notes) < mostNotes && !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

func (s *Script) describeBroker(properties wire.Table) {
	s.Product, _ = wire.Lookup[string](properties, "product")
	s.Version, _ = wire.Lookup[string](properties, "version")
	// The reference broker names its own.
	named, _ := wire.Lookup[string](properties, "profile")
	var err error
	if s.Profile, err = profile.Named(named); err != nil {
		s.Profile = remote.NearestProfile(s.Product, s.Version)
	}
}

// Empty reports whether no client got as far as opening a connection.
func (s *Script) Empty() bool { return len(s.entries) == 0 }

// Scenario returns the script as it stands.
func (s *Script) Scenario() *scenario.Scenario {
	result, _ := s.scenarioOf(s.schedule())
	return result
}

// File returns the script as a scenario file. It drops steps from the end if there would be too many to read again.
func (s *Script) File() ([]byte, error) {
	for {
		data, err := file.Marshal(s.Scenario())
		if err != nil || len(data) <= file.MaxSize {
			return data, err
		}
		if s.entries = s.entries[:len(s.entries)/2]; s.Empty() {
			return nil, errors.New("the definitions that the capture needs are too large for a scenario file")
		}
		s.note(fullNote)
	}
}

// slot is an entry and, if it is an action, the time at which it is taken.
type slot struct {
	*entry
	at time.Duration
}

func (s *Script) schedule() []slot {
	slots := make([]slot, len(s.entries))
	for i, e := range s.entries {
		slots[i] = slot{e, e.step.At}
	}
	return slots
}

// scenarioOf also returns, for each step, the index of its slot.
func (s *Script) scenarioOf(slots []slot) (*scenario.Scenario, []int) {
	steps, origins := make([]scenario.Step, 0, len(slots)+len(slots)/4), make([]int, 0, len(slots))
	for i, slot := range slots {
		step := slot.step
		step.At = slot.at
		steps, origins = append(steps, step), append(origins, i)
		if slot.reply != nil {
			steps, origins = append(steps, scenario.Step{Expect: slot.reply, By: step.By, Channel: step.Channel}), append(origins, i)
		}
	}
	about := text.Line(strings.TrimSpace("Captured from "+s.Product+" "+s.Version)) + "."
	for _, note := range s.Notes {
		about += "\nNote: " + note + "."
	}
	return &scenario.Scenario{Version: scenario.Version, About: about, Profile: s.Profile.Name, Existing: s.existing, Steps: steps}, origins
}
