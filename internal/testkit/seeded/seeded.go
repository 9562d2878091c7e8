// Package seeded makes a test run the same every time: it runs specs and rapid properties on fixed seeds. It also draws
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
