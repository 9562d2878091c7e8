package result

import "time"

// Timeline is what happened in one case, as text to draw.
type Timeline struct {
	// Lanes name the clients' sockets. That of number n is at n-1.
	Lanes  []string `json:"lanes"`
	Events []Event  `json:"events"`
	// Before and After count the events left out at either end.
	Before int `json:"omitted_before,omitempty"`
	After  int `json:"omitted_after,omitempty"`
}

// Event is one row of a timeline.
type Event struct {
	At time.Duration `json:"ns"`
	// Kind is that of a history's event, such as sent or fault, or else depth, or missing for what never came.
	Kind string `json:"kind"`
	// Lane is the socket's number, or 0 for none.
	Lane int    `json:"lane,omitempty"`
	Step int    `json:"step,omitempty"`
	Text string `json:"text,omitempty"`
	// Depth is set where the event tells how full a queue is.
	Depth     *Depth `json:"depth,omitempty"`
	Offending bool   `json:"offending,omitempty"`
}

// Depth is how many messages a queue holds.
type Depth struct {
	Queue   string `json:"queue"`
	Ready   int    `json:"ready"`
	Unacked int    `json:"unacked,omitempty"`
}
