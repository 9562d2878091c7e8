// Package seeded runs rapid properties on fixed seeds, so that a test run is the same every time. It also draws
// arbitrary commands.
package seeded

import (
	"flag"

	"pgregory.net/rapid"
)

// Check is rapid.Check with seed 1 and no failure files, unless -rapid.seed asks for another seed.
func Check(t rapid.TB, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	_ = flag.Set("rapid.nofailfile", "true")
	rapid.Check(t, property)
}
