package lint

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/text"
)

// series quotes the first few names, as in `"a", "b" and 7 more`.
func series(names []string) string {
	const mostShown = 4
	var words []string
	for i, name := range names {
		if i == mostShown-1 && len(names) > mostShown {
			words = append(words, fmt.Sprint(len(names)-i, " more"))
			break
		}
		words = append(words, strconv.Quote(name))
	}
	return english.WordSeries(words, "and")
}

// several names things of one kind, as in `queues "a" and "b"`.
func several(noun string, names []string) string {
	return english.PluralWord(len(names), noun, "") + " " + series(names)
}

// subject names the first of some places, for a headline.
func subject(places []place) string {
	if len(places) == 1 {
		return places[0].String()
	}
	return fmt.Sprintf("%v and %d more", places[0], len(places)-1)
}

func namesOf(places []place) []string {
	names := make([]string, len(places))
	for i, p := range places {
		names[i] = p.name
	}
	return names
}

// duration leaves out the parts that are zero.
func duration(d time.Duration) string {
	written := d.String()
	if strings.HasSuffix(written, "m0s") {
		written = strings.TrimSuffix(written, "0s")
	}
	if strings.HasSuffix(written, "h0m") {
		written = strings.TrimSuffix(written, "0m")
	}
	return written
}

// mostCompared bounds the names that a misspelt one is compared with.
const mostCompared = 200

// perhaps ends a sentence with the name that may have been meant.
func perhaps(name string, choices []string) string {
	if hint := text.Suggest(name, choices); strings.HasSuffix(hint, "?") && strings.HasPrefix(hint, "; did") {
		return hint
	}
	return "."
}

func firstNames[T any](items []T, name func(T) string) (names []string) {
	for _, item := range items[:min(len(items), mostCompared)] {
		names = append(names, name(item))
	}
	return names
}

func (v *vhost) exchangeNames() []string {
	return firstNames(v.exchanges, func(x *exchange) string { return x.Name })
}

// origin names the policy that a setting comes from, if it does.
func origin(applied policy.Applied, key string, isOwn bool) string {
	if _, has := applied.Definition().Get(key); !has || isOwn || applied.Policy == nil {
		return ""
	}
	return fmt.Sprintf(" The setting comes from policy %q.", applied.Policy.Name)
}

const unseen = "\nThe capture does not show all that the broker has; capture with --definitions to be sure."
