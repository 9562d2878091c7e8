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
)

const (
	readSize = 32 << 10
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
	carry := func(from, to net.Conn, decoder *history.Decoder, end history.Kind) {
		how := p.carry(ctx, from, to, decoder)
		// What follows from the proxy itself stopping is no part of the capture.
		if ctx.Err() == nil {
			ended.Do(func() { p.Recorder.add(history.Event{Kind: end, Conn: conn, Text: how}) })
		}
		passOnEnd(to)
	}
	var directions sync.WaitGroup
	directions.Go(func() { carry(client, broker, history.NewDecoder(conn, history.Sent), history.Closed) })
	carry(broker, client, history.NewDecoder(conn, history.Received), history.Lost)
	directions.Wait()
}

func passOnEnd(socket net.Conn) {
	_ = socket.SetDeadline(time.Now().Add(drainTimeout))
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// carry copies bytes until their source ends, and says how it did.
func (p *Proxy) carry(ctx context.Context, from io.Reader, to io.Writer, decoder *history.Decoder) string {
	buffer := make([]byte, readSize)
	for {
		n, err := from.Read(buffer)
		if ctx.Err() != nil {
			return "stopped"
		}
		p.Recorder.add(decoder.Feed(buffer[:n])...)
		// A failed write shows as the end of the other direction.
		_, _ = to.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			return "end of stream"
		} else if err != nil {
			return "connection reset"
		}
	}
}
