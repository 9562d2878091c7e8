package brokertest

import (
	"fmt"
	"go/token"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/target/fault"
)

var notInNames = regexp.MustCompile(`\W`)

// pinningTest gives the source of a test that makes one trial again.
func (s *search) pinningTest(t *trial) string {
	var options strings.Builder
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			fmt.Fprintf(&options, "\t\tbrokertest."+format+",\n", args...)
		}
	}
	usual, shape, broker := newConfig(nil), t.config.Shape, t.config.Broker
	add(t.config.WallClock, "WithWallClock()")
	add(s.options.Profile != "", "WithProfile(%q)", s.options.Profile)
	add(s.options.Definitions != nil, "WithDefinitions(definitions)")
	for _, plugin := range s.options.Plugins {
		add(true, "WithPlugins(%q)", plugin)
	}
	add(broker.MemoryLimit != 0, "WithMemoryLimit(%d)", broker.MemoryLimit)
	add(s.options.timeLimit != 0, "WithTimeLimit(%s)", literal(s.options.timeLimit))
	add(broker.Seed != 0, "WithSeed(%d)", broker.Seed)
	add(broker.Latitude, "WithLatitude()")
	add(shape.Latency != usual.shape.Latency || shape.Jitter != 0 || shape.Bandwidth != 0,
		"WithNetwork(%s, %s, %d)", literal(shape.Latency), literal(shape.Jitter), shape.Bandwidth)
	add(shape.Split != 0, "WithSplitWrites()")
	add(broker.DiskSync != 0, "WithDiskSync(%s)", literal(broker.DiskSync))
	for _, spec := range slices.Concat(s.config.Faults, t.Plan) {
		add(true, "WithFaults(%s)", faultLiteral(spec))
	}
	// A closure has no name of its own.
	_, test, _ := strings.Cut(path.Base(runtime.FuncForPC(reflect.ValueOf(s.test).Pointer()).Name()), ".")
	remark := ""
	if !token.IsIdentifier(test) {
		test, remark = "test", " // the same function as before"
	}
	return fmt.Sprintf("func %sPinned(t *testing.T) {\n\tbrokertest.Simulate(t, %s,%s\n%s\t)\n}",
		notInNames.ReplaceAllString(s.t.Name(), "_"), test, remark, options.String())
}

func faultLiteral(spec fault.Spec) string {
	var fields []string
	for field, value := range reflect.ValueOf(spec).Fields() {
		switch duration, isDuration := value.Interface().(time.Duration); {
		case value.IsZero():
		case isDuration:
			fields = append(fields, field.Name+": "+literal(duration))
		case value.Kind() == reflect.String:
			fields = append(fields, fmt.Sprintf("%s: %q", field.Name, value))
		default:
			fields = append(fields, fmt.Sprintf("%s: %v", field.Name, value))
		}
	}
	return "refbroker.Fault{" + strings.Join(fields, ", ") + "}"
}

func literal(d time.Duration) string {
	units := []string{"Second", "Millisecond", "Microsecond"}
	for i, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond} {
		if d != 0 && d%unit == 0 {
			return fmt.Sprintf("%d*time.%s", d/unit, units[i])
		}
	}
	return fmt.Sprint(int64(d))
}
