// Package merge combines sorted runs into one, in bounded memory and with a
// bounded number of open files, and groups the result by key.
//
// Every merge is stable: records whose keys tie come in the order of their runs.
package merge

import (
	"unsafe"

	"github.com/heddle/heddle/internal/mr/engine/prefetch"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

const cacheLine = 64

type source struct {
	records runs.Iterator
	// reader is records, if that is of the usual type.
	reader     *runs.Reader
	key, value []byte
	index      uint64
}

// A tree is a tournament of losers. Node n has the children 2n and 2n+1, source
// s is the leaf len(sources)+s, and each inner node holds the loser of the match
// played there. Replacing the winner takes one match a level. The losers on that
// path all lost to the winner, and the new key follows it in its source, so all
// their codes have the same base.
type tree struct {
	sources []source
	losers  []code
	winner  *source // nil before the first record and after the last
	last    []byte  // the start of the winner's key, if its source may overwrite that
	compare runs.Compare
	started bool
	err     error
}

// New merges sources, each of which is in the given order.
func New(sources []runs.Iterator, compare runs.Compare) runs.Iterator {
	if len(sources) == 1 {
		return sources[0]
	}
	t := &tree{sources: make([]source, len(sources)), losers: make([]code, len(sources)), compare: compare}
	for i, records := range sources {
		t.sources[i] = source{records: records, index: uint64(i)}
		t.sources[i].reader, _ = records.(*runs.Reader)
	}
	return t
}

func (t *tree) Next() (key, value []byte, ok bool) {
	s := t.winner
	if s == nil {
		return t.start()
	}
	var best code
	var rest []byte
	if s.reader != nil {
		rest = s.reader.Buffered()
	}
	// A short record is taken straight from its block, where the last one stays too.
	if mid, end := runs.ShortRecord(rest); end > 0 && t.compare == nil {
		s.reader.Skip(end)
		if end >= cacheLine/2 && end < len(rest) {
			// The blocks of many sources overflow the cache, and this one's turn is some way off.
			prefetch.Lines(unsafe.Pointer(&rest[end]), cacheLine)
		}
		base, offset := s.key, 0
		s.key, s.value = rest[2:mid], rest[mid:end]
		if len(s.key) > columnBytes {
			offset = offsetOf(base, s.key, runs.CommonLength(base, s.key))
		}
		best = codeOf(s.key, offset, s.index)
	} else {
		best = t.advance(s)
	}
	best, node := replay(t.losers, best, (uint64(len(t.losers))+s.index)/2)
	for node > 0 {
		best, t.losers[node] = t.breakTie(best, t.losers[node])
		best, node = replay(t.losers, best, node/2)
	}
	return t.setWinner(best)
}

// replay carries a code from a node to the root, unless it ties at the node that it returns.
func replay(losers []code, best code, node uint64) (code, uint64) {
	for ; node > 0 && !best.tied(losers[node]); node /= 2 {
		best, losers[node] = sorted(best, losers[node])
	}
	return best, node
}

func (t *tree) start() (key, value []byte, ok bool) {
	if t.started || len(t.sources) == 0 {
		return nil, nil, false
	}
	t.started = true
	return t.setWinner(t.build(1))
}

// setWinner makes a source the winner, and returns its record.
func (t *tree) setWinner(best code) (key, value []byte, ok bool) {
	if best.hi == exhausted || t.err != nil {
		t.winner = nil
		return nil, nil, false
	}
	s := &t.sources[best.source()]
	t.winner = s
	return s.key, s.value, true
}

func (t *tree) Err() error { return t.err }

// advance reads a source's next record, and returns its code with the one before as the base.
func (t *tree) advance(s *source) code {
	base := s.key
	if t.compare == nil && (s.reader == nil || len(s.reader.Buffered()) == 0) {
		t.last = append(t.last[:0], base[:min(len(base), lastOffset*columnBytes+1)]...)
		base = t.last
	}
	var ok bool
	s.key, s.value, ok = s.records.Next()
	switch {
	case !ok:
		if t.err == nil {
			t.err = s.records.Err()
		}
		return code{exhausted, s.index}
	case t.compare != nil:
		// All keys tie, so that every match goes to the comparator.
		return code{0, goesOn | s.index}
	default:
		return codeOf(s.key, offsetOf(base, s.key, runs.CommonLength(base, s.key)), s.index)
	}
}

// build plays all the matches under a node and returns their winner.
func (t *tree) build(node int) (winner code) {
	if index := node - len(t.sources); index >= 0 {
		return t.advance(&t.sources[index])
	}
	a, b := t.build(2*node), t.build(2*node+1)
	if a.tied(b) {
		winner, t.losers[node] = t.breakTie(a, b)
	} else {
		winner, t.losers[node] = sorted(a, b)
	}
	return winner
}

// breakTie reads the keys of tied codes. It gives the loser the winner as its base.
func (t *tree) breakTie(a, b code) (winner, loser code) {
	a, b = sorted(a, b)
	x, y := t.sources[a.source()].key, t.sources[b.source()].key
	if t.compare != nil {
		if t.compare(x, y) > 0 {
			return b, a
		}
		return a, b
	}
	common := (a.offset() + 1) * columnBytes
	common += runs.CommonLength(x[common:], y[common:])
	if common < len(x) && (common == len(y) || x[common] > y[common]) {
		a, b, x, y = b, a, y, x
	}
	return a, codeOf(y, offsetOf(x, y, common), b.source())
}
