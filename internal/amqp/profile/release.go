package profile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/conform/conform/internal/text"
)

// Release is a version of RabbitMQ. The releases that share their first two numbers are a series.
type Release struct{ Major, Minor, Patch int }

func (r Release) String() string { return fmt.Sprintf("%d.%d.%d", r.Major, r.Minor, r.Patch) }

func (r Release) series() Release { return Release{r.Major, r.Minor, 0} }

// Compare orders releases by their numbers.
func (r Release) Compare(other Release) int {
	return cmp.Or(r.Major-other.Major, r.Minor-other.Minor, r.Patch-other.Patch)
}

// From reports whether the release has a change, given the first release to have it in each series that it reached by
// a patch, oldest first. Series later than all of those have it from their start.
func (r Release) From(firsts ...Release) bool {
	for i, first := range firsts {
		if r.Compare(first) >= 0 && (r.series() == first.series() || i == len(firsts)-1) {
			return true
		}
	}
	return false
}

// V is short for a [Release].
func V(major, minor, patch int) Release { return Release{major, minor, patch} }

// ReleaseOf reads a broker's product and version. It reports false for anything but a RabbitMQ that gives its version.
func ReleaseOf(product, version string) (Release, bool) {
	var major, minor, patch uint8
	read, _ := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	return V(int(major), int(minor), int(patch)), read >= 2 && namesRabbitMQ(product)
}

func namesRabbitMQ(product string) bool {
	return strings.Contains(strings.ToLower(product), "rabbitmq")
}

const namePrefix = "rabbitmq-"

var (
	defaultRelease = V(4, 2, 5)
	// named holds the release that each series' name stands for, newest first.
	named = []Release{V(4, 3, 5), defaultRelease, V(4, 1, 3), V(4, 0, 9), V(3, 13, 7)}
	// measured are the releases whose profiles were compared with a running server, oldest first. The rules of the
	// others were read in their source.
	measured = []Release{V(3, 13, 7), V(4, 1, 3), defaultRelease, V(4, 3, 5)}
)

// Measured lists the releases whose profiles were compared with a running server, oldest first.
func Measured() []Release { return slices.Clone(measured) }

// Default is the profile that applies where nothing names another.
func Default() Profile { return Of(defaultRelease) }

// All lists the profile of each series, newest first.
func All() (all []Profile) {
	for _, r := range named {
		all = append(all, Of(r))
	}
	return all
}

// Of returns the profile of a release. It has the name of its series, unless a patch has given it other rules. A release
// of an unknown series gets the profile of the nearest one.
func Of(r Release) Profile {
	at := slices.IndexFunc(named, func(n Release) bool { return n.series().Compare(r) <= 0 })
	if at < 0 {
		at = len(named) - 1
	}
	series := named[at]
	if series.series() != r.series() {
		r = series
	}
	p := rulesOf(r)
	if reflect.DeepEqual(p, rulesOf(series)) {
		p.Name = fmt.Sprintf("%s%d.%d", namePrefix, r.Major, r.Minor)
	} else {
		p.Name = namePrefix + r.String()
	}
	p.Release = r
	return p
}

// ForBroker returns the profile of a RabbitMQ's release, and the default one for any other product.
func ForBroker(product, version string) Profile {
	if r, isRabbitMQ := ReleaseOf(product, version); isRabbitMQ {
		return Of(r)
	}
	return Default()
}

// Named finds a profile by the name of a series, such as rabbitmq-4.2, or of a release in one, in any letter case.
func Named(name string) (Profile, error) {
	wanted := strings.ToLower(strings.TrimSpace(name))
	var names []string
	for _, p := range All() {
		if p.Name == wanted {
			return p, nil
		}
		names = append(names, p.Name)
	}
	if r, _ := ReleaseOf(wanted, strings.TrimPrefix(wanted, namePrefix)); wanted == namePrefix+r.String() && Of(r).Release == r {
		return Of(r), nil
	}
	return Profile{}, fmt.Errorf("unknown profile %q%s", name, text.Suggest(name, names))
}

// Caveat says how far the profile can be trusted to judge a broker, or is "" if it was measured on that very release.
func (p Profile) Caveat(product, version string) string {
	r, isRabbitMQ := ReleaseOf(product, version)
	switch {
	case p.Name == "":
		return ""
	case isRabbitMQ:
	case namesRabbitMQ(product):
		return "this RabbitMQ gives no version that conform can read, so it is judged by the profile " + p.Name
	default:
		r = p.Release
	}
	var all []string
	for _, m := range measured {
		all = append(all, m.String())
	}
	unmeasured := fmt.Sprintf("conform has not been measured on RabbitMQ %v, only on %s: ", r, strings.Join(all, ", "))
	switch own := Of(r); {
	case own.Name != p.Name:
		return fmt.Sprintf("RabbitMQ %v is judged by the profile %s, though its own is %s", r, p.Name, own.Name)
	case own.Release != r:
		return unmeasured + fmt.Sprintf("it is judged as %v, so a failure may be a difference between the two", own.Release)
	case !slices.Contains(measured, r):
		return unmeasured + "what is peculiar to it was read in its source, so a failure may be conform's mistake"
	}
	return ""
}
