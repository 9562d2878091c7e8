// Package definitions reads RabbitMQ's definitions exports, as rabbitmqctl and the management plugin write them.
//
// A mistake in the file is an error. Something that RabbitMQ would honour and the reference broker cannot, such as a
// stream or a shovel, is left out and named in a warning.
package definitions

import (
	"bytes"
	"fmt"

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
	// Warnings name what is not honoured, each in one line that is safe in a terminal.
	Warnings []string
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
