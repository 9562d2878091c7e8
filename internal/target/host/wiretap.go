package host

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// wiretap tells [Host.Observe] what passes one socket. Its zero value does nothing.
type wiretap struct {
	host           *Host
	number         int
	sent, received *history.Decoder
}

func (h *Host) tap(id string) wiretap {
	if h.Observe == nil {
		return wiretap{}
	}
	h.tapped++
	t := wiretap{h, h.tapped, history.NewDecoder(h.tapped, history.Sent), history.NewDecoder(h.tapped, history.Received)}
	t.observe(history.Event{Kind: history.Dialed, Text: id})
	return t
}

func (t *wiretap) observe(event history.Event) {
	event.At, event.Conn = t.host.Network.Now(), t.number
	t.host.Observe(event)
}

func (t *wiretap) pass(decoder *history.Decoder, data []byte) {
	if decoder == nil {
		return
	}
	for _, event := range decoder.Feed(data) {
		if _, isHeartbeat := event.Method.(*wire.Heartbeat); !isHeartbeat {
			event.Method = wire.Redacted(event.Method)
			t.observe(event)
		}
	}
}

// end tells of the first end of the socket only.
func (t *wiretap) end(kind history.Kind) {
	if t.host != nil {
		t.observe(history.Event{Kind: kind})
		*t = wiretap{}
	}
}
