package broker

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

// silentChecksMax is how many checks in a row, one per interval, may find that nothing has arrived.
const silentChecksMax = 2

// heartbeat ticks twice per interval. Each tick may send, and every second one checks on the client.
type heartbeat struct {
	interval     time.Duration
	tick         timer
	ticks        int
	silentChecks int
	// heard and spoke are set by any bytes since the last look.
	heard, spoke bool
}

func (c *Conn) startHeartbeats(interval time.Duration) {
	if interval > 0 {
		c.heartbeat.interval, c.heartbeat.tick.Fire = interval, c.beat
		c.scheduleBeat()
	}
}

func (c *Conn) scheduleBeat() {
	clock := &c.broker.transportClock
	clock.Set(&c.heartbeat.tick, clock.After(c.heartbeat.interval/2))
}

func (c *Conn) beat() {
	h := &c.heartbeat
	if h.ticks++; h.ticks%2 == 0 {
		h.silentChecks++
		if h.heard || c.paused || c.state >= closed {
			h.silentChecks, h.heard = 0, false
		}
	}
	if h.silentChecks >= silentChecksMax {
		c.abort(fmt.Sprintf("the broker dropped the connection after missed heartbeats: it heard nothing for twice the interval of %v", h.interval))
		return
	}
	if !h.spoke || h.ticks == 1 {
		c.send(0, &wire.Heartbeat{})
	}
	h.spoke = false
	c.scheduleBeat()
}
