package family

import (
	"context"
	"math"
	"sync"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// attempt is one run of a scenario, and what the judges made of it.
type attempt struct {
	execute.Result
	// doubtful findings could be the machine's fault, and strayed means that they very likely are.
	certain, doubtful []finding
	strayed           bool
	marks             []string
	// The comparison has spoken of the blemished events, and of all from differsFrom on.
	blemished   []int
	differsFrom int
}

type finding struct {
	check.Failure
	// difference means that the comparison found it, and echo that it is about an event of which the comparison has spoken.
	difference, echo bool
}

func (a *attempt) add(f finding, doubtful bool) {
	if doubtful {
		a.doubtful = append(a.doubtful, f)
	} else {
		a.certain = append(a.certain, f)
	}
}

func (t *trial) attempt(ctx context.Context, scale int) *attempt {
	options := execute.Options{Scale: scale, Patience: scale, Notes: t.env.KeepHistory}
	if scale > 1 {
		options.Scale = timeScale(t.scenario, scale)
	}
	a := t.execute(ctx, options)
	// Notes are costly, so only a failure gets them. The simulation repeats itself exactly.
	if t.info.VirtualClock && !options.Notes && len(a.certain)+len(a.doubtful) > 0 {
		options.Notes = true
		a = t.execute(ctx, options)
	}
	return a
}

func (t *trial) execute(ctx context.Context, options execute.Options) *attempt {
	options.History = histories.Get().(*history.History)
	a := &attempt{differsFrom: math.MaxInt}
	if t.scenario.Mode == scenario.Lockstep && !t.info.Reference {
		brokers := lockstep.Brokers{Target: t.env.Target, Reference: t.env.Reference, Features: t.env.Features}
		compared := lockstep.Compare(ctx, brokers, t.scenario, options)
		a.Result, a.strayed, a.marks = compared.Result, compared.Strayed, []string{MarkCompared}
		if compared.Fork != "" && !compared.InDrain {
			a.marks = append(a.marks, MarkForked)
		}
		if compared.Fork == "" && a.Failure != nil {
			a.differsFrom = compared.BeatStart
		}
		a.blemished = compared.BlemishedEvents
		for _, blemish := range compared.Blemishes {
			a.add(finding{Failure: blemish.Failure, difference: true}, blemish.Timing)
		}
	} else {
		a.Result = execute.Run(ctx, t.env.Target, t.scenario, options)
	}
	if a.Failure != nil {
		a.add(finding{Failure: a.Failure.Failure, difference: a.differsFrom != math.MaxInt}, a.Failure.Timing)
	}
	if a.Err == nil && t.scenario.Pacing() != scenario.Script {
		t.applyProperties(a, options.Patience)
	}
	return a
}

// histories lends out the memory of runs that passed.
var histories = sync.Pool{New: func() any { return new(history.History) }}

func recycle(h *history.History) {
	const mostKept = 1 << 14
	if h != nil && cap(h.Events) <= mostKept {
		h.Reset()
		histories.Put(h)
	}
}
