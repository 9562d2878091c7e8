// Package definitions reads RabbitMQ's definitions exports, as rabbitmqctl and the management plugin write them.
//
// A mistake in the file is an error. Something that RabbitMQ would honour and the reference broker cannot, such as a
// stream or a shovel, is left out and named in a warning. A file may load here that RabbitMQ would refuse, which
// [Definitions.Refusals] tells.
package definitions

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/text"
)

// The limits of a file.
const (
	MaxFileSize  = 64 << 20
	maxEntrySize = 1 << 20
	maxEntries   = 500_000
	maxWarnings  = 1000
)

// Definitions is what a file holds.
type Definitions struct {
	Topology topology.Topology
	// Version is that of the RabbitMQ that made the export, or "".
	Version string
	// Warnings name what is not honoured, each in one line that is safe in a terminal.
	Warnings []string
	// UnknownKeys are those of the warnings that name a key which means nothing to RabbitMQ either.
	UnknownKeys []string
	// Omitted is what RabbitMQ would load and the topology lacks, and Ignored what RabbitMQ too passes over.
	Omitted, Ignored []Remark
	// refused is what every release refuses, and written the policies as the file has them.
	refused []Remark
	written []topology.Policy
}

// Remark is about one entry of a file. Its texts may hold the file's own.
type Remark struct {
	// Kind is a noun, such as "queue" or "operator policy". A binding has the name of its source, and a permission that
	// of its user.
	Kind, Vhost, Name string
	Why               string
	// Entry is the topology's Queue, Exchange, Binding or Policy that the entry asks for, or nil.
	Entry any
}

func (r Remark) String() string {
	if r.Vhost == "" {
		return text.Line(fmt.Sprintf("%s %q: %s", r.Kind, r.Name, r.Why))
	}
	return text.Line(fmt.Sprintf("%s %q in vhost %q: %s", r.Kind, r.Name, r.Vhost, r.Why))
}

// Refusals lists the entries for which a new node of the release would refuse the file, though it loads here.
func (d Definitions) Refusals(p profile.Profile) []Remark {
	refusals := slices.Clone(d.refused)
	for _, written := range d.written {
		if err := policy.Check(&p, written); err != nil {
			refusals = append(refusals, Remark{policyKind(written.Operator), written.Vhost, written.Name, err.Error(), written})
		}
	}
	return refusals
}

// WarningsFor returns the warnings, after a line for each of the refusals.
func (d Definitions) WarningsFor(p profile.Profile) (lines []string) {
	refusals := d.Refusals(p)
	for _, refusal := range refusals[:min(len(refusals), maxWarnings)] {
		lines = append(lines, fmt.Sprintf("RabbitMQ %v would refuse this file: %v", p.Release, refusal))
	}
	return append(lines, d.Warnings...)
}

// Read reads a file. An empty path gives no definitions.
func Read(path string) (Definitions, error) {
	if path == "" {
		return Definitions{}, nil
	}
	data, err := text.ReadFile(path, MaxFileSize)
	if err != nil {
		return Definitions{}, err
	}
	return Parse(path, data)
}

// Parse reads UTF-8 text, with or without a byte order mark. Errors begin with the name.
func Parse(name string, data []byte) (Definitions, error) {
	document, err := split(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return Definitions{}, fmt.Errorf("%s: %s", name, text.Line(err.Error()))
	}
	l := newLoader()
	if err := l.load(document); err != nil {
		return Definitions{}, fmt.Errorf("%s: %s", name, text.Line(err.Error()))
	}
	return l.Definitions, nil
}
