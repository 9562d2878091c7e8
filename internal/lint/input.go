package lint

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/text"
)

// Input is a definitions export, or what a capture shows of a broker.
type Input struct {
	// Profile is the one that a capture names, and otherwise the default.
	Profile profile.Profile

	definitions definitions.Definitions
	// capture is nil for an export.
	capture *capture
}

// Read reads a definitions export, which is JSON, or a scenario file such as a capture.
func Read(path string) (*Input, error) {
	data, err := text.ReadFile(path, definitions.MaxFileSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is [Read] for a file's content. Errors start with the name.
func Parse(name string, data []byte) (*Input, error) {
	in := &Input{Profile: profile.Default()}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) || strings.EqualFold(filepath.Ext(name), ".json") {
		var err error
		in.definitions, err = definitions.Parse(name, data)
		return in, err
	}
	s, err := file.Parse(name, data)
	if err != nil {
		return nil, err
	}
	if s.NeedsDriver() {
		return nil, fmt.Errorf("%s calls a client library; give a definitions export, or a capture from conform tap", name)
	}
	if named, err := profile.Named(s.Profile); err == nil {
		in.Profile = named
	}
	in.capture, in.definitions.Topology = readCapture(s)
	return in, nil
}

// notes say what a check of the file leaves out.
func (in *Input) notes(p profile.Profile) (lines []string) {
	if in.capture != nil && !in.capture.whole {
		lines = append(lines, "the capture shows only what its clients declared, and no policies; capture with --definitions to check the rest")
	}
	if r, known := profile.ReleaseOf("RabbitMQ", in.definitions.Version); known && (r.Major != p.Release.Major || r.Minor != p.Release.Minor) {
		lines = append(lines, fmt.Sprintf("the file is from RabbitMQ %v, and is judged by %s; --profile chooses the version", r, p.Name))
	}
	return append(lines, in.definitions.UnknownKeys...)
}
