package wirecheck

import "time"

// pulse measures the client's silence. A stall of the whole machine must not look like one, so the silence counts
// only if the server was seen writing at several moments within it.
type pulse struct {
	since time.Duration
	// moments counts those writes, the last of which was at wroteAt.
	moments int
	wroteAt time.Duration
	// blocked means that the server has stopped reading.
	blocked  bool
	reported bool
}

const provingMoments = 3

func (p *pulse) restart(at time.Duration) {
	p.since, p.wroteAt, p.moments, p.reported = at, at, 0, false
}

func (p *pulse) serverWrote(at time.Duration, heartbeat uint16) {
	if at-p.wroteAt >= time.Duration(heartbeat)*time.Second/4 {
		p.wroteAt = at
		p.moments++
	}
}

// Deaf tells the judge that the server has not been reading, so that the time until now is not the client's silence.
func (j *Judge) Deaf(at time.Duration) { j.pulse.restart(at) }

func (j *Judge) advance(at time.Duration) {
	j.now = at
	p, interval := &j.pulse, time.Duration(j.agreed.Heartbeat)*time.Second
	closing := j.ended || j.control.closedByClient || j.control.closedByServer != nil
	if interval > 0 && at-p.since > 2*interval && p.moments >= provingMoments && !p.blocked && !p.reported && !closing {
		p.reported = true
		j.violation(HeartbeatsInTime, "the client sent nothing for over %v, with a heartbeat of %v agreed", 2*interval, interval)
	}
}
