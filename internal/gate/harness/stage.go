package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/drivers"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/fault"
)

// The checks that a stage makes itself.
const (
	DriverSurvives = "driver-survives"
	DriverAnswers  = "driver-answers"
	DriverProtocol = "driver-protocol"
	SilenceNoticed = "silence-noticed"
	GarbageNoticed = "garbage-noticed"
)

// rank orders findings by how much of the rest they explain. Only those of the highest rank found are reported,
// so that the verdict does not depend on how far the consequences had got.
type rank int

const (
	harmless rank = iota
	// broken is what the application saw or never saw, and disconnected is the library giving up its connection.
	broken
	disconnected
	crashed
	// violated is a command that the library should not have sent. Only the first counts.
	violated
)

type finding struct {
	appcheck.Finding
	rank  rank
	event int
}

// terms are what may differ between the attempts at one scenario.
type terms struct {
	patience time.Duration
	// stretch multiplies heartbeat intervals and waits, for a machine that stalls too long for the scenario's own.
	stretch  int
	scrutiny Scrutiny
}

// stage is one run. All of it but the sockets' readers and writers is on one goroutine.
type stage struct {
	ctx      context.Context
	cancel   context.CancelFunc
	process  *drivers.Process
	style    protocol.Style
	scenario *scenario.Scenario
	terms
	// prefix keeps handles apart from those of the process's earlier cases.
	prefix string

	start   time.Time
	history history.History
	app     *appcheck.Judge
	server  server
	fronts  []*front
	sockets []*socket
	inputs  chan func()

	findings []finding
	worst    rank
	marks    []string
	// unable is why the run could not go on, through no fault of the library.
	unable      error
	unsupported string
	// gone means that the driver has ended or hangs, and reusable that another case may have it.
	gone, reusable bool
	pacing
}

func newStage(ctx context.Context, process *drivers.Process, style protocol.Style, p profile.Profile, s *scenario.Scenario, t terms) *stage {
	st := &stage{
		process: process, style: style, scenario: s, prefix: fmt.Sprint(process.Cases, "."),
		terms: t, start: time.Now(), inputs: make(chan func()),
	}
	st.ctx, st.cancel = context.WithCancel(ctx)
	st.server.boot(p, s, t.stretch)
	st.server.faults.Observe = func(e fault.Event) { st.history.Add(e.History()) }
	st.app = appcheck.New(style, st.judged)
	st.app.Topology, st.app.DemandCloseOk = st.server.topology, s.Gate.DemandCloseOk
	return st
}

func (st *stage) now() time.Duration { return time.Since(st.start) }

func (st *stage) note(kind history.Kind, conn int, text string) {
	st.history.Add(history.Event{At: st.now(), Kind: kind, Conn: conn, Text: text})
}

func (st *stage) judged(found appcheck.Finding) {
	switch {
	case found.Harmless():
		st.find(harmless, found)
	case found.Check == appcheck.ConnectionSurvives:
		st.find(disconnected, found)
	case found.OnTheWire():
		st.find(violated, found)
	default:
		st.find(broken, found)
	}
}

func (st *stage) find(r rank, found appcheck.Finding) {
	if st.gone = st.gone || r == crashed; r == violated && st.worst >= disconnected {
		return
	}
	found.Check = styled(found.Check, st.process.Hello, st.style.Name)
	st.worst, st.timedOut = max(st.worst, r), st.timedOut || r > harmless && st.mayHaveTimedOut(found.Check)
	if !slices.ContainsFunc(st.findings, func(f finding) bool { return f.Check == found.Check && f.Warning == found.Warning }) {
		st.findings = append(st.findings, finding{found, r, len(st.history.Events) - 1})
	}
}

// halted reports whether further steps would tell nothing.
func (st *stage) halted() bool { return st.worst > harmless || st.dead() }

// dead reports whether the driver can no longer be waited for.
func (st *stage) dead() bool { return st.gone || st.unable != nil || st.ctx.Err() != nil }

func (st *stage) perform() attempts.Attempt {
	defer st.tearDown()
	st.process.Remark(st.scenario.About)
	for i, step := range st.scenario.ClientSteps {
		for repeat := 0; repeat < step.Times() && !st.halted(); repeat++ {
			st.begin(i+1, file.StepLine(step))
			st.step(step)
		}
	}
	if !st.halted() && st.scrutiny == EndsInput {
		st.endInput()
	}
	if !st.halted() {
		st.begin(0, "the server relents, and the application closes")
		st.windDown()
	}
	if st.worst > harmless {
		st.watch(aftermath)
	}
	// What follows only saves the process, so it must leave the attempt's history alone.
	attempt, history := st.attempt(), st.history
	st.dismiss()
	st.history = history
	return attempt
}

// dismiss closes the connections that a failure has left ready to recover. A new process would cost far more.
func (st *stage) dismiss() {
	for _, f := range st.fronts {
		if h := st.app.Handle(f.name); h != nil && h.MayRedial() && h.Alive() && !st.dead() && !st.app.Recovering() && st.app.AllSettled() {
			f.relent()
			st.call(&scenario.Call{Name: "connection.close", On: f.name})
			st.await(func() bool { return !h.MayRedial() }, func() time.Duration { return aftermath })
		}
	}
	st.awaitPing()
}

func (st *stage) begin(number int, description string) {
	// A call's timeout runs on through later steps.
	if st.steps++; st.app.AllSettled() {
		st.dueAt = time.Now()
	}
	st.history.BeginStep(st.now(), number, description)
}

func (st *stage) step(step scenario.ClientStep) {
	st.app.Checkpoint(step.Server != nil && step.Server.Do != scenario.ServerRefuse && step.Server.Fault(true).Disconnects())
	switch {
	case step.Call != nil:
		st.call(step.Call)
	case step.Server != nil:
		st.act(step.Server)
	default:
		if st.idle(*step.Wait * time.Duration(st.stretch)); !step.Overlap {
			// On a busy machine, the library may not have had its turn in all that time.
			st.watch(0)
		}
	}
	if !step.Overlap {
		st.settle()
	}
}

// windDown gives the library all that it could be waiting for, after which it may owe nothing.
func (st *stage) windDown() {
	st.settle()
	for _, f := range st.fronts {
		f.relent()
	}
	st.server.faults.Heal()
	for st.settle(); !st.halted() && st.confirmTheRest(); {
		st.settle()
	}
	for _, f := range st.fronts {
		if h := st.app.Handle(f.name); h != nil && h.Made && h.Alive() && !st.halted() {
			st.call(&scenario.Call{Name: "connection.close", On: f.name})
			st.settle()
		}
	}
}

// clean reports whether the driver has nothing left running that could disturb another case, once its sockets end.
func (st *stage) clean() bool {
	return !st.dead() && st.pinging == 0 && !slices.ContainsFunc(st.fronts, func(f *front) bool {
		h := st.app.Handle(f.name)
		return h != nil && h.MayRedial()
	})
}

func (st *stage) tearDown() {
	// A library that recovers must be gone before its port can pass to anyone else.
	if st.reusable = st.clean(); !st.reusable {
		st.process.Stop()
	}
	st.cancel()
	for _, f := range st.fronts {
		f.listener.Close()
	}
	for _, s := range st.sockets {
		s.conn.Close()
	}
}

// heard takes what came from the driver's output.
func (st *stage) heard(message protocol.Message, open bool) {
	description, known := "", len(st.findings)
	name, ours := strings.CutPrefix(message.On, st.prefix)
	if open && st.scrutiny > 0 {
		st.scrutinise(message)
	}
	switch {
	case !open:
		st.driverEnded(st.process.Err())
	case message.Event == "" && message.ID == st.pinging:
		st.pinging, st.stall = 0, max(st.stall, time.Since(st.pingedAt))
	case message.Event == "":
		description = st.app.Settled(message)
		if description != "" && message.Unsupported() {
			st.unsupported = "the library cannot express this: " + description
		}
	case ours && st.app.Handle(name) != nil:
		description = st.app.Event(st.app.Handle(name), message)
	}
	if description != "" {
		st.stir()
		// Findings that the message gave rise to belong to its event, which could not be described sooner.
		for i := known; i < len(st.findings); i++ {
			st.findings[i].event++
		}
		st.note(history.Application, 0, description)
	}
}

func (st *stage) driverEnded(err error) {
	if errors.As(err, new(drivers.ProtocolError)) {
		st.find(crashed, appcheck.Finding{Check: DriverProtocol, Message: "the driver broke the driver protocol", Got: err.Error()})
		return
	}
	st.find(crashed, appcheck.Finding{Check: DriverSurvives, Message: "the application crashed", Got: err.Error()})
}
