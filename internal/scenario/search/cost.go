package search

import (
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/scenario"
)

// What things cost RabbitMQ, in plain steps of about 0.4 ms of its processor time. A declare's includes the delete.
const (
	queueCost, loggedQueueCost, priorityLevelCost = 12, 32, 6
	topologyCost, connectionCost                  = 5, 12
	// A wait keeps a job idle, and has the case run again if the machine stalls.
	waitCost        = 25
	messagesPerStep = 3
)

// cost takes each declare of a queue for a new one.
func cost(s *scenario.Scenario) (total int) {
	for i := range s.Steps {
		step := &s.Steps[i]
		total += 1 + step.Times()/messagesPerStep
		switch d := step.DeclareQueue; {
		case step.DeclareExchange != nil, step.Bind != nil, step.Unbind != nil:
			total += topologyCost
		case step.Connect != nil, step.Disconnect != nil:
			total += connectionCost
		case step.Wait != nil:
			total += waitCost
		case d == nil || d.Passive:
		case topology.QueueTypeOf(d.Args).Logged:
			total += loggedQueueCost
		default:
			levels, _ := d.Args.Int("x-max-priority")
			total += queueCost + priorityLevelCost*int(max(levels, 0))
		}
	}
	return total
}
