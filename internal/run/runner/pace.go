package runner

import (
	"fmt"
	"time"
)

// pacing is how many cases a live broker is given at a time. A limit lowers Jobs for good, and slowness only for a while.
type pacing struct {
	// thinned is why Jobs was lowered.
	thinned string
	// eased is the most jobs since the broker fell behind at slowedAt, or 0. fewest is the least that it has been.
	eased, fewest int
	slowedAt      time.Time
}

// allowed is how many cases may run now. The caller holds the lock.
func (p *pool) allowed() int {
	allowed := p.workers
	if p.thinned != "" {
		allowed = min(allowed, p.Jobs)
	}
	if p.eased > 0 {
		allowed = min(allowed, p.eased)
	}
	return allowed
}

// pace halves the jobs on a broker that is slow under them, and adds one each time that it keeps up.
func (p *pool) pace(slow bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch allowed := p.allowed(); {
	case slow && allowed > 1:
		p.eased, p.slowedAt = allowed/2, time.Now()
		if p.fewest == 0 || p.eased < p.fewest {
			p.fewest = p.eased
		}
	case !slow && p.eased > 0:
		p.eased++
		p.room.Broadcast()
	}
}

// fitJobs runs no more cases at a time than the broker can log in within a moment.
func (r *run) fitJobs() {
	const moment, leastJobs = 4 * time.Second, 2
	cost := max(r.broker.Remote.LoginCost(), time.Millisecond)
	if jobs := max(int(moment/cost), leastJobs); jobs < r.Jobs {
		r.Jobs, r.thinned = jobs, fmt.Sprintf("a login takes the broker %v", cost.Round(10*time.Millisecond))
	}
}

func (r *run) paceNotes() (notes []string) {
	if r.thinned != "" {
		notes = append(notes, fmt.Sprintf("%s, so the run went on with --jobs %d", r.thinned, r.Jobs))
	}
	if r.fewest > 0 {
		notes = append(notes, fmt.Sprintf("the broker fell behind, so for a time the run went down to --jobs %d", r.fewest))
	}
	return notes
}
