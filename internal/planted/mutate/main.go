// Command mutate measures how many small changes to the broker's source a default simulated run notices.
//
//	go run ./internal/planted/mutate [-every N] FILE.go...
//
// It builds a copy of itself in which the files hold all their mutants, and tries each on the cases that reach it.
// The lockstep comparison still has the sound broker as its reference. Survivors are listed with their lines.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/planted/mutate/mutant"
)

var (
	every     = flag.Int("every", 1, "try only every `N`th mutant")
	sitesFile = flag.String("sites", "", "for the instrumented copy: the list of its mutants")
	trial     = flag.Int("trial", mutant.None, "for the instrumented copy: try this mutant on the cases on standard input")
)

func main() {
	flag.Parse()
	var err error
	switch {
	case *trial != mutant.None:
		err = runTrial(*trial, os.Stdin)
	case *sitesFile != "":
		err = runTrials(*sitesFile, *every)
	default:
		err = buildAndRun(flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func buildAndRun(paths []string) error {
	work, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	overlay, sites, binary := filepath.Join(work, "overlay.json"), filepath.Join(work, "sites.json"), filepath.Join(work, "mutate")
	if err := writeOverlay(paths, overlay, sites); err != nil {
		return err
	}
	if err := run("go", "build", "-overlay", overlay, "-o", binary, filepath.ToSlash(filepath.Dir(mutantPackage))); err != nil {
		return err
	}
	return run(binary, "-sites", sites, "-every", strconv.Itoa(*every))
}

func writeOverlay(paths []string, overlayFile, sitesFile string) error {
	var sites []site
	copies := map[string]string{}
	for i, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if source, sites, err = instrument(path, source, sites); err != nil {
			return err
		}
		copies[path] = fmt.Sprintf("%s.%d.go", overlayFile, i)
		if err := os.WriteFile(copies[path], source, 0o600); err != nil {
			return err
		}
	}
	if len(sites) == 0 {
		return errors.New("name the files to mutate, such as internal/refbroker/broker/*.go")
	}
	return errors.Join(writeJSON(overlayFile, map[string]any{"Replace": copies}), writeJSON(sitesFile, sites))
}

func writeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func run(name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}
