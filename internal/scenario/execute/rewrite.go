package execute

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

const (
	reserved = "amq."
	// ReplyQueue is the pseudo-queue of direct reply-to, and the start of its addresses.
	ReplyQueue = "amq.rabbitmq.reply-to"
	// scenarioUser is how a scenario spells the user that is logged in.
	scenarioUser = "guest"
)

// RewriteConfig is what a run rewrites to.
type RewriteConfig struct {
	Prefix string
	// User is the user that is logged in.
	User string
	// Scale multiplies times. It is at least 1.
	Scale int
	// Folds passes the existing policies as arguments, by the rules of Profile. No AMQP method sets a policy.
	Folds   bool
	Profile profile.Profile
}

// Rewriter translates between what a scenario writes and what goes on the wire, for one run.
//
// On the way out, every queue, exchange and policy moves under the run's prefix, and times are
// multiplied by the run's scale. On the way back all of that is undone, so that results read like the scenario.
//
// Any routing key can end up at the default exchange, and any queue name can end up at a topic exchange. So names and
// keys are rewritten alike, word by word: a word gets the prefix if it starts some queue's name. Whatever matched
// before still matches, and nothing else does.
type Rewriter struct {
	RewriteConfig
	folded policy.Set
	// subjects are listed only for a scenario that has policies.
	subjects []subject
	// words are the first words of all that may be taken for a queue's name.
	words map[string]bool
	// keys and exchanges remember each translation, and originals holds those that cannot be undone by rule.
	keys, exchanges, originals map[string]string
	// expirations gives the original of each one that was scaled.
	expirations map[string]string
	standIns    []string
}

// NewRewriter prepares the rewriting of a scenario. It fails on an existing policy that cannot be followed.
func NewRewriter(s *scenario.Scenario, config RewriteConfig) (*Rewriter, error) {
	r := &Rewriter{RewriteConfig: config, words: map[string]bool{}, keys: map[string]string{}, exchanges: map[string]string{}}
	if config.Scale > 1 {
		r.expirations = map[string]string{}
	}
	found := r.survey(s)
	for _, queue := range s.Existing.Queues {
		if strings.HasPrefix(queue.Name, reserved) {
			r.Bind(queue.Name, fit(r.Prefix+queue.Name))
		}
	}
	if config.Folds {
		return r, r.prepareFolding(s.Existing.Policies)
	}
	for _, p := range s.Existing.Policies {
		if _, err := topology.CompilePattern(p.Pattern); err != nil {
			return nil, fmt.Errorf("policy %q: %w", p.Name, err)
		}
	}
	r.subjects = found.subjects()
	return r, nil
}

// StandIns returns the declares of the exchanges that stand in for the predeclared ones that the scenario uses.
func (r *Rewriter) StandIns() []wire.Method {
	declares := make([]wire.Method, len(r.standIns))
	for i, name := range r.standIns {
		declares[i] = &wire.ExchangeDeclare{Exchange: name, Type: topology.StandardExchanges[name], Durable: true}
	}
	return declares
}

// Bind makes name stand for one that the broker made up.
func (r *Rewriter) Bind(name, madeUp string) {
	if name == "" {
		return
	}
	r.keys[name] = madeUp
	r.remember(madeUp, name)
}

func (r *Rewriter) remember(onWire, name string) {
	if r.originals == nil {
		r.originals = map[string]string{}
	}
	r.originals[onWire] = name
}

// Key rewrites a routing key, a binding key or a queue's name.
func (r *Rewriter) Key(key string) string {
	onWire, known := r.keys[key]
	if !known {
		if onWire = r.fitted(r.prefixWords(key), key); r.lead() != "" && onWire != key {
			r.remember(onWire, key)
		}
		r.keys[key] = onWire
	}
	return onWire
}

func (r *Rewriter) prefixWords(key string) string {
	if key == "" || strings.HasPrefix(key, ReplyQueue) {
		return key
	}
	// A reserved name stays one, so that the broker refuses it as it would the original.
	if rest, isReserved := strings.CutPrefix(key, reserved); isReserved && r.words["amq"] {
		return reserved + r.Prefix + rest
	}
	if !strings.Contains(key, ".") {
		return r.prefixWord(key)
	}
	words := strings.Split(key, ".")
	for i, word := range words {
		words[i] = r.prefixWord(word)
	}
	return strings.Join(words, ".")
}

func (r *Rewriter) prefixWord(word string) string {
	if r.words[word] {
		return r.Prefix + word
	}
	if word == "#" {
		return word
	}
	return r.lead() + word
}

// lead is the whole words of the prefix. Every word gets them, so that a * still stands for exactly one.
func (r *Rewriter) lead() string { return r.Prefix[:strings.LastIndex(r.Prefix, ".")+1] }

// Exchange rewrites an exchange's name.
func (r *Rewriter) Exchange(name string) string {
	if name == "" {
		return ""
	}
	onWire, known := r.exchanges[name]
	if !known {
		if onWire = r.Prefix + name; topology.StandardExchanges[name] == "" && strings.HasPrefix(name, reserved) {
			onWire = r.reservedExchange(name)
		}
		onWire = r.fitted(onWire, name)
		r.exchanges[name] = onWire
	}
	return onWire
}

func (r *Rewriter) reservedExchange(name string) string {
	return fit(reserved + r.Prefix + strings.TrimPrefix(name, reserved))
}

func (r *Rewriter) fitted(onWire, name string) string {
	if len(onWire) > math.MaxUint8 {
		onWire = fit(onWire)
		r.remember(onWire, name)
	}
	return onWire
}

// fit shortens a name that the prefix made too long. It cuts from the middle, since names tend to differ at their ends.
func fit(name string) string {
	excess := len(name) - math.MaxUint8
	if excess <= 0 {
		return name
	}
	from := math.MaxUint8 / 2
	for from > 0 && !utf8.RuneStart(name[from]) {
		from--
	}
	to := from + excess
	for to < len(name) && !utf8.RuneStart(name[to]) {
		to++
	}
	return name[:from] + strings.Repeat("_", to-from-excess) + name[to:]
}

// Owns reports whether a name on the wire lies under the prefix, where the run may delete it.
func (r *Rewriter) Owns(onWire string) bool { return strings.HasPrefix(onWire, r.Prefix) }

// Plain gives a name or a text from the wire as the scenario would write it.
func (r *Rewriter) Plain(text string) string {
	if name, known := r.originals[text]; known {
		return name
	}
	return strings.ReplaceAll(text, r.Prefix, "")
}
