// Package scenario is the data model of scenarios: generated, hand-written and
// captured ones, and those of the client gate.
//
// An actor is one client connection, named by the steps that it performs. Its
// connection and channels open on first use and again after they closed, and
// steps refer to deliveries by position, so any subsequence of a scenario is a
// scenario too. The zero value of every field is its default and its simplest
// value, which is what the shrinker relies on.
//
// Names are written without the prefix that a run puts before them.
package scenario

import (
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/fault"
)

// Version is the version of the scenario format.
const Version = 1

// Mode says how steps are paced and what judges them.
type Mode string

const (
	// Script runs the steps in order and judges them by their expectations. It is the default.
	Script Mode = "script"
	// Lockstep lets the broker come to rest after each step, and compares it with the reference broker.
	Lockstep Mode = "lockstep"
	// Storm runs each actor's steps without regard to the others. A step that
	// names no actor is a barrier: it runs after all steps above it and before all below.
	Storm Mode = "storm"
)

// Scenario is a program for the clients of one broker.
type Scenario struct {
	Version int    `yaml:"version" shrink:"-"`
	About   string `yaml:"about,omitempty" shrink:"-"`
	Profile string `yaml:"profile,omitempty" shrink:"-"`
	Mode    Mode   `yaml:"mode,omitempty" shrink:"-"`
	// Config holds settings of the broker, under their keys in rabbitmq.conf.
	Config wire.Table `yaml:"config,omitempty" shrink:"-"`
	// Level is "spec" or "documented" when only the rules of that level apply.
	Level feature.Level `yaml:"level,omitempty" shrink:"-"`
	// Without names features that the broker is not expected to have.
	Without []string `yaml:"without,omitempty" shrink:"-"`
	// Seed drives the simulated network and the reference broker's latitude.
	Seed uint64 `yaml:"seed,omitempty" shrink:"-"`
	// Latitude lets the reference broker make each choice that RabbitMQ leaves open from the seed.
	Latitude bool `yaml:"latitude,omitempty"`
	// DiskSync is how long the reference broker's disk takes to make a write safe.
	DiskSync time.Duration     `yaml:"disk-sync,omitempty"`
	Network  target.Network    `yaml:"network,omitempty"`
	Existing topology.Topology `yaml:"existing,omitempty"`
	Faults   []fault.Spec      `yaml:"faults,omitempty"`
	Gate     *Gate             `yaml:"gate,omitempty"`
	Steps    []Step            `yaml:"steps"`
	// ClientSteps take the place of Steps, also in a file, where a client library is under test.
	ClientSteps []ClientStep `yaml:"-"`
}

// Pacing returns the mode with its default filled in.
func (s *Scenario) Pacing() Mode {
	if s.Mode == "" {
		return Script
	}
	return s.Mode
}

// NeedsDriver reports whether the steps are calls to a client library.
func (s *Scenario) NeedsDriver() bool {
	return s.Gate != nil || len(s.ClientSteps) > 0
}

// Controls returns what the steps do to the broker from outside.
func (s *Scenario) Controls() (controls target.Controls) {
	for i := range s.Steps {
		switch step := &s.Steps[i]; {
		case step.Crash != nil:
			controls |= target.CanCrash
		case step.Restart != nil:
			controls |= target.CanRestart
		case step.RaiseAlarm != nil || step.ClearAlarm != nil:
			controls |= target.CanAlarm
		}
	}
	return controls
}

// ChangesPolicies reports whether some step sets or clears one.
func (s *Scenario) ChangesPolicies() bool { return s.Has((*Step).ChangesPolicy) }

// Has reports whether some step matches.
func (s *Scenario) Has(match func(*Step) bool) bool {
	for i := range s.Steps {
		if match(&s.Steps[i]) {
			return true
		}
	}
	return false
}
