package scheduler

import (
	"cmp"
	"time"
)

// An order is how the applications of one queue take turns. Those that are
// closing, and then greater priorities, go first under any.
type order interface {
	// weigh gives two numbers, of which the second breaks ties. The lighter
	// application goes first, and between equals the older.
	weigh(*standing) (first, second float64)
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

// A precedence is a standing as an order sees it.
type precedence struct {
	urgency       int64
	first, second float64
	number        uint64
}

func precedenceOf(o order, s *standing) precedence {
	p := precedence{urgency: int64(s.priority), number: s.number}
	if s.closing {
		p.urgency += 1 << 32
	}
	p.first, p.second = o.weigh(s)
	return p
}

func (p precedence) compare(q precedence) int {
	switch {
	case p.urgency != q.urgency:
		return cmp.Compare(q.urgency, p.urgency)
	case p.first != q.first:
		return cmp.Compare(p.first, q.first)
	case p.second != q.second:
		return cmp.Compare(p.second, q.second)
	default:
		return cmp.Compare(p.number, q.number)
	}
}

// rank is negative if a goes before b, and zero only if they are the same.
func rank(o order, a, b *standing) int { return precedenceOf(o, a).compare(precedenceOf(o, b)) }

// fair is dominant-resource fairness. Between equal shares, whoever has had less
// time goes first.
type fair struct{}

func (fair) weigh(s *standing) (first, second float64) { return s.share, float64(s.served) }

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

func (fifo) weigh(*standing) (first, second float64) { return 0, 0 }

func (fifo) owes(giver, taker *standing) bool {
	return taker.priority > giver.priority || taker.number < giver.number
}
