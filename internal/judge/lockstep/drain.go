package lockstep

import (
	"cmp"

	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// drain compares what is left: first what is ready, then what the actors give back when they leave.
func (c *comparison) drain() {
	c.emptyQueues()
	for name, channels := range c.reference.Connected() {
		// A connection that closes ends its channels in any order.
		for _, number := range channels[min(1, len(channels)):] {
			c.add(scenario.Step{CloseChannel: &scenario.Plain{}, By: name, Channel: number})
		}
		c.add(scenario.Step{Disconnect: &scenario.Disconnect{}, By: name})
	}
	c.emptyQueues()
	if c.comparing() {
		c.tested.Ping()
		y := &yield{beat: execute.Beat{Step: &scenario.Step{}}, queues: c.reference.Queues()}
		c.count(y)
		c.triggers.Follow(y.step())
		c.follow(y)
	}
}

func (c *comparison) add(step scenario.Step) {
	if c.comparing() {
		c.perform(execute.Beat{Step: &step})
	}
}

// emptyQueues goes round until all are empty, since taking a message can set off dead letters.
func (c *comparison) emptyQueues() {
	const mostRounds = 50
	for round, found := 0, true; found && round < mostRounds; round++ {
		found = false
		for _, queue := range c.reference.Queues() {
			found = c.empty(queue) || found
		}
	}
}

func (c *comparison) empty(queue execute.Queue) (found bool) {
	depth := c.depths[queue.Name]
	if depth.Ready == 0 || !c.comparing() {
		return false
	}
	step := scenario.Step{By: cmp.Or(queue.Owner, execute.Observer), Channel: c.reference.Spare()}
	switch {
	case depth.Consumers == 0:
		consume, cancel := step, step
		consume.Consume = &scenario.Consume{Queue: queue.Name, Consumer: execute.Observer, NoAck: true}
		cancel.Cancel = &scenario.Cancel{Consumer: execute.Observer}
		c.add(consume)
		c.add(cancel)
	case queue.SingleActive && queue.Type.KeepsConsumers:
		// It refuses a get, and would give another consumer nothing.
	default:
		step.Get = &scenario.Get{Queue: queue.Name, NoAck: true}
		for left := depth.Ready; left > 0 && c.depths[queue.Name].Ready > 0; left-- {
			c.add(step)
		}
	}
	return c.depths[queue.Name].Ready < depth.Ready
}
