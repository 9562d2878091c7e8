// Package profile holds, as plain data, the behaviours that differ between versions of RabbitMQ.
package profile

import (
	"fmt"
	"strings"

	"github.com/conform/conform/internal/text"
)

// Profile describes one version of RabbitMQ in its default configuration.
type Profile struct {
	Name string
	// Observed is false for a profile whose own rules were read in the source and never seen running.
	Observed bool
	// FrameMaxLeast is the smallest frame_max that a client may ask for.
	FrameMaxLeast uint32
	// BodyMax is the size of the largest body accepted.
	BodyMax int
}

// All lists the profiles, newest first.
func All() []Profile {
	return []Profile{
		{Name: "rabbitmq-4.3", FrameMaxLeast: 8192, BodyMax: 16 << 20},
		Default(),
		{Name: "rabbitmq-3.13", Observed: true, FrameMaxLeast: 4096, BodyMax: 128 << 20},
	}
}

// Default is the newest profile that can be checked against the real broker.
func Default() Profile {
	return Profile{Name: "rabbitmq-4.2", Observed: true, FrameMaxLeast: 8192, BodyMax: 16 << 20}
}

// Named finds a profile by its name, in any letter case.
func Named(name string) (Profile, error) {
	var names []string
	for _, p := range All() {
		if strings.EqualFold(p.Name, strings.TrimSpace(name)) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Profile{}, fmt.Errorf("unknown profile %q%s", name, text.Suggest(name, names))
}
