package server

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/target/fault"
)

// Nothing in this file affects what the server does, and none of it runs without [Config.Observe] or a journal.

// observer joins the two that a config can have.
func (c Config) observer() func(history.Event) {
	switch {
	case c.Journal == nil:
		return c.Observe
	case c.Observe == nil:
		return c.Journal.Take
	}
	return func(event history.Event) {
		c.Journal.Take(event)
		c.Observe(event)
	}
}

// observe stamps an event with the message clock, on which the broker's notes are timed too.
func (s *Server) observe(event history.Event) {
	if s.config.Observe != nil {
		event.At = s.time().Elapsed
		s.config.Observe(event)
	}
}

// noteObserver is nil if nobody observes, which spares the broker its notes.
func (s *Server) noteObserver() func(history.Note) {
	if s.config.Observe == nil {
		return nil
	}
	return func(note history.Note) {
		s.config.Observe(history.Event{At: note.At, Kind: history.Inside, Note: &note})
	}
}

func (s *Server) observeFault(event fault.Event) { s.observe(event.History()) }

// wiretap decodes the bytes on a socket. Its zero value does nothing.
type wiretap struct {
	number         int
	sent, received *history.Decoder
}

func (c *conn) observeDial(number int) {
	if c.server.config.Observe != nil {
		c.wiretap = wiretap{number, history.NewDecoder(number, history.Sent), history.NewDecoder(number, history.Received)}
		c.server.observe(history.Event{Kind: history.Dialed, Conn: number})
	}
}

func (c *conn) observeBytes(decoder *history.Decoder, data []byte) {
	if decoder == nil {
		return
	}
	for _, event := range decoder.Feed(data) {
		if _, isHeartbeat := event.Method.(*wire.Heartbeat); !isHeartbeat {
			event.Method = wire.Redacted(event.Method)
			c.server.observe(event)
		}
	}
}

// observeEnd tells of the first end of the socket only.
func (c *conn) observeEnd(kind history.Kind, how string) {
	if number := c.wiretap.number; number != 0 {
		c.wiretap = wiretap{}
		c.server.observe(history.Event{Kind: kind, Conn: number, Text: how})
	}
}

// Events is [explain.Journal.Events]. A server without a journal has none.
func (s *Server) Events(after uint64) (events []explain.Entry) {
	if journal := s.config.Journal; journal != nil {
		s.control(func() {})
		events = journal.Events(after)
	}
	return events
}

// Findings is [explain.Journal.Findings] at the present time. A server without a journal has none.
func (s *Server) Findings(after uint64) (findings []explain.Numbered) {
	if journal := s.config.Journal; journal != nil {
		s.control(func() { findings = journal.Findings(after, s.time().Elapsed) })
	}
	return findings
}
