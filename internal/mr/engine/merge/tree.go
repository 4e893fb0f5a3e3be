// Package merge combines sorted runs into one, in bounded memory and with a
// bounded number of open files, and groups the result by key.
//
// Every merge is stable: records whose keys tie come in the order of their runs.
package merge

import "github.com/heddle/heddle/internal/mr/engine/runs"

type source struct {
	records runs.Iterator
	// reader is records, if that is of the usual type.
	reader     *runs.Reader
	key, value []byte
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
	index   uint64  // of winner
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
		t.sources[i].records = records
		t.sources[i].reader, _ = records.(*runs.Reader)
	}
	return t
}

func (t *tree) Next() (key, value []byte, ok bool) {
	var best code
	switch {
	case t.winner != nil:
		best = t.advance(t.winner, t.index)
		losers := t.losers
		for node := (uint64(len(losers)) + t.index) / 2; node > 0; node /= 2 {
			if other := losers[node]; best.tied(other) {
				best, losers[node] = t.breakTie(best, other)
			} else {
				best, losers[node] = sorted(best, other)
			}
		}
	case t.started || len(t.sources) == 0:
		return nil, nil, false
	default:
		best, t.started = t.build(1), true
	}
	if best.hi == exhausted || t.err != nil {
		t.winner = nil
		return nil, nil, false
	}
	t.index = best.source()
	s := &t.sources[t.index]
	t.winner = s
	return s.key, s.value, true
}

func (t *tree) Err() error { return t.err }

// advance reads a source's next record, and returns its code with the one before as the base.
func (t *tree) advance(s *source, index uint64) code {
	var key, value []byte
	var ok bool
	base := s.key
	if s.reader != nil && s.reader.Buffered() {
		key, value, ok = s.reader.Next()
	} else {
		t.last = append(t.last[:0], base[:min(len(base), lastOffset*columnBytes+1)]...)
		base = t.last
		key, value, ok = s.records.Next()
	}
	if !ok {
		if t.err == nil {
			t.err = s.records.Err()
		}
		return code{exhausted, index}
	}
	s.key, s.value = key, value
	switch {
	case t.compare != nil:
		// All keys tie, so that every match goes to the comparator.
		return code{0, goesOn | index}
	case len(key) <= columnBytes:
		return codeOf(key, 0, index)
	default:
		return codeOf(key, offsetOf(base, key, runs.CommonLength(base, key)), index)
	}
}

// build plays all the matches under a node and returns their winner.
func (t *tree) build(node int) (winner code) {
	if index := node - len(t.sources); index >= 0 {
		return t.advance(&t.sources[index], uint64(index))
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
