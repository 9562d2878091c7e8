package scenario

import (
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/rabbitconf"
	"github.com/conform/conform/internal/amqp/wire"
)

// Configure returns the profile with the scenario's settings. It writes a default queue type into the declares that
// would get it, since the checks know a queue by its arguments.
func (s *Scenario) Configure(p profile.Profile) (profile.Profile, error) {
	p, err := rabbitconf.ApplyRules(p, s.Config)
	if err != nil || p.DefaultQueueType == "" {
		return p, err
	}
	fillIn := func(arguments *wire.Table, canHaveAnyType bool) {
		if _, named := arguments.Get("x-queue-type"); canHaveAnyType && !named {
			*arguments = arguments.With("x-queue-type", p.DefaultQueueType)
		}
	}
	for i := range s.Existing.Queues {
		q := &s.Existing.Queues[i]
		fillIn(&q.Arguments, q.Durable && !q.AutoDelete)
	}
	for i := range s.Steps {
		if d := s.Steps[i].DeclareQueue; d != nil {
			fillIn(&d.Args, !d.Passive && !d.Transient && !d.Exclusive && !d.AutoDelete)
		}
		if send := s.Steps[i].Send; send != nil {
			if d, declares := send.Method.(*wire.QueueDeclare); declares {
				fillIn(&d.Arguments, !d.Passive && d.Durable && !d.Exclusive && !d.AutoDelete)
			}
		}
	}
	return p, nil
}
