package result

import (
	"reflect"

	"github.com/conform/conform/internal/text"
)

// Inert returns a copy of a run in whose every text what is not printable is escaped, so that no renderer can miss a
// field. The tag text:"block" keeps line breaks, and text:"raw" leaves a field to whoever shows it.
func Inert(run *Run) *Run {
	makeInert(reflect.ValueOf(&run).Elem(), "")
	return run
}

// makeInert replaces whatever the value points to by a copy before it changes that.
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
		if !value.IsNil() {
			value.Set(inertCopy(value.Elem(), form).Addr())
		}
	case reflect.Slice:
		if !value.IsNil() {
			value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		}
		for i := range value.Len() {
			makeInert(value.Index(i), form)
		}
	case reflect.Map:
		if !value.IsNil() {
			entries := reflect.MakeMap(value.Type())
			for key, element := range value.Seq2() {
				entries.SetMapIndex(inertCopy(key, ""), inertCopy(element, form))
			}
			value.Set(entries)
		}
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				makeInert(inner, field.Tag.Get("text"))
			}
		}
	}
}

func inertCopy(value reflect.Value, form string) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	makeInert(copied, form)
	return copied
}
