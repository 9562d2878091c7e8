package explore

import (
	"regexp"
	"slices"
)

// flow is a step of the application: each message that it takes with one routing key, it follows up with one of another.
type flow struct {
	from, to string
	// acksEarly means that even undisturbed it acks before the follow-up is confirmed, or without confirms before it is sent.
	acksEarly bool
	// traceable means that a follow-up shares some id with its cause.
	traceable bool
	// unfollowed are the causes that had no follow-up when undisturbed.
	unfollowed map[identity]bool
}

func (t *traffic) withKey(key string, has func(*message) bool) []*message {
	return slices.DeleteFunc(slices.Clone(t.byKey[key]), func(m *message) bool { return !has(m) })
}

func (m *message) wasPublished() bool { return len(m.publishes) > 0 }
func (m *message) wasDelivered() bool { return len(m.deliveries) > 0 }

// keys lists the routing keys in order of first use.
func (t *traffic) keys() (keys []string) {
	seen := map[string]bool{}
	for _, m := range t.messages {
		if !seen[m.key] {
			seen[m.key], keys = true, append(keys, m.key)
		}
	}
	return keys
}

// findFlows is for an undisturbed run.
func (t *traffic) findFlows() (flows []flow) {
	const mostKeys = 32
	keys := t.keys()
	keys = keys[:min(len(keys), mostKeys)]
	for _, to := range keys {
		// In a chain, the cause is the nearest of the steps before.
		for _, from := range slices.Backward(keys[:slices.Index(keys, to)]) {
			if f, ok := flowBetween(t.withKey(from, (*message).wasDelivered), t.withKey(to, (*message).wasPublished)); ok {
				flows = append(flows, f)
				break
			}
		}
	}
	return flows
}

func flowBetween(causes, effects []*message) (flow, bool) {
	if len(causes) == 0 || len(effects) == 0 {
		return flow{}, false
	}
	f := flow{from: causes[0].key, to: effects[0].key, unfollowed: map[identity]bool{}}
	followUps := trace(causes, effects)
	if f.traceable = len(followUps) == min(len(effects), len(causes)); !f.traceable {
		if len(causes) != len(effects) {
			return f, false
		}
		for i, cause := range causes {
			followUps[cause] = effects[i : i+1]
		}
	}
	early := 0
	for _, cause := range causes {
		if f.unfollowed[cause.identity] = followUps[cause] == nil; followUps[cause] == nil {
			continue
		}
		d, p := cause.deliveries[0], followUps[cause][0].publishes[0]
		if p.index < d.index {
			return f, false
		}
		if d.answer.happened() && d.answer.index < max(p.index, p.answer.index) {
			early++
		}
	}
	// Frames on two connections may be seen out of order now and then.
	f.acksEarly = 2*early > len(followUps)
	return f, true
}

var word = regexp.MustCompile(`[[:alpha:]][[:alnum:]]*|[[:digit:]]+`)

func (m *message) words() []string {
	words := word.FindAllString(m.content.MessageID+" "+m.content.CorrelationID+" "+string(m.content.Body), -1)
	slices.Sort(words)
	return slices.Compact(words)
}

// trace finds each cause's follow-ups, by the rare words that their ids and bodies share, such as an order's number.
func trace(causes, effects []*message) map[*message][]*message {
	const mostSharers = 4
	users := map[string][]*message{}
	for _, cause := range causes {
		for _, w := range cause.words() {
			users[w] = append(users[w], cause)
		}
	}
	followUps := map[*message][]*message{}
	for _, effect := range effects {
		likeness := map[*message]float64{}
		for _, w := range effect.words() {
			if sharers := users[w]; len(sharers) <= mostSharers {
				for _, cause := range sharers {
					likeness[cause] += 1 / float64(len(sharers))
				}
			}
		}
		if cause := soleBest(likeness); cause != nil {
			followUps[cause] = append(followUps[cause], effect)
		}
	}
	return followUps
}

func soleBest(scores map[*message]float64) (best *message) {
	highest := 0.0
	for m, score := range scores {
		if score > highest {
			best, highest = m, score
		} else if score == highest {
			best = nil
		}
	}
	return best
}

// orphan is a message that the application took for good, and whose follow-up the broker does not have.
type orphan struct {
	flow
	cause *message
	taken *delivery
	// followUp is nil if no attempt at one was seen.
	followUp *message
}

func (t *traffic) findOrphans(flows []flow) (orphans []orphan) {
	for _, f := range flows {
		causes, effects := t.withKey(f.from, (*message).wasDelivered), t.withKey(f.to, (*message).wasPublished)
		followUps := trace(causes, effects)
		taken := slices.DeleteFunc(causes, func(m *message) bool { return m.takenForGood() == nil || f.unfollowed[m.identity] })
		if !f.traceable {
			// Only their number is known, so the first stands for whichever it was.
			if stored := slices.DeleteFunc(effects, func(m *message) bool { return !m.wasStored() }); len(stored) < len(taken) {
				orphans = append(orphans, orphan{flow: f, taken: taken[0].takenForGood()})
			}
			continue
		}
		for _, cause := range taken {
			if o := (orphan{flow: f, cause: cause, taken: cause.takenForGood()}); !slices.ContainsFunc(followUps[cause], (*message).wasStored) {
				if len(followUps[cause]) > 0 {
					o.followUp = followUps[cause][0]
				}
				orphans = append(orphans, o)
			}
		}
	}
	return orphans
}
