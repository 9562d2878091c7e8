package definitions

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/conform/conform/internal/text"
)

// section is a top-level list of a file.
type section struct {
	key, noun string
	add       func(*loader, *object)
}

// sections has each kind of entry after the kinds that it refers to.
var sections = []section{
	{"vhosts", "vhost", (*loader).addVhost},
	{"users", "user", (*loader).addUser},
	{"permissions", "permission", (*loader).addPermission},
	{"topic_permissions", "topic permission", (*loader).addTopicPermission},
	{"policies", "policy", (*loader).addPolicy},
	{"parameters", "parameter", (*loader).addParameter},
	{"global_parameters", "global parameter", (*loader).addGlobalParameter},
	{"exchanges", "exchange", (*loader).addExchange},
	{"queues", "queue", (*loader).addQueue},
	{"bindings", "binding", (*loader).addBinding},
}

// loader turns entries into a topology.
type loader struct {
	Definitions
	// homeVhost holds the entries that name none, as in the export of one vhost.
	homeVhost string
	// loaded has everything that was defined: true if it is in the topology, and false if it was left out.
	loaded map[resource]bool
	// queueTypes is each vhost's default queue type.
	queueTypes map[string]string
	// listsVhosts means that the file has a list of them, and policyAt gives each policy's place in the topology.
	listsVhosts bool
	policyAt    map[resource]int
	unlisted    int
}

type resource struct{ kind, vhost, name string }

func newLoader() *loader {
	return &loader{loaded: map[resource]bool{}, queueTypes: map[string]string{}, policyAt: map[resource]int{}}
}

func (l *loader) load(d *document) error {
	header := newObject("the file", d.header)
	if l.readHeader(header); header.err != nil {
		return header.err
	}
	if len(d.entries) == 0 && len(header.fields) > 0 {
		return errors.New(`this is no definitions export: it has none of "queues", "exchanges", "policies" and the like`)
	}
	l.warnOfRest(header)
	l.listsVhosts = len(d.entries["vhosts"]) > 0
	for _, section := range sections {
		for i, entry := range d.entries[section.key] {
			var fields map[string]any
			if err := d.decode(entry, &fields); err != nil {
				return d.errorAt(entry.start, err)
			}
			o := newObject(fmt.Sprintf("%s %d", section.noun, i+1), fields)
			if section.add(l, o); o.err != nil {
				return d.errorAt(entry.start, fmt.Errorf("%s: %w", o.title, o.err))
			}
			l.warnOfRest(o)
		}
	}
	if l.unlisted > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("and %d more warnings", l.unlisted))
	}
	return nil
}

func (l *loader) readHeader(o *object) {
	l.Version, _ = o.take("rabbit_version").(string)
	o.ignore("rabbitmq_version", "product_name", "product_version", "explanation", "original_cluster_name")
	l.homeVhost = o.short("original_vhost_name", o.text("original_vhost_name", "/"))
	if o.text("rabbitmq_definition_format", "") == "single_virtual_host" {
		l.defineVhost(o, l.homeVhost)
	}
}

func (l *loader) warn(o *object, format string, args ...any) {
	if len(l.Warnings) == maxWarnings {
		l.unlisted++
		return
	}
	l.Warnings = append(l.Warnings, text.Line(o.title+": "+fmt.Sprintf(format, args...)))
}

// leaveOut warns that the whole object is not loaded, and adds it to a list that says what RabbitMQ does with it.
func (l *loader) leaveOut(list *[]Remark, o *object, format string, args ...any) {
	l.warn(o, "left out: "+format, args...)
	*list = append(*list, o.id.remark(format, args...).about(o.entry))
	clear(o.fields)
}

func (r resource) remark(format string, args ...any) Remark {
	return Remark{Kind: r.kind, Vhost: r.vhost, Name: r.name, Why: fmt.Sprintf(format, args...)}
}

func (r Remark) about(entry any) Remark {
	r.Entry = entry
	return r
}

func (l *loader) warnOfRest(o *object) {
	for _, key := range slices.Sorted(maps.Keys(o.fields)) {
		before := len(l.Warnings)
		l.warn(o, "unknown key %.100q is ignored", key)
		l.UnknownKeys = append(l.UnknownKeys, l.Warnings[before:]...)
	}
}

// identify reads an object's name and vhost, and titles it.
func (l *loader) identify(o *object, kind string) resource {
	r := resource{kind: kind, name: o.name("name"), vhost: l.vhostOf(o)}
	if o.id = r; o.err == nil {
		o.title = fmt.Sprintf("%s %q in vhost %q", kind, r.name, r.vhost)
	}
	return r
}

// isNew notes the resource as defined, or leaves the object out if it already was.
func (l *loader) isNew(o *object, r resource) bool {
	o.id = r
	if _, defined := l.loaded[r]; defined {
		l.leaveOut(&l.Ignored, o, "it is defined twice, and the first counts")
		return false
	}
	l.loaded[r] = false
	return true
}
