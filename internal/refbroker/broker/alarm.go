package broker

import (
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// Alarm names a resource that can run short. While one does, a connection that publishes is no longer read.
type Alarm int

// The alarms.
const (
	MemoryAlarm Alarm = iota
	DiskAlarm
)

type alarms struct {
	// raised are the alarms set by hand.
	raised [2]bool
	// memory is the size of all messages held, and overLimit the alarm that follows from it.
	memory    int64
	overLimit bool
}

// reason is empty while there is no alarm.
func (a *alarms) reason() string {
	switch memory, disk := a.raised[MemoryAlarm] || a.overLimit, a.raised[DiskAlarm]; {
	case memory && disk:
		return "low on disk & memory"
	case memory:
		return "low on memory"
	case disk:
		return "low on disk"
	}
	return ""
}

// SetAlarm raises or clears an alarm. Clearing does not lift the memory alarm while the memory limit is exceeded.
func (b *Broker) SetAlarm(alarm Alarm, raised bool) {
	b.alarms.raised[alarm] = raised
	b.unblockIfClear()
	// Blocked input is handled now, so that its effects are there when the call returns.
	b.Advance(TransportClock, b.transportClock.Now())
}

// Alarmed reports whether an alarm is in force, whether by hand or by the memory limit.
func (b *Broker) Alarmed(alarm Alarm) bool {
	return b.alarms.raised[alarm] || alarm == MemoryAlarm && b.alarms.overLimit
}

// Memory estimates the bytes that messages take.
func (b *Broker) Memory() int64 { return b.alarms.memory }

// hold keeps a message in memory until the matching letGo.
func (b *Broker) hold(m *message.Message) {
	if m.Holders++; m.Holders > 1 {
		b.alarms.memory += entrySize
	} else {
		b.alarms.memory += m.Size()
	}
	if limit := b.config.MemoryLimit; limit > 0 && b.alarms.memory > limit {
		b.alarms.overLimit = true
	}
}

func (b *Broker) letGo(m *message.Message) {
	if m.Holders--; m.Holders > 0 {
		b.alarms.memory -= entrySize
	} else {
		b.alarms.memory -= m.Size()
	}
}

// entrySize is about what each further queue needs for a message that they share.
const entrySize = 48

// reviewMemory lifts the alarm a tenth below the limit, so that it does not come and go with every message.
func (b *Broker) reviewMemory() {
	if limit := b.config.MemoryLimit; b.alarms.overLimit && b.alarms.memory <= limit-limit/10 {
		b.alarms.overLimit = false
		b.unblockIfClear()
	}
}

func (b *Broker) unblockIfClear() {
	if b.alarms.reason() != "" {
		return
	}
	for _, c := range b.conns.Items() {
		if c.blocked {
			if c.blocked = false; c.hearsBlocked {
				c.send(0, &wire.ConnectionUnblocked{})
			}
			c.wakeSoon()
		}
	}
}

func (c *Conn) blockIfAlarmed() {
	reason := c.broker.alarms.reason()
	if reason == "" || c.state != running {
		return
	}
	if c.blocked = true; c.hearsBlocked {
		c.send(0, &wire.ConnectionBlocked{Reason: reason})
	}
	c.updateReading()
}
