package execute

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// Redelivered returns the flag of a deliver or get-ok.
func Redelivered(method wire.Method) bool {
	switch m := method.(type) {
	case *wire.BasicDeliver:
		return m.Redelivered
	case *wire.BasicGetOk:
		return m.Redelivered
	}
	return false
}

// openArguments are those that a broker may fill as it likes.
var openArguments = []string{"reply-text", "reserved", "reason", "ticket", "no-wait"}

// DifferentArgument names the first argument in which two methods of one kind differ, or gives "".
func DifferentArgument(want, got wire.Method, ignored ...string) string {
	gotArguments := wire.Arguments(got)
	for i, argument := range wire.Arguments(want) {
		if slices.Contains(openArguments, argument.Name) || slices.Contains(ignored, argument.Name) {
			continue
		}
		if !wire.EqualValues(argument.Value.Interface(), gotArguments[i].Value.Interface()) {
			return argument.Name
		}
	}
	return ""
}

// DifferentProperty names the first property or header that differs, or gives "". Unless exact, it passes over
// those that want lacks. Empty headers are like none, and the times in x-death are not compared.
func DifferentProperty(want, got *wire.Properties, exact bool) string {
	gotProperties := got.Arguments()
	for i, property := range want.Arguments() {
		flag := wire.FlagContentType >> i
		if flag == wire.FlagHeaders || !exact && !want.Has(flag) {
			continue
		}
		if want.Has(flag) != got.Has(flag) || !property.Value.Equal(gotProperties[i].Value) {
			return property.Name
		}
	}
	return differentHeader(want.Headers, got.Headers, exact)
}

func differentHeader(want, got wire.Table, exact bool) string {
	for _, field := range want.Sorted() {
		value, present := got.Get(field.Key)
		if field.Key == "x-death" && present {
			if part := differentDeath(field.Value, value, exact); part != "" {
				return part
			}
		} else if !present || !wire.EqualValues(field.Value, value) {
			return headerName(field.Key)
		}
	}
	for _, field := range got.Sorted() {
		if _, wanted := want.Get(field.Key); exact && !wanted {
			return headerName(field.Key)
		}
	}
	return ""
}

// brokerHeaders are named in a difference. The others are the scenario's or unknown, and would make names unstable.
var brokerHeaders = []string{
	"CC", "BCC", "x-death", "x-delivery-count", "x-acquired-count",
	"x-first-death-reason", "x-first-death-queue", "x-first-death-exchange",
	"x-last-death-reason", "x-last-death-queue", "x-last-death-exchange",
}

func headerName(key string) string {
	if slices.Contains(brokerHeaders, key) {
		return key
	}
	return "headers"
}

var deathFields = []string{"queue", "reason", "count", "exchange", "routing-keys", "original-expiration"}

func differentDeath(want, got any, exact bool) string {
	wantDeaths, isArray := want.(wire.Array)
	gotDeaths, _ := got.(wire.Array)
	if !isArray && wire.EqualValues(want, got) {
		return ""
	}
	if !isArray || len(wantDeaths) != len(gotDeaths) {
		return "x-death"
	}
	for i := range wantDeaths {
		wantDeath, _ := wantDeaths[i].(wire.Table)
		gotDeath, _ := gotDeaths[i].(wire.Table)
		for _, key := range deathFields {
			wantValue, wanted := wantDeath.Get(key)
			if gotValue, _ := gotDeath.Get(key); (wanted || exact) && !wire.EqualValues(wantValue, gotValue) {
				return "x-death-" + key
			}
		}
		_, wantsTime := wire.Lookup[wire.Timestamp](wantDeath, "time")
		if _, hasTime := wire.Lookup[wire.Timestamp](gotDeath, "time"); wantsTime && !hasTime {
			return "x-death-time"
		}
	}
	return ""
}
