package causes

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

// clientSeverities ranks the checks on a client by the start of their names. The first that fits counts.
var clientSeverities = []struct {
	prefix   string
	severity result.Severity
}{
	// A publish that is wrongly reported as safe, or a delivery settled in another's place, loses a message.
	{"event-as-sent/confirm", result.Loss}, {"event-arrives/basic.return", result.Loss},
	{"event-arrives/basic.deliver", result.Loss}, {"event-once/basic.deliver", result.Loss},
	{"request-sent/basic.publish", result.Loss}, {"request-asked-for/basic.publish", result.Loss}, {"dead-handle-silent/basic.", result.Loss},
	{"event-as-sent/connection.", result.Detail}, {"same-when-split", result.Corruption},
	{"request-as-asked", result.Corruption}, {"event-as-sent", result.Corruption}, {"result-as-sent", result.Corruption},
	{"frame-syntax", result.Corruption}, {"content-order", result.Corruption},
	{"driver-survives", result.Crash}, {"driver-answers", result.Crash}, {"call-settles/", result.Crash},
	{"connection-survives", result.Crash}, {"silence-noticed", result.Crash},
	{"error-as-sent", result.Detail},
}

// ObserveClient is [Observe] for a client's failure, whose check already names the call and the field.
func ObserveClient(f result.Failure) result.Observation {
	parts := strings.Split(f.Check, "/")
	// The third part of a check on an event is the listener that missed it, and one defect reaches them all.
	if strings.HasPrefix(f.Check, "event-") && len(parts) > 2 {
		parts = slices.Delete(parts, 2, 3)
	}
	o := result.Observation{Symptom: "check/" + strings.Join(parts, "/"), Severity: result.Behaviour}
	// A value at the limit of the library's language, such as an integer beyond 53 bits, is a small matter of its own.
	if f.Aside {
		o.Symptom, o.Severity = o.Symptom+"/limit", result.Detail
		return o
	}
	for _, rank := range clientSeverities {
		if strings.HasPrefix(f.Check, rank.prefix) {
			o.Severity = rank.severity
			break
		}
	}
	return o
}
