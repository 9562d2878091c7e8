package outage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/wire"
)

// Sweep deletes the queues and exchanges that the cases declared under their own prefixes, whether or not they are
// still there. It goes on after ctx is cancelled.
func (m *Monitor) Sweep(ctx context.Context, traces []*Trace) error {
	var deletes []wire.Method
	for _, t := range traces {
		deletes = append(deletes, t.deletes()...)
	}
	if len(deletes) == 0 {
		return nil
	}
	// Queues go first: a young broker may never answer exchange.delete, which ends the sweep.
	slices.SortStableFunc(deletes, func(a, b wire.Method) int { return cmp.Compare(b.ID(), a.ID()) })
	c, err := m.connect(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	defer c.close()
	open := false
	for _, request := range deletes {
		if !open {
			if err := c.call(1, &wire.ChannelOpen{}); err != nil {
				return err
			}
		}
		err := c.call(1, request)
		// Some brokers refuse to delete what is gone, by closing the channel.
		if open = err == nil; !open {
			if refusal, ok := errors.AsType[*client.UnexpectedError](err); !ok || refusal.Got.Method.ID() != wire.IDChannelClose {
				return err
			}
			_ = c.conn.Send(1, &wire.ChannelCloseOk{})
		}
	}
	return nil
}
