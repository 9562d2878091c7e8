// Package known reads and writes known-failures files.
//
// A file has one entry on a line: an id, or id:check, either of which may be a glob. A # starts the reason; an entry
// without one takes the comment lines right above it. An entry is stale if it matches no id in the catalogue, or
// lists a fixed case that passed. In place of a check, defect/NAME stands for whatever that known defect explains,
// and cause/TRIGGER for the failures that match a [causes.Trigger]. An entry after the word flaky may pass.
package known

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

// The limits on a file.
const (
	MaxFileSize    = 4 << 20
	MaxEntries     = 10_000
	MaxEntryLength = 500
)

// List is one file. A nil List is empty.
type List struct {
	name    string
	lines   []string
	entries []entry
}

type entry struct {
	line            int
	written, reason string
	id              check.Glob
	// check is nil for an entry that excuses every check.
	check *check.Glob
	// byDefect means that check is matched against the failure's known defect.
	byDefect bool
	// trigger, if set, is matched against what was observed, in place of check.
	trigger causes.Trigger
	// flaky means that the cases may pass.
	flaky bool
}

// CausePrefix starts a trigger in an entry, and flakyMark is the word before an entry whose cases may pass.
const (
	CausePrefix = "cause/"
	flakyMark   = "flaky"
)

// DefectPrefix starts the name of a known defect in an entry.
const DefectPrefix = "defect/"

func (e entry) covers(f result.Failure) bool {
	switch {
	case e.check == nil:
		return true
	case e.trigger != "":
		return e.trigger.Matches(f.Observed)
	case e.byDefect:
		return f.Defect.ID != "" && e.check.Match(DefectPrefix+f.Defect.ID)
	}
	return e.check.Match(f.Check) || f.FormerCheck != "" && e.check.Match(f.FormerCheck)
}

// Read reads a file. An empty path gives a nil list.
func Read(path string) (*List, error) {
	if path == "" {
		return nil, nil
	}
	data, err := text.ReadFile(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse reads the content of the file of that name.
func Parse(name string, data []byte) (*List, error) {
	list := &List{name: name}
	var above []string
	afterEntry := false
	for line := range strings.Lines(lineEnds.Replace(string(data))) {
		list.lines = append(list.lines, strings.TrimSuffix(line, "\n"))
		written, comment, commented := strings.Cut(line, "#")
		written, comment = strings.TrimSpace(written), strings.TrimSpace(comment)
		if written == "" {
			if afterEntry || !commented {
				above = nil
			}
			if comment != "" {
				above = append(above, comment)
			}
			afterEntry = false
			continue
		}
		// Joined once, since many entries may stand under one comment.
		above, afterEntry = []string{strings.Join(above, " ")}, true
		if err := list.add(written, cmp.Or(comment, above[0])); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, len(list.lines), err)
		}
	}
	return list, nil
}

func (l *List) add(written, reason string) error {
	id, checkName, hasCheck := strings.Cut(written, ":")
	id, checkName = strings.TrimSpace(id), strings.TrimSpace(checkName)
	words := strings.Fields(id)
	flaky := len(words) == 2 && strings.EqualFold(words[0], flakyMark)
	if flaky {
		id = words[1]
	}
	switch {
	case len(l.entries) == MaxEntries:
		return fmt.Errorf("the file has more than the limit of %d entries", MaxEntries)
	case len(written) > MaxEntryLength:
		return fmt.Errorf("the entry is longer than the limit of %d bytes", MaxEntryLength)
	case !utf8.ValidString(written) || strings.ContainsRune(written, 0):
		return errors.New("this is not UTF-8 text")
	case id == "" || hasCheck && checkName == "" || strings.ContainsFunc(id, unicode.IsSpace):
		return fmt.Errorf("%q is not an id or id:check; write one on a line, and # before a reason", written)
	}
	e := entry{line: len(l.lines), written: written, reason: reason, byDefect: strings.HasPrefix(strings.ToLower(checkName), DefectPrefix)}
	if e.flaky = flaky; len(checkName) > len(CausePrefix) && strings.EqualFold(checkName[:len(CausePrefix)], CausePrefix) {
		e.trigger, checkName = causes.Trigger(checkName[len(CausePrefix):]), check.QuoteGlob(checkName)
	}
	var err error
	if e.id, err = check.CompileGlob(id); err != nil {
		return err
	}
	if hasCheck {
		e.check = new(check.Glob)
		*e.check, err = check.CompileGlob(checkName)
	}
	l.entries = append(l.entries, e)
	return err
}

// Reason reports whether the list excuses a failure, and why.
func (l *List) Reason(id string, failure result.Failure) (reason string, listed bool) {
	for _, e := range l.all() {
		if e.id.Match(id) && e.covers(failure) {
			return e.reason, true
		}
	}
	return "", false
}

// Mentions reports whether an entry could excuse a failure of the id.
func (l *List) Mentions(id string) bool {
	return slices.ContainsFunc(l.all(), func(e entry) bool { return e.id.Match(id) })
}

// Names reports whether an entry names this very check for the id, as opposed to excusing it among others.
func (l *List) Names(id, check string) bool {
	return slices.ContainsFunc(l.all(), func(e entry) bool {
		return e.check != nil && e.check.Literal() && e.check.Match(check) && e.id.Match(id)
	})
}

func (l *List) all() []entry {
	if l == nil {
		return nil
	}
	return l.entries
}
