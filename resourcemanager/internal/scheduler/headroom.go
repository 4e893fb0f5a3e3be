package scheduler

import (
	"slices"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// Headroom is what more an application could have.
type Headroom struct {
	// Available is what it could be granted now, and Largest the most of each resource that one container could ever have.
	Available, Largest resource.Amount
	// Nodes counts the usable nodes that it selects.
	Nodes int
}

// Headroom is zero for an application that is not known.
func (s *Scheduler) Headroom(number uint64) Headroom {
	app := s.applications[number]
	if app == nil {
		return Headroom{}
	}
	p := s.cluster.poolOf(app.Nodes)
	h := Headroom{Available: s.cluster.availableTo(app), Largest: s.Largest(app.Nodes), Nodes: p.usable}
	for a := app.account; a != nil; a = a.parent {
		if a.ceiling > 0 {
			h.Available = h.Available.Min(s.cluster.total.PartRoundedUp(a.ceiling).Minus(a.used).Minus(a.reserved))
			h.Largest = h.Largest.Min(s.cluster.knownTotal.PartRoundedUp(a.ceiling).Minus(app.Master))
		}
	}
	if s.allowances.limited[number] != nil {
		h.Available = h.Available.Min(app.limit.Minus(app.Held))
	}
	h.Available, h.Largest = h.Available.Max(resource.Amount{}), h.Largest.Max(resource.Amount{})
	return h
}

// Largest is the most of each resource that any of the selected nodes has, be it up or down.
func (s *Scheduler) Largest(nodes Selector) resource.Amount {
	if p := s.cluster.existingPool(nodes); p != nil && !p.known.IsEmpty() {
		return p.known.Most()
	}
	return resource.Amount{}
}

// availableTo sums what is free on the nodes that app may use. That counts for nothing if it is
// in pieces too small for all that app asks for, or app would wait for room that it cannot have.
func (c *cluster) availableTo(app *application) resource.Amount {
	p := c.poolOf(app.Nodes)
	fits := func(g *requestGroup) bool {
		return g.count > 0 && nodeSearch{size: g.kind.size, excluded: app.excluded}.mostFree(&p.free) != nil
	}
	if app.requested() > 0 && !slices.ContainsFunc(app.groups, fits) {
		return resource.Amount{}
	}
	available, seen := p.available, map[*node]bool{}
	for name := range app.excluded {
		nodes := slices.Concat(c.hosts[name], []*node{c.nodes[name]})
		if r := p.racks[name]; r != nil {
			nodes = append(nodes, r.nodes...)
		}
		for _, n := range nodes {
			if n != nil && !seen[n] && n.isIn(p) {
				available, seen[n] = available.Minus(n.offer()), true
			}
		}
	}
	return available
}
