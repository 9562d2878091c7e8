package shrink

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/conform/conform/internal/scenario/file"
)

// The changes here touch many steps at once. Made one step at a time, they would only tear a conversation apart.

// mergeActors gives all steps of one actor to the default or an earlier one, and likewise for channels.
func (s *search) mergeActors() {
	for _, name := range []string{"By", "Channel"} {
		steps := reflect.ValueOf(s.scenario.Steps)
		var values []any
		places := map[any][]reflect.Value{}
		for i := range steps.Len() {
			place := steps.Index(i).FieldByName(name)
			value := place.Interface()
			if place.IsZero() {
				continue
			} else if places[value] == nil {
				values = append(values, value)
			}
			places[value] = append(places[value], place)
		}
		var kept []any
		for _, value := range values {
			merge := func(into any) bool { return s.try(reflect.ValueOf(into), places[value]...) }
			if !merge(reflect.Zero(reflect.TypeOf(value)).Interface()) && !slices.ContainsFunc(kept, merge) {
				kept = append(kept, value)
			}
		}
	}
}

// shortenNames replaces each long name or key by a short one that the scenario does not have yet.
func (s *search) shortenNames() {
	for _, long := range s.longNames() {
		content, _ := file.Marshal(s.scenario)
		short := "n1"
		for n := 2; strings.Contains(string(content), short); n++ {
			short = fmt.Sprint("n", n)
		}
		whole := reflect.ValueOf(s.scenario).Elem()
		s.try(clone(whole, strings.NewReplacer(long, short)), whole)
	}
}

func (s *search) longNames() (names []string) {
	const longestPlain = 10
	for i := range s.scenario.Steps {
		for _, verb := range reflect.ValueOf(s.scenario.Steps[i]).Fields() {
			if verb.Kind() != reflect.Pointer || verb.Elem().Kind() != reflect.Struct {
				continue
			}
			for _, field := range []string{"Queue", "Exchange", "Consumer", "Key"} {
				value := verb.Elem().FieldByName(field)
				if value.Kind() == reflect.String && value.Len() > longestPlain && !slices.Contains(names, value.String()) {
					names = append(names, value.String())
				}
			}
		}
	}
	return names
}

// clone copies a value of the model, so that changing the copy leaves the original alone, and renames its strings.
func clone(value reflect.Value, rename *strings.Replacer) reflect.Value {
	out := reflect.New(value.Type()).Elem()
	out.Set(value)
	switch kind := value.Kind(); {
	case value.IsZero(), value.Type() == reflect.TypeFor[[]byte]():
	case kind == reflect.String:
		out.SetString(rename.Replace(value.String()))
	case kind == reflect.Pointer:
		out.Set(clone(value.Elem(), rename).Addr())
	case kind == reflect.Interface:
		out.Set(clone(value.Elem(), rename))
	case kind == reflect.Slice:
		out.Set(reflect.MakeSlice(value.Type(), value.Len(), value.Len()))
		for i := range value.Len() {
			out.Index(i).Set(clone(value.Index(i), rename))
		}
	case kind == reflect.Struct:
		for _, member := range out.Fields() {
			if member.CanSet() {
				member.Set(clone(member, rename))
			}
		}
	}
	return out
}
