// Package emit writes a scenario as a standalone Go program on amqp091-go, for a report to someone without conform.
//
// The program's main function has a few lines for each step, under a comment that quotes it. It prints what it sends
// and sees, with times, and exits with 1 at the first expectation that fails. Its queues and exchanges have a prefix,
// and it deletes them before and after.
package emit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/text"
)

const (
	// prefix is as long as a session's, so that limits on names fall as they do in a run.
	prefix = "conform-bug-"
	// pause lets the broker come to rest after a lockstep step.
	pause = 20 * time.Millisecond
	// Times are stretched by largestScale at most, and a capture to longestStretched at most.
	largestScale, longestStretched = 10, 30 * time.Second
	// observer is the support's actor for whatever no step does.
	observer = "observer"
)

// Go returns the program for a valid scenario. Its error names the first thing that amqp091-go cannot express.
func Go(s *scenario.Scenario) ([]byte, error) {
	if s.NeedsDriver() {
		return nil, errors.New("amqp091-go cannot express the steps: this is a scenario of the client gate")
	}
	if len(s.Faults) > 0 {
		return nil, fmt.Errorf("amqp091-go cannot express fault 1 (%v): a client cannot bring it about", s.Faults[0])
	}
	p := &program{scenario: s, serials: s.Serials(), scale: scaleOf(s), madeUp: map[string]string{}}
	config := execute.RewriteConfig{Prefix: prefix, User: "guest", Scale: p.scale, Folds: true, Profile: profile.Default()}
	if named, err := profile.Named(s.Profile); err == nil {
		config.Profile = named
	}
	var err error
	if p.names, err = execute.NewRewriter(s, config); err != nil {
		return nil, err
	}
	p.writeExisting()
	p.writeSteps()
	if p.err != nil {
		return nil, p.err
	}
	return link(p.header(), p.main())
}

// scaleOf stretches times where the delays of a real run could change the order of events: between the pauses of a lockstep
// scenario, and in a short capture, whose clients may have raced within a millisecond.
func scaleOf(s *scenario.Scenario) int {
	var length time.Duration
	for _, step := range s.Steps {
		if length = max(length, step.At); step.Wait != nil {
			length += *step.Wait
		}
	}
	switch {
	case s.Pacing() == scenario.Lockstep && length > 0:
		return largestScale
	case s.Pacing() == scenario.Script && s.Has(func(step *scenario.Step) bool { return isCaptured(step) && step.At > 0 }):
		return int(min(max(longestStretched/length, 1), largestScale))
	}
	return 1
}

// isCaptured reports whether a step is written as the tap writes what a client did.
func isCaptured(step *scenario.Step) bool {
	return step.Send != nil || step.Connect != nil && step.At > 0
}

// program is a main function in the making.
type program struct {
	scenario *scenario.Scenario
	serials  []int
	scale    int
	names    *execute.Rewriter
	body     strings.Builder
	// place says what is being written, and err is the first thing that could not be.
	place string
	err   error

	// queues and exchanges are the names that may be created, and madeUp gives the code for those that the broker chooses.
	queues, exchanges []string
	madeUp            map[string]string
	concurrent        bool
	// captured means that the step being written is from a capture, and liberties says how the program differs there.
	captured  bool
	liberties []string
}

func (p *program) line(format string, args ...any) { fmt.Fprintf(&p.body, format+"\n", args...) }

func (p *program) refuse(format string, args ...any) {
	if p.err == nil {
		p.err = errors.New(text.Line(fmt.Sprintf("amqp091-go cannot express %s: %s", p.place, fmt.Sprintf(format, args...))))
	}
}

// approximate is refuse for a detail that some other client put on the wire. A capture is wanted without it, with a word
// in the header. In any other scenario the detail is there on purpose.
func (p *program) approximate(what string) {
	if !p.captured {
		p.refuse("%s", what)
	} else if !slices.Contains(p.liberties, what) {
		p.liberties = append(p.liberties, what)
	}
}

func (p *program) header() string {
	lines := []string{"This program performs a conform scenario with amqp091-go."}
	if about := strings.TrimSpace(p.scenario.About); about != "" {
		lines = append(append(lines, ""), strings.Split(text.Block(about), "\n")...)
	}
	lines = append(lines, "", "\tgo mod init repro && go get "+clientPath, "\tAMQP_URL=amqp://USER:PASSWORD@HOST:PORT/ go run .", "",
		"It touches only queues and exchanges whose names start with "+prefix+", and deletes them again.")
	if p.scenario.Pacing() != scenario.Script {
		lines = append(lines, "It judges nothing: it prints what the broker sends, and at the end what is left in each queue.")
	}
	if p.scale > 1 {
		lines = append(lines, fmt.Sprintf("Times are %d times the scenario's, so that the delays of a real run do not change the order of events.", p.scale))
	}
	if n := p.scenario.Network; n.Jitter > 0 || n.Bandwidth > 0 || n.Buffer > 0 || n.Split {
		lines = append(lines, "Of the scenario's network it reproduces the latency alone.")
	}
	for _, liberty := range p.liberties {
		lines = append(lines, "amqp091-go differs from the captured client: "+text.Line(liberty)+".")
	}
	return "// " + strings.Join(lines, "\n// ") + "\n"
}

func (p *program) main() string {
	var main strings.Builder
	main.WriteString("func main() {\n")
	if latency := p.scenario.Network.Latency; latency > 0 {
		fmt.Fprintf(&main, "Dial = Delayed(%s)\n", duration(2*latency))
	}
	if horizon := execute.Horizon(p.scenario); horizon > 0 {
		fmt.Fprintf(&main, "Patience += %s\n", p.time(horizon))
	}
	fmt.Fprintf(&main, "Begin(func() {\nDelete(%s, %s)\n})\n", list(p.queues), list(p.exchanges))
	if p.concurrent {
		main.WriteString("var background sync.WaitGroup\n")
	}
	main.WriteString(p.body.String() + "\n")
	if p.concurrent {
		main.WriteString("background.Wait()\n")
	}
	fmt.Fprintf(&main, "time.Sleep(%s)\n", duration(5*pause+2*p.scenario.Network.Latency))
	if p.scenario.Pacing() != scenario.Script {
		fmt.Fprintf(&main, "DisconnectAll()\ntime.Sleep(%s)\n", duration(5*pause))
		for _, queue := range p.queues {
			fmt.Fprintf(&main, "Drain(%q)\n", queue)
		}
	}
	return main.String() + "Finish(0)\n}"
}

func (p *program) writeExisting() {
	p.place = "what exists beforehand"
	methods := append(p.names.StandIns(), execute.ExistingMethods(&p.scenario.Existing)...)
	if len(methods) > 0 {
		p.line("\n// What exists beforehand, with policies as arguments.")
	}
	for _, method := range methods {
		p.writeMethod(channelOf(&scenario.Step{By: observer}), method)
	}
}

func (p *program) writeSteps() {
	steps := p.scenario.Steps
	for i := 0; i < len(steps); i++ {
		if p.scenario.Pacing() != scenario.Storm || steps[i].By == "" {
			p.writeStep(i)
			continue
		}
		end := i
		for end < len(steps) && steps[end].By != "" {
			end++
		}
		p.writeSideBySide(i, end)
		i = end - 1
	}
}

// writeSideBySide gives each actor a goroutine for its steps between two barriers of a storm.
func (p *program) writeSideBySide(from, to int) {
	p.concurrent = true
	var actors []string
	for _, step := range p.scenario.Steps[from:to] {
		if !slices.Contains(actors, step.By) {
			actors = append(actors, step.By)
		}
	}
	for _, actor := range actors {
		p.line("\nbackground.Go(func() {")
		for i := from; i < to; i++ {
			if p.scenario.Steps[i].By == actor {
				p.writeStep(i)
			}
		}
		p.line("})")
	}
	p.line("background.Wait()")
}

func (p *program) writeStep(i int) {
	const longestComment = 160
	step := &p.scenario.Steps[i]
	p.place = fmt.Sprintf("step %d (%s)", i+1, step.Verb())
	p.captured = isCaptured(step)
	p.line("\n// %d. %.*s", i+1, longestComment, text.Line(strings.Join(strings.Fields(file.StepLine(*step)), " ")))
	if step.At > 0 {
		p.line("SleepUntil(%s)", p.time(step.At))
	}
	// A literal request overlaps only because a client did not wait for its reply. In a goroutine it could lose its turn.
	if step.Overlap && step.Send == nil {
		p.concurrent = true
		p.line("background.Go(func() {")
		defer p.line("})")
	}
	if step.Times() > 1 {
		p.line("for n := 1; n <= %d; n++ {", step.Times())
		if step.Every > 0 {
			p.line("if n > 1 {\ntime.Sleep(%s)\n}", p.time(step.Every))
		}
	}
	p.writeVerb(i)
	paused := p.scenario.Pacing() == scenario.Lockstep && step.Wait == nil
	if paused && step.Publish == nil {
		p.line("time.Sleep(%s)", duration(pause))
	}
	if step.Times() > 1 {
		p.line("}")
	}
	if paused && step.Publish != nil {
		p.line("time.Sleep(%s)", duration(pause))
	}
}
