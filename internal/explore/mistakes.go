package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
)

// Mistake is a usual mistake of applications, and where a run shows it.
type Mistake struct {
	// Name is stable, and ends the id of a finding. Title says the same in words, and Advice what to do instead.
	Name, Title, Advice string
	Evidence            string
	// guess means that the wire does not show whether it did harm.
	guess bool
}

// The mistakes that are spoken of in more than one place.
var (
	givesUpAtStart = Mistake{
		Name: "gives-up-at-start", Title: "gave up at the start", Advice: "Retry the first connection and its setup too.",
	}
	confirmsNotRestored = Mistake{
		Name: "confirms-not-restored", Title: "confirms not restored after a reconnect",
		Advice: "Send confirm.select on each new channel, before its first publish.",
	}
	consumedWithoutAcks = Mistake{
		Name: "consumed-without-acks", Title: "consumed without acks", Advice: "Turn automatic acks off, and ack when the work is done.",
	}
	deliveredTwice = Mistake{
		Name: "delivered-twice", Title: "delivered twice",
		Advice: "That is allowed at any time, even while the first copy is being handled: make the handler idempotent.",
	}
)

// detector returns the evidence for its mistake, or "".
type detector struct {
	Mistake
	find func(*comparison) string
}

func mistake(name, title, advice string, find func(*comparison) string) detector {
	return detector{Mistake{Name: name, Title: title, Advice: advice}, find}
}

// harms ask that the mistake has done harm in this run. They are in order of how well each explains a failure: the later
// ones are often mere consequences.
func harms() []detector {
	return []detector{
		{givesUpAtStart, (*comparison).gaveUpAtStart},
		{confirmsNotRestored, (*comparison).lostSinceConfirmsEnded},
		mistake("nack-ignored", "a nack was ignored", "Publish a nacked message again.", (*comparison).ignoredNack),
		mistake("not-persistent", "not persistent", "Publish with delivery mode 2, to a durable queue.", (*comparison).lostInRestart),
		{consumedWithoutAcks, (*comparison).lostWithoutAck},
		mistake("acked-before-confirm", "acked before the next publish was confirmed",
			"Publish the follow-up, wait for its confirm, and ack only then.", (*comparison).ackedEarly),
		mistake("published-without-confirms", "published without confirms",
			"Put the channel in confirm mode, and publish again whatever is not confirmed.", (*comparison).lostWithoutConfirms),
		mistake("topology-not-restored", "queue or binding not restored after a reconnect",
			"Declare and bind again on each new connection, before publishing.", (*comparison).lostUnrouted),
		mistake("consumer-never-came-back", "consumer never came back",
			"Consume again after each reconnect, closed channel and basic.cancel.", (*comparison).abandonedQueue),
		mistake("never-reconnected", "never reconnected", "Dial again until it works, also if a new connection fails during its setup.", (*comparison).stayedAway),
		mistake("unconfirmed-not-retried", "an unconfirmed publish was not retried",
			"Keep each message until it is confirmed, and publish it again after a reconnect.", (*comparison).lostUnconfirmed),
	}
}

// lapses are worth mending whether or not they made the test fail.
func lapses() []detector {
	return []detector{
		{confirmsNotRestored, (*comparison).confirmsEnded},
		mistake("prefetch-not-restored", "prefetch not restored after a reconnect",
			"Send basic.qos on each new channel, before basic.consume.", (*comparison).lostPrefetch),
	}
}

// hazards come with many a fault, so they are named only where no harm shows.
func hazards() []detector {
	return []detector{{deliveredTwice, (*comparison).doubled}, {consumedWithoutAcks, (*comparison).cutWithoutAck}}
}

func (c *comparison) mistakes() (found []Mistake) {
	look := func(detectors []detector, guess bool) {
		for _, d := range detectors {
			d.Evidence, d.guess = d.find(c), guess
			if d.Evidence != "" && !slices.ContainsFunc(found, func(m Mistake) bool { return m.Name == d.Name }) {
				found = append(found, d.Mistake)
			}
		}
	}
	look(harms(), false)
	harmed := len(found) > 0
	if harmed && found[0].Name == givesUpAtStart.Name {
		return found[:1]
	}
	if look(lapses(), true); !harmed {
		look(hazards(), true)
	}
	return found
}

// lost returns the first message whose last publish fits, and that is lost for good.
func (c *comparison) lost(fits func(*publish) bool) (*message, *publish) {
	for _, m := range c.messages {
		if c.isLost(m) && fits(m.publishes[len(m.publishes)-1]) && !c.mayComeAgain(m) {
			return m, m.publishes[len(m.publishes)-1]
		}
	}
	return nil, nil
}

// mayComeAgain reports whether the message is a follow-up whose cause the broker still has.
func (c *comparison) mayComeAgain(m *message) bool {
	return slices.ContainsFunc(c.flows, func(f flow) bool { return f.to == m.key && f.traceable }) &&
		!slices.ContainsFunc(c.orphans, func(o orphan) bool { return o.followUp == m })
}

// fellShort reports whether fewer messages got anywhere than in the baseline.
func (c *comparison) fellShort() bool {
	return len(c.messages) < len(c.baseline.messages) || slices.ContainsFunc(c.messages, func(m *message) bool { return c.isLost(m) || c.isUndelivered(m) })
}

// guards counts the publishes with a key that had confirms or a transaction, and those that had not.
func (t *traffic) guards(key string) (with, without int) {
	for _, m := range t.withKey(key, (*message).wasPublished) {
		for _, p := range m.publishes {
			if p.guarded {
				with++
			} else {
				without++
			}
		}
	}
	return with, without
}

// notRestored lists what the application had before the first fault and lacked afterwards, harmful or not.
func (t *traffic) notRestored() (lacking []string) {
	for _, key := range t.keys() {
		if with, without := t.guards(key); with > 0 && without > 0 {
			lacking = append(lacking, "confirms")
		}
	}
	if (&comparison{traffic: t, baseline: t}).lostPrefetch() != "" {
		lacking = append(lacking, "prefetch")
	}
	return lacking
}

// usuallyGuarded reports whether the publishes with a key have confirms until a fault strikes.
func (c *comparison) usuallyGuarded(key string) bool {
	if answer, known := c.guarded[key]; known {
		return answer
	}
	messages := c.baseline.withKey(key, (*message).wasPublished)
	c.guarded[key] = len(messages) > 0 && !slices.ContainsFunc(messages, func(m *message) bool {
		p := m.publishes[0]
		return !p.guarded && (!c.baseline.firstFault.happened() || p.index < c.baseline.firstFault.index)
	})
	return c.guarded[key]
}

func (t *traffic) redialed() bool {
	return t.firstFault.happened() && t.lastDial.index > t.firstFault.index
}

func (c *comparison) gaveUpAtStart() string {
	if len(c.messages) > 0 || len(c.baseline.messages) == 0 || c.publishCut || !c.lastCut.happened() || c.dials > c.baseline.dials {
		return ""
	}
	return fmt.Sprintf("a connection ended at %s, before any message was sent, and was not opened again", ms(c.lastCut.at))
}

func (c *comparison) lostSinceConfirmsEnded() string {
	if !c.fellShort() {
		return ""
	}
	return c.confirmsEnded()
}

func (c *comparison) confirmsEnded() string {
	for _, m := range c.messages {
		for _, p := range m.publishes {
			if !p.guarded && c.usuallyGuarded(m.key) {
				return fmt.Sprintf("messages for %s had confirms at first, but %s was published without at %s", m.key, m.label(), ms(p.at))
			}
		}
	}
	return ""
}

func (c *comparison) ignoredNack() string {
	// Code that has let go of the cause already cannot make up for a nack of the follow-up.
	tooLate := func(m *message) bool {
		return slices.ContainsFunc(c.orphans, func(o orphan) bool { return o.to == m.key && (o.acksEarly || o.taken.noAck) })
	}
	if m, p := c.lost(func(p *publish) bool { return p.nacked && p.answer.happened() && !tooLate(p.message) }); m != nil {
		return fmt.Sprintf("%v was nacked at %s, and never published again", m, ms(p.answer.at))
	}
	return ""
}

func (c *comparison) lostInRestart() string {
	for _, m := range c.messages {
		for _, note := range m.notes {
			switch {
			case note.Kind != history.Dropped || m.wasStored() && !m.wasDisturbed():
			case note.Reason == history.ReasonNotPersistent:
				return fmt.Sprintf("%v was not persistent, and was lost when the broker stopped at %s", m, ms(note.At))
			case note.Reason == history.ReasonQueueDeleted && c.vanished[note.Queue] == history.ReasonNotDurable:
				return fmt.Sprintf("the queue %s is not durable, and %s was lost with it at %s", note.Queue, m.label(), ms(note.At))
			}
		}
	}
	return ""
}

func (c *comparison) lostWithoutAck() string {
	for _, o := range c.orphans {
		if o.taken.noAck {
			return o.String()
		}
	}
	for _, m := range c.messages {
		for _, con := range c.consumers {
			if con.noAck && m.wasPublished() && c.left[con.queue] == 0 && c.isUndelivered(m) && slices.Contains(m.publishes[len(m.publishes)-1].queues, con.queue) {
				return fmt.Sprintf("%v left %s for a consumer that needs no ack, and never arrived", m, con.queue)
			}
		}
	}
	return ""
}

func (c *comparison) cutWithoutAck() string {
	for _, m := range slices.Backward(c.messages) {
		for _, d := range m.deliveries {
			if d.cut.happened() {
				return fmt.Sprintf("%v was %s; what had not been handled by then does not come again", m, d.story(false))
			}
		}
	}
	return ""
}

func (c *comparison) ackedEarly() string {
	for _, o := range c.orphans {
		confirmed := o.followUp != nil && slices.ContainsFunc(o.followUp.publishes, func(p *publish) bool { return p.answer.happened() && !p.nacked })
		// A follow-up that has no confirms and is sent before the ack is another mistake.
		if !o.taken.noAck && !confirmed && (o.acksEarly || c.usuallyGuarded(o.to)) {
			return o.String()
		}
	}
	return ""
}

func (c *comparison) lostWithoutConfirms() string {
	unguarded := func(key string) bool {
		return !c.usuallyGuarded(key) && slices.ContainsFunc(c.baseline.byKey[key], (*message).wasPublished)
	}
	if m, p := c.lost(func(p *publish) bool {
		return !p.guarded && len(p.queues) == 0 && !p.arrived && unguarded(p.message.key)
	}); m != nil {
		return fmt.Sprintf("%v was published at %s, and nothing told the publisher that it never arrived", m, ms(p.at))
	}
	for _, m := range c.messages {
		if c.isLost(m) && unguarded(m.key) && slices.ContainsFunc(m.notes, func(n history.Note) bool { return n.Reason == history.ReasonNotSynced }) {
			return fmt.Sprintf("%v was not yet on disk when the broker crashed, and nothing told the publisher", m)
		}
	}
	for _, o := range c.orphans {
		if unguarded(o.to) {
			return "messages for " + o.to + " have no confirms, so nothing tells the publisher when one is lost"
		}
	}
	// What was written to a dead socket, or cut off in its first frame, shows only in the count.
	for _, key := range recent(c.baseline.keys()) {
		usual, seen := len(c.baseline.withKey(key, (*message).wasPublished)), len(c.withKey(key, (*message).wasPublished))
		followsUp := slices.ContainsFunc(c.flows, func(f flow) bool { return f.to == key })
		if seen < usual && unguarded(key) && !followsUp && (c.redialed() || c.publishCut) {
			return fmt.Sprintf("only %d of %d messages for %s reached the broker, and nothing told the publisher", seen, usual, key)
		}
	}
	return ""
}

func (c *comparison) lostUnrouted() string {
	// A copy from before may be safe, but then the key must find a queue again.
	routedAfter := func(key string, at time.Duration) bool {
		return slices.ContainsFunc(recent(c.byKey[key]), func(m *message) bool {
			return slices.ContainsFunc(m.publishes, func(p *publish) bool { return p.at >= at && len(p.queues) > 0 })
		})
	}
	for _, m := range c.messages {
		for _, note := range m.notes {
			if c.firstFault.happened() && note.Reason == history.ReasonUnroutable && (c.isLost(m) || m.wasStored() && !routedAfter(m.key, note.At)) {
				return fmt.Sprintf("%v found no queue at %s", m, ms(note.At))
			}
		}
	}
	return ""
}

// backedUp reports whether a queue ends with messages that the baseline got rid of, or at least delivered.
func (c *comparison) backedUp(queue string) bool {
	return c.left[queue] > c.baseline.left[queue] || c.left[queue] > 0 && slices.ContainsFunc(c.messages, func(m *message) bool {
		return m.entered(queue) && c.isUndelivered(m)
	})
}

func (m *message) entered(queue string) bool {
	return slices.ContainsFunc(m.publishes, func(p *publish) bool { return slices.Contains(p.queues, queue) })
}

// endedInARecovery reports whether the run was over before its last reconnect could have restored anything.
func (t *traffic) endedInARecovery() bool {
	const setup = 250 * time.Millisecond
	return t.lastCut.happened() && t.lastDial.index > t.lastCut.index && t.last.at-t.lastDial.at < setup
}

func (c *comparison) abandonedQueue() string {
	if c.endedInARecovery() {
		return ""
	}
	for _, gone := range c.consumers {
		replaced := slices.ContainsFunc(c.consumers, func(other *consumer) bool {
			return other.queue == gone.queue && (!other.ended.happened() || other.ended.index > gone.ended.index)
		})
		// One that leaves just before the end is only cleaning up.
		const cleaningUp = 500 * time.Millisecond
		if gone.ended.happened() && (!gone.left || c.last.at-gone.ended.at > cleaningUp) && !replaced && c.backedUp(gone.queue) {
			return fmt.Sprintf("the consumer of %s ended at %s and none followed; messages left there: %d", gone.queue, ms(gone.ended.at), c.left[gone.queue])
		}
	}
	for _, usual := range c.baseline.consumers {
		// A fault during the setup may keep a consumer from ever starting.
		started := slices.ContainsFunc(c.consumers, func(other *consumer) bool { return other.queue == usual.queue })
		if !started && c.backedUp(usual.queue) {
			return fmt.Sprintf("%s never got its consumer; messages left there: %d", usual.queue, c.left[usual.queue])
		}
	}
	return ""
}

func (c *comparison) stayedAway() string {
	// A connection whose work is done need not come back.
	switch {
	case !c.firstFault.happened() || !c.lastCut.happened() || c.endedInARecovery():
	case c.lastCut.index > c.lastDial.index && (c.fellShort() || c.doubled() == ""):
		return fmt.Sprintf("a connection ended at %s, and no other was opened afterwards", ms(c.lastCut.at))
	case c.unreplaced > 0 && c.fellShort():
		return fmt.Sprintf("not all connections that ended by %s were opened again", ms(c.lastCut.at))
	}
	return ""
}

func (c *comparison) lostUnconfirmed() string {
	if m, p := c.lost(func(p *publish) bool { return p.guarded && !p.answer.happened() }); m != nil {
		return fmt.Sprintf("%v was published at %s, never confirmed, and never published again", m, ms(p.at))
	}
	return ""
}

func (c *comparison) lostPrefetch() string {
	for _, later := range c.consumers {
		if later.prefetch > 0 || later.noAck || !c.firstFault.happened() || later.index < c.firstFault.index {
			continue
		}
		for _, usual := range c.baseline.consumers {
			if usual.queue == later.queue {
				if usual.prefetch > 0 {
					return fmt.Sprintf("the consumer of %s had a prefetch of %d, and came back at %s with no limit", later.queue, usual.prefetch, ms(later.at))
				}
				break
			}
		}
	}
	return ""
}

func (c *comparison) doubled() string {
	if at := slices.IndexFunc(c.messages, c.isDoubled); at >= 0 {
		return fmt.Sprintf("%v reached a consumer more than once", c.messages[at])
	}
	for _, m := range c.messages {
		if usual := c.usual(m); usual != nil && m.copies() > max(usual.copies(), 1) {
			return fmt.Sprintf("%v was published again, and the broker has both copies", m)
		}
	}
	return ""
}

func (m *message) copies() (n int) {
	for _, p := range m.publishes {
		if len(p.queues) > 0 {
			n++
		}
	}
	return n
}
