package wire

import (
	"reflect"
	"regexp"
	"strings"
	"sync"
)

// Argument is one field of a method or of [Properties], for code that treats them all alike.
type Argument struct {
	// Name is in the specification's style, such as "routing-key".
	Name string
	// Value can be set.
	Value reflect.Value
	// Secret marks a credential, which is never printed or stored.
	Secret bool
}

// Arguments lists a method's fields in wire order.
func Arguments(method Method) []Argument { return argumentsOf(reflect.ValueOf(method).Elem()) }

// Arguments lists the properties in wire order: the one at index i has the flag FlagContentType >> i.
func (p *Properties) Arguments() []Argument { return argumentsOf(reflect.ValueOf(p).Elem()) }

var (
	wordBoundary   = regexp.MustCompile(`([a-z])([A-Z])`)
	argumentsCache sync.Map
)

func argumentsOf(value reflect.Value) []Argument {
	cached, ok := argumentsCache.Load(value.Type())
	if !ok {
		var arguments []Argument
		for field := range value.Type().Fields() {
			if tag := field.Tag.Get("wire"); tag != "-" {
				name := strings.ToLower(wordBoundary.ReplaceAllString(field.Name, "$1-$2"))
				arguments = append(arguments, Argument{Name: name, Secret: tag == "secret"})
			}
		}
		cached, _ = argumentsCache.LoadOrStore(value.Type(), arguments)
	}
	arguments := append([]Argument(nil), cached.([]Argument)...)
	for i := range arguments {
		arguments[i].Value = value.Field(i)
	}
	return arguments
}

// Redacted returns the method without its credentials: a copy if it had any, and otherwise itself.
func Redacted(method Method) Method {
	switch m := method.(type) {
	case *ConnectionStartOk:
		return &ConnectionStartOk{ClientProperties: m.ClientProperties, Mechanism: m.Mechanism, Locale: m.Locale}
	case *ConnectionSecureOk:
		return &ConnectionSecureOk{}
	case *ConnectionUpdateSecret:
		return &ConnectionUpdateSecret{Reason: m.Reason}
	}
	return method
}
