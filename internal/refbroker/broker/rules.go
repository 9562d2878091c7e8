package broker

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// This file and rules_routing.go write the trace of the rules that fire, with the conditions from conditions.go.
// Nothing in them affects what the broker does, and none of it runs unless there is a trace.

// tracing is what the broker remembers for the sake of the trace.
type tracing struct {
	// command holds for all of the current round.
	command states.Conditions
	// deleted has the names of the queues and exchanges that have been deleted.
	deleted map[string]bool
	// lost has, by the name of its exchange, the last binding to go, until a message comes that way.
	lost map[string]states.Conditions
}

// queueTracing is the same for a queue.
type queueTracing struct {
	subject  states.Subject
	settings states.Conditions
	// latest is what the last round to touch the queue did, and earlier what the one before it did.
	latest, earlier states.Conditions
	round           uint64
	// fired has a bit for each rule of that round.
	fired uint64
	// level and priority are those of the last message to be enqueued.
	level    int
	priority uint8
}

// channelTracing is the same for a channel.
type channelTracing struct {
	past states.Conditions
	// fired has the rules that the channel has set off, as if they were conditions.
	fired states.Conditions
	// consumers has the latest one with each tag.
	consumers []*consumer
}

func (b *Broker) traced() bool { return b.config.Trace != nil }

func (b *Broker) noteEvent(situation states.Situation, conditions states.Conditions, detail uint32) {
	trace := b.config.Trace
	trace.Events = append(trace.Events, states.Event{Situation: situation, Conditions: conditions.And(b.tracing.command), Detail: detail})
}

// noteThat adds to what holds for the rest of the round.
func (b *Broker) noteThat(holds bool, condition states.Condition) {
	b.tracing.command = b.tracing.command.If(holds, condition)
}

// detail packs small numbers into one that is never 0.
func detail(numbers ...int) uint32 {
	packed := uint32(1)
	for _, n := range numbers {
		packed = packed*1021 + uint32(n)
	}
	return packed | 1<<31
}

// magnitude keeps small numbers apart, and large ones by their powers of two.
func magnitude(n int) int {
	const exactUpTo = 4
	if n <= exactUpTo {
		return n
	}
	return exactUpTo + bits.Len(uint(n-1))
}

// aftermath gives what a rule leaves behind in its queue for the next command.
var aftermath = [states.Rules]states.Conditions{
	states.Offered: states.Of(states.AfterPublish), states.Refused: states.Of(states.AfterRefusal),
	states.Delivered: states.Of(states.AfterDelivery), states.Got: states.Of(states.AfterDelivery), states.Acked: states.Of(states.AfterAck),
	states.NackedBack: states.Of(states.AfterReturn), states.RejectedBack: states.Of(states.AfterReturn),
	states.Recovered: states.Of(states.AfterReturn), states.Abandoned: states.Of(states.AfterReturn),
	states.NackedForGood: states.Of(states.AfterDeath), states.RejectedForGood: states.Of(states.AfterDeath),
	states.Expired: states.Of(states.AfterDeath), states.PushedOut: states.Of(states.AfterDeath),
	states.Subscribed: states.Of(states.AfterSubscribe), states.Cancelled: states.Of(states.AfterCancel),
	states.Forsaken: states.Of(states.AfterCancel), states.Purged: states.Of(states.AfterPurge),
	states.SurvivedRestart: states.Of(states.AfterRestart), states.LostInRestart: states.Of(states.AfterRestart),
	states.Reconfigured: states.Of(states.AfterPolicy),
}

func (q *queue) noteRule(rule states.Rule, conditions states.Conditions, detail uint32) {
	t := &q.tracing
	earlier, after := t.earlier, aftermath[rule]
	if t.round != q.broker.round {
		if earlier = t.latest; !after.Empty() {
			t.earlier, t.latest, t.round, t.fired = t.latest, none, q.broker.round, 0
		}
	}
	if t.round == q.broker.round {
		conditions = conditions.If(t.fired&(1<<rule) != 0, states.Repeated)
		t.latest, t.fired = t.latest.And(after), t.fired|1<<rule
	}
	q.broker.noteEvent(rule.In(t.subject), conditions.And(earlier).And(q.conditions()), detail)
}

// noteRequest is for a rule about the queue as a whole. The channel may be nil.
func (q *queue) noteRequest(rule states.Rule, ch *channel) {
	if q.broker.traced() {
		q.noteRule(rule, ch.conditions().And(nameConditions(q.name)), detail(magnitude(q.ready.Len()), min(q.unacked, 2)))
	}
}

func (q *queue) noteSettings() {
	if !q.broker.traced() {
		return
	}
	before, isNew := q.tracing.settings, q.tracing.subject == 0
	q.tracing.subject, q.tracing.settings = states.SubjectNamed(q.queueType.Name), q.settingConditions()
	if isNew {
		q.noteRule(states.Declared, nameConditions(q.name), q.oddArgument())
	} else {
		q.noteRule(states.Reconfigured, none, detail(int(before.Without(q.tracing.settings).Hash()), int(q.tracing.settings.Without(before).Hash())))
	}
}

// oddArgument tells apart the arguments of a queue that has at most one besides its type.
func (q *queue) oddArgument() uint32 {
	for _, field := range q.arguments {
		if n, _ := wire.AsInt(field.Value); len(q.arguments) <= 2 && field.Key != argument.QueueType {
			return detail(int(xxhash.Sum64String(field.Key)), min(int(n), 2), int(n>>32))
		}
	}
	return 0
}

func (b *Broker) noteDeleted(name string) {
	if !b.traced() {
		return
	}
	if b.tracing.deleted == nil {
		b.tracing.deleted = map[string]bool{}
	}
	b.tracing.deleted[name] = true
}

func (q *queue) noteOffer(rule states.Rule, m *message.Message, publisher *channel) {
	if !q.broker.traced() {
		return
	}
	if publisher == nil && rule == states.Offered {
		rule = states.LetterOffered
	}
	// What is at, just under or just over a limit is of most interest.
	room := func(left int64) int { return int(max(min(left, 2), -2)) }
	q.noteRule(rule, q.messageConditions(m, 0).And(publisher.conditions()),
		detail(room(q.settings.MaxLength-int64(q.ready.Len())), room(q.settings.MaxBytes-q.ready.Bytes()-q.ready.SizeOf(m)), room(q.settings.MaxLength)))
}

// notePlace follows a message that has joined others at a level of priority.
func (q *queue) notePlace(m *message.Message, level int) {
	if !q.broker.traced() {
		return
	}
	t, rule := &q.tracing, states.SharedLevel
	if level > t.level {
		rule = states.Overtook
	} else if level < t.level {
		rule = states.FellBehind
	}
	if top := q.settings.MaxPriority; q.ready.Len() > 1 && m.Priority != t.priority {
		q.noteRule(rule, q.messageConditions(m, 0), detail(min(level, 2), min(top-level, 2), min(t.level, 2), min(top-t.level, 2), magnitude(level)))
	}
	t.level, t.priority = level, m.Priority
}

// noteMessage is for what the queue does to a message by itself.
func (q *queue) noteMessage(rule states.Rule, entry *message.Entry) {
	if q.broker.traced() {
		q.noteRule(rule, q.messageConditions(entry.Message, entry.Returns), 0)
	}
}

var deathConditions = map[string]states.Condition{
	message.Rejected: states.ByRejection, message.Expired: states.ByExpiry,
	message.MaxLength: states.ByOverflow, message.DeliveryLimit: states.ByDeliveryLimit,
}

func (q *queue) noteDeath(entry *message.Entry, reason string) {
	if !q.broker.traced() {
		return
	}
	conditions, m := q.messageConditions(entry.Message, entry.Returns), entry.Message
	switch {
	case reason == message.MaxLength:
		q.noteRule(states.PushedOut, conditions, detail(min(q.ready.Len(), 3)))
	case reason == message.DeliveryLimit:
		q.noteRule(states.UsedUpDeliveries, conditions, detail(magnitude(int(q.settings.DeliveryLimit))))
	case reason != message.Expired:
	case entry.Expiry < q.broker.now():
		q.noteRule(states.ExpiredLate, conditions, 0)
	default:
		q.noteRule(states.Expired, conditions, detail(int(min(m.TTL, q.settings.MessageTTL)>>27), int(max(m.TTL, q.settings.MessageTTL)>>27), int(m.TTL>>27)))
	}
}

// noteLetter is for what becomes of a message that has died in the queue.
func (q *queue) noteLetter(rule states.Rule, entry *message.Entry, reason string) {
	if q.broker.traced() {
		conditions := q.messageConditions(entry.Message, entry.Returns).And(states.Of(deathConditions[reason]))
		q.noteRule(rule, conditions, detail(int(deathConditions[reason]), entry.Message.Past().Places, min(entry.Message.Past().Deaths, 5)))
	}
}

func (q *queue) noteHandOver(ch *channel, c *consumer, entry *message.Entry, noAck bool) {
	if !q.broker.traced() {
		return
	}
	rule, m := states.Delivered, entry.Message
	if c == nil {
		rule = states.Got
	}
	conditions := q.messageConditions(m, entry.Returns).And(ch.conditions()).And(c.conditions()).If(noAck, states.NoAck)
	q.noteRule(rule, conditions, detail(magnitude(int(entry.Returns)), ch.framing(len(m.Body))))
}

// framing tells apart the ways in which a body falls into frames.
func (ch *channel) framing(size int) int {
	payload := max(ch.conn.frameMax-wire.FrameOverhead, 1)
	return 4*min((size+1)/payload, 4) + min((size+1)%payload, 3)
}

// noteBacklog follows anything that may have left messages waiting beside a consumer.
func (q *queue) noteBacklog() {
	if !q.broker.traced() || q.ready.Len() == 0 {
		return
	}
	for _, c := range q.consumers.Items() {
		q.noteRule(states.HeldBack, c.conditions().And(c.channel.conditions()), detail(magnitude(c.prefetch), min(c.channel.shared.limit, 3)))
	}
}

var settlingRules = [...]states.Rule{
	acked: states.Acked, nackedForGood: states.NackedForGood, rejectedForGood: states.RejectedForGood, nacked: states.NackedBack,
	rejected: states.RejectedBack, recovered: states.Recovered, timedOut: states.TimedOut, abandoned: states.Abandoned,
}

func (ch *channel) noteSettling(tag uint64, multiple bool) {
	if b := ch.broker; b.traced() {
		oldest := ch.unacked.oldest()
		b.noteThat(multiple, states.Multiple)
		b.noteThat(tag == 0, states.Everything)
		b.noteThat(!multiple && oldest != nil && oldest.tag != tag, states.OutOfOrder)
	}
}

// noteFlags comes before a method is performed.
func (ch *channel) noteFlags(method wire.Method) {
	b := ch.broker
	if !b.traced() {
		return
	}
	ch.noteCurrentQueue(method)
	ch.noteReplyConsumer(method)
	switch m := method.(type) {
	case *wire.QueueDelete:
		b.tracing.command = none.If(m.IfEmpty, states.IfEmpty).If(m.IfUnused, states.IfUnused)
	case *wire.ExchangeDelete:
		b.noteThat(m.IfUnused, states.IfUnused)
	}
	b.noteThat(!wire.HasReply(method), states.NoWait)
}

// noteBatch comes before the deliveries of one command are shared out among their queues.
func (b *Broker) noteBatch(deliveries []delivery) {
	const many = 8
	if b.traced() && len(deliveries) > 1 {
		b.noteThat(true, states.Several)
		b.noteThat(len(deliveries) >= many, states.Many)
		b.noteThat(deliveries[0].consumer != deliveries[len(deliveries)-1].consumer, states.MixedHolders)
	}
}

func (q *queue) noteSettled(ch *channel, deliveries []delivery, o outcome) {
	const mostNoted = 3
	if !q.broker.traced() {
		return
	}
	rule := settlingRules[o]
	if q.deleted {
		rule = states.SettledOrphan
	}
	for i := range deliveries[:min(len(deliveries), mostNoted)] {
		if d := &deliveries[i]; !d.overdue() {
			conditions := q.messageConditions(d.entry.Message, d.entry.Returns).And(ch.conditions()).And(d.consumer.conditions())
			q.noteRule(rule, conditions, detail(int(o), magnitude(len(deliveries))))
		}
	}
}

func (c *consumer) noteRule(rule states.Rule) {
	if q := c.queue; q.broker.traced() {
		q.noteRule(rule, c.conditions().And(c.channel.conditions()), detail(min(q.ready.Len(), 3), min(c.held, 3), min(q.consumers.Len(), 3)))
	}
}

// noteCurrentQueue is for a request that leaves out the name of its queue.
func (ch *channel) noteCurrentQueue(method wire.Method) {
	var name, key string
	switch m := method.(type) {
	case *wire.BasicGet:
		name = m.Queue
	case *wire.QueuePurge:
		name = m.Queue
	case *wire.QueueBind:
		name, key = m.Queue, m.RoutingKey
	default:
		return
	}
	if name != "" {
		return
	}
	if q := ch.conn.vhost.queues[ch.lastDeclared]; q != nil {
		q.noteRule(states.Counted, none, detail(int(method.ID()), len(key), min(q.ready.Len(), 1)))
	}
}

// noteReplyConsumer is for a request on a channel that awaits direct replies.
func (ch *channel) noteReplyConsumer(method wire.Method) {
	if ch.reply != nil {
		tag := ""
		if cancel, is := method.(*wire.BasicCancel); is {
			tag = cancel.ConsumerTag
		}
		ch.broker.noteEvent(states.Published.In(0), none, detail(int(method.ID()), len(tag)))
	}
}

// noteTag follows a new consumer, and gives what holds of it because an earlier one had its tag.
func (ch *channel) noteTag(c *consumer) states.Conditions {
	if !ch.broker.traced() {
		return none
	}
	t := &ch.tracing
	at := slices.IndexFunc(t.consumers, func(earlier *consumer) bool { return earlier.tag == c.tag })
	if at < 0 {
		t.consumers = append(t.consumers, c)
		return none
	}
	earlier := t.consumers[at]
	t.consumers[at] = c
	return states.Of(states.TagReused).If(earlier.queue == c.queue && earlier.held > 0, states.TagWasBusy)
}

// noteRule is for a request that concerns the channel alone.
func (ch *channel) noteRule(rule states.Rule, value int) {
	if !ch.broker.traced() {
		return
	}
	t, self := &ch.tracing, states.Of(states.Condition(rule))
	ch.broker.noteEvent(rule.In(0), ch.conditions().If(self.Without(t.fired).Empty(), states.Again), detail(magnitude(value)))
	t.fired, t.past = t.fired.And(self), t.past.If(rule == states.Committed, states.AfterCommit).If(rule == states.RolledBack, states.AfterRollback)
}

func (ch *channel) noteTransaction(rule states.Rule) {
	ch.broker.noteThat(len(ch.tx.publishes) > 0, states.WithPublishes)
	ch.broker.noteThat(len(ch.tx.settlements) > 0, states.WithSettlements)
	ch.noteRule(rule, len(ch.tx.publishes)+len(ch.tx.settlements))
}

func (ch *channel) noteOwnMessage(rule states.Rule, m *message.Message) {
	if ch.broker.traced() {
		ch.broker.noteEvent(rule.In(0), ownConditions(m).And(ch.conditions()), detail(ch.framing(len(m.Body))))
	}
}

func (ch *channel) noteVerdict(m *message.Message, result reception) {
	if !ch.broker.traced() {
		return
	}
	rule := states.Confirmed
	if result.refused {
		rule = states.Disowned
	}
	conditions := ownConditions(m).And(ch.conditions()).If(len(ch.confirms.due) > 0, states.Several)
	ch.broker.noteEvent(rule.In(0), conditions, detail(magnitude(int(ch.confirms.published)), min(len(ch.broker.scratch.publishTargets.queues), 3)))
}

// notePublish tells apart each property, and each type of header.
func (ch *channel) notePublish(m *message.Message, p *wire.Properties) {
	if !ch.broker.traced() {
		return
	}
	ch.noteOwnMessage(states.Published, m)
	const usual = wire.FlagDeliveryMode | wire.FlagPriority | wire.FlagExpiration | wire.FlagHeaders
	published := states.Published.In(0)
	for rest := p.Present() &^ usual; rest != 0; rest &= rest - 1 {
		flag := rest & -rest
		ch.broker.noteEvent(published, none, detail(int(flag), int(p.Blank&flag), min(int(p.Timestamp>>32), 1)))
	}
	for _, header := range p.Headers {
		ch.broker.noteEvent(published, none, detail(0, shapeOf(header.Value)))
	}
}

// noteRefusal tells refusals apart by their method, their code and the words that come before any name or number.
func (ch *channel) noteRefusal(why *refusal, cause wire.MethodID) {
	b := ch.broker
	if why == nil || !b.traced() {
		return
	}
	rule, wording := states.ChannelError, 0
	if why.endsConnection() {
		rule = states.ConnectionError
	}
	for i := 0; i < len(why.text) && (why.text[i] < '0' || why.text[i] > '9') && !strings.HasSuffix(why.text[:i], "e '"); i++ {
		wording = wording*31 + int(why.text[i])
	}
	// What is wrong with an argument follows the names.
	if _, fault, has := strings.Cut(why.text, "': "); has {
		const telling = 10
		wording += int(xxhash.Sum64String(fault[:min(len(fault), telling)]))
	}
	text := why.replyText()
	conditions := ch.conditions().And(nameConditions(text))
	b.noteEvent(rule.In(0), conditions, detail(int(cause), int(why.code), wording))
	if cut := clip(text); cut != text && len(cut) < wire.MaxShortString {
		b.noteEvent(states.TextCutEarly.In(0), conditions, detail(len(cut)))
	} else if cut != text {
		b.noteEvent(states.TextCut.In(0), conditions, 0)
	}
	b.noteThat(true, states.InError)
}
