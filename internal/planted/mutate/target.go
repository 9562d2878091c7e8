package main

import (
	"context"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/planted/mutate/mutant"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
)

// mutated is a simulated target with a mutant, or none.
type mutated struct {
	target.Target
	id      int
	touched []bool
}

func (m mutated) Info() target.Info {
	info := m.Target.Info()
	info.Reference = false
	return info
}

func (m mutated) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	defer m.switchOn()()
	s, err := m.Target.Open(ctx, setup)
	if err != nil {
		return nil, err
	}
	return session{s.(*simulated.Session), m.switchOn}, nil
}

func (m mutated) switchOn() (switchOff func()) {
	mutant.Active, mutant.Touched = m.id, m.touched
	return func() { mutant.Active, mutant.Touched = mutant.None, nil }
}

// session has the mutant only during the calls that run its broker. In lockstep, the sound broker runs in between.
type session struct {
	*simulated.Session
	switchOn func() func()
}

func (s session) Dial(receiver target.Receiver) (target.Link, error) {
	defer s.switchOn()()
	return s.Session.Dial(receiver)
}

func (s session) Wait(deadline time.Duration) (bool, error) {
	defer s.switchOn()()
	return s.Session.Wait(deadline)
}

func (s session) Rest(deadline time.Duration) (bool, error) {
	defer s.switchOn()()
	return s.Session.Rest(deadline)
}

func (s session) Crash() error {
	defer s.switchOn()()
	return s.Session.Crash()
}

func (s session) Restart() error {
	defer s.switchOn()()
	return s.Session.Restart()
}

func (s session) SetAlarm(raised bool) error {
	defer s.switchOn()()
	return s.Session.SetAlarm(raised)
}

func (s session) SetPolicy(p topology.Policy) error {
	defer s.switchOn()()
	return s.Session.SetPolicy(p)
}

func (s session) ClearPolicy(name string, operator bool) error {
	defer s.switchOn()()
	return s.Session.ClearPolicy(name, operator)
}
