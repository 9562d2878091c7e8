package broker

import (
	"fmt"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// refusal is the reason for closing a channel or connection. Handlers return nil for success.
type refusal struct {
	code uint16
	text string
}

func refuse(code uint16, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// failedPrecondition passes nil through.
func failedPrecondition(err error) *refusal {
	if err == nil {
		return nil
	}
	return &refusal{wire.PreconditionFailed, err.Error()}
}

func notFound(what argument.Resource) *refusal { return refuse(wire.NotFound, "no %s", what) }

// deprecated refuses a feature that the profile no longer permits.
func (b *Broker) deprecated(feature string) *refusal {
	if !b.profile.DeniesDeprecated {
		return refuse(wire.InternalError, "Feature `%[1]s` is deprecated.\nIts use is not permitted per the configuration (overriding the default, "+
			"which is permitted):\n    \"deprecated_features.permit.%[1]s = false\"\nIts use will not be permitted by default in a future minor RabbitMQ version", feature)
	}
	return refuse(wire.InternalError, "Feature `%s` is deprecated.\nBy default, this feature is not permitted anymore.", feature)
}

func (r *refusal) endsConnection() bool { return r.code >= wire.FrameError }

func (r *refusal) replyText() string { return wire.ReplyName(r.code) + " - " + r.text }

// clip fits a reply text into a short string without cutting a character in two.
func clip(text string) string {
	const ellipsis = "..."
	if len(text) <= wire.MaxShortString {
		return text
	}
	end := wire.MaxShortString - len(ellipsis)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
