// Package testkit has what the specs of several packages share: targets to run scenarios on, and a broker and a client
// on loopback. Each function fails the spec on an error, and cleans up when the spec ends.
package testkit

import (
	"fmt"
	"net"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/refbroker"
)

// Reference is the simulated reference broker with the default profile.
var Reference = simulated.New(simulated.Options{})

// Env judges a target with every feature.
func Env(on target.Target) check.Env {
	return check.Env{
		Target: on, Reference: Reference, Profile: profile.Default(),
		Level: feature.LevelRabbitMQ, Features: feature.Available(feature.LevelRabbitMQ, 0),
	}
}

// Parse reads a scenario file that lacks its version line.
func Parse(text string) *scenario.Scenario {
	ginkgo.GinkgoHelper()
	s, err := file.Parse("scenario", fmt.Appendf(nil, "version: %d\n%s", scenario.Version, text))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return s
}

// OnTCP serves a reference broker on loopback until the spec ends, as a target with a real clock.
func OnTCP() (target.Target, *refbroker.Broker) {
	ginkgo.GinkgoHelper()
	broker, err := refbroker.New(refbroker.Config{})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	served := make(chan error, 1)
	go func() { served <- broker.Serve(listener) }()
	ginkgo.DeferCleanup(func() {
		broker.Close()
		<-served
	})
	on, err := remote.New("amqp://"+listener.Addr().String(), profile.Default())
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return on, broker
}

// SeemsReal is a simulated target that claims a real clock and a shared broker, so that waits and retries cost no time.
func SeemsReal(on target.Target) target.Target { return seemsReal{on} }

type seemsReal struct{ target.Target }

func (s seemsReal) Info() target.Info {
	return target.Info{Profile: s.Target.Info().Profile, Controls: s.Target.Info().Controls, SetsPolicies: s.Target.Info().SetsPolicies}
}

// Methods lists the methods of one type in the events of one kind.
func Methods[M wire.Method](h *history.History, kind history.Kind) (methods []M) {
	for _, event := range h.Events {
		if method, ok := event.Method.(M); ok && event.Kind == kind {
			methods = append(methods, method)
		}
	}
	return methods
}

// Edit gives what the client gets in place of a command from the broker.
type Edit func(wire.Command) []wire.Command

// Tampered returns a simulated broker whose commands pass through an edit, which newEdit makes for each session.
func Tampered(newEdit func() Edit) target.Target {
	return simulated.New(simulated.Options{Wrap: func() simulated.Middleware { return newEdit() }})
}

// Changing returns a broker that changes each command with a method of one type.
func Changing[M wire.Method](change func(M, *wire.Content)) target.Target {
	return Replacing[M](func(command wire.Command) []wire.Command {
		change(command.Method.(M), command.Content)
		return []wire.Command{command}
	})
}

// Replacing returns a broker that edits the commands with a method of one type.
func Replacing[M wire.Method](edit Edit) target.Target {
	return Tampered(func() Edit {
		return func(command wire.Command) []wire.Command {
			if _, ok := command.Method.(M); ok {
				return edit(command)
			}
			return []wire.Command{command}
		}
	})
}

// Connect implements [simulated.Middleware].
func (e Edit) Connect(pipe *simulated.Pipe) simulated.Filter { return &filter{pipe: pipe, edit: e} }

// Stopped implements [simulated.Middleware].
func (Edit) Stopped(bool) {}

type filter struct {
	pipe      *simulated.Pipe
	edit      Edit
	splitter  wire.Splitter
	assembler wire.Assembler
}

func (f *filter) FromClient(data []byte) { f.pipe.ToBroker(data) }
func (f *filter) Ended()                 {}

func (f *filter) FromBroker(data []byte) {
	const leastFrameMax = 4096
	f.splitter.Feed(data)
	for frame, ok, _ := f.splitter.Next(); ok; frame, ok, _ = f.splitter.Next() {
		command, complete, _ := f.assembler.Add(frame)
		if !complete {
			continue
		}
		for _, edited := range f.edit(command) {
			encoded, err := wire.AppendCommand(nil, edited, leastFrameMax)
			if err != nil {
				panic(err)
			}
			f.pipe.ToClient(encoded)
		}
	}
}
