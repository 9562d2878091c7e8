package simulated

import (
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target"
)

// Stage implements [target.Model]. No middleware stands before its broker.
func (t *Target) Stage(setup target.Staging) target.Stage {
	return &stage{Broker: broker.New(broker.Config{
		Profile: t.options.Profile, Seed: setup.Seed, Epoch: epoch,
		Trace: setup.Trace, Facts: setup.Facts, Observe: setup.Notes, Sketches: !setup.RoutesByDeaths,
	})}
}

type stage struct {
	*broker.Broker
	now time.Duration
}

func (s *stage) Connect(frameMax uint32, hear func(uint16, wire.Method)) target.Line {
	return s.AcceptUnwired(frameMax, hear)
}

func (s *stage) Pass(d time.Duration) {
	s.now += d
	s.AdvanceBoth(s.now)
}

func (s *stage) Reboot(crash bool) {
	if crash {
		s.Crash()
	} else {
		s.Shutdown()
	}
	s.Start()
}

func (s *stage) ClearPolicy(name string, operator bool) { s.Broker.ClearPolicy("", name, operator) }
