package defects

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/scenario"
)

// Step is what one step of a lockstep comparison did on the reference broker.
type Step struct {
	*scenario.Step
	Notes []history.Note
	// Triggers are the ids of the defects whose triggers the reference broker noted.
	Triggers []string
	// Queues are those that it touched.
	Queues []Queue
	// Quoted are the texts that it made the broker put into errors.
	Quoted []string
}

// Queue is one that a step touched.
type Queue struct {
	Name         string
	Type         *topology.QueueType
	SingleActive bool
}

// Difference is where a broker left the reference.
type Difference struct {
	// Check is its name, whose last part says what differed.
	Check string
	// Swapped are the two messages that were mixed up, and Altered the one that came with another address or properties.
	Swapped []string
	Altered string
}

// Comparison looks for triggers in a lockstep comparison. A defect may only show some steps after its trigger.
type Comparison struct {
	Broker
	// crowdedOut gives, for each message that was dead-lettered for length along with others, the type of its queue.
	// twins is the same for messages that were there twice.
	crowdedOut, twins map[string]*topology.QueueType
	// together holds each two messages that a quorum queue dropped for one arrival, the older first.
	together map[[2]string]bool
	// types holds the type of each queue so far, and retyped the earlier type of each name that has had both.
	types, retyped map[string]*topology.QueueType
	// scrambled are the queues that have had dead letters which a quorum queue dropped together.
	scrambled map[string]bool
	// lifted are the defects that the end of a quorum queue's refusing may have set off.
	lifted []suspicion
	last   Step
}

// NewComparison starts to follow a comparison of this broker.
func NewComparison(b Broker) *Comparison {
	type types = map[string]*topology.QueueType
	return &Comparison{
		Broker: b, crowdedOut: types{}, twins: types{}, together: map[[2]string]bool{}, types: types{}, retyped: types{}, scrambled: map[string]bool{},
	}
}

// Follow takes in the next step.
func (c *Comparison) Follow(step Step) {
	c.last = step
	for _, d := range []*Defect{RefusalOutlivesOverflow, RefusalOutlivesLimit} {
		if slices.Contains(step.Triggers, d.ID) {
			c.lifted = append(c.lifted, suspicion{defect: d})
		}
	}
	for _, queue := range step.Queues {
		if before := c.types[queue.Name]; before != nil && before != queue.Type {
			c.retyped[queue.Name] = before
		}
		c.types[queue.Name] = queue.Type
	}
	// A message enters, and then those that it crowds out leave, so a run of deaths belongs to one arrival.
	runs := map[string][]string{}
	for _, note := range step.Notes {
		switch run := runs[note.Queue]; {
		case note.Kind == history.Enqueued:
			delete(runs, note.Queue)
		case note.Kind == history.DeadLettered && note.Reason == "maxlen":
			if kind := c.types[note.Queue]; slices.Contains(run, note.Label) {
				c.twins[note.Label] = kind
			} else if len(run) > 0 {
				c.crowdedOut[run[len(run)-1]], c.crowdedOut[note.Label] = kind, kind
			}
			if c.types[note.Queue] == topology.Quorum {
				for _, older := range run {
					c.together[[2]string{older, note.Label}] = true
					c.scrambled[note.Other] = c.scrambled[note.Other] || older != note.Label
				}
			}
			runs[note.Queue] = append(run, note.Label)
		}
	}
}

// Label explains a difference at the last step.
func (c *Comparison) Label(d Difference) Label {
	suspicions := append([]suspicion{c.afterOverflow(d), c.afterScrambling(d)}, c.lifted...)
	if slices.Contains(c.last.Triggers, LimitBeforeOverflow.ID) {
		suspicions = append(suspicions, suspicion{defect: LimitBeforeOverflow})
	}
	var code uint16
	if _, err := fmt.Sscanf(path.Base(d.Check), "connection-close-%d", &code); err == nil {
		suspicions = append(append(suspicions, overErrorText(code, c.last.Quoted)...), c.afterRetyping(d))
	}
	return c.label(d.Check, append(suspicions, c.atHandover(d), c.atRefusal())...)
}

func (c *Comparison) afterOverflow(d Difference) suspicion {
	kind := c.twins[d.Altered]
	for _, message := range slices.Backward(d.Swapped) {
		if crowded := c.crowdedOut[message]; crowded != nil {
			kind = crowded
		}
	}
	if kind == nil || d.Altered == "" && d.Swapped == nil {
		return suspicion{}
	}
	reversed := c.twins[d.Altered] == topology.Quorum
	if m := d.Swapped; len(m) == 2 {
		reversed = c.together[[2]string{m[0], m[1]}] || c.together[[2]string{m[1], m[0]}]
	}
	return suspicion{when(reversed, ReversedDeadLetters), "overflow/" + kind.Name + "/dead-letter-order"}
}

// afterScrambling knows that the order of letters decides which of them their target's own limit pushes out.
func (c *Comparison) afterScrambling(d Difference) suspicion {
	pushesOut := slices.ContainsFunc(c.last.Notes, func(note history.Note) bool {
		return c.scrambled[note.Queue] && (note.Death == "maxlen" || note.Kind == history.DeadLettered && note.Reason == "maxlen")
	})
	return suspicion{defect: when(pushesOut && strings.HasSuffix(d.Check, "-ready"), ReversedDeadLetters)}
}

func (c *Comparison) afterRetyping(d Difference) suspicion {
	for _, queue := range c.last.Queues {
		if before := c.retyped[queue.Name]; before != nil {
			return suspicion{when(before == topology.Quorum, RememberedQuorumQueue), "reused-name/other-type/" + path.Base(d.Check)}
		}
	}
	return suspicion{}
}

func (c *Comparison) atHandover(d Difference) suspicion {
	step := c.last
	at := slices.IndexFunc(step.Queues, func(q Queue) bool { return q.SingleActive })
	if at < 0 || !strings.HasSuffix(d.Check, "/missing-deliver") || step.Cancel == nil && step.CloseChannel == nil && step.Disconnect == nil {
		return suspicion{}
	}
	kind := step.Queues[at].Type
	return suspicion{when(kind == topology.Classic, StrandedBacklog), "handover/" + kind.Name + "/missing-deliver"}
}

func (c *Comparison) atRefusal() suspicion {
	byQuorum := map[string]bool{}
	for _, note := range c.last.Notes {
		if note.Kind == history.Refused {
			byQuorum[note.Label] = byQuorum[note.Label] || c.types[note.Queue] == topology.Quorum
		}
	}
	// A message that only classic queues refuse does fail the commit.
	hidden := len(byQuorum) > 0 && !slices.Contains(slices.Collect(maps.Values(byQuorum)), false)
	return suspicion{defect: when(hidden && c.last.Commit != nil, RefusedCommit)}
}
