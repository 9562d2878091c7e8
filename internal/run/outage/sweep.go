package outage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/target"
)

// Sweep deletes the queues and exchanges that the cases declared under their own prefixes or had the broker name,
// whether or not they are still there. It goes on after ctx is cancelled.
func (m *Monitor) Sweep(ctx context.Context, traces []*Trace) error {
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
	if len(queues)+len(exchanges) == 0 {
		return nil
	}
	// Each delete would wait in vain on a broker that hangs.
	if m.Distrusted() && m.CheckAfresh(context.WithoutCancel(ctx)) != nil {
		return errors.New("it does not answer")
	}
	session, err := m.target.Open(context.WithoutCancel(ctx), target.Setup{})
	if err != nil {
		return err
	}
	defer session.Close()
	switch left := attempts.Delete(session, queues, exchanges); {
	case left.Unreachable || left.Refused:
		return errors.New("it took no connection")
	case len(left.Queues) > 0:
		return fmt.Errorf("it did not delete %d of the queues, such as %q", len(left.Queues), slices.Min(left.Queues))
	case len(left.Exchanges) > 0:
		return errors.New("it did not delete the exchanges")
	}
	return nil
}
