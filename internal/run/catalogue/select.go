// Package catalogue holds the checks that judge a broker, and selects checks by pattern.
//
// A pattern is a glob, or else a prefix of ids. A whole id selects that check and those in the folder of its name,
// but not others that merely start with the same letters.
package catalogue

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/text"
)

// Select returns the checks that match any pattern, or all if there is none, in order of id.
// A pattern that matches nothing is an error.
func Select(checks []check.Check, patterns []string) ([]check.Check, error) {
	chosen, err := matchAll(IDs(checks), patterns)
	if err != nil {
		return nil, err
	}
	selected := slices.DeleteFunc(slices.Clone(checks), func(c check.Check) bool { return len(patterns) > 0 && !chosen[c.ID] })
	slices.SortFunc(selected, func(a, b check.Check) int { return strings.Compare(a.ID, b.ID) })
	return selected, nil
}

// Skip returns the checks, with those that match any pattern marked to be skipped. They stay, so that a report shows
// what was left out. A pattern that matches none of the catalogue's ids is an error.
func Skip(checks []check.Check, catalogue, patterns []string) ([]check.Check, error) {
	if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.TrimSpace(pattern) == "" }) {
		return nil, errors.New("an empty pattern would skip everything")
	}
	skipped, err := matchAll(catalogue, patterns)
	if err != nil {
		return nil, err
	}
	checks = slices.Clone(checks)
	for i, c := range checks {
		if skipped[c.ID] {
			checks[i].Skip = "--skip leaves it out"
		}
	}
	return checks, nil
}

func matchAll(ids, patterns []string) (map[string]bool, error) {
	chosen := map[string]bool{}
	for _, pattern := range patterns {
		matched, err := match(ids, strings.ToLower(strings.TrimSpace(pattern)))
		if err != nil {
			return nil, err
		}
		if len(matched) == 0 {
			return nil, fmt.Errorf("no id matches %q%s", pattern, text.Suggest(pattern, withFolders(ids)))
		}
		for _, id := range matched {
			chosen[id] = true
		}
	}
	return chosen, nil
}

// IDs lists the checks' ids.
func IDs(checks []check.Check) []string {
	ids := make([]string, len(checks))
	for i, c := range checks {
		ids[i] = c.ID
	}
	return ids
}

func match(ids []string, pattern string) ([]string, error) {
	glob, err := check.CompileGlob(pattern)
	if err != nil {
		return nil, err
	}
	prefix := pattern
	if slices.Contains(ids, pattern) {
		prefix += "/"
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return !glob.Match(id) && !strings.HasPrefix(id, prefix)
	}), nil
}

// withFolders lists the ids and every folder above them.
func withFolders(ids []string) []string {
	var names []string
	for _, id := range ids {
		for at, c := range id + "/" {
			if c == '/' {
				names = append(names, id[:at])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
