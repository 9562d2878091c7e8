// Package file reads and writes scenario files.
//
// The format is the scenario model's own shape in YAML: field names come from its struct tags, and whatever
// is zero is left out. Reading is strict, and every mistake comes with its line.
package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/text"
)

// MaxSize is the size of the largest scenario file.
const MaxSize = 32 << 20

// Read loads and validates a scenario file.
func Read(path string) (*scenario.Scenario, error) {
	data, err := text.ReadFile(path, MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is [Read] for a file's content. Errors start with the name.
func Parse(name string, data []byte) (*scenario.Scenario, error) {
	s, err := parse(data)
	if err != nil {
		return nil, inFile(name, err)
	}
	return s, nil
}

func inFile(name string, err error) error {
	if at := new(lineError); errors.As(err, &at) {
		return fmt.Errorf("%s:%d: %s", name, at.line, text.Line(at.message))
	}
	return fmt.Errorf("%s: %s", name, text.Line(err.Error()))
}

func parseVersioned(data []byte) (*yaml.Node, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a newer file would otherwise be blamed for its new words.
	switch version := member(root, "version"); {
	case version == nil:
		return nil, errorAt(root, "this is not a scenario file: it lacks the line `version: %d`", scenario.Version)
	case version.Value != fmt.Sprint(scenario.Version):
		return nil, errorAt(version, "this file has version %q, and this conform reads version %d", version.Value, scenario.Version)
	}
	return root, nil
}

func parse(data []byte) (*scenario.Scenario, error) {
	root, err := parseVersioned(data)
	if err != nil {
		return nil, err
	}
	if member(root, "steps") == nil && member(root, "faults") != nil {
		return nil, errorAt(root, "the scenario has no steps; to run a test command under its faults, give the command after --")
	}
	s, err := decodeScenario(root)
	if err != nil {
		return nil, err
	}
	if s.Profile != "" {
		named, err := profile.Named(s.Profile)
		if err != nil {
			return nil, errorAt(member(root, "profile"), "%v", err)
		}
		s.Profile = named.Name
	}
	if s.Network.Bandwidth < 0 || s.Network.Buffer < 0 {
		return nil, errorAt(member(root, "network"), "bandwidth and buffer cannot be negative; leave them out for no limit")
	}
	if len(s.Steps)+len(s.ClientSteps) == 0 {
		return nil, errorAt(root, "the scenario has no steps")
	}
	return s, locate(root, s.Validate())
}

// decodeScenario reads the steps as those of a client library if the file has a gate, a call or a server step.
func decodeScenario(root *yaml.Node) (*scenario.Scenario, error) {
	s, steps := new(scenario.Scenario), member(root, "steps")
	isForClient := func(step *yaml.Node) bool {
		return member(resolved(step), "call") != nil || member(resolved(step), "server") != nil
	}
	if steps != nil && (member(root, "gate") != nil || slices.ContainsFunc(steps.Content, isForClient)) {
		if err := decode(steps, "steps", reflect.ValueOf(&s.ClientSteps).Elem()); err != nil {
			return nil, err
		}
		defer func(content []*yaml.Node) { steps.Content = content }(steps.Content)
		steps.Content = nil
	}
	return s, decode(root, "the file", reflect.ValueOf(s).Elem())
}

func parseDocument(data []byte) (*yaml.Node, error) {
	if err := checkBulk(data); err != nil {
		return nil, err
	}
	var document, next yaml.Node
	stream := yaml.NewDecoder(bytes.NewReader(data))
	if err := stream.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, syntaxError(err, data)
	}
	if err := stream.Decode(&next); err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(err, data)
	} else if err == nil && next.Content[0].ShortTag() != nullTag {
		return nil, errorAt(&next, "a second document starts here, and a file holds one scenario")
	}
	return document.Content[0], resolveAliases(document.Content[0])
}

var leadingWord = regexp.MustCompile(`^[a-z-]+`)

// locate gives a validation error the line of its step or fault, or of the top-level field that it starts with.
func locate(root *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	at := member(root, leadingWord.FindString(err.Error()))
	var fault int
	if inStep := new(scenario.StepError); errors.As(err, &inStep) {
		at = member(root, "steps").Content[inStep.Index]
	} else if n, _ := fmt.Sscanf(err.Error(), "fault %d:", &fault); n == 1 {
		at = member(root, "faults").Content[fault-1]
	}
	if at == nil {
		return err
	}
	return errorAt(at, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
}

// Marshal gives the scenario as a file.
func Marshal(s *scenario.Scenario) ([]byte, error) {
	root := encode(reflect.ValueOf(s).Elem())
	if len(s.ClientSteps) > 0 {
		*member(root, "steps") = *encode(reflect.ValueOf(s.ClientSteps))
	}
	for i := 1; i < len(root.Content); i += 2 {
		switch value := root.Content[i]; root.Content[i-1].Value {
		case "steps", "existing":
			unfold(value, 2)
		case "faults":
			unfold(value, 1)
		}
	}
	root.Style = 0
	return render(root)
}

// unfold puts the top levels of a node on lines of their own.
func unfold(node *yaml.Node, levels int) {
	if levels > 0 && node.Kind != yaml.ScalarNode {
		node.Style = 0
		for _, child := range node.Content {
			unfold(child, levels-1)
		}
	}
}

// StepLine gives a step on one line, in the words of the file.
func StepLine[Step scenario.Step | scenario.ClientStep](step Step) string {
	data, err := render(encode(reflect.ValueOf(step)))
	if err != nil {
		return err.Error()
	}
	line := strings.TrimSpace(string(data))
	return line[1 : len(line)-1]
}

func render(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(node), encoder.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
