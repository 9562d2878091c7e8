package file

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/text"
)

var syntaxHints = []struct{ symptom, hint string }{
	{"cannot start any token", "indent with spaces, not tabs, and quote a value that starts with @, % or `"},
	{"tab character", "indent with spaces, not tabs"},
	{"alphabetic or numeric character", "quote a value that starts with * or &"},
	{"did not find expected ',' or", "close the bracket, and quote a value that starts with # or holds a brace or a comma"},
	{"did not find expected", "check the indentation here and below"},
	{"mapping values are not allowed", "check the indentation, and quote a value that holds a colon"},
	{"UTF-8", "save the file as UTF-8"},
}

// syntaxError adds the likely cure to what the YAML parser said of the data.
func syntaxError(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if n, _ := fmt.Sscanf(message, "line %d:", &line); n == 1 {
		_, message, _ = strings.Cut(message, ": ")
	}
	for _, known := range syntaxHints {
		if strings.Contains(message, known.symptom) {
			message += "; " + known.hint
			break
		}
	}
	// Text copied from a web page has these, and no editor shows them.
	if before, _, found := bytes.Cut(data, []byte("\u00a0")); found {
		message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", 1+bytes.Count(before, []byte("\n")))
	}
	if line == 0 {
		return errors.New(message)
	}
	return &lineError{line, message}
}

// slips are words that other tools have taught. Each hint applies in a mapping that has the field named by beside.
var slips = []struct{ word, beside, hint string }{
	{"arguments", "args", `did you mean "args"?`},
	{"prefetch-count", "prefetch", `did you mean "prefetch"?`},
	{"sleep", "wait", `did you mean "wait"?`},
	{"auto-ack", "no-ack", `did you mean "no-ack"?`},
	{"name", "transient", `did you mean "queue"?`},
	{"name", "internal", `did you mean "exchange"?`},
	{"durable", "transient", "a queue is durable unless it is transient"},
	{"queue", "mandatory", "to publish straight to a queue, give its name as the key"},
	{"properties", "mandatory", "write each property beside the key and the body"},
	{"persistent", "mandatory", "write delivery-mode: 2"},
}

// unknownField is the error for a key that the struct being filled has no field for.
func unknownField(parent, key *yaml.Node, name string, into reflect.Value) error {
	names := namesOf(into.Type())
	hint := fieldHint(spelling(key.Value), name, into)
	switch {
	case hint != "":
		hint = "; " + hint
	case len(names) == 0:
		return errorAt(key, "%s takes no parameters", name)
	case parent == key && !strings.HasPrefix(name, "an item"):
		return mismatch(key, name, fmt.Sprintf("a mapping such as {%s: ...}", names[0]))
	default:
		if hint = text.Suggest(key.Value, names); hint == "" && into.Type() == stepType {
			hint = text.Suggest(key.Value, scenario.Verbs())
		}
	}
	return errorAt(key, "%s has no field %q%s", name, key.Value, hint)
}

// fieldHint knows the mistakes that are no misspelling. It gives "" for any other.
func fieldHint(word, name string, into reflect.Value) string {
	names := namesOf(into.Type())
	for _, slip := range slips {
		if word == slip.word && slices.Contains(names, slip.beside) {
			return slip.hint
		}
	}
	switch {
	case into.Type() == reflect.TypeFor[scenario.ClientStep]() && slices.Contains(namesOf(stepType), word):
		return "a scenario for a driver has only call, server and wait steps, with repeat and overlap"
	case strings.Contains(word, ":"):
		return "put a space after the colon"
	case strings.HasPrefix(word, "x-") && slices.Contains(names, "args"):
		return "put it under args"
	case strings.HasSuffix(word, "key") && slices.Contains(names, "key"):
		return `did you mean "key"?`
	case slices.Contains(scenario.Verbs(), name) && slices.Contains(namesOf(stepType), word) && !slices.Contains(scenario.Verbs(), word):
		return fmt.Sprintf("it goes beside the verb, as in {%s: {...}, %s: ...}", name, word)
	}
	for _, f := range fieldsOf(into.Type()) {
		member := into.FieldByIndex(f.index)
		// Of a step's many verbs, only the one that was written can be meant.
		if slices.Contains(namesOf(member.Type()), word) && (into.Type() != stepType || !member.IsZero()) {
			return "put it under " + f.name
		}
	}
	return ""
}

var stepType = reflect.TypeFor[scenario.Step]()

// namesOf lists the keys of a struct or of a pointer to one. Other types have none.
func namesOf(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for _, f := range fieldsOf(t) {
			names = append(names, f.name)
		}
	}
	return names
}
