package causes

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// content covers a message that came, with something wrong in it.
func (e evidence) content() string {
	switch {
	case e.rule == "message" && strings.Contains(e.Got, "which differs from"),
		(e.rule == "message" || e.rule == "wrong-message") && e.neverPublished():
		return "body"
	case e.Check == "body" && e.offence.Content != nil && !e.neverPublished():
		return "other-message"
	case strings.HasPrefix(e.rule, "x-death"):
		return e.brokerHeader(e.deathField())
	case strings.HasPrefix(e.rule, "x-first-death"), strings.HasPrefix(e.rule, "x-last-death"), e.rule == "first-and-last-death-are-exact":
		return "field/x-first-death_or_x-last-death"
	case e.rule == "delivery-count-is-right":
		return e.brokerHeader("x-delivery-count")
	case strings.HasPrefix(e.rule, "x-"):
		return e.brokerHeader(e.rule)
	case e.rule == "expiration-present":
		return "property/expiration"
	case e.rule == "BCC", e.rule == "CC":
		return "property/CC_or_BCC_header"
	case e.rule == "returns-are-whole", e.isReturn() && (e.rule == "properties" || strings.HasPrefix(e.Check, "content/")) && e.rule != "body":
		return "returned/" + cmp.Or(e.changedProperty(), "content")
	case e.rule == "properties", e.rule == "properties-are-kept":
		return "property/" + cmp.Or(e.changedProperty(), "properties")
	case strings.HasPrefix(e.Check, "content/") && e.rule != "body":
		// A property that is as it was published is not corrupt. The message should have died on its way, or should not.
		if changed := e.changedProperty(); e.rule != "expiration" || changed != "headers" {
			return "property/" + cmp.Or(changed, e.rule)
		}
		return "field/expiration"
	}
	return ""
}

// neverPublished reports whether the offending message has a body that the client never sent.
func (e evidence) neverPublished() bool {
	return e.offence.Content != nil && !slices.ContainsFunc(e.events, func(event history.Event) bool {
		// Frames that a case wrote by hand may have held anything.
		byHand := event.Kind == history.SentRaw && len(event.Text) > 0 && !strings.Contains(event.Text, "protocol header")
		return byHand || event.Kind == history.Sent && event.Content != nil && bytes.Equal(event.Content.Body, e.offence.Content.Body)
	})
}

// typed matches a number that is shown with its type, which an int64 never is.
var typed = regexp.MustCompile(`(?:u?int\d+|longlong)\((-?\d+)\)`)

// brokerHeader tells a header of the wrong type from one with the wrong value.
func (e evidence) brokerHeader(name string) string {
	if typed.MatchString(bare(e.Got)) && !typed.MatchString(bare(e.Want)) {
		return "type/" + name
	}
	return "field/" + name
}

func (e evidence) isReturn() bool {
	_, returned := e.offence.Method.(*wire.BasicReturn)
	return returned
}

func sameHeader(a, b wire.Table, key string) bool {
	one, _ := a.Get(key)
	other, _ := b.Get(key)
	return wire.EqualValues(one, other)
}

// deathField names the first part of x-death in which want and got differ.
func (e evidence) deathField() string {
	if e.rule == "x-death-count-type" {
		return "x-death's_count"
	}
	for _, key := range []string{"queue", "reason", "count", "exchange", "routing-keys", "original-expiration"} {
		values := regexp.MustCompile(`[{ ]` + key + `: (?:\[[^\]]*\]|` + quoted.String() + `|[^,}]*)`)
		of := func(text string) (found []string) {
			for _, value := range values.FindAllString(text, -1) {
				found = append(found, value[1:])
			}
			return found
		}
		if want, got := of(e.Want), of(e.Got); !slices.Equal(want, got) {
			if key == "queue" || len(want) == 0 && key != "original-expiration" {
				break
			}
			return "x-death's_" + key
		}
	}
	return "x-death"
}

// changedProperty names the first property in which the offending message differs from its publish.
func (e evidence) changedProperty() string {
	arrived := e.offence.Content
	if arrived == nil {
		return ""
	}
	for _, event := range slices.Backward(e.events) {
		if event.Kind != history.Sent || event.Content == nil || !bytes.Equal(event.Content.Body, arrived.Body) ||
			len(arrived.Body) == 0 && event.Content.MessageID != arrived.MessageID {
			continue
		}
		_, died := arrived.Headers.Get("x-death")
		if died && arrived.Expiration != "" {
			return "expiration"
		}
		got := arrived.Arguments()
		for i, property := range event.Content.Arguments() {
			flag := wire.FlagContentType >> i
			// The broker adds to the headers, and takes the expiration from a dead letter.
			if flag == wire.FlagHeaders || flag == wire.FlagExpiration && died && arrived.Expiration == "" {
				continue
			}
			if !property.Value.Equal(got[i].Value) {
				return property.Name
			}
			if event.Content.Has(flag) != arrived.Has(flag) {
				return "empty_properties"
			}
		}
		if !sameHeader(event.Content.Headers, arrived.Headers, "CC") || !sameHeader(nil, arrived.Headers, "BCC") && !e.isReturn() {
			return "CC_or_BCC_header"
		}
		return "headers"
	}
	return ""
}
