package file

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// What a file may stand for with its aliases expanded: so many values for each that it spells out and so many more, and
// so many bytes in all.
const (
	valuesPerWritten, spareValues = 50, 250_000
	maxExpandedBytes              = 4 * MaxSize
	bytesPerValue                 = 16
)

// extent is how much a node stands for.
type extent struct{ values, bytes int }

// expansion measures aliases without following any twice, so that its time goes by the file as written.
type expansion struct {
	mostValues int
	anchors    map[*yaml.Node]extent
}

// resolveAliases refuses a document whose aliases stand for too much, and replaces each merge key by what it merges.
func resolveAliases(root *yaml.Node) error {
	e := expansion{spareValues + valuesPerWritten*countWritten(root), map[*yaml.Node]extent{}}
	_, err := e.measure(root)
	return err
}

func countWritten(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countWritten(child)
	}
	return count
}

func (e *expansion) measure(node *yaml.Node) (extent, error) {
	if node.Kind == yaml.AliasNode {
		size, complete := e.anchors[node.Alias]
		if !complete {
			return size, errorAt(node, "the alias *%s is inside the value that it stands for", node.Value)
		}
		return size, nil
	}
	size := extent{1, bytesPerValue + len(node.Value)}
	for _, child := range node.Content {
		part, err := e.measure(child)
		if err != nil {
			return size, err
		}
		size = extent{size.values + part.values, size.bytes + part.bytes}
		switch {
		case size.values > e.mostValues:
			return size, errorAt(child, "with its aliases expanded, the file has more than %d times as many values, which is the limit", valuesPerWritten)
		case size.bytes > maxExpandedBytes:
			return size, errorAt(child, "with its aliases expanded, the file is far larger than the limit of %d MiB", MaxSize>>20)
		}
	}
	if node.Anchor != "" {
		e.anchors[node] = size
	}
	return size, merge(node)
}

func isMergeKey(key *yaml.Node) bool {
	return key.Kind == yaml.ScalarNode && key.ShortTag() == mergeTag
}

// merge puts the entries of the mappings under << in its place. A mapping's own keys win, and then the earlier mapping.
func merge(mapping *yaml.Node) error {
	if mapping.Kind != yaml.MappingNode || !slices.ContainsFunc(mapping.Content, isMergeKey) {
		return nil
	}
	taken := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		taken[resolved(pair[0]).Value] = true
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		sources := []*yaml.Node{resolved(pair[1])}
		if !isMergeKey(pair[0]) || sources[0].Kind == yaml.ScalarNode {
			merged = append(merged, pair...)
			continue
		}
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		for _, source := range sources {
			if source = resolved(source); source.Kind != yaml.MappingNode {
				return mismatch(source, "<<", "mappings to merge")
			}
			for entry := range slices.Chunk(source.Content, 2) {
				if key := resolved(entry[0]).Value; !taken[key] {
					taken[key], merged = true, append(merged, entry...)
				}
			}
		}
	}
	mapping.Content = merged
	return nil
}
