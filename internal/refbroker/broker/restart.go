package broker

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// disk syncs in batches: all writes since the last sync become safe together. Declares and acks are safe at once.
type disk struct {
	// synced is the last batch that is safe.
	synced uint32
	sync   timer
	// firstSerial precedes the serials of the arrivals in the open batch.
	firstSerial uint64
	// waiting are the channels with a verdict or commit that depends on the open batch.
	waiting collect.Set[*channel]
}

// writeToDisk returns the batch that will make a write safe.
func (b *Broker) writeToDisk() uint32 {
	d := &b.disk
	if d.sync.Due() == argument.Never {
		d.sync.Fire, d.firstSerial = b.syncDisk, b.serial
		b.transportClock.Set(&d.sync, b.transportClock.After(b.config.DiskSync))
	}
	return d.synced + 1
}

func (b *Broker) syncDisk() {
	d := &b.disk
	b.transportClock.Stop(&d.sync)
	d.synced++
	for _, ch := range d.waiting.Items() {
		if ch.tx != nil {
			ch.commitSynced()
		} else {
			ch.confirmSynced()
		}
	}
	d.waiting = collect.Set[*channel]{}
}

// Down reports whether the broker has crashed or shut down, and not started again.
func (b *Broker) Down() bool { return b.down }

// Crash stops the broker without warning. It keeps only what is durable and has reached the disk.
func (b *Broker) Crash() {
	if b.down {
		return
	}
	b.beginRound()
	b.down = true
	// Some of the open batch may have been written, in order of arrival.
	written := uint64(0)
	if b.latitude != nil {
		written = b.disk.firstSerial + b.latitude.Uint64N(b.serial-b.disk.firstSerial+1)
	}
	for _, c := range b.conns.Snapshot() {
		c.abort("the broker crashed")
	}
	b.forgetTransient(func(q *queue, entry *message.Entry) bool {
		if !q.isQuorum() {
			// A classic queue no longer knows which messages it has delivered.
			entry.Returns++
		}
		return entry.Message.Batch <= b.disk.synced || entry.Serial <= written
	})
}

// Shutdown stops the broker cleanly, closing each connection with code 320. It keeps only what is durable.
func (b *Broker) Shutdown() {
	if b.down {
		return
	}
	b.beginRound()
	b.down = true
	b.syncDisk()
	why := refuse(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
	for _, c := range b.conns.Snapshot() {
		if c.state == running {
			c.noteEnd("the broker stopped")
			c.close(why.code, why.replyText(), 0)
		}
		c.hangUp()
	}
	for _, q := range b.allQueues() {
		q.deleteIfForsaken()
	}
	b.forgetTransient(func(*queue, *message.Entry) bool { return true })
}

// forgetTransient drops all that does not outlast the process, and each durable message that is not on the disk.
func (b *Broker) forgetTransient(onDisk func(*queue, *message.Entry) bool) {
	b.loseRelays()
	for _, q := range b.allQueues() {
		if !q.durable {
			q.delete(history.ReasonNotDurable)
			continue
		}
		q.ready.Retain(func(entry *message.Entry) bool { return q.survives(entry, onDisk(q, entry)) })
		q.hadConsumers = false
		q.stopTimers()
		q.noteChange()
	}
	for _, v := range inKeyOrder(b.vhosts) {
		for _, x := range inKeyOrder(v.exchanges) {
			if !x.durable && !b.profile.TransientExchangesSurvive {
				x.delete()
			}
		}
	}
	b.syncDisk()
	b.alarms.raised = [2]bool{}
	b.finish()
}

func (q *queue) survives(entry *message.Entry, onDisk bool) bool {
	switch m := entry.Message; {
	case !q.writesToDisk(m):
		q.drop(m, history.ReasonNotPersistent)
	case !onDisk:
		q.drop(m, history.ReasonNotSynced)
	default:
		q.noteMessage(states.SurvivedRestart, entry)
		return true
	}
	q.noteMessage(states.LostInRestart, entry)
	return false
}

// Start brings a broker that is down up again. TTLs have run on meanwhile.
func (b *Broker) Start() {
	if !b.down {
		return
	}
	b.beginRound()
	b.down = false
	for _, q := range b.allQueues() {
		q.kind.reopened()
		q.renewLease()
		q.dispatch()
	}
	b.awaitDelayed()
	b.finish()
}

func (b *Broker) allQueues() (queues []*queue) {
	for _, v := range inKeyOrder(b.vhosts) {
		queues = append(queues, inKeyOrder(v.queues)...)
	}
	return queues
}
