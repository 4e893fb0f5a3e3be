package scheduler

import "slices"

// maxStrictRequests is how many of a group's strict requests a review looks at.
const maxStrictRequests = 256

// allows reports whether a request may be placed on n, whatever room that has.
func (a *request) allows(n *node) bool {
	return !a.Strict || inSorted(a.Preferred, n.Name) || inSorted(a.Preferred, n.Host) || inSorted(a.Racks, n.Rack)
}

// sortPlaces readies a strict request, which may name thousands, to be asked about each container that could be preempted.
func (a *request) sortPlaces() {
	a.Preferred, a.Racks = slices.Compact(slices.Sorted(slices.Values(a.Preferred))), slices.Compact(slices.Sorted(slices.Values(a.Racks)))
}

func inSorted(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}

// isRestricted reports whether g may be unable to use room that the rest of its class could.
func (g *requestGroup) isRestricted() bool { return g.kind.strict || len(g.app.excluded) > 0 }

// requestFor returns the first of g's requests that may have these nodes, or nil.
func (g *requestGroup) requestFor(nodes []*node) *request {
	if slices.ContainsFunc(nodes, g.app.excluded.has) {
		return nil
	}
	for _, a := range g.requests {
		if a.Count > 0 && a.allows(nodes[0]) {
			return a
		}
	}
	return nil
}

// couldHold reports whether the nodes that g may use could hold one of its containers or gangs, if they were empty.
func (c *cluster) couldHold(g *requestGroup) bool {
	switch p := c.poolOf(g.kind.nodes); {
	case g.kind.strict:
		return c.firstHoldable(g) != nil
	case len(g.app.excluded) > 0:
		return nodeSearch{pool: p, size: g.kind.size, excluded: g.app.excluded}.spread(&p.capacity, g.kind.count) != nil
	default:
		return hasSlots(&p.capacity, g.kind.requirement)
	}
}

// firstHoldable returns the first of a strict group's requests that one of its nodes could hold, or nil.
// Room is made and kept for that one alone.
func (c *cluster) firstHoldable(g *requestGroup) *request {
	p := c.poolOf(g.kind.nodes)
	holds := func(n *node) bool {
		return n.usable() && g.kind.size.Fits(n.Capacity) && n.isIn(p) && !g.app.excluded.has(n)
	}
	rackHolds := func(name string) bool { return p.racks[name] != nil && slices.ContainsFunc(p.racks[name].nodes, holds) }
	for _, a := range g.requests[:min(len(g.requests), maxStrictRequests)] {
		if a.Count > 0 && (slices.ContainsFunc(c.resolve(a.Preferred), holds) || slices.ContainsFunc(a.Racks, rackHolds)) {
			return a
		}
	}
	return nil
}

// locateStrictly is [locator.locate] for strict requests. It looks their nodes up anew, since one may have joined.
func (lo *locator) locateStrictly(g *requestGroup, find nodeSearch) (*node, *request) {
	for ; g.cursor < len(g.requests); g.cursor++ {
		if a := g.requests[g.cursor]; a.Count > 0 {
			if lo.demote(g, a) {
				return nil, nil
			}
			if n, _ := find.bestOf(lo.cluster.resolve(a.Preferred)); n != nil {
				return n, a
			}
			if n := find.inRacks(slices.Values(a.Racks)); n != nil {
				return n, a
			}
		}
	}
	places := []locality{onItsOwnNodes}
	for _, a := range g.requests {
		if a.Count > 0 {
			for _, name := range a.Preferred {
				places = append(places, locality{onNode, name})
			}
			for _, name := range a.Racks {
				places = append(places, locality{inRack, name})
			}
		}
	}
	lo.park(g, places, 0)
	return nil, nil
}
