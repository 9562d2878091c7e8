package cases

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// The handles and the queue that most scenarios use.
const (
	conn  = "conn"
	ch    = "a"
	other = "b"
	queue = "q"
)

// smallFrames is the least frame_max, under which a body of a few kilobytes takes several frames.
const smallFrames = 4096

type steps []scenario.ClientStep

func join(parts ...steps) steps { return slices.Concat(parts...) }

func script(parts ...steps) *scenario.Scenario { return scriptWith(scenario.Gate{}, parts...) }

func scriptWith(settings scenario.Gate, parts ...steps) *scenario.Scenario {
	return &scenario.Scenario{Version: scenario.Version, Gate: &settings, ClientSteps: join(parts...)}
}

func tuned(channelMax uint16, frameMax uint32) scenario.Gate {
	return scenario.Gate{Tune: &scenario.Tune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: 60}}
}

// each makes one scenario of each value.
func each[T any](values []T, build func(T) *scenario.Scenario) (scenarios []*scenario.Scenario) {
	for _, value := range values {
		scenarios = append(scenarios, build(value))
	}
	return scenarios
}

// last returns a copy in which the last step is changed.
func (s steps) last(change func(*scenario.ClientStep)) steps {
	s = slices.Clone(s)
	change(&s[len(s)-1])
	return s
}

func (s steps) overlapping() steps {
	return s.last(func(step *scenario.ClientStep) { step.Overlap = true })
}
func (s steps) times(n int) steps { return s.last(func(step *scenario.ClientStep) { step.Repeat = n }) }

func wait(duration time.Duration) steps { return steps{{Wait: &duration}} }

func call(name, on string, args ...any) steps {
	return steps{{Call: &scenario.Call{Name: name, On: on, Args: wire.NewTable(args...)}}}
}

func connect(args ...any) steps {
	return steps{{Call: &scenario.Call{Name: "connection.open", As: conn, Args: wire.NewTable(args...)}}}
}

func open(as string, args ...any) steps {
	return steps{{Call: &scenario.Call{Name: "channel.open", On: conn, As: as, Args: wire.NewTable(args...)}}}
}

func declare(on, name string, args ...any) steps {
	return call("queue.declare", on, append([]any{"queue", name, "durable", true}, args...)...)
}

func consume(on, name, tag string, args ...any) steps {
	return call("basic.consume", on, append([]any{"queue", name, "consumer-tag", tag}, args...)...)
}

func publish(on, key string, size int, args ...any) steps {
	s := call("basic.publish", on, append([]any{"routing-key", key}, args...)...)
	s[0].Call.BodySize = size
	return s
}

// tracked is a publish whose own outcome the application wants.
func tracked(on string) steps { return publish(on, queue, 0, "outcome", true) }

func settle(name, on string, pick int, args ...any) steps {
	s := call(name, on, args...)
	s[0].Call.Pick = pick
	return s
}

// ready connects, opens the first channel with the arguments, and declares the queue.
func ready(args ...any) steps { return join(connect(), open(ch, args...), declare(ch, queue)) }

// probe is a round trip, which shows that the channel and its connection still work.
func probe(on string) steps { return declare(on, "probe") }

func server(step scenario.Server) steps { return steps{{Server: &step}} }
func do(action, on string) steps        { return server(scenario.Server{Do: action, On: on}) }
func hold() steps                       { return do(scenario.ServerHold, conn) }
func release() steps                    { return do(scenario.ServerRelease, conn) }
func cut() steps                        { return do(scenario.ServerCut, conn) }
func unblock() steps                    { return do(scenario.ServerUnblock, conn) }

func block() steps {
	return server(scenario.Server{Do: scenario.ServerBlock, On: conn, Text: "low on memory"})
}

func releaseOnly(on string, frames int) steps {
	return server(scenario.Server{Do: scenario.ServerRelease, On: on, Frames: frames})
}

func cutAfter(frames, bytes int) steps {
	return server(scenario.Server{Do: scenario.ServerCut, On: conn, Frames: frames, Bytes: bytes})
}

func reason(code uint16) string { return wire.ReplyName(code) + " - by order of the examiner" }

func closeBy(on string, code uint16) steps {
	return server(scenario.Server{Do: scenario.ServerClose, On: on, Code: code, Text: reason(code)})
}

func refuse(on, method string, code uint16) steps {
	step := scenario.Server{Do: scenario.ServerRefuse, On: on, Method: method, Code: code}
	if code != 0 {
		step.Text = reason(code)
	}
	return server(step)
}

func enqueue(name string, size int) steps {
	return server(scenario.Server{Do: scenario.ServerPublish, Queue: name, Body: "m", BodySize: size})
}

func enqueueWith(properties wire.Properties) steps {
	return server(scenario.Server{Do: scenario.ServerPublish, Queue: queue, Properties: properties})
}

func confirm(verdict, on string, pick int, multiple bool) steps {
	return server(scenario.Server{Do: verdict, On: on, Pick: pick, Multiple: multiple})
}
