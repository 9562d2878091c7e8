// Command mutate measures how many small changes to the broker's source a default run on a URL would notice.
//
//	go run ./internal/planted/mutate [-most N] [-retry OUTPUT] FILE.go...
//
// It builds a copy of itself in which the files hold all their mutants, and tries each on the cases that reach it.
// The search and the lockstep comparison still have the sound broker as their reference. It prints a line for each
// mutant, and then the totals, for which survivors.txt says which mutants no client could tell apart.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const brokerFolder = "internal/refbroker/broker"

var (
	most      = flag.Int("most", 1000, "try a mutant on at most `N` generated scenarios; 0 saves the search")
	retry     = flag.String("retry", "", "take over the kills from the `output` of an earlier run, and try only the rest")
	sitesFile = flag.String("sites", "", "for the instrumented copy: the list of its mutants")
)

func main() {
	flag.Parse()
	action := buildAndRun
	if *sitesFile != "" {
		action = runTrials
	}
	if err := action(); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func buildAndRun() error {
	work, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	overlay, sites, binary := filepath.Join(work, "overlay.json"), filepath.Join(work, "sites.json"), filepath.Join(work, "mutate")
	if err := writeOverlay(flag.Args(), overlay, sites); err != nil {
		return err
	}
	if err := run("go", "build", "-overlay", overlay, "-o", binary, path.Dir(mutantPackage)); err != nil {
		return err
	}
	return run(binary, append([]string{"-sites", sites}, os.Args[1:]...)...)
}

// writeOverlay instruments all of the broker, since a mutant in one file can make a loop in another endless.
func writeOverlay(mutated []string, overlayFile, sitesFile string) error {
	var sites []site
	folder, copies := os.DirFS(brokerFolder), map[string]string{}
	err := fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		original := filepath.Join(brokerFolder, name)
		mutate := slices.ContainsFunc(mutated, func(file string) bool { return filepath.Clean(file) == original })
		if source, sites, err = instrument(name, source, mutate, sites); err != nil {
			return err
		}
		copies[original] = fmt.Sprintf("%s.%d.go", overlayFile, len(copies))
		return os.WriteFile(copies[original], source, 0o600)
	})
	if err != nil || len(sites) == 0 {
		return errors.Join(err, errors.New("from the top of the repository, name the files to mutate, such as "+brokerFolder+"/queue.go"))
	}
	return errors.Join(writeJSON(overlayFile, map[string]any{"Replace": copies}), writeJSON(sitesFile, sites))
}

func runTrials() error {
	var sites []site
	data, err := os.ReadFile(*sitesFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &sites); err != nil {
		return err
	}
	kills, err := readKills(*retry)
	if err != nil {
		return err
	}
	totals, err := newTally(survivors)
	if err != nil {
		return err
	}
	reaching, err := survey(len(sites), *most)
	if err != nil {
		return err
	}
	for id, s := range sites {
		v, err := try(id, reaching[id], totals.effort(s, *most), kills[s.key()])
		if err != nil {
			return fmt.Errorf("after %s: %w", s.key(), err)
		}
		fmt.Println(totals.add(s, v))
	}
	fmt.Print(totals)
	return nil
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
