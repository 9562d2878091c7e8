package scenario

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/target/fault"
)

// Plan is the faults under which to run someone's own test command, which takes the place of a scenario's steps.
type Plan struct {
	Version int    `yaml:"version"`
	About   string `yaml:"about,omitempty"`
	Profile string `yaml:"profile,omitempty"`
	// Env, Listen, Management, Definitions, Config, Plugins and Timeout stand for the flags of those names.
	Env         string        `yaml:"env,omitempty"`
	Listen      string        `yaml:"listen,omitempty"`
	Management  string        `yaml:"management,omitempty"`
	Definitions string        `yaml:"definitions,omitempty"`
	Config      string        `yaml:"config,omitempty"`
	Plugins     []string      `yaml:"plugins,omitempty"`
	Timeout     time.Duration `yaml:"timeout,omitempty"`
	Faults      []fault.Spec  `yaml:"faults"`
}

// Validate returns the first mistake in the plan's faults.
func (p *Plan) Validate() error { return validateFaults(p.Faults) }

func validateFaults(faults []fault.Spec) error {
	for i, spec := range faults {
		if err := spec.Validate(); err != nil {
			return fmt.Errorf("fault %d: %w", i+1, err)
		}
	}
	return nil
}
