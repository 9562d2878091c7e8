package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Account explains a run from what passed on the wire and inside the broker. Its texts may hold the application's words.
type Account struct {
	// Mistakes are those that the run shows, the likeliest cause of a failure first.
	Mistakes []Mistake
	// Messages has a line for each message that fared differently than in the baseline, the worst first, and then one
	// for the rest of each routing key.
	Messages []string
	// Troubled names the messages that have a line of their own.
	Troubled []string
	// lost means that a message was lost.
	lost bool
}

// comparison is a run beside its baseline.
type comparison struct {
	*traffic
	baseline *traffic
	flows    []flow
	orphans  []orphan
	// guarded keeps the answers of usuallyGuarded.
	guarded map[string]bool
}

// AccountOf explains a history. The baseline may be nil.
func AccountOf(h, baseline *history.History) Account {
	if len(h.Events) >= mostEvents {
		return Account{Messages: []string{fmt.Sprintf("the run has over %d events, which is too many to follow each message", mostEvents)}}
	}
	c := &comparison{traffic: read(h), baseline: read(cmp.Or(baseline, h)), guarded: map[string]bool{}}
	c.baseline.adoptKeysOf(c.traffic)
	c.flows = c.baseline.findFlows()
	c.orphans = c.findOrphans(c.flows)
	account := Account{Mistakes: c.mistakes(), lost: len(c.orphans) > 0 || slices.ContainsFunc(c.messages, c.isLost)}
	account.Messages, account.Troubled = c.lines()
	return account
}

// adoptKeysOf renames the keys and queues that another run calls something else, as when each run draws new names.
func (t *traffic) adoptKeysOf(other *traffic) {
	without := func(keys, others []string) []string {
		return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(others, key) })
	}
	ours, theirs := without(recent(t.keys()), recent(other.keys())), without(recent(other.keys()), recent(t.keys()))
	renamed := map[string]string{}
	for i, key := range ours[:min(len(ours), len(theirs))] {
		renamed[key], t.left[theirs[i]] = theirs[i], t.left[key]
	}
	for _, m := range t.messages {
		if key, differs := renamed[m.key]; differs {
			m.key = key
			t.index(m)
		}
	}
	for _, c := range t.consumers {
		c.queue = cmp.Or(renamed[c.queue], c.queue)
	}
}

// unsentWith returns the messages of the baseline of which this run shows nothing. It gives none for a key whose messages
// are not known again, as when each has a random id.
func (c *comparison) unsentWith(key string) []*message {
	usual := c.baseline.withKey(key, (*message).wasPublished)
	unsent := slices.DeleteFunc(slices.Clone(usual), func(m *message) bool { return c.byIdentity[m.identity] != nil })
	if len(c.withKey(key, (*message).wasPublished)) > len(usual)-len(unsent) {
		return nil
	}
	return unsent
}

// wasStored reports whether some copy reached a queue and was not dropped there, or went to a consumer for good.
func (m *message) wasStored() bool {
	copies := 0
	for _, p := range m.publishes {
		copies += len(p.queues)
	}
	for _, note := range m.notes {
		if note.Kind == history.Dropped && note.Queue != "" && note.Death == "" {
			copies--
		}
	}
	return copies > 0 || slices.ContainsFunc(m.deliveries, func(d *delivery) bool { return !d.returned.happened() })
}

// takenForGood returns the delivery after which the broker no longer had the message, or nil.
func (m *message) takenForGood() *delivery {
	if d := m.deliveries[len(m.deliveries)-1]; d.noAck || d.how == "acked" && !d.returned.happened() {
		return d
	}
	return nil
}

// timesDelivered is the most that any one queue delivered the message.
func (m *message) timesDelivered() (most int) {
	times := map[string]int{}
	for _, d := range m.deliveries {
		times[d.queue]++
		most = max(most, times[d.queue])
	}
	return most
}

// usual returns the message as the baseline has it, or else the first there with its key, or nil.
func (c *comparison) usual(m *message) *message {
	if same := c.baseline.byIdentity[m.identity]; same != nil {
		return same
	}
	if others := c.baseline.byKey[m.key]; len(others) > 0 {
		return others[0]
	}
	return nil
}

// copiesOf returns the message, with those that differ from it only in an id which its library drew for each attempt.
func (c *comparison) copiesOf(m *message) []*message {
	if usual := c.baseline.byBody[m.likeness()]; len(usual) == 1 && c.baseline.byIdentity[m.identity] == nil {
		return c.byBody[m.likeness()]
	}
	return []*message{m}
}

// isLost leaves out a message that nobody gets in the baseline either.
func (c *comparison) isLost(m *message) bool {
	usual := c.usual(m)
	return m.wasPublished() && !slices.ContainsFunc(c.copiesOf(m), (*message).wasStored) && (usual == nil || usual.wasStored() || c.baseline.firstFault.happened())
}

func (c *comparison) isUndelivered(m *message) bool {
	usual := c.usual(m)
	return m.wasStored() && usual != nil && m.timesDelivered() < usual.timesDelivered()
}

func (c *comparison) isDoubled(m *message) bool {
	expected := 1
	if usual := c.usual(m); usual != nil && !c.baseline.firstFault.happened() {
		expected = max(usual.timesDelivered(), 1)
	}
	times := 0
	for _, each := range c.copiesOf(m) {
		times += each.timesDelivered()
	}
	return times > expected
}

func (m *message) wasDisturbed() bool {
	return slices.ContainsFunc(m.publishes, func(p *publish) bool { return !p.arrived || p.nacked || p.guarded && !p.answer.happened() }) ||
		slices.ContainsFunc(m.deliveries, func(d *delivery) bool { return d.returned.happened() || d.cut.happened() })
}

func (c *comparison) lines() (lines, troubled []string) {
	const mostLines = 12
	told := map[identity]bool{}
	for _, o := range c.orphans {
		if lines = append(lines, o.String()); o.cause != nil {
			told[o.cause.identity], troubled = true, append(troubled, o.cause.name)
		}
	}
	tell := func(picks func(*message) bool, ending string) {
		for _, m := range c.messages {
			if !told[m.identity] && picks(m) {
				told[m.identity], lines, troubled = true, append(lines, m.story()+ending), append(troubled, m.name)
			}
		}
	}
	tell(c.isLost, "; it is lost")
	for _, key := range recent(c.baseline.keys()) {
		if unsent := c.unsentWith(key); len(unsent) > 0 {
			lines = append(lines, fmt.Sprintf("%s: published in the undisturbed run, but never reached the broker in this one", names(unsent)))
		}
	}
	tell(c.isDoubled, "")
	tell(c.isUndelivered, "; it never reached a consumer")
	tell((*message).wasDisturbed, "")
	if more := len(lines) - mostLines; more > 1 {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more, which the timeline shows", more))
	}
	keys := c.keys()
	for _, key := range keys[:min(len(keys), mostLines)] {
		if rest := c.withKey(key, func(m *message) bool { return !told[m.identity] }); len(rest) > 0 {
			lines = append(lines, names(rest)+": nothing unusual")
		}
	}
	return lines, troubled
}

// names lists a few messages of one key.
func names(messages []*message) string {
	const shown = 3
	var list []string
	for _, m := range messages[:min(len(messages), shown)] {
		list = append(list, m.label())
	}
	line := strings.Join(list, ", ")
	if more := len(messages) - shown; more > 0 {
		line += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s (%s)", line, messages[0].key)
}

var drawnID = regexp.MustCompile(`^[[:xdigit:]-]{32,36}$`)

// label adds the body to an id that tells a person nothing.
func (m *message) label() string {
	if body := history.MessageName(new(wire.Properties), m.content.Body); drawnID.MatchString(m.name) && body != "" && body != m.name {
		return fmt.Sprintf("%s %q", m.name, body)
	}
	return cmp.Or(m.name, "an empty message")
}

func (m *message) String() string { return names([]*message{m}) }

func (o orphan) String() string {
	if o.cause == nil {
		return fmt.Sprintf("more messages were taken from %s than follow-ups reached %s", o.from, o.to)
	}
	taken := fmt.Sprintf("was acked at %s", ms(o.taken.answer.at))
	if o.taken.noAck {
		taken = fmt.Sprintf("was delivered at %s with no ack needed", ms(o.taken.at))
	}
	fate := "never reached the broker"
	if o.followUp != nil && slices.ContainsFunc(o.followUp.publishes, func(p *publish) bool { return p.arrived }) {
		fate = "was not kept by the broker"
	}
	return fmt.Sprintf("%v %s, and its follow-up for %s %s", o.cause, taken, o.to, fate)
}

// story tells what happened to the message, in order.
func (m *message) story() string {
	type part struct {
		at    time.Duration
		words string
	}
	var parts []part
	for i, p := range m.publishes {
		parts = append(parts, part{p.at, p.story(i > 0)})
	}
	for i, d := range m.deliveries {
		parts = append(parts, part{d.at, d.story(slices.ContainsFunc(m.deliveries[:i], func(e *delivery) bool { return e.queue == d.queue }))})
	}
	for _, note := range m.notes {
		if note.Kind != history.Refused {
			parts = append(parts, part{note.At, fmt.Sprintf("%s at %s (%s)", note.Kind, ms(note.At), note.Reason)})
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.at, b.at) })
	const mostParts = 8
	var words []string
	for _, p := range parts[:min(len(parts), mostParts)] {
		words = append(words, p.words)
	}
	if len(parts) > mostParts {
		words = append(words, "and so on")
	}
	return fmt.Sprintf("%v was %s", m, strings.Join(words, "; "))
}

func (p *publish) story(again bool) string {
	words := "published at " + ms(p.at)
	if again {
		words = "published again at " + ms(p.at)
	}
	if !p.guarded {
		words += " without confirms"
	}
	switch {
	case !p.arrived:
		return words + ", and never reached the broker"
	case p.nacked:
		return words + ", and nacked"
	case p.answer.happened():
		return words + ", and confirmed"
	case p.guarded:
		return words + ", but its confirm never reached the client"
	}
	return words
}

func (d *delivery) story(again bool) string {
	words := "delivered at " + ms(d.at)
	if again {
		words = "delivered again at " + ms(d.at)
	}
	switch {
	case d.cut.happened():
		return words + " with no ack needed, on a connection that ended at " + ms(d.cut.at)
	case d.noAck:
		return words + " with no ack needed"
	case d.answer.happened() && d.returned.happened():
		return fmt.Sprintf("%s, and %s at %s, which never reached the broker", words, d.how, ms(d.answer.at))
	case d.answer.happened():
		return fmt.Sprintf("%s, and %s at %s", words, d.how, ms(d.answer.at))
	case d.returned.happened():
		return fmt.Sprintf("%s, and requeued unacked at %s", words, ms(d.returned.at))
	}
	return words + ", and never acked"
}

func ms(d time.Duration) string {
	return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
}
