package broker

import (
	"math"
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

const delayHeader = "x-delay"

// delays holds the messages of all delayed-message exchanges. They outlast a restart, persistent or not.
type delays struct {
	held  collect.Heap[delayed]
	timer timer
	// latest is the last to have been held. Its exchange gave it to no queue, and yet it is not lost.
	latest *message.Message
}

type delayed struct {
	message      *message.Message
	exchange     *exchange
	milliseconds int64
}

// delayOf reads the header, which may also be a fraction or text. A delay that is out of range counts as none.
func delayOf(headers wire.Table) (milliseconds int64, wanted bool) {
	switch value, _ := headers.Get(delayHeader); v := value.(type) {
	case string:
		milliseconds, _ = strconv.ParseInt(v, 10, 64)
	case []byte:
		milliseconds, _ = strconv.ParseInt(string(v), 10, 64)
	case float32:
		milliseconds = int64(v)
	case float64:
		milliseconds = int64(v)
	default:
		milliseconds, _ = wire.AsInt(v)
	}
	return milliseconds, milliseconds > 0 && milliseconds <= math.MaxUint32
}

// delay holds a message that asks for it, and reports whether it did.
func (x *exchange) delay(m *message.Message, headers wire.Table) bool {
	milliseconds, wanted := delayOf(headers)
	if !wanted {
		return false
	}
	b := x.vhost.broker
	due := b.messageClock.After(argument.Milliseconds(milliseconds))
	b.hold(m)
	b.delays.held.Push(collect.Rank{Major: int64(due), Minor: int64(b.nextSerial())}, delayed{m, x, milliseconds})
	b.delays.latest = m
	b.note(m, history.Note{Kind: history.HeldByExchange, Other: x.name, Due: due})
	b.awaitDelayed()
	return true
}

func (b *Broker) awaitDelayed() {
	if next, rank := b.delays.held.Front(); next != nil {
		b.delays.timer.Fire = b.releaseDelayed
		b.messageClock.Set(&b.delays.timer, time.Duration(rank.Major))
	}
}

// releaseDelayed routes the first message by the bindings that there are now. Its header turns negative, so that no
// exchange delays it again.
func (b *Broker) releaseDelayed() {
	if b.down {
		return
	}
	d := b.delays.held.Pop()
	defer b.awaitDelayed()
	b.letGo(d.message)
	b.delays.latest = nil
	m, headers := b.builder.WithHeader(d.message, delayHeader, -d.milliseconds)
	x := d.exchange.vhost.exchange(d.exchange.name)
	if x == nil {
		x = d.exchange
	}
	queues := x.route(m, headers, &b.scratch.publishTargets).queues
	if len(queues) == 0 {
		x.vhost.noteUnroutable(m, history.Note{Kind: history.Dropped})
	}
	for _, q := range queues {
		q.offer(m, nil)
	}
}
