// Package support is what an emitted program needs besides amqp091-go. It is never linked into conform: package emit
// copies the declarations that a program uses into that program.
package support

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Actor is one connection. Like its channels it opens on first use, and again after it has closed.
type Actor struct {
	sync.Mutex
	config   amqp.Config
	conn     *amqp.Connection
	socket   net.Conn
	channels map[int]*Channel
}

// Channel is an amqp091-go channel that knows what it has yet to settle, and what awaits its confirm.
type Channel struct {
	*amqp.Channel
	actor       string
	number      int
	confirming  bool
	unconfirmed int
	held        []amqp.Delivery
	uncommitted []amqp.Delivery
	lastSettled uint64
}

// mu guards the actors, the channels' own fields and the events.
var mu sync.Mutex

var actors = map[string]*Actor{}

// Dial opens a socket.
var Dial = amqp.DefaultDial(30 * time.Second)

func actor(name string) *Actor {
	mu.Lock()
	defer mu.Unlock()
	if actors[name] == nil {
		actors[name] = &Actor{channels: map[int]*Channel{}}
	}
	return actors[name]
}

// Open returns an actor's channel. The number only names it: amqp091-go chooses the one on the wire.
func Open(name string, number int) *Channel {
	a := actor(name)
	a.Lock()
	defer a.Unlock()
	old := a.channels[number]
	if old != nil && !old.IsClosed() {
		return old
	}
	a.connect(name)
	opened, err := a.conn.Channel()
	if err != nil && a.conn.IsClosed() {
		// An earlier step made the broker close the connection, and that has only now arrived.
		a.connect(name)
		opened, err = a.conn.Channel()
	}
	must(err)
	ch := &Channel{Channel: opened, actor: name, number: number}
	a.channels[number] = ch
	go ch.listen(ch.NotifyReturn(make(chan amqp.Return)), ch.NotifyCancel(make(chan string)), ch.NotifyClose(make(chan *amqp.Error, 1)))
	if old != nil && old.confirming {
		ch.confirming = true
		must(ch.Confirm(false))
	}
	return ch
}

// OpenAfresh is Open for a new channel, which is not in confirm mode just because a closed one of its number was.
func OpenAfresh(name string, number int) {
	a := actor(name)
	a.Lock()
	if old := a.channels[number]; old != nil && old.IsClosed() {
		delete(a.channels, number)
	}
	a.Unlock()
	Open(name, number)
}

func (a *Actor) connect(name string) {
	if a.conn != nil && !a.conn.IsClosed() {
		return
	}
	a.config.Dial = func(network, address string) (socket net.Conn, err error) {
		a.socket, err = Dial(network, address)
		return a.socket, err
	}
	var err error
	a.conn, err = amqp.DialConfig(os.Getenv("AMQP_URL"), a.config)
	must(err)
	closed := a.conn.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		if err := <-closed; err != nil {
			record(Event{Kind: "connection-close", Actor: name, Code: err.Code, Text: err.Reason})
		}
	}()
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func (ch *Channel) listen(returns chan amqp.Return, cancels chan string, closed chan *amqp.Error) {
	for {
		select {
		case r, open := <-returns:
			if !open {
				returns = nil
				continue
			}
			ch.record(Event{Kind: "return", Body: unpadded(r.Body), Code: int(r.ReplyCode), Text: r.ReplyText})
		case tag, open := <-cancels:
			if !open {
				cancels = nil
				continue
			}
			ch.record(Event{Kind: "cancel", Consumer: tag})
		case err := <-closed:
			if err != nil {
				ch.record(Event{Kind: "channel-close", Code: err.Code, Text: err.Reason})
			}
			return
		}
	}
}

func (ch *Channel) record(e Event) {
	e.Actor, e.Channel = ch.actor, ch.number
	record(e)
}

// Connect opens an actor's connection with settings of its own.
func Connect(name string, config amqp.Config) {
	a := actor(name)
	a.Lock()
	defer a.Unlock()
	a.config = config
	a.connect(name)
}

// Disconnect ends an actor's connection, abruptly by dropping its socket.
func Disconnect(name string, abruptly bool) {
	a := actor(name)
	a.Lock()
	defer a.Unlock()
	switch {
	case a.conn == nil || a.conn.IsClosed():
	case abruptly:
		Check(a.socket.Close())
		<-a.conn.NotifyClose(make(chan *amqp.Error, 1))
	default:
		Check(a.conn.Close())
	}
	a.conn = nil
	clear(a.channels)
}

// DisconnectAll ends every connection, which requeues whatever is unacked.
func DisconnectAll() {
	mu.Lock()
	names := slices.Sorted(maps.Keys(actors))
	mu.Unlock()
	for _, name := range names {
		Disconnect(name, false)
	}
}

// CloseChannel closes the channel, and forgets that it was in confirm mode.
func (ch *Channel) CloseChannel() {
	ch.confirming = false
	Check(ch.Close())
}

// Check prints the error of a call, if it has one. A refusal is part of what the program shows.
func Check(err error) {
	if err != nil {
		say("error: %v", err)
	}
}

// Show prints the result of a call.
func Show[T any](result T, err error) {
	if Check(err); err == nil {
		say("result: %+v", result)
	}
}

var madeUp sync.Map

// NameQueue notes what the broker called a queue.
func NameQueue(name string) func(amqp.Queue, error) {
	return func(queue amqp.Queue, err error) {
		Show(queue, err)
		if err == nil {
			madeUp.Store(name, queue.Name)
		}
	}
}

// ServerNamed returns what the broker called a queue, or an address for direct replies.
func ServerNamed(name string) string {
	actual, _ := madeUp.LoadOrStore(name, "conform-bug-undeclared")
	return actual.(string)
}

// Delayed makes sockets that hand over what they read a round trip late.
func Delayed(roundTrip time.Duration) func(network, address string) (net.Conn, error) {
	return func(network, address string) (net.Conn, error) {
		socket, err := net.Dial(network, address)
		if err != nil {
			return nil, err
		}
		near, far := net.Pipe()
		go relay(socket, far, 0)
		go relay(far, socket, roundTrip)
		return near, nil
	}
}

func relay(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1<<16)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}
