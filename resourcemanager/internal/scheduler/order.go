package scheduler

import (
	"cmp"
	"time"
)

// An order is how the applications of one queue take turns. Those that are
// closing, and then greater priorities, go first under any.
type order interface {
	// compare is negative if a goes before b, and zero only if they are the same.
	compare(a, b *standing) int
	// owes reports whether giver should hand a container back for taker, whose
	// priority is no less. It must not then call for the reverse.
	owes(giver, taker *standing) bool
}

var orders = map[string]order{"fair": fair{}, "fifo": fifo{}}

const defaultOrder = "fair"

// A standing is what an order knows of an application.
type standing struct {
	number   uint64
	priority int32
	closing  bool
	// share is the dominant share of its containers, and unit that of the one it
	// would give or take.
	share, unit float64
	containers  int
	// served is how long it has held any container.
	served time.Duration
}

func rank(o order, a, b *standing) int {
	switch {
	case a.closing && !b.closing:
		return -1
	case b.closing && !a.closing:
		return 1
	case a.priority != b.priority:
		return cmp.Compare(b.priority, a.priority)
	default:
		return o.compare(a, b)
	}
}

// fair is dominant-resource fairness. Between equal shares, whoever has had less
// time goes first.
type fair struct{}

func (fair) compare(a, b *standing) int {
	return cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.served, b.served), cmp.Compare(a.number, b.number))
}

func (fair) owes(giver, taker *standing) bool {
	if taker.containers == 0 {
		return giver.containers > 1 || giver.hasHadItsTurn(taker)
	}
	return giver.containers > 1 && giver.share-giver.unit+rounding >= taker.share+taker.unit
}

// hasHadItsTurn lets a last container change hands in turns, each twice as long
// as the one before.
func (s *standing) hasHadItsTurn(taker *standing) bool { return s.served > 2*taker.served+turn }

// fifo gives each application all it asks for before the next gets any.
type fifo struct{}

func (fifo) compare(a, b *standing) int { return cmp.Compare(a.number, b.number) }

func (fifo) owes(giver, taker *standing) bool {
	return taker.priority > giver.priority || taker.number < giver.number
}
