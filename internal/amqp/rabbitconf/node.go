package rabbitconf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// Node is a release of RabbitMQ as it has been set up.
type Node struct {
	Profile profile.Profile
	Logins  topology.Logins
	// Rules are the settings that went into the profile, as a scenario carries them.
	Rules wire.Table
	// Warnings name the settings without effect, each in one line that is safe in a terminal.
	Warnings []string
}

var errNoEffect = errors.New("has no effect here")

// rules are the settings that change what a client that has logged in sees.
var rules = map[string]func(*profile.Profile, string) error{
	"heartbeat":   func(p *profile.Profile, v string) error { return setNumber(&p.Heartbeat, v, 0, math.MaxUint16) },
	"channel_max": func(p *profile.Profile, v string) error { return setNumber(&p.ChannelMax, v, 0, math.MaxUint16) },
	"frame_max":   setFrameMax,

	"max_message_size":   func(p *profile.Profile, v string) error { return setNumber(&p.BodyMax, v, 1, wire.MaxBody) },
	"consumer_timeout":   setConsumerTimeout,
	"default_queue_type": setDefaultQueueType,
	"cluster_name":       func(p *profile.Profile, v string) error { return setName(&p.ClusterName, v) },

	permit + "transient_nonexcl_queues": func(p *profile.Profile, v string) error { return setFlag(&p.TransientQueues, v) },
	permit + "global_qos":               func(p *profile.Profile, v string) error { return setFlag(&p.GlobalPrefetch, v) },
	permit + "queue_master_locator":     func(p *profile.Profile, v string) error { return setFlag(&p.MasterLocator, v) },
}

const permit = "deprecated_features.permit."

// Apply sets a node up. Of two settings with one key, the later counts.
func Apply(p profile.Profile, settings []Setting) (Node, error) {
	n := Node{Profile: p, Logins: topology.DefaultLogins()}
	// Any setting in one of these two lists replaces the whole of its default.
	lists := map[string]*[]string{"default_user_tags": &n.Logins.Tags, "loopback_users": &n.Logins.LoopbackUsers}
	last := map[string]int{}
	for i, s := range settings {
		last[s.Key] = i
		if name, _, _ := strings.Cut(s.Key, "."); lists[name] != nil {
			*lists[name] = nil
		}
	}
	for i, s := range settings {
		if last[s.Key] != i {
			continue
		}
		value, unset := s.expanded()
		switch err := n.set(s.Key, value, lists); {
		case errors.Is(err, errNoEffect):
			n.Warnings = append(n.Warnings, text.Line(fmt.Sprintf("%s: %.100s %v", s.Source, s.Key, err)))
		case err != nil && strings.HasPrefix(value, `"`):
			return Node{}, errors.New(text.Line(fmt.Sprintf("%s: %.100s %v; to RabbitMQ, double quotes are part of a value", s.Source, s.Key, err)))
		case err != nil || unset != nil:
			return Node{}, errors.New(text.Line(fmt.Sprintf("%s: %.100s %v", s.Source, s.Key, cmp.Or(unset, err))))
		}
	}
	return n, nil
}

// ApplyRules is [Apply] for a scenario's settings, all of which must be rules.
func ApplyRules(p profile.Profile, table wire.Table) (profile.Profile, error) {
	for _, field := range table {
		// The other fields of a scenario are spelt with hyphens.
		key := strings.ReplaceAll(strings.ToLower(field.Key), "-", "_")
		if rules[key] == nil {
			return profile.Profile{}, fmt.Errorf("config has no setting %.100q%s", key, text.Suggest(key, slices.Sorted(maps.Keys(rules))))
		}
		if err := rules[key](&p, fmt.Sprint(field.Value)); err != nil {
			return profile.Profile{}, fmt.Errorf("config: %s %w", key, err)
		}
	}
	return p, nil
}

func (n *Node) set(key, value string, lists map[string]*[]string) error {
	l := &n.Logins
	names := map[string]*string{
		"default_user": &l.User, "default_pass": &l.Password, "default_vhost": &l.Vhost,
		"anonymous_login_user": &l.AnonymousUser, "anonymous_login_pass": &l.AnonymousPassword,
	}
	patterns := map[string]*string{
		"default_permissions.configure": &l.Configure, "default_permissions.write": &l.Write, "default_permissions.read": &l.Read,
	}
	switch list, member, _ := strings.Cut(key, "."); {
	case rules[key] != nil:
		err := rules[key](&n.Profile, value)
		if err == nil {
			n.Rules = n.Rules.With(key, typed(value))
		}
		return err
	case key == "anonymous_login_user" && value == "none":
		n.Profile.AnonymousLogin = false
		return nil
	case strings.HasSuffix(key, "_pass") && names[key] != nil && strings.HasPrefix(value, "encrypted:"):
		return errors.New("is encrypted, and only RabbitMQ has the key")
	case names[key] != nil:
		return setName(names[key], value)
	case patterns[key] != nil:
		*patterns[key] = value
		if _, err := topology.CompilePattern(value); err != nil {
			return fmt.Errorf("is not a supported pattern: %w", err)
		}
		return nil
	case key == "loopback_users" && strings.EqualFold(value, "none"):
		return nil
	case lists[list] != nil:
		return setMember(lists[list], member, value)
	case strings.HasSuffix(key, "load_definitions") || key == "definitions.local.path":
		return fmt.Errorf("%w; give that file to --definitions", errNoEffect)
	}
	known := slices.Sorted(maps.Keys(rules))
	known = append(append(known, slices.Sorted(maps.Keys(names))...), slices.Sorted(maps.Keys(patterns))...)
	return fmt.Errorf("%w%s", errNoEffect, misspelling(key, known))
}

// misspelling suggests a key only if it is all but the same, since RabbitMQ has hundreds of others.
func misspelling(key string, known []string) string {
	const mostEdits = 2
	for _, each := range known {
		if len(key) <= len(each)+mostEdits && levenshtein.ComputeDistance(key, each) <= mostEdits {
			return fmt.Sprintf("; did you mean %q?", each)
		}
	}
	return ""
}

// typed gives a number or a flag as one, so that a scenario file shows it without quotes.
func typed(value string) any {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil {
		return n
	}
	if value == "true" || value == "false" {
		return value == "true"
	}
	return value
}

func setNumber[T uint16 | uint32 | int | int64](into *T, value string, least, most int64) error {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < least || n > most {
		return fmt.Errorf("must be a whole number from %d to %d", least, most)
	}
	*into = T(n)
	return nil
}

func setFlag(into *bool, value string) error {
	if *into = strings.EqualFold(value, "true"); !*into && !strings.EqualFold(value, "false") {
		return errors.New("must be true or false")
	}
	return nil
}

func setName(into *string, value string) error {
	if *into = value; value == "" || len(value) > wire.MaxShortString {
		return fmt.Errorf("must have from 1 to %d bytes", wire.MaxShortString)
	}
	return nil
}

func setMember(list *[]string, member, value string) error {
	if member == "" {
		return errors.New("must be followed by a dot and a name")
	}
	var isMember bool
	err := setFlag(&isMember, value)
	if *list = slices.DeleteFunc(*list, func(each string) bool { return each == member }); isMember {
		*list = append(*list, member)
	}
	return err
}

// setFrameMax reads a size, in which a KB is 1,024 bytes.
func setFrameMax(p *profile.Profile, value string) error {
	size, err := humanize.ParseBytes(strings.NewReplacer("KB", "KiB", "MB", "MiB", "GB", "GiB").Replace(strings.ToUpper(value)))
	if err != nil || size > math.MaxUint32 || size != 0 && size < uint64(p.FrameMaxLeast) {
		return fmt.Errorf("must be 0, or a size of at least %d bytes and below 4GB", p.FrameMaxLeast)
	}
	p.FrameMax = uint32(size)
	return nil
}

func setConsumerTimeout(p *profile.Profile, value string) error {
	// Files write a huge number for "never".
	const century = 100 * 365 * 24 * time.Hour
	var milliseconds int64
	if setNumber(&milliseconds, value, 1, math.MaxInt64) != nil {
		return errors.New("must be a whole number of milliseconds above 0")
	}
	p.ConsumerTimeout = time.Duration(min(milliseconds, century.Milliseconds())) * time.Millisecond
	return nil
}

func setDefaultQueueType(p *profile.Profile, value string) error {
	switch name := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(value), "rabbit_"), "_queue"); {
	case name == topology.Stream.Name:
		return fmt.Errorf("%w, since streams are not modelled", errNoEffect)
	case topology.QueueTypeNamed(name) == nil:
		return errors.New("must be classic or quorum")
	default:
		p.DefaultQueueType = name
		return nil
	}
}
