package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// The reference works each decision out from the descriptions alone, by scanning
// every application and node.

func (r *trial) loadOf(queue, user string) (l load) {
	for _, app := range r.applications {
		if app.Phase == Admitted && strings.HasPrefix(app.Queue+".", queue+".") && (user == "" || app.User == user) {
			l.used, l.byMasters, l.running = l.used.Plus(app.Held).Plus(app.Master), l.byMasters.Plus(app.Master), l.running+1
			if !app.Closing {
				l.working++
			}
		}
	}
	return l
}

// isAllowed reports whether the limits let app hold more, and start if it is starting.
func (r *trial) isAllowed(app *application, more resource.Amount, countGPUs, starting bool) bool {
	leaf := r.specs[slices.IndexFunc(r.specs, func(q *heddlev1.QueueSpec) bool { return q.GetName() == app.Queue })]
	own := r.loadOf(app.Queue, "")
	if leaf.GetUserCeiling() > 0 || leaf.GetUserMaxRunning() > 0 {
		own.working = r.loadOf(app.Queue, app.User).working
	}
	crowds := func(byMasters, of resource.Amount) bool {
		return own.working >= 2 && !byMasters.Plus(more).Times(2).Fits(of) &&
			!own.byMasters.Plus(more).Times(2).Fits(r.cluster.total.Part(leaf.GetGuarantee()))
	}
	allows := func(l load, ceiling float64, maxRunning uint32) bool {
		most := r.cluster.total.PartRoundedUp(ceiling)
		if starting && (maxRunning > 0 && l.running >= int(maxRunning) ||
			ceiling > 0 && (crowds(l.byMasters, most) || !l.byMasters.Plus(more).Plus(app.Largest.Times(max(app.Gang, 1))).Fits(most))) {
			return false
		}
		if !countGPUs {
			l.used.GPUs = 0
		}
		return ceiling == 0 || l.used.Plus(more).Fits(most)
	}
	for _, q := range r.specs {
		if strings.HasPrefix(app.Queue+".", q.GetName()+".") && !allows(r.loadOf(q.GetName(), ""), q.GetCeiling(), q.GetMaxRunning()) {
			return false
		}
	}
	return allows(r.loadOf(app.Queue, app.User), leaf.GetUserCeiling(), leaf.GetUserMaxRunning()) &&
		(!starting || !crowds(r.cluster.byMasters, r.cluster.total))
}

func isSelected(n *node, nodes Selector) bool {
	label, front := nodes.parts()
	_, hasFront := n.Fronts[front]
	return (label == "" || slices.Contains(n.Labels, label)) && (front == "" || hasFront)
}

func isAmong(n *node, set nodeSet) bool { return set[n.Name] || set[n.Host] || set[n.Rack] }

func (r *trial) availableTo(app *application) (sum resource.Amount) {
	useful := app.requested() == 0
	for _, n := range r.cluster.nodes {
		if n.Availability == Open && isSelected(n, app.Nodes) && !isAmong(n, app.excluded) {
			sum = sum.Plus(n.free())
			useful = useful || slices.ContainsFunc(app.groups, func(g *requestGroup) bool { return g.count > 0 && g.kind.size.Fits(n.free()) })
		}
	}
	if !useful {
		return resource.Amount{}
	}
	return sum
}

// fit reports whether all of wanted fit in what each node offers.
func (r *trial) fit(wanted requirement, offers func(*node) resource.Amount) bool {
	count := 0
	for _, n := range r.cluster.nodes {
		for room := offers(n); n.usable() && isSelected(n, wanted.nodes) &&
			count < wanted.count && wanted.size.Fits(room); room = room.Minus(wanted.size) {
			count++
		}
	}
	return count == wanted.count
}

func (r *trial) hasPlace(g *requestGroup) bool {
	k := g.kind
	if g.count == 0 || !k.closing && !r.isAllowed(g.app, k.size.Times(k.count), k.size.GPUs > 0, k.master) {
		return false
	}
	if k.master {
		oldest, _ := r.admission.admitted.Min()
		return slices.ContainsFunc(slices.Collect(maps.Values(r.cluster.nodes)), func(n *node) bool {
			return n.Availability == Open && isSelected(n, k.nodes) && k.size.Fits(n.free()) &&
				!r.cluster.takesRoomOf(oldest, n, k) && r.fit(k.task, func(other *node) resource.Amount {
				if other == n {
					return n.room().Minus(k.size)
				}
				return other.room()
			})
		})
	}
	unless := func(limited bool, amount resource.Amount) resource.Amount {
		if limited {
			return resource.Amount{}
		}
		return amount
	}
	hasChoice := !k.strict && r.fit(k.requirement, func(n *node) resource.Amount {
		return unless(g.app.avoid[n.Name] || isAmong(n, g.app.excluded), n.room())
	})
	return r.allowances.withinLimit(g) && r.fit(k.requirement, func(n *node) resource.Amount {
		asked := slices.ContainsFunc(g.requests, func(a *request) bool {
			return a.Count > 0 && (!a.Strict || isAmong(n, newNodeSet(slices.Concat(a.Preferred, a.Racks))))
		})
		return unless(n.Availability != Open || !asked || isAmong(n, g.app.excluded) || hasChoice && g.app.avoid[n.Name], n.free())
	})
}

func takesAnyNode(a *request) bool { return a.Count > 0 && len(a.Preferred)+len(a.Racks) == 0 }

// isEasy reports whether g would take any node.
func isEasy(g *requestGroup) bool { return slices.ContainsFunc(g.requests, takesAnyNode) }

// due returns the application that is next among those that would take any node, if there is one.
// It returns the first to want GPUs and the first to want none if either is closing, or if
// the former waits behind a group that has no place, whose rank then counts for both.
func (r *trial) due() []uint64 {
	first := func(gpus bool, able func(*requestGroup) bool) (found *application) {
		for _, app := range r.applications {
			if slices.ContainsFunc(app.groups, func(g *requestGroup) bool { return g.kind.size.GPUs > 0 == gpus && able(g) }) &&
				(found == nil || slices.Compare(r.sortKey(app, gpus), r.sortKey(found, gpus)) < 0) {
				found = app
			}
		}
		return found
	}
	able := func(g *requestGroup) bool { return isEasy(g) && r.hasPlace(g) }
	switch plain, gpu := first(false, able), first(true, able); {
	case plain == nil && gpu == nil:
		return nil
	case plain == nil || gpu == nil:
		return []uint64{cmp.Or(plain, gpu).Number}
	case plain.Closing || gpu.Closing || gpu != first(true, func(g *requestGroup) bool { return g.count > 0 }):
		return []uint64{plain.Number, gpu.Number}
	case slices.Compare(r.sortKey(gpu, false), r.sortKey(plain, false)) <= 0:
		return []uint64{gpu.Number}
	default:
		return []uint64{plain.Number}
	}
}

func (r *trial) sortKey(app *application, countGPUs bool) []float64 {
	shareOf := func(amount resource.Amount) float64 {
		if !countGPUs {
			amount.GPUs = 0
		}
		return r.cluster.shareOf(amount)
	}
	if app.Closing && app.Phase == Queued {
		return []float64{0, -float64(app.Priority), float64(app.Number)}
	}
	key, fifo := []float64{1}, false
	for place, q := range r.specs {
		if strings.HasPrefix(app.Queue+".", q.GetName()+".") {
			share, guarantee := shareOf(r.loadOf(q.GetName(), "").used), q.GetGuarantee()*float64(r.cluster.total.Memory)
			if share < guarantee {
				key = append(key, 0, share/guarantee, float64(place))
			} else {
				key = append(key, 1, (share-guarantee)/cmp.Or(q.GetWeight(), 1), float64(place))
			}
			fifo = q.GetOrder() == "fifo"
		}
	}
	key = append(key, 1, -float64(app.Priority))
	if app.Closing {
		key[len(key)-2] = 0
	}
	if !fifo {
		key = append(key, shareOf(app.Held), float64(app.ranks[withoutGPUs].timeHeld))
	}
	return append(key, float64(app.Number))
}
