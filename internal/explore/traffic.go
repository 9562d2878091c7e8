package explore

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// instant is when an event happened. Its index orders events of one time, and is 0 for one that never did.
type instant struct {
	index int
	at    time.Duration
}

func (i instant) happened() bool { return i.index > 0 }

// identity is the same for all copies of a message, in any run.
type identity struct {
	key, name string
	// body is left out if there is a message-id, since a retry may have a new time in it.
	body uint64
}

// message is all that happened to the copies of one message.
type message struct {
	identity
	content    *wire.Content
	publishes  []*publish
	deliveries []*delivery
	// notes are the broker's, on how it left a queue other than by a delivery.
	notes []history.Note
}

type publish struct {
	instant
	message *message
	conn    int
	// guarded means that its channel was in confirm or transaction mode.
	guarded, persistent bool
	// arrived means that the broker took it in hand, and queues are those that it entered.
	arrived, nacked bool
	queues          []string
	// answer is when its confirm, nack or commit-ok was sent to the client.
	answer instant
}

type delivery struct {
	instant
	queue string
	conn  int
	noAck bool
	// answer is when the client settled it, and how is with what: acked, nacked or rejected.
	answer instant
	how    string
	// returned is when the broker took it back unsettled.
	returned instant
	// cut is when the broker or a fault ended its connection, if it needed no ack.
	cut instant
}

type consumer struct {
	instant
	queue    string
	prefetch uint16
	noAck    bool
	// ended is when it was cancelled or went with its channel, and left means that the client did that.
	ended instant
	left  bool
}

type channelID struct {
	conn   int
	number uint16
}

type channel struct {
	confirming, transacted bool
	prefetch               uint16
	// asked are the consumers, and the gets, that await their reply.
	asked     []*consumer
	consumers map[string]*consumer
	published uint64
	pending   map[uint64]*publish
	unsettled map[uint64]*delivery
}

// traffic is a history, sorted by message.
type traffic struct {
	messages      []*message
	byIdentity    map[identity]*message
	byName, byKey map[string][]*message
	// byBody has those of one key and body, whatever their ids.
	byBody    map[identity][]*message
	consumers []*consumer
	// left is how many messages each queue held in the end, and vanished why some queues were deleted.
	left     map[string]int
	vanished map[string]string
	// firstFault is the first of any action. lastCut is when a fault last ended a connection, and lastDial the last dial.
	firstFault, lastCut, lastDial instant
	last                          instant
	// dials counts all sockets. unreplaced counts the open connections that the broker ended, less those opened since.
	dials, unreplaced int
	// publishCut means that a fault struck at a publish, of which the history may then show nothing.
	publishCut bool

	channels map[channelID]*channel
	// onTheWay are the publishes, by name, of which the broker has said nothing yet.
	onTheWay map[string][]*publish
	// entering is the publish that the broker is routing.
	entering      *publish
	opened, ended map[int]bool
	// cuts says when each connection ended that its client did not close.
	cuts map[int]instant
}

func read(h *history.History) *traffic {
	t := &traffic{
		byIdentity: map[identity]*message{}, byName: map[string][]*message{}, left: map[string]int{}, vanished: map[string]string{},
		byKey: map[string][]*message{}, byBody: map[identity][]*message{}, onTheWay: map[string][]*publish{},
		channels: map[channelID]*channel{}, opened: map[int]bool{}, ended: map[int]bool{}, cuts: map[int]instant{},
	}
	for i, event := range h.Events {
		now := instant{i + 1, event.At}
		t.last = now
		switch {
		case event.Kind == history.Sent:
			t.sent(now, event)
		case event.Kind == history.Received:
			t.received(now, event)
		case event.Kind == history.Inside:
			t.noted(now, *event.Note)
		case event.Kind == history.Dialed:
			t.lastDial, t.dials = now, t.dials+1
		case event.Kind == history.Closed || event.Kind == history.Lost:
			t.disconnect(now, event.Conn, event.Kind == history.Lost)
		case isFault(event):
			t.firstFault, t.publishCut = cmp.Or(t.firstFault, now), t.publishCut || strings.Contains(event.Text, publishEvent)
		}
	}
	t.markCutDeliveries()
	return t
}

// markCutDeliveries goes by the ends of connections, since the broker may take a message back before the socket shows it.
func (t *traffic) markCutDeliveries() {
	for _, m := range t.messages {
		for _, d := range m.deliveries {
			if cut := t.cuts[d.conn]; d.noAck {
				d.cut = cut
			} else if !d.answer.happened() || d.answer.index > cut.index {
				d.returned = cmp.Or(d.returned, cut)
			}
		}
	}
}

func (t *traffic) disconnect(now instant, conn int, byBroker bool) {
	if t.ended[conn] {
		return
	}
	if t.ended[conn] = true; byBroker {
		if t.lastCut, t.cuts[conn] = now, now; t.opened[conn] {
			t.unreplaced++
		}
	}
	for id, ch := range t.channels {
		if id.conn == conn {
			ch.endConsumers(now, !byBroker)
		}
	}
}

func (ch *channel) endConsumers(now instant, byClient bool) {
	for _, c := range ch.consumers {
		c.end(now, byClient)
	}
}

func (c *consumer) end(now instant, byClient bool) {
	if c != nil && !c.ended.happened() {
		c.ended, c.left = now, byClient
	}
}

func (t *traffic) channel(event history.Event) *channel {
	id := channelID{event.Conn, event.Channel}
	if t.channels[id] == nil || event.Method.ID() == wire.IDChannelOpen {
		t.channels[id] = &channel{consumers: map[string]*consumer{}, pending: map[uint64]*publish{}, unsettled: map[uint64]*delivery{}}
	}
	return t.channels[id]
}

func (t *traffic) message(event history.Event, key string) *message {
	id := identity{key: key, name: event.Text}
	if event.Content.MessageID == "" {
		id.body = xxhash.Sum64(event.Content.Body)
	}
	m := t.byIdentity[id]
	if m == nil {
		m = &message{identity: id, content: event.Content}
		t.byName[id.name], t.messages = append(t.byName[id.name], m), append(t.messages, m)
		t.index(m)
	}
	return m
}

func (t *traffic) index(m *message) {
	t.byIdentity[m.identity], t.byKey[m.key], t.byBody[m.likeness()] = m, append(t.byKey[m.key], m), append(t.byBody[m.likeness()], m)
}

func (m *message) likeness() identity {
	return identity{key: m.key, body: xxhash.Sum64(m.content.Body)}
}

func (t *traffic) sent(now instant, event history.Event) {
	const persistent = 2
	ch := t.channel(event)
	switch m := event.Method.(type) {
	case *wire.ConnectionClose:
		t.disconnect(now, event.Conn, false)
	case *wire.ChannelClose:
		ch.endConsumers(now, true)
	case *wire.BasicCancel:
		ch.consumers[m.ConsumerTag].end(now, true)
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.TxSelect:
		ch.transacted = true
	case *wire.BasicQos:
		ch.prefetch = m.PrefetchCount
	case *wire.BasicGet:
		ch.asked = append(ch.asked, &consumer{queue: m.Queue, noAck: m.NoAck})
	case *wire.BasicConsume:
		c := &consumer{instant: now, queue: m.Queue, prefetch: ch.prefetch, noAck: m.NoAck}
		if m.NoWait {
			ch.consumers[m.ConsumerTag], t.consumers = c, append(t.consumers, c)
		} else {
			ch.asked = append(ch.asked, c)
		}
	case *wire.BasicPublish:
		p := &publish{instant: now, conn: event.Conn, guarded: ch.confirming || ch.transacted, persistent: event.Content.DeliveryMode == persistent}
		p.message = t.message(event, cmp.Or(m.RoutingKey, m.Exchange))
		t.onTheWay[event.Text] = append(t.onTheWay[event.Text], p)
		if p.message.publishes = append(p.message.publishes, p); p.guarded {
			ch.published++
			ch.pending[ch.published] = p
		}
	case *wire.BasicAck:
		ch.settle(now, m.DeliveryTag, m.Multiple, "acked")
	case *wire.BasicNack:
		ch.settle(now, m.DeliveryTag, m.Multiple, "nacked")
	case *wire.BasicReject:
		ch.settle(now, m.DeliveryTag, false, "rejected")
	}
}

// take removes what a tag stands for. With multiple, that is all up to it, or for zero all.
func take[T any](open map[uint64]*T, tag uint64, multiple bool) (taken []*T) {
	tags := []uint64{tag}
	if multiple {
		tags = slices.DeleteFunc(slices.Sorted(maps.Keys(open)), func(each uint64) bool { return tag != 0 && each > tag })
	}
	for _, each := range tags {
		if item := open[each]; item != nil {
			taken = append(taken, item)
			delete(open, each)
		}
	}
	return taken
}

func (ch *channel) settle(now instant, tag uint64, multiple bool, how string) {
	for _, d := range take(ch.unsettled, tag, multiple) {
		d.answer, d.how = now, how
	}
}

func (ch *channel) confirm(now instant, tag uint64, multiple, nacked bool) {
	for _, p := range take(ch.pending, tag, multiple) {
		p.answer, p.arrived, p.nacked = now, true, nacked
	}
}

func (ch *channel) answered() *consumer {
	if len(ch.asked) == 0 {
		return new(consumer)
	}
	first := ch.asked[0]
	ch.asked = ch.asked[1:]
	return first
}

func (t *traffic) received(now instant, event history.Event) {
	ch := t.channel(event)
	deliver := func(to *consumer, tag uint64, key string) {
		d, m := &delivery{instant: now, queue: to.queue, conn: event.Conn, noAck: to.noAck}, t.message(event, key)
		if m.deliveries = append(m.deliveries, d); !d.noAck {
			ch.unsettled[tag] = d
		}
	}
	switch m := event.Method.(type) {
	case *wire.ConnectionOpenOk:
		t.opened[event.Conn], t.unreplaced = true, max(t.unreplaced-1, 0)
	case *wire.ConnectionClose:
		t.disconnect(now, event.Conn, true)
	case *wire.ChannelClose:
		ch.endConsumers(now, false)
	case *wire.BasicCancel:
		ch.consumers[m.ConsumerTag].end(now, false)
	case *wire.BasicConsumeOk:
		c := ch.answered()
		ch.consumers[m.ConsumerTag], t.consumers = c, append(t.consumers, c)
	case *wire.BasicGetEmpty:
		ch.answered()
	case *wire.BasicGetOk:
		deliver(ch.answered(), m.DeliveryTag, cmp.Or(m.RoutingKey, m.Exchange))
	case *wire.BasicDeliver:
		deliver(cmp.Or(ch.consumers[m.ConsumerTag], new(consumer)), m.DeliveryTag, cmp.Or(m.RoutingKey, m.Exchange))
	case *wire.BasicAck:
		ch.confirm(now, m.DeliveryTag, m.Multiple, false)
	case *wire.BasicNack:
		ch.confirm(now, m.DeliveryTag, m.Multiple, true)
	case *wire.TxCommitOk:
		ch.confirm(now, 0, true, false)
	}
}

func (t *traffic) noted(now instant, note history.Note) {
	switch note.Kind {
	case history.Depth:
		t.left[note.Queue] = note.Ready + note.Unacked
	case history.QueueDeleted:
		t.left[note.Queue], t.vanished[note.Queue] = 0, note.Reason
	case history.Enqueued:
		if p := t.arrival(note); p != nil {
			p.queues = append(p.queues, note.Queue)
		}
	case history.Requeued:
		t.requeue(now, note)
	case history.Dropped, history.Returned, history.Refused, history.DeadLettered:
		var m *message
		if note.Queue != "" && note.Kind != history.Refused {
			m = t.held(note)
		} else if p := t.arrival(note); p != nil {
			m, p.nacked = p.message, note.Kind == history.Refused
		}
		if m != nil {
			m.notes = append(m.notes, note)
		}
	}
}

// recentNamesakes bounds the search among messages with one name.
const recentNamesakes = 256

func recent[T any](items []T) []T { return items[max(len(items)-recentNamesakes, 0):] }

// arrival returns the publish that a note is the broker's first word of, or nil for a dead letter.
func (t *traffic) arrival(note history.Note) *publish {
	if p := t.entering; p != nil && p.message.name == note.Message && note.Kind == history.Enqueued &&
		!slices.Contains(p.queues, note.Queue) && t.awaited(note.Message) == nil {
		return p
	}
	if t.entering = t.awaited(note.Message); t.entering != nil {
		t.entering.arrived = true
	}
	return t.entering
}

// awaited returns the oldest publish of that name which is still on its way.
func (t *traffic) awaited(name string) *publish {
	for ; len(t.onTheWay[name]) > 0; t.onTheWay[name] = t.onTheWay[name][1:] {
		if p := t.onTheWay[name][0]; !p.arrived && (!t.ended[p.conn] || t.lastCut.index < p.index) {
			return p
		}
	}
	return nil
}

// held returns the message of a note's name that had entered the note's queue, or else the latest of that name.
func (t *traffic) held(note history.Note) (found *message) {
	for _, m := range recent(t.byName[note.Message]) {
		if found = m; len(m.notes) == 0 && m.entered(note.Queue) {
			break
		}
	}
	return found
}

func (t *traffic) requeue(now instant, note history.Note) {
	if note.Reason != history.ReasonChannelEnded {
		return
	}
	for _, m := range slices.Backward(recent(t.byName[note.Message])) {
		for _, d := range slices.Backward(recent(m.deliveries)) {
			if d.queue == note.Queue && d.conn == note.Conn && !d.returned.happened() {
				d.returned = now
				return
			}
		}
	}
}
