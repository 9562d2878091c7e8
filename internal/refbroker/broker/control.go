package broker

// ID numbers the connection among all that the broker has accepted, from 1.
func (c *Conn) ID() int { return c.id }

// Name returns the client property connection_name, if any.
func (c *Conn) Name() string { return c.name }

// Close sends connection.close, as an operator could make a broker do. It does nothing before the protocol header has
// come, or once the connection is closing.
func (c *Conn) Close(code uint16, text string) {
	c.control(c.state > awaitingHeader && c.state < closed, func() { c.close(code, text, 0) })
}

// CloseChannel sends channel.close, and reports whether the channel was open.
func (c *Conn) CloseChannel(number, code uint16, text string) bool {
	ch := c.channels[number]
	return c.control(ch != nil && ch.state == channelOpen, func() { ch.close(code, text, 0) })
}

// CancelConsumers ends consumers as if their queues had gone, and returns how many there were. Channel 0 stands for
// any channel, and the empty tag for any tag.
func (c *Conn) CancelConsumers(channel uint16, tag string) (count int) {
	c.control(c.state == running, func() {
		for _, each := range c.Info().Consumers {
			if (channel == 0 || channel == each.Channel) && (tag == "" || tag == each.Tag) {
				c.channels[each.Channel].announceCancel(each.Tag)
				c.channels[each.Channel].cancel(each.Tag)
				count++
			}
		}
	})
	return count
}

// NackNextPublish makes a channel in confirm mode refuse its next publish, as when a queue fails, and reports whether
// there was one. Channel 0 stands for each such channel.
func (c *Conn) NackNextPublish(channel uint16) (found bool) {
	for number, ch := range c.channels {
		if (channel == 0 || channel == number) && ch.state == channelOpen && ch.confirms.enabled {
			ch.confirms.refusesNext, found = true, true
		}
	}
	return found
}

func (c *Conn) control(possible bool, act func()) bool {
	if possible {
		c.broker.beginRound()
		act()
		c.broker.finish()
	}
	return possible
}

// SetResourceAlarm is [Broker.SetAlarm] for the disk alarm, or else the memory alarm.
func (b *Broker) SetResourceAlarm(disk, raised bool) {
	if disk {
		b.SetAlarm(DiskAlarm, raised)
	} else {
		b.SetAlarm(MemoryAlarm, raised)
	}
}
