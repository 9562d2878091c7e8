package result

// Topology is the queues and exchanges that conform check judged, as a graph to draw.
type Topology struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	Marks []Mark `json:"marks,omitempty"`
	// OmittedNodes and OmittedEdges count what there was no room for. The edges are those between the nodes that are here.
	OmittedNodes int `json:"omitted_nodes,omitempty"`
	OmittedEdges int `json:"omitted_edges,omitempty"`
}

// Node is a queue or an exchange.
type Node struct {
	Name     string `json:"name"`
	Vhost    string `json:"vhost"`
	Exchange bool   `json:"exchange,omitempty"`
	// Missing means that it is named and not defined.
	Missing bool   `json:"missing,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// The kinds of [Edge].
const (
	BindingEdge    = "binding"
	DeadLetterEdge = "dead-letter"
	AlternateEdge  = "alternate"
)

// Edge is a way for messages between two nodes, each given by its index. Its label is a routing key.
type Edge struct {
	From  int    `json:"from"`
	To    int    `json:"to"`
	Kind  string `json:"kind"`
	Label string `json:"label,omitempty"`
}

// Mark gives the nodes that a failure or a warning is about. The first is where the mistake is.
type Mark struct {
	ID      string `json:"id"`
	Check   string `json:"check"`
	Warning bool   `json:"warning,omitempty"`
	Nodes   []int  `json:"nodes"`
}
