package scheduler

import (
	"cmp"
	"time"
)

// An order is how the applications of one queue are served. Those that are
// closing, and then greater priorities, go first under any.
type order interface {
	// weigh gives two numbers, of which the second breaks ties. The lighter
	// application goes first, and between equals the older.
	weigh(*rankInput) (first, second float64)
	// owes reports whether donor should hand a container back for recipient, whose
	// priority is no less. It must not then call for the reverse.
	owes(donor, recipient *rankInput) bool
}

var orders = map[string]order{"fair": fair{}, "fifo": fifo{}}

const defaultOrder = "fair"

// A rankInput is what an order knows of an application.
type rankInput struct {
	number   uint64
	priority int32
	closing  bool
	// share is the dominant share of its containers, and unit that of the one it
	// would give or take.
	share, unit float64
	containers  int
	// timeHeld is how long it has held any container.
	timeHeld time.Duration
}

// A sortKey is a rankInput as an order sees it.
type sortKey struct {
	urgency       int64
	first, second float64
	number        uint64
}

func sortKeyOf(o order, s *rankInput) sortKey {
	p := sortKey{urgency: int64(s.priority), number: s.number}
	if s.closing {
		p.urgency += 1 << 32
	}
	p.first, p.second = o.weigh(s)
	return p
}

func (p sortKey) compare(q sortKey) int {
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
func rank(o order, a, b *rankInput) int { return sortKeyOf(o, a).compare(sortKeyOf(o, b)) }

// fair is dominant-resource fairness. Between equal shares, whoever has had less
// time goes first.
type fair struct{}

func (fair) weigh(s *rankInput) (first, second float64) { return s.share, float64(s.timeHeld) }

func (fair) owes(donor, recipient *rankInput) bool {
	if recipient.containers == 0 {
		return donor.containers > 1 || donor.hasUsedTimeSlice(recipient)
	}
	return donor.containers > 1 && donor.share-donor.unit+shareRounding >= recipient.share+recipient.unit
}

// hasUsedTimeSlice lets a last container change hands in turns, each twice as long
// as the one before.
func (s *rankInput) hasUsedTimeSlice(recipient *rankInput) bool {
	return s.timeHeld > 2*recipient.timeHeld+minTimeSlice
}

// fifo gives each application all it asks for before the next gets any.
type fifo struct{}

func (fifo) weigh(*rankInput) (first, second float64) { return 0, 0 }

func (fifo) owes(donor, recipient *rankInput) bool {
	return recipient.priority > donor.priority || recipient.number < donor.number
}
