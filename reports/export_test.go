package reports

import (
	"fmt"
	"path/filepath"
)

// Render does all that [Write] does but touch the disk, which would slow a fuzzer down.
func Render(runs []*Run) error {
	for path := range placeScenarios("out", runs) {
		if !filepath.IsLocal(path) {
			return fmt.Errorf("%q is outside the folder", path)
		}
	}
	for _, f := range formats(runs) {
		if _, err := f.render(); err != nil {
			return err
		}
	}
	return nil
}
