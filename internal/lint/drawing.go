package lint

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/run/result"
)

// What a drawing has room for.
const (
	mostNodes = 200
	mostEdges = 400
	// mostMarked is for one finding.
	mostMarked = 24
)

// mark is a finding, with what it is about.
type mark struct {
	result.Mark
	v      *vhost
	places []place
}

type node struct {
	v *vhost
	place
}

type edge struct {
	from, to    node
	kind, label string
}

type drawing struct {
	result.Topology
	at map[node]int
}

// draw gives its room first to what the findings are about, then to the neighbours of that, and then to the rest.
func draw(vhosts []*vhost, marks []mark) *result.Topology {
	d := &drawing{Topology: result.Topology{Nodes: []result.Node{}, Edges: []result.Edge{}}, at: map[node]int{}}
	for _, warnings := range []bool{false, true} {
		for _, m := range marks {
			if m.Warning == warnings {
				d.addMark(m)
			}
		}
	}
	marked := len(d.Nodes)
	var edges []edge
	var nodes []node
	for _, v := range vhosts {
		nodes, edges = append(nodes, v.nodes()...), append(edges, v.edges()...)
	}
	isMarked := func(n node) bool { i, has := d.at[n]; return has && i < marked }
	for _, near := range []bool{true, false} {
		for _, e := range edges {
			if !near || isMarked(e.from) || isMarked(e.to) {
				d.add(e.from)
				d.add(e.to)
			}
		}
	}
	for _, n := range nodes {
		if _, drawn := d.add(n); !drawn {
			d.OmittedNodes++
		}
	}
	d.addEdges(edges)
	return &d.Topology
}

func (d *drawing) addMark(m mark) {
	seen := map[int]bool{}
	for _, p := range m.places[:min(len(m.places), mostMarked)] {
		if i, drawn := d.add(node{m.v, p}); drawn && !seen[i] {
			seen[i], m.Nodes = true, append(m.Nodes, i)
		}
	}
	if len(m.Nodes) > 0 {
		d.Marks = append(d.Marks, m.Mark)
	}
}

func (d *drawing) add(n node) (index int, drawn bool) {
	if i, has := d.at[n]; has || len(d.Nodes) == mostNodes {
		return i, has
	}
	d.at[n], d.Nodes = len(d.Nodes), append(d.Nodes, n.describe())
	return d.at[n], true
}

// addEdges makes one of the bindings between two nodes.
func (d *drawing) addEdges(edges []edge) {
	const longestLabel = 200
	at := map[result.Edge]int{}
	for _, e := range edges {
		from, hasFrom := d.at[e.from]
		to, hasTo := d.at[e.to]
		id := result.Edge{From: from, To: to, Kind: e.kind}
		switch i, drawn := at[id]; {
		case !hasFrom || !hasTo:
		case drawn && len(d.Edges[i].Label) < longestLabel && e.label != "":
			d.Edges[i].Label += ", " + e.label
		case drawn:
		case len(d.Edges) == mostEdges:
			d.OmittedEdges++
		default:
			at[id], d.Edges = len(d.Edges), append(d.Edges, result.Edge{From: from, To: to, Kind: e.kind, Label: e.label})
		}
	}
}

func (v *vhost) nodes() (nodes []node) {
	for _, x := range v.written.Exchanges {
		nodes = append(nodes, node{v, exchangeAt(x.Name)})
	}
	for _, q := range v.written.Queues {
		nodes = append(nodes, node{v, queueAt(q.Name)})
	}
	return nodes
}

func (v *vhost) edges() (edges []edge) {
	link := func(from, to place, kind, label string) {
		edges = append(edges, edge{node{v, from}, node{v, to}, kind, label})
	}
	for _, b := range v.written.Bindings {
		label := b.Key
		if x := v.exchange(b.Source); x != nil && x.routesAs == topology.Headers {
			label = b.Arguments.String()
		}
		link(exchangeAt(b.Source), destinationOf(b), result.BindingEdge, label)
	}
	for _, q := range v.queues {
		switch to := q.DeadLetters; {
		case to.HasKey && to.Exchange == "":
			link(q.place(), queueAt(to.Key), result.DeadLetterEdge, "")
		case to.HasExchange:
			link(q.place(), exchangeAt(to.Exchange), result.DeadLetterEdge, to.Key)
		}
	}
	for _, x := range v.exchanges {
		if x.hasAlternate && (len(x.bundles) > 0 || !topology.Predeclared(x.Name)) {
			link(x.place(), exchangeAt(x.alternate), result.AlternateEdge, "")
		}
	}
	return edges
}

func (n node) describe() result.Node {
	drawn := result.Node{Name: n.name, Vhost: n.v.name, Exchange: n.isExchange}
	x, q := n.v.exchangeNamed[n.name], n.v.queueNamed[n.name]
	switch {
	case n.isExchange && n.name == "":
		drawn.Name, drawn.Detail = "(default)", "routes by queue name"
	case n.isExchange && x != nil:
		drawn.Detail = x.Type
	case !n.isExchange && q != nil:
		drawn.Detail = q.describe()
	case n.v.opaque[n.place]:
		drawn.Detail = "not checked"
	case n.v.mayHaveMore():
		drawn.Missing, drawn.Detail = true, "not in the capture"
	default:
		drawn.Missing, drawn.Detail = true, "does not exist"
	}
	return drawn
}

func (q *queue) describe() string {
	var parts []string
	add := func(isSet bool, format string, value any) {
		if isSet {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(q.kind != topology.Classic, "%s", q.kind.Name)
	add(q.MessageTTL != argument.Never, "TTL %s", duration(q.MessageTTL))
	add(q.Expires != argument.Never, "expires %s", duration(q.Expires))
	add(q.MaxLength != argument.NoLimit, "max %d", q.MaxLength)
	add(q.MaxBytes != argument.NoLimit, "max %d bytes", q.MaxBytes)
	add(q.death() == byDeliveryLimit, "delivery limit %d", q.DeliveryLimit)
	add(q.MaxPriority > 0, "%d priorities", q.MaxPriority)
	if q.applied.Policy != nil {
		parts = append(parts, "policy "+q.applied.Policy.Name)
	}
	return cmp.Or(strings.Join(parts, ", "), q.kind.Name)
}
