package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/outage"
)

// The checks that a case breaks by bringing the broker down.
const (
	checkDied = "broker-died"
	checkHung = "broker-hung"
)

// Each outage costs a restart, so a family is given up after so many, and the run after so many unexplained ones.
const (
	mostFamilyOutages = 3
	mostUnexplained   = 20
)

const diesOfLogin = "the broker goes down with no case running, on conform's own login or the queue that it then declares"

func (t *task) givenUp() bool { return t.outages >= mostFamilyOutages }

// examine returns the outage that struck during an attempt or right after it, if any.
func (r *run) examine(ctx context.Context, a *attempt) *outage.Outage {
	if a.trace.UsedControls() {
		return r.monitor.CheckAfresh(ctx)
	}
	return r.monitor.Check(ctx, a.started)
}

// inquiry is the search for the case behind an outage. Its suspects start again one after another, likeliest first, and
// the broker is probed between them. Each has only a short lead on the next, since on a faulty broker many cases take
// their time to fail.
type inquiry struct {
	outage   *outage.Outage
	suspects []*attempt
	// output is the broker's last words.
	output string
	// overloaded means that the broker answered again once the cases had stopped.
	overloaded bool
	// round counts the outages before this one that found no culprit, and open the suspects that have yet to end again.
	round, open int
}

// suspectLead is enough for most cases that bring a broker down. Suspects beyond mostWithLead start together.
const suspectLead, mostWithLead = 250 * time.Millisecond, 32

// rounds give the likeliest suspects ever more time alone, in the last of them all that they take.
var rounds = [...]struct {
	likeliest int
	lead      time.Duration
}{{}, {3, 2 * time.Second}, {4, time.Hour}}

// investigate deals with a pool's outage. The bystanders' spoilt outcomes are dropped, and they run again.
func (r *run) investigate(ctx context.Context, p *pool, q *queue) {
	// A hang is no repetition of a crash, nor the reverse.
	if r.inquiry != nil && r.inquiry.outage.Hung != p.outage.Hung {
		r.closeInquiry("The broker went down in another way before all of the cases had been tried again.")
	}
	suspects, earlier := p.suspects(), r.inquiry
	if r.inquiry = nil; len(suspects) == 0 {
		r.revive(ctx)
		return
	}
	alone := len(suspects) == 1 && suspects[0].lead > 0
	proven := alone && r.proves(suspects[0], p.outage)
	if !proven {
		r.news("%v; trying %s again to find the cause", p.outage, english.Plural(len(suspects), "case", ""))
	}
	// A broker that is merely overloaded answers once the cases have stopped. One that stayed hung gets no second chance.
	overloaded := !proven && !r.monitor.Distrusted() && r.monitor.CheckAfresh(ctx) == nil && p.outage.Hung
	if p.outage.Hung && !overloaded {
		r.monitor.Distrust()
	}
	output := r.brokerOutput()
	if proven {
		r.convict(suspects[0], p.outage, output)
	}
	if !r.revive(ctx) {
		if !proven {
			r.blame(suspects[0], p.outage, false, guess(suspects, "The broker did not come back, so the case could not be tried alone.")+output)
		}
		return
	}
	if !p.outage.Hung && !r.survivesLogin(ctx) {
		return
	}
	if overloaded {
		p.pace(true)
	}
	if q.clearSuspects(); proven {
		return
	}
	next := &inquiry{outage: p.outage, suspects: suspects, output: output, overloaded: overloaded}
	if earlier != nil && !overloaded && !alone {
		next.round = earlier.round + 1
	}
	r.open(next, q)
}

// proves reports whether an outage is enough to convict the case that ran alone. Mostly that is so if the broker has
// gone down in the same way before, or cases are known to bring it down. Where a known-failures file has to tell a
// race from a defect that always strikes, the case must do it again.
func (r *run) proves(a *attempt, down *outage.Outage) bool {
	const strikesOfNoRace = 3
	a.task.strikes++
	failure := outageFailure(a, down, "")
	if listed := r.judged(a.job, failure).Known; !listed && a.task.strikes < strikesOfNoRace {
		if failure.Once = true; r.judged(a.job, failure).Known || r.KeepVariants && a.task.strikes == 1 {
			return false
		}
	}
	return r.convicted || a.inquiry != nil && a.inquiry.outage.Hung == down.Hung
}

// open queues the suspects. If they have been tried too often, the likeliest takes the blame.
func (r *run) open(next *inquiry, q *queue) {
	jobs := jobsOf(next.suspects)
	if next.round == len(rounds) {
		// A known-failures file also needs the likeliest's own verdict, since in another run it may be spared the blame.
		if next.suspects[0].recorded = next.suspects[0].recorded || r.KeepVariants; !r.KeepVariants {
			jobs = jobs[1:]
		}
		r.unexplained(next, "It happened again only beside other cases.")
		q.putBack(jobs)
		return
	}
	round := rounds[next.round]
	if r.inHurry() {
		round.lead = min(round.lead, longestHurriedLead)
	}
	for i := range jobs {
		if jobs[i].inquiry = next; i < round.likeliest {
			jobs[i].lead = round.lead
		} else if i < mostWithLead {
			jobs[i].lead = suspectLead
		}
	}
	r.inquiry, next.open, q.fixed = next, len(jobs), append(jobs, q.fixed...)
}

// acquit notes that a suspect has ended with the broker up. If all have, the outage stays unexplained.
func (r *run) acquit(j job) {
	r.mu.Lock()
	j.inquiry.open--
	last := j.inquiry.open == 0
	if last {
		r.inquiry = nil
	}
	r.mu.Unlock()
	if last {
		j.inquiry.suspects[0].recorded = true
		r.unexplained(j.inquiry, "It did not happen again when the cases ran apart.")
	}
}

// closeInquiry keeps an outage in the results though its suspects have not all ended.
func (r *run) closeInquiry(why string) {
	if open := r.inquiry; open != nil {
		r.inquiry, open.suspects[0].recorded = nil, true
		r.unexplained(open, why)
	}
}

func (r *run) unexplained(closed *inquiry, why string) {
	if closed.overloaded {
		r.note("the broker stopped answering for a while, and the cases of that time were run again")
	} else {
		r.blame(closed.suspects[0], closed.outage, true, guess(closed.suspects, why)+closed.output)
	}
	if r.unsolved.Add(1) == mostUnexplained {
		r.stop(fmt.Sprintf("the broker went down %d times with no single case to blame", mostUnexplained))
	}
}

// convict blames a case that brought the broker down alone. In a run that may save time, no other case repeats its request.
func (r *run) convict(guilty *attempt, down *outage.Outage, output string) {
	evidence := "The case did it again when it ran alone."
	if guilty.task.kills, r.convicted = true, true; guilty.inquiry == nil {
		evidence = "No other case was running."
	}
	r.blame(guilty, down, false, evidence+output)
	if r.HurryAfter > 0 {
		guilty.trace.Forbid(outage.Ban{ID: guilty.task.ID, Hung: down.Hung})
	}
}

func outageCheck(hung bool) string {
	if hung {
		return checkHung
	}
	return checkDied
}

// survivesLogin makes sure once that the broker stays up while only conform's probe is connected. If not, every case
// would seem to bring it down, so the run stops.
func (r *run) survivesLogin(ctx context.Context) bool {
	if r.loginTried {
		return true
	}
	r.loginTried = true
	since := time.Now()
	for range 2 {
		down := r.monitor.Check(ctx, since)
		if down != nil {
			r.down = true
			r.stop(diesOfLogin + r.brokerOutput())
			return false
		}
		time.Sleep(outage.Patience / 20)
	}
	return true
}

// brokerOutput is a further paragraph with the last words of a broker that the run started.
func (r *run) brokerOutput() string {
	if r.broker == nil {
		return ""
	}
	return strings.TrimRight("\n"+r.broker.Remote.Output(), "\n")
}

// suspects are the attempts that may have caused the pool's outage, likeliest first.
func (p *pool) suspects() []*attempt {
	suspects := slices.Concat(p.cut, p.recent)
	p.outage.Rank(tracesOf(suspects))
	slices.SortStableFunc(suspects, func(a, b *attempt) int { return outage.Compare(a.trace, b.trace) })
	// While cases start one by one, the broker was up when the last of them did.
	if p.leading {
		slices.SortStableFunc(suspects, func(a, b *attempt) int { return b.started.Compare(a.started) })
	}
	return suspects
}

func tracesOf(attempts []*attempt) []*outage.Trace {
	traces := make([]*outage.Trace, len(attempts))
	for i, a := range attempts {
		traces[i] = a.trace
	}
	return traces
}

func jobsOf(attempts []*attempt) []job {
	jobs := make([]job, len(attempts))
	for i, a := range attempts {
		jobs[i] = a.unsuspected()
		jobs[i].tried = true
	}
	return jobs
}

// guess says how sure the blame on the first of the suspects is.
func guess(suspects []*attempt, unproven string) string {
	const mostNamed = 5
	var others []string
	for _, other := range suspects[1:min(len(suspects), 1+mostNamed)] {
		others = append(others, other.String())
	}
	if len(others) == 0 {
		return unproven
	}
	return fmt.Sprintf("%s\nIt is the likeliest of %d cases that ran at the time. Next are %s.", unproven, len(suspects), strings.Join(others, ", "))
}

func outageFailure(a *attempt, down *outage.Outage, evidence string) check.Failure {
	failure := check.Failure{Check: outageCheck(down.Hung), History: a.outcome.History, Event: -1}
	if len(a.outcome.Failures) > 0 {
		seen := a.outcome.Failures[0]
		failure.History, failure.Event, failure.Reproducer = seen.History, seen.Event, seen.Reproducer
	}
	failure.Message = down.Error() + "\n" + evidence
	failure.Sent, failure.Want, failure.Got = a.trace.Unanswered(), "a broker that goes on serving its other clients", down.Cause.Error()
	return failure
}

// blame makes the outage the attempt's only failure, since any other that it saw followed from that.
// Once means that the case did not bring the broker down again.
func (r *run) blame(a *attempt, down *outage.Outage, once bool, evidence string) {
	failure := outageFailure(a, down, evidence)
	failure.Once = once

	r.mu.Lock()
	defer r.mu.Unlock()
	if a.recorded {
		r.recordFailure(a.job, failure)
	} else {
		a.outcome.Failures = []check.Failure{failure}
		r.record(a)
	}
	if a.task.outages++; a.task.outages == mostFamilyOutages {
		r.notes = append(r.notes, fmt.Sprintf("%s was given up after it brought the broker down %d times", a.task.ID, mostFamilyOutages))
	}
}

// revive brings the broker back, or else stops the run.
func (r *run) revive(ctx context.Context) bool {
	err := r.monitor.Revive(ctx)
	if err != nil {
		r.down = true
		r.stop(err.Error())
	}
	return err == nil
}

// sweep deletes what attempts that were cut short may have left on a live target.
func (r *run) sweep(ctx context.Context, attempts []*attempt) {
	if r.monitor != nil {
		r.noteLeftovers(r.monitor.Sweep(ctx, tracesOf(attempts)))
	}
}

// sweepLast does not leave the broker hung. A restart also frees what made it hang.
func (r *run) sweepLast(ctx context.Context) {
	err := r.monitor.SweepLast(ctx)
	if _, down := errors.AsType[*outage.Outage](err); down && r.monitor.Revive(ctx) == nil {
		err = r.monitor.SweepLast(ctx)
	}
	r.noteLeftovers(err)
}

func (r *run) noteLeftovers(err error) {
	if err != nil {
		r.note("some queues or exchanges may be left on the broker: " + err.Error())
	}
}
