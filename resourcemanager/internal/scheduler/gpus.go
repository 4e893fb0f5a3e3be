package scheduler

import (
	"iter"
	"slices"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// A basis is the resources that count when two shares are compared. GPUs count only
// between those who both want or hold some. The package's comment has the reason.
type basis int

const (
	withoutGPUs basis = iota
	withGPUs
	bases
)

// basisOf is withGPUs if all the amounts have some.
func basisOf(amounts ...resource.Amount) basis {
	for _, amount := range amounts {
		if amount.GPUs <= 0 {
			return withoutGPUs
		}
	}
	return withGPUs
}

// of returns the part of an amount that counts.
func (b basis) of(amount resource.Amount) resource.Amount {
	if b == withoutGPUs {
		return amount.WithGPUs(0)
	}
	return amount
}

func (n requirement) basis() basis { return basisOf(n.size) }

// idleGPUsFor is how many such containers or gangs the free GPUs would do for, if
// their nodes had the memory and CPU free too. It is zero for those that need no GPU.
func (c *cluster) idleGPUsFor(n requirement) int {
	if n.basis() == withoutGPUs {
		return 0
	}
	var containers int64
	for e := range c.poolOf(n.nodes).room.Covering(n.size) {
		if e.Value.Availability == Open {
			containers += max(e.Value.free().GPUs, 0) / n.size.GPUs
		}
	}
	return int(containers) / n.count
}

// findBesideIdleGPUs notes who has containers on nodes with free GPUs, while GPUs are waited for.
func (al *allowances) findBesideIdleGPUs(waiting []*requestGroup, containers iter.Seq[Container]) {
	al.besideIdleGPUs = nil
	if al.cluster.used.GPUs >= al.cluster.total.GPUs ||
		!slices.ContainsFunc(waiting, func(g *requestGroup) bool { return g.kind.basis() == withGPUs }) {
		return
	}
	al.besideIdleGPUs = map[uint64]bool{}
	for c := range containers {
		if n := al.cluster.nodes[c.Node]; n != nil && !c.Master && !c.Ending && n.Availability == Open && n.free().GPUs > 0 {
			al.besideIdleGPUs[c.Application] = true
		}
	}
}
