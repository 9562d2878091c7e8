package outage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/target"
)

func (m *Monitor) sweepLater(t *Trace) { m.unswept.Store(t, true) }

// Sweep deletes the queues and exchanges that the cases declared under their own prefixes or had the broker name,
// whether or not they are still there. It goes on after ctx is cancelled. On a broker that is known to hang, it leaves
// them to [Monitor.SweepLast].
func (m *Monitor) Sweep(ctx context.Context, traces []*Trace) error {
	if !m.Distrusted() {
		return sweep(context.WithoutCancel(ctx), m.target, traces)
	}
	for _, t := range traces {
		m.sweepLater(t)
	}
	return nil
}

// SweepLast deletes what was left for the end of the run. If the broker goes down over that, it returns the [*Outage].
func (m *Monitor) SweepLast(ctx context.Context) error {
	var traces []*Trace
	for t := range m.unswept.Range {
		traces = append(traces, t.(*Trace))
	}
	if len(traces) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	if down := m.CheckAfresh(ctx); down != nil {
		return down
	}
	go func() {
		if down := m.Await(ctx, func(bool) {}); down != nil {
			cancel(down)
		}
	}()
	err := sweep(ctx, m.Watch(func() {}), traces)
	return cmp.Or(context.Cause(ctx), err)
}

func sweep(ctx context.Context, on target.Target, traces []*Trace) error {
	var queues, exchanges []string
	for _, t := range traces {
		t.update(func() {
			for declared := range t.declared {
				if declared.exchange {
					exchanges = append(exchanges, declared.name)
				} else {
					queues = append(queues, declared.name)
				}
			}
		})
	}
	// Each delete takes a round trip, and a whole run may have left thousands of names.
	const namesEach, mostConnections = 50, 32
	var group errgroup.Group
	connections := min((len(queues)+len(exchanges)+namesEach-1)/namesEach, mostConnections)
	for i := range connections {
		share := func(names []string) []string { return names[len(names)*i/connections : len(names)*(i+1)/connections] }
		group.Go(func() error { return deleteNames(ctx, on, share(queues), share(exchanges)) })
	}
	return group.Wait()
}

func deleteNames(ctx context.Context, on target.Target, queues, exchanges []string) error {
	session, err := on.Open(ctx, target.Setup{})
	if err != nil {
		return err
	}
	defer session.Close()
	switch left := attempts.Delete(session, queues, exchanges); {
	case left.Unreachable || left.Refused:
		return errors.New("it took no connection")
	case len(left.Queues) > 0:
		return fmt.Errorf("it did not delete some queues, such as %q", slices.Min(left.Queues))
	case len(left.Exchanges) > 0:
		return errors.New("it did not delete the exchanges")
	}
	return nil
}
