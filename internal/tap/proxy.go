// Package tap is a proxy that shows and records the traffic between clients and a broker, and turns the record into a
// scenario.
//
// The proxy passes bytes on unchanged, credentials and all, and records none of those. It records each command before
// it passes it on, so in a [Capture] a cause always comes before its effect. Commands that raced on different
// channels may have reached the broker in another order: [Script.Settle] finds that order.
package tap

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

const (
	readSize = 32 << 10
	// largestFrame is far above any frame_max in use.
	largestFrame = 16 << 20
	// drainTimeout is how long one direction may go on after the other has ended.
	drainTimeout = 5 * time.Second
)

// Proxy stands between clients and one broker.
type Proxy struct {
	// Dial opens a socket to the broker.
	Dial     func(context.Context) (net.Conn, error)
	Recorder *Recorder
}

// Serve proxies connections until ctx ends or the listener fails. It closes them all, and the listener.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { _ = listener.Close() })
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		conn := p.Recorder.open()
		workers.Go(func() { p.proxy(serving, conn, client) })
	}
}

func (p *Proxy) proxy(ctx context.Context, conn int, client net.Conn) {
	defer client.Close()
	broker, err := p.Dial(ctx)
	if err != nil {
		p.Recorder.add(history.Event{Kind: history.Lost, Conn: conn, Text: "the broker cannot be reached: " + err.Error()})
		return
	}
	defer broker.Close()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), broker.Close() })()

	var ended sync.Once
	carry := func(from, to net.Conn, d *decoder, end history.Kind) {
		how := d.carry(ctx, from, to)
		// What follows from the proxy itself stopping is no part of the capture.
		if ctx.Err() == nil {
			ended.Do(func() { p.Recorder.add(history.Event{Kind: end, Conn: conn, Text: how}) })
		}
		passOnEnd(to)
	}
	var directions sync.WaitGroup
	directions.Go(func() { carry(client, broker, newDecoder(p.Recorder, conn, history.Sent), history.Closed) })
	carry(broker, client, newDecoder(p.Recorder, conn, history.Received), history.Lost)
	directions.Wait()
}

func passOnEnd(socket net.Conn) {
	_ = socket.SetDeadline(time.Now().Add(drainTimeout))
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// decoder follows one direction of a connection.
type decoder struct {
	recorder  *Recorder
	conn      int
	kind      history.Kind
	splitter  wire.Splitter
	assembler wire.Assembler
	// wantsHeader holds until the client's protocol header has passed, and lost after bytes that are not AMQP 0-9-1.
	wantsHeader, lost bool
}

func newDecoder(recorder *Recorder, conn int, kind history.Kind) *decoder {
	return &decoder{recorder: recorder, conn: conn, kind: kind, splitter: wire.Splitter{Limit: largestFrame}, wantsHeader: kind == history.Sent}
}

// carry copies bytes until their source ends, and says how it did.
func (d *decoder) carry(ctx context.Context, from io.Reader, to io.Writer) string {
	buffer := make([]byte, readSize)
	for {
		n, err := from.Read(buffer)
		if ctx.Err() != nil {
			return "stopped"
		}
		d.feed(buffer[:n])
		// A failed write shows as the end of the other direction.
		_, _ = to.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			return "end of stream"
		} else if err != nil {
			return "connection reset"
		}
	}
}

func (d *decoder) feed(data []byte) {
	if d.lost {
		return
	}
	d.splitter.Feed(data)
	events, err := d.decode()
	if err != nil {
		kind := history.Garbage
		if d.kind == history.Sent {
			kind = history.SentRaw
		}
		// The bytes themselves are not kept, as they may hold a password.
		events = append(events, history.Event{Kind: kind, Conn: d.conn, Text: err.Error() + "; the rest passes undecoded"})
		d.lost, d.splitter, d.assembler = true, wire.Splitter{}, wire.Assembler{}
	}
	d.recorder.add(events...)
}

func (d *decoder) decode() (events []history.Event, err error) {
	if d.wantsHeader {
		header, ok := d.splitter.Take(len(wire.ProtocolHeader))
		if !ok {
			return nil, nil
		}
		if string(header) != wire.ProtocolHeader {
			return nil, errors.New("not the protocol header of AMQP 0-9-1")
		}
		d.wantsHeader = false
	}
	for {
		frame, ok, err := d.splitter.Next()
		if !ok {
			return events, err
		}
		command, complete, err := d.assembler.Add(frame)
		if err != nil {
			return events, err
		}
		if complete {
			events = append(events, history.Event{Kind: d.kind, Conn: d.conn, Command: command})
		}
	}
}
