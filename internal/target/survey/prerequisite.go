package survey

import (
	"errors"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Prerequisite is something that cases rely on, whatever their subject. The handshake is one too, but without it
// there is no survey.
type Prerequisite string

// The prerequisites.
const (
	Channel         Prerequisite = "channel"
	HigherChannels  Prerequisite = "channels-above-1"
	DurableQueues   Prerequisite = "durable-queues"
	PassiveQueue    Prerequisite = "passive-queue-declare"
	PassiveExchange Prerequisite = "passive-exchange-declare"
	AmqDirect       Prerequisite = "amq.direct"
	Get             Prerequisite = "basic.get"
	DefaultExchange Prerequisite = "default-exchange"
)

// Broken is a prerequisite that the broker does not meet.
type Broken struct {
	Prerequisite    Prerequisite
	Sent, Want, Got string
	// History holds the attempt, which ends at the index Event.
	History *history.History
	Event   int
}

// Lacks reports whether a prerequisite was found broken. One that could not be tried without another was not.
func (s *Survey) Lacks(prerequisite Prerequisite) bool {
	return slices.ContainsFunc(s.Broken, func(b Broken) bool { return b.Prerequisite == prerequisite })
}

// prerequisites are tried in order, each if what it needs has held.
var prerequisites = []struct {
	name, needs Prerequisite
	want        string
	try         func(*Probe) error
}{
	{Channel, "", "channel.open-ok", (*Probe).Connect},
	{HigherChannels, Channel, "an answer on channel 2", tryHigherChannel},
	{DurableQueues, Channel, "queue.declare-ok", tryDurableQueue},
	{PassiveQueue, DurableQueues, "queue.declare-ok", func(p *Probe) error { _, err := p.Count(p.Name("q")); return err }},
	{PassiveExchange, Channel, "exchange.declare-ok", tryPassiveExchange},
	{AmqDirect, PassiveExchange, "exchange.declare-ok", tryAmqDirect},
	{Get, DurableQueues, "basic.get-empty", func(p *Probe) error { _, err := p.Get(p.Name("q"), true, 0); return err }},
	{DefaultExchange, Get, "basic.get-ok with the message just published to the default exchange", tryDefaultExchange},
}

// tryPrerequisites returns an error if the broker cannot be asked any more.
func (s *Survey) tryPrerequisites(p *Probe) error {
	held := map[Prerequisite]bool{"": true}
	for _, prerequisite := range prerequisites {
		if !held[prerequisite.needs] {
			continue
		}
		err := prerequisite.try(p)
		if _, blocked := errors.AsType[*Blocked](err); blocked || p.dead != nil {
			return err
		}
		if held[prerequisite.name] = err == nil; err != nil {
			s.Broken = append(s.Broken, Broken{prerequisite.name, p.sent.String(), prerequisite.want, err.Error(), &p.History, len(p.History.Events) - 1})
		}
	}
	return nil
}

func tryHigherChannel(p *Probe) error {
	defer func() { p.number, p.open = 1, p.open && p.conn.Err() == nil }()
	p.number, p.open = 2, false
	reply, err := p.Call(&wire.ChannelClose{ReplyCode: wire.ReplySuccess})
	if err == nil && p.History.Events[len(p.History.Events)-1].Channel != 2 {
		err = errors.New(wire.FormatMethod(reply) + " on another channel")
	}
	if err != nil && p.conn != nil {
		p.conn.Close()
	}
	return err
}

func tryDurableQueue(p *Probe) error {
	_, err := p.Declare("q")
	return err
}

func tryPassiveExchange(p *Probe) error {
	for _, passive := range []bool{false, true} {
		if _, err := p.Call(&wire.ExchangeDeclare{Exchange: p.Name("x"), Type: "direct", Passive: passive}); err != nil {
			return err
		}
	}
	return nil
}

func tryAmqDirect(p *Probe) error {
	_, err := p.Call(&wire.ExchangeDeclare{Exchange: "amq.direct", Type: "direct", Passive: true})
	return err
}

var errNoMessage = errors.New("basic.get-empty")

func tryDefaultExchange(p *Probe) error {
	const patience = 2 * time.Second
	if err := p.Put(p.Name("q"), "survey"); err != nil {
		return err
	}
	got, err := p.Get(p.Name("q"), true, patience)
	if err == nil && got.Content == nil {
		return errNoMessage
	}
	return err
}
