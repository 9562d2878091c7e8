package storm

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/fault"
)

// drawFaults aims a fault or two at the publishers and consumers. All of them work in front of any broker.
func (s *storm) drawFaults() {
	if !s.Percent(s.faults) {
		return
	}
	for range s.Between(1, 2) {
		actors, events := s.publishers, []string{"basic.publish"}
		if s.Has(feature.Confirms) {
			events = append(events, fault.Confirm)
		}
		if len(s.consumers) > 0 && s.Percent(55) {
			actors, events = s.consumers, []string{"basic.deliver", "basic.deliver", "basic.ack", "basic.get-ok", "basic.reject"}
		}
		spec := fault.Spec{Connection: generate.Pick(s.Builder, actors...), Nth: generate.Pick(s.Builder, 0, 0, 2, 3, 5)}
		*generate.Pick(s.Builder, &spec.Before, &spec.Inside, &spec.After) = generate.Pick(s.Builder, events...)
		spec.Do = generate.Pick(s.Builder, fault.Reset, fault.Reset, fault.CloseSocket, fault.Stall)
		if spec.Do == fault.Stall {
			spec.For, spec.To = s.milliseconds(2, 10, 25), generate.Pick(s.Builder, "", fault.Client, fault.Broker)
		}
		s.Scenario.Faults = append(s.Scenario.Faults, spec)
	}
}

// operator may raise an alarm for a while, and then takes the broker down: amid the others' steps, or right after.
func (s *storm) operator() {
	at := generate.Place{Actor: "operator"}
	if s.Controls&target.CanAlarm != 0 && s.Maybe(feature.Blocked, 20) {
		s.Add(at, scenario.Step{RaiseAlarm: plain}, wait(s.milliseconds(2, 10)), scenario.Step{ClearAlarm: plain})
	}
	var outage scenario.Step
	switch crashes, restarts := s.Controls&target.CanCrash != 0, s.Controls&target.CanRestart != 0; {
	case crashes && (!restarts || s.Percent(65)):
		outage.Crash = plain
	case restarts:
		outage.Restart = plain
	default:
		return
	}
	if s.Percent(40) {
		s.Add(at, wait(s.milliseconds(3, 8, 15)), outage)
		outage = wait(0)
	}
	s.barrier(outage)
}
