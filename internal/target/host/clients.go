package host

import (
	"strconv"
	"time"

	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/simnet"
)

// splitChance cuts a write once on average.
const splitChance = 0.5

// Shape gives the links that a session's network describes.
func Shape(network target.Network) simnet.Shape {
	shape := simnet.Shape{Latency: network.Latency, Jitter: network.Jitter, Bandwidth: network.Bandwidth, Buffer: network.Buffer}
	if network.Split {
		shape.Split = splitChance
	}
	return shape
}

// Clients are the client's ends of one session's links.
type Clients struct {
	Host  *Host
	Shape simnet.Shape
	// Clock stamps what receivers are given.
	Clock interface{ Now() time.Duration }
	// Called is set whenever a receiver is called.
	Called bool

	dialed int
}

// Dial connects a receiver to the host's server.
func (c *Clients) Dial(receiver target.Receiver) (target.Link, error) {
	c.dialed++
	end, err := c.Host.Connect(strconv.Itoa(c.dialed), target.NameOf(receiver), c.Shape)
	if err != nil {
		return nil, err
	}
	l := &link{clients: c, end: end, receiver: receiver}
	end.Handle(l)
	return l, nil
}

type link struct {
	clients  *Clients
	end      *simnet.End
	receiver target.Receiver
}

func (l *link) Receive(data []byte) {
	l.clients.Called = true
	l.receiver.Receive(l.clients.Clock.Now(), data)
}

func (l *link) Drained() {}

func (l *link) Ended(err error) {
	l.clients.Called = true
	l.end.Close()
	l.receiver.Ended(l.clients.Clock.Now(), err)
}

// Write ignores failure, which the receiver learns of through Ended.
func (l *link) Write(data []byte) { _, _ = l.end.Write(data) }
func (l *link) Close()            { l.end.Close() }
func (l *link) Reset()            { l.end.Reset() }

func (l *link) SetReading(reading bool) {
	if reading {
		l.end.ResumeReading()
	} else {
		l.end.PauseReading()
	}
}
