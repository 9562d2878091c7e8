package result

import (
	"reflect"

	"github.com/conform/conform/internal/text"
)

// MakeInert escapes what is not printable in every text of a run, so that no renderer can miss a field.
// The tag text:"block" keeps line breaks, and text:"raw" leaves a field to whoever shows it.
func MakeInert(run *Run) { makeInert(reflect.ValueOf(run), "") }

func makeInert(value reflect.Value, form string) {
	switch value.Kind() {
	case reflect.String:
		switch form {
		case "block":
			value.SetString(text.Block(value.String()))
		case "":
			value.SetString(text.Line(value.String()))
		}
	case reflect.Pointer:
		makeInert(value.Elem(), form)
	case reflect.Slice:
		for i := range value.Len() {
			makeInert(value.Index(i), form)
		}
	case reflect.Map:
		counts := map[string]int{}
		for name, count := range value.Interface().(map[string]int) {
			counts[text.Line(name)] += count
		}
		if len(counts) > 0 {
			value.Set(reflect.ValueOf(counts))
		}
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				makeInert(inner, field.Tag.Get("text"))
			}
		}
	}
}
