// Package protocol is the driver protocol: JSON lines between the gate and a program that wraps a client library.
//
// A driver first sends a [Hello]. The gate then sends each [Request], and the driver sends a [Message] for each time
// that a request settles and for each event that the library reports. Arguments and reported data are held in
// wire.Tables, in which a number from the driver is a [Number].
package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

const (
	// Version is that of the protocol.
	Version = 1
	// MaxLine is the longest line that a driver may send.
	MaxLine = 32 << 20
	// Ping is the call that a driver answers without involving a handle.
	Ping = "ping"

	maxStyles   = 16
	maxPatience = 60
)

// The features that a style can declare.
const (
	OverlapChannels = "overlap-channels"
	OverlapMessages = "overlap-messages"
	OverlapRequests = "overlap-requests"
	PublishWaits    = "publish-waits"
	ConfirmWait     = "confirm-wait"
	Transactions    = "transactions"
	UpdateSecret    = "update-secret"
	ReopensChannels = "reopens-channels"
)

// The events.
const (
	Deliver          = "basic.deliver"
	Return           = "basic.return"
	Cancel           = "basic.cancel"
	ConsumerEnded    = "consumer.ended"
	Confirm          = "confirm"
	Outcome          = "outcome"
	Blocked          = "connection.blocked"
	Unblocked        = "connection.unblocked"
	ChannelClosed    = "channel.closed"
	ConnectionClosed = "connection.closed"
	Recovered        = "connection.recovered"
)

// What a recovery option can promise to restore.
const (
	RestoresChannels          = "channels"
	RestoresConsumers         = "consumers"
	RestoresTransientTopology = "transient-topology"
	RestoresAllTopology       = "all-topology"
)

var (
	features = []string{OverlapChannels, OverlapMessages, OverlapRequests, PublishWaits, ConfirmWait, Transactions, UpdateSecret, ReopensChannels}
	events   = []string{Deliver, Return, Cancel, ConsumerEnded, Confirm, Outcome, Blocked, Unblocked, ChannelClosed, ConnectionClosed, Recovered}
	restores = []string{RestoresChannels, RestoresConsumers, RestoresTransientTopology, RestoresAllTopology}
	// omissible holds what an application can do without.
	omissible = map[string][]string{Return: {"reply-code", "reply-text"}, Blocked: {"reason"}, Deliver: {"consumer-tag"}}
)

// Hello is a driver's first line.
type Hello struct {
	Protocol int     `json:"protocol"`
	Library  string  `json:"library"`
	Version  string  `json:"version"`
	Styles   []Style `json:"styles"`
	// Patience is how many seconds the library may sit idle before it does what it owes. Zero means 1.
	Patience float64 `json:"patience"`
}

// Style is one interface of a library, such as its promises or its callbacks.
type Style struct {
	Name     string   `json:"name"`
	Features []string `json:"features"`
	// Listeners names, for each event, the ways in which the library always reports it.
	Listeners map[string][]string `json:"listeners"`
	// Recovery gives, for each of the library's recovery options, what it restores.
	Recovery map[string][]string `json:"recovery"`
	// Omits gives, for each event, the members of its data that the library's interface has no place for.
	Omits map[string][]string `json:"omits"`
}

// Has reports whether the style declares the feature.
func (s Style) Has(feature string) bool { return slices.Contains(s.Features, feature) }

// RecoveryOptions lists the recovery options in order of name.
func (s Style) RecoveryOptions() []string { return slices.Sorted(maps.Keys(s.Recovery)) }

// ParseHello reads a driver's first line.
func ParseHello(line []byte) (Hello, error) {
	var hello Hello
	if err := json.Unmarshal(line, &hello); err != nil {
		return Hello{}, fmt.Errorf("%s is not a hello: %w", wire.FormatBody(line), err)
	}
	switch {
	case hello.Protocol != Version:
		return Hello{}, fmt.Errorf("the hello names protocol %d, and this program speaks protocol %d", hello.Protocol, Version)
	case hello.Library == "":
		return Hello{}, errors.New(`the hello lacks "library"`)
	case hello.Patience < 0 || hello.Patience > maxPatience:
		return Hello{}, fmt.Errorf(`"patience" must be from 0 to %d seconds`, maxPatience)
	case len(hello.Styles) == 0 || len(hello.Styles) > maxStyles:
		return Hello{}, fmt.Errorf(`the hello needs 1 to %d "styles"`, maxStyles)
	}
	for i, style := range hello.Styles {
		if style.Name == "" || slices.ContainsFunc(hello.Styles[:i], func(s Style) bool { return s.Name == style.Name }) {
			return Hello{}, errors.New(`each style needs a "name" of its own`)
		}
		if err := style.validate(); err != nil {
			return Hello{}, err
		}
	}
	return hello, nil
}

// validate refuses unknown words, since a misspelt one would silently turn checks off.
func (s Style) validate() error {
	if err := allKnown("feature", features, s.Features...); err != nil {
		return err
	}
	for _, option := range s.RecoveryOptions() {
		if err := allKnown("thing to restore", restores, s.Recovery[option]...); err != nil {
			return err
		}
	}
	for _, event := range slices.Sorted(maps.Keys(s.Omits)) {
		if err := cmp.Or(allKnown("event with members to omit", slices.Sorted(maps.Keys(omissible)), event), allKnown("member to omit", omissible[event], s.Omits[event]...)); err != nil {
			return err
		}
	}
	return allKnown("event", events, slices.Sorted(maps.Keys(s.Listeners))...)
}

func allKnown(what string, known []string, words ...string) error {
	for _, word := range words {
		if !slices.Contains(known, word) {
			return fmt.Errorf("unknown %s %s%s", what, wire.FormatValue(word), text.Suggest(word, known))
		}
	}
	return nil
}

// Request asks the driver to call its library.
type Request struct {
	ID   int
	Call string
	// On is the handle to call, and As the name for the handle that the call makes.
	On, As string
	Args   wire.Table
}

// Line encodes the request, with its line break.
func (r Request) Line() ([]byte, error) {
	line, err := json.Marshal(struct {
		ID   int            `json:"id"`
		Call string         `json:"call"`
		On   string         `json:"on,omitempty"`
		As   string         `json:"as,omitempty"`
		Args map[string]any `json:"args"`
	}{r.ID, r.Call, r.On, r.As, encodeFields(r.Args)})
	return append(line, '\n'), err
}

// Message is a line from a driver after its hello: an event if Event is set, and otherwise the settling of call ID.
type Message struct {
	ID int
	// Failed means that Data is an error's code and text, and not a result.
	Failed bool

	Event, On, Via string

	Data wire.Table
}

// Unsupported reports whether the call failed because the library has no way to express it.
func (m Message) Unsupported() bool {
	unsupported, _ := wire.Lookup[bool](m.Data, "unsupported")
	return m.Failed && unsupported
}

// ParseMessage reads one line. It ignores members that it does not know.
func ParseMessage(line []byte) (Message, error) {
	var raw struct {
		ID                  int
		Event, On, Via      string
		Result, Error, Data map[string]any
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if err := decoder.Decode(&raw); err != nil {
		return Message{}, fmt.Errorf("%s is not a message: %w", wire.FormatBody(line), err)
	}
	message := Message{ID: raw.ID, Failed: raw.Error != nil, Event: raw.Event, On: raw.On, Via: raw.Via}
	data, err := raw.Result, error(nil)
	switch {
	case len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0:
		err = errors.New("a line holds one JSON object")
	case raw.Event != "" && (raw.On == "" || raw.ID != 0 || message.Failed):
		err = errors.New(`an event has "on", and neither "id" nor "error"`)
	case raw.Event != "":
		data, err = raw.Data, allKnown("event", events, raw.Event)
	case raw.ID <= 0 || message.Failed == (raw.Result != nil):
		err = errors.New(`a message has "event", or else "id" with one of "result" and "error"`)
	case message.Failed:
		data = raw.Error
	}
	if err == nil {
		message.Data, err = decodeFields(data, 0)
	}
	if err != nil {
		return Message{}, fmt.Errorf("%s: %w", wire.FormatBody(line), err)
	}
	return message, nil
}
