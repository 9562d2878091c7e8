package lockstep

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// line gives what one side sent. It shows a message by its identity alone, since its properties would bury the point.
func line(side *execute.Machine, seen execute.Seen) string {
	content := seen.Content
	seen.Content = nil
	text := side.Describe(seen)
	if content != nil {
		text += " of " + wire.FormatBody([]byte(scenario.Identity(content)))
	}
	if seen.Actor == scenario.DefaultActor || seen.Actor == execute.Observer {
		return text
	}
	return seen.Actor + " " + text
}

// apart gives what a message has that another lacks.
func apart(content, other *wire.Content) string {
	if !bytes.Equal(content.Body, other.Body) {
		at := 0
		for at < min(len(content.Body), len(other.Body)) && content.Body[at] == other.Body[at] {
			at++
		}
		return fmt.Sprintf(" with %d bytes, and from byte %d on %s", len(content.Body), at, wire.FormatBody(content.Body[at:]))
	}
	own, others := content.Properties, other.Arguments()
	for i, property := range own.Arguments() {
		flag := wire.FlagContentType >> i
		if flag != wire.FlagHeaders && own.Has(flag) == other.Has(flag) && property.Value.Equal(others[i].Value) {
			property.Value.SetZero()
			own.Blank &^= flag
		}
	}
	own.Headers = slices.DeleteFunc(slices.Clone(own.Headers), func(field wire.Field) bool {
		value, present := other.Headers.Get(field.Key)
		ours, theirs := wire.Properties{Headers: wire.Table{field}}, wire.Properties{Headers: wire.Table{{Key: field.Key, Value: value}}}
		return present && execute.DifferentProperty(&ours, &theirs, true) == ""
	})
	if text := wire.FormatProperties(&own); text != "" {
		return " with " + text
	}
	return " with nothing in that place"
}
