package route

import (
	"iter"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

const (
	oneWord  = "*"
	anyWords = "#"
)

// topic is a tree of pattern words. A match follows all paths at once and visits a node at most once for each
// word of the key, so patterns full of "#" cannot make it backtrack.
type topic[B Binding] struct {
	root          topicNode[B]
	step          uint64
	current, next []*topicNode[B]
}

type topicNode[B Binding] struct {
	parent   *topicNode[B]
	word     string
	children map[string]*topicNode[B]
	bindings collect.Set[B]
	// reached is the last step that came here, and listed the first step of the last match that took its bindings.
	reached, listed uint64
}

// words splits a key or pattern. The empty one has no words at all, while "." has two empty ones.
func words(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := key != ""; more; {
			var word string
			if word, key, more = strings.Cut(key, "."); !yield(word) {
				return
			}
		}
	}
}

// CountHashes returns how many words of a topic pattern are "#".
func CountHashes(pattern string) (count int) {
	for word := range words(pattern) {
		if word == anyWords {
			count++
		}
	}
	return count
}

func (t *topic[B]) Add(binding B) { t.nodeFor(binding.Key()).bindings.Add(binding) }

func (t *topic[B]) Remove(binding B) {
	node := t.nodeFor(binding.Key())
	node.bindings.Remove(binding)
	for ; node.parent != nil && node.bindings.Len() == 0 && len(node.children) == 0; node = node.parent {
		delete(node.parent.children, node.word)
	}
}

func (t *topic[B]) nodeFor(pattern string) *topicNode[B] {
	node := &t.root
	for word := range words(pattern) {
		if node.children == nil {
			node.children = map[string]*topicNode[B]{}
		}
		if node.children[word] == nil {
			node.children[word] = &topicNode[B]{parent: node, word: word}
		}
		node = node.children[word]
	}
	return node
}

func (t *topic[B]) Match(found []B, keys []string, _ wire.Table) []B {
	first := t.step + 1
	for _, key := range keys {
		t.beginStep()
		t.reach(&t.root)
		for word := range words(key) {
			t.beginStep()
			for _, node := range t.current {
				if node.word == anyWords {
					t.reach(node)
				}
				t.reach(node.children[word])
				t.reach(node.children[oneWord])
			}
		}
		for _, node := range t.next {
			if node.listed != first {
				node.listed, found = first, append(found, node.bindings.Items()...)
			}
		}
	}
	return found
}

func (t *topic[B]) beginStep() {
	t.step++
	t.current, t.next = t.next, t.current[:0]
}

// reach also takes in the "#" nodes below, which may match no word.
func (t *topic[B]) reach(node *topicNode[B]) {
	for ; node != nil && node.reached != t.step; node = node.children[anyWords] {
		node.reached = t.step
		t.next = append(t.next, node)
	}
}
