package broker

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// Direct is a channel without a socket, on which the management API acts for a user. It follows the same rules as a
// client's, and is not among the broker's connections.
type Direct struct {
	channel *channel
	inbox   *inbox
}

// Refused is the reason for which a client's channel or connection would have been closed.
type Refused struct {
	Code uint16
	// Text lacks the name of the code.
	Text string
}

func (r Refused) Error() string { return r.Text }

func (r *refusal) asError() error {
	if r == nil {
		return nil
	}
	return Refused{r.code, r.text}
}

// OpenDirect opens a channel, which must be closed before the shell makes any other call.
func (b *Broker) OpenDirect(user, vhost string) (*Direct, error) {
	d := &Direct{inbox: new(inbox)}
	c := &Conn{broker: b, transport: d.inbox, user: user, channelMax: 1}
	if why := c.enter(vhost); why != nil {
		return nil, why.asError()
	}
	d.channel = c.channelFor(1)
	d.channel.state = channelOpen
	return d, nil
}

// Close requeues what is unacked.
func (d *Direct) Close() { _, _ = d.do(func() *refusal { d.channel.conn.end(); return nil }) }

// Call performs a method without content, and returns its answer if it has one.
func (d *Direct) Call(method wire.Method) (wire.Command, error) {
	if _, err := wire.AppendMethod(nil, 1, method); err != nil {
		return wire.Command{}, err
	}
	return d.do(func() *refusal { return d.channel.perform(method) })
}

// Publish returns the first thing that a mandatory publish in confirm mode would bring: a return, an ack or a nack.
func (d *Direct) Publish(exchange, key string, content *wire.Content) (wire.Method, error) {
	ch, b := d.channel, d.channel.broker
	method := &wire.BasicPublish{Exchange: exchange, RoutingKey: key, Mandatory: true}
	if _, err := wire.AppendMethod(nil, 1, method); err != nil {
		return nil, err
	}
	properties, err := wire.AppendProperties(nil, &content.Properties)
	if err != nil {
		return nil, err
	}
	answer, err := d.do(func() *refusal {
		if b.alarms.overLimit {
			// There is no socket to stop reading.
			return refuse(wire.ResourceError, "the messages held exceed the memory limit")
		}
		ch.confirms.enabled = true
		why := ch.publish(method, uint64(len(content.Body)), properties, slices.Clip(content.Body), true)
		if len(ch.confirms.unsynced) > 0 {
			b.syncDisk()
		}
		ch.sendVerdicts()
		return why
	})
	return answer.Method, err
}

func (d *Direct) do(act func() *refusal) (answer wire.Command, err error) {
	b := d.channel.broker
	b.beginRound()
	why := act()
	b.finish()
	answer, d.inbox.first = d.inbox.first, wire.Command{}
	return answer, why.asError()
}

// inbox is the transport of a direct channel. It keeps the first command that the broker sends.
type inbox struct{ first wire.Command }

func (in *inbox) Write(p []byte) {
	var frames wire.Splitter
	var commands wire.Assembler
	frames.Feed(slices.Clone(p))
	for frame, ok, _ := frames.Next(); ok && in.first.Method == nil; frame, ok, _ = frames.Next() {
		if command, complete, _ := commands.Add(frame); complete {
			in.first = command
		}
	}
}

func (*inbox) Backlog() int   { return 0 }
func (*inbox) Close()         {}
func (*inbox) Abort()         {}
func (*inbox) PauseReading()  {}
func (*inbox) ResumeReading() {}
