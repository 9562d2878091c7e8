package tap

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/text"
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

// NewScript converts a capture. The definitions are those of the broker before it began, and may be empty.
func NewScript(capture *Capture, definitions topology.Topology) *Script {
	s := &Script{Profile: profile.Default()}
	c := newConverter(s, capture, definitions)
	for _, event := range capture.History.Events {
		c.convert(event)
	}
	c.backdateStrangers()
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return e.dropped })
	for i, e := range s.entries {
		e.serial = i
	}
	s.addExisting(existingIn(definitions, c.vhost))
	if c.origins.strangers > 0 {
		s.note("%d delivered messages were not published through the proxy, so the actor %q publishes them", c.origins.strangers, strangersActor)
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
	s.enablePlugins()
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

// enablePlugins enables those whose exchanges the captured broker had, or agreed to declare.
func (s *Script) enablePlugins() {
	var types []string
	for _, x := range s.existing.Exchanges {
		types = append(types, x.Type)
	}
	for _, e := range s.entries {
		if x := e.step.DeclareExchange; x != nil && !e.refused {
			inner, _ := wire.Lookup[string](x.Args, "x-delayed-type")
			types = append(types, x.Type, inner)
		}
	}
	s.existing.Plugins = slices.DeleteFunc(slices.Clone(topology.PluginTypes), func(plugin string) bool { return !slices.Contains(types, plugin) })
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
		s.Profile = profile.ForBroker(s.Product, s.Version)
	}
}

// Empty reports whether no client got as far as opening a connection.
func (s *Script) Empty() bool { return len(s.entries) == 0 }

// Scenario returns the script as it stands.
func (s *Script) Scenario() *scenario.Scenario {
	var steps []scenario.Step
	for _, e := range s.entries {
		if steps = append(steps, e.step); e.reply != nil {
			steps = append(steps, scenario.Step{Expect: e.reply, By: e.step.By, Channel: e.step.Channel})
		}
	}
	about := text.Line(strings.TrimSpace("Captured from "+s.Product+" "+s.Version)) + "."
	for _, note := range s.Notes {
		about += "\nNote: " + note + "."
	}
	return &scenario.Scenario{Version: scenario.Version, About: about, Profile: s.Profile.Name, Existing: s.existing, Steps: steps}
}

// File returns the script as a scenario file. It drops steps from the end if there would be too many to read again.
func (s *Script) File() ([]byte, error) {
	for {
		data, err := marshalInParts(s.Scenario())
		if err != nil || len(data) <= file.MaxSize {
			return data, err
		}
		if s.entries = s.entries[:len(s.entries)/2]; s.Empty() {
			return nil, errors.New("the definitions that the capture needs are too large for a scenario file")
		}
		s.note(fullNote)
	}
}

// marshalInParts bounds the memory of the YAML encoder, which takes a hundred times the size of what it writes.
func marshalInParts(whole *scenario.Scenario) (data []byte, err error) {
	const stepsPerPart = 200
	part := *whole
	for steps := range slices.Chunk(whole.Steps, stepsPerPart) {
		part.Steps = steps
		encoded, err := file.Marshal(&part)
		if err != nil {
			return nil, err
		}
		if data != nil {
			_, encoded, _ = bytes.Cut(encoded, []byte("\nsteps:\n"))
		}
		data, part = append(data, encoded...), scenario.Scenario{Version: whole.Version}
	}
	return data, nil
}
