package file

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag   = "!!null"
	boolTag   = "!!bool"
	intTag    = "!!int"
	floatTag  = "!!float"
	stringTag = "!!str"
	binaryTag = "!!binary"
	mergeTag  = "!!merge"
)

// lineError is a mistake at a place in the file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}

// mismatch reports a node that is not what its field takes.
func mismatch(node *yaml.Node, name, wanted string) error {
	const shown = 60
	got := strconv.Quote(node.Value[:min(len(node.Value), shown)])
	switch {
	case node.Kind == yaml.MappingNode:
		got = "a mapping"
	case node.Kind == yaml.SequenceNode:
		got = "a list"
	case isNull(node):
		got = "nothing"
	}
	return errorAt(node, "%s takes %s, not %s", name, wanted, got)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == nullTag }

// spelling forgives letter case, and underscores for dashes, in the format's own words.
func spelling(word string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "_", "-")
}

// member returns the value of a mapping's key, or nil.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for i := 1; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if spelling(resolved(mapping.Content[i-1]).Value) == key {
			return resolved(mapping.Content[i])
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func scalar(tag string, value any) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: fmt.Sprint(value)}
}

func stringNode(value string) *yaml.Node {
	node := new(yaml.Node)
	node.SetString(value)
	if node.Tag == binaryTag {
		node.Value = strings.ReplaceAll(node.Value, "\n", "")
	}
	node.Style = 0
	// Escapes keep a step on one line, and keep what cannot be seen safe from editors.
	if node.Tag == stringTag && (value == "<<" || strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) })) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func newMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle} }
func newList() *yaml.Node    { return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle} }

func put(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, stringNode(key), value)
}
