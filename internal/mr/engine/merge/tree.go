// Package merge combines sorted runs into one, in bounded memory and with a
// bounded number of open files, and groups the result by key.
//
// Every merge is stable: records whose keys tie come in the order of their runs.
package merge

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

const (
	// exhausted is above the prefix of every key.
	exhausted runs.Prefix = math.MaxUint64
	// opaque is the prefix of all keys under a custom order. It is partial, so
	// every match goes to the comparator.
	opaque runs.Prefix = runs.PrefixBytes + 1
)

// A head is a source's current record, as the tree sees it.
type head struct {
	prefix runs.Prefix
	source uint64
}

type source struct {
	records    runs.Iterator
	key, value []byte
}

// A tree is a tournament of losers. Node n has the children 2n and 2n+1, source
// s is the leaf len(sources)+s, and each inner node holds the loser of the match
// played there. Replacing the winner takes one match a level, and most matches
// are settled by the prefixes in the nodes.
type tree struct {
	sources []source
	losers  []head
	winner  uint64
	compare runs.Compare
	started bool
	done    bool
	err     error
}

// New merges sources, each of which is in the given order.
func New(sources []runs.Iterator, compare runs.Compare) runs.Iterator {
	if len(sources) == 1 {
		return sources[0]
	}
	t := &tree{
		sources: make([]source, len(sources)),
		losers:  make([]head, len(sources)),
		compare: compare,
		done:    len(sources) == 0,
	}
	for i, records := range sources {
		t.sources[i].records = records
	}
	return t
}

func (t *tree) Next() (key, value []byte, ok bool) {
	if t.done {
		return nil, nil, false
	}
	var best head
	if t.started {
		best = t.replay(t.advance(t.winner))
	} else {
		best, t.started = t.build(1), true
	}
	if best.prefix == exhausted || t.err != nil {
		t.done = true
		return nil, nil, false
	}
	t.winner = best.source
	s := &t.sources[best.source]
	return s.key, s.value, true
}

func (t *tree) Err() error { return t.err }

func (t *tree) advance(index uint64) head {
	s := &t.sources[index]
	key, value, ok := s.records.Next()
	if !ok {
		if t.err == nil {
			t.err = s.records.Err()
		}
		return head{exhausted, index}
	}
	s.key, s.value = key, value
	if t.compare != nil {
		return head{opaque, index}
	}
	return head{runs.PrefixOf(key), index}
}

// build plays all the matches under a node and returns their winner.
func (t *tree) build(node int) head {
	if node >= len(t.sources) {
		return t.advance(uint64(node - len(t.sources)))
	}
	a, b := t.build(2*node), t.build(2*node+1)
	if b.prefix < a.prefix || b.prefix == a.prefix && t.winsTie(b, a) {
		a, b = b, a
	}
	t.losers[node] = b
	return a
}

// replay carries p from its leaf to the root and returns the new winner.
func (t *tree) replay(p head) head {
	losers := t.losers
	for node := (uint64(len(losers)) + p.source) / 2; node > 0; node /= 2 {
		other := losers[node]
		// A branch on the result would often be mispredicted, so the two
		// change places by arithmetic.
		_, swap := bits.Sub64(uint64(other.prefix), uint64(p.prefix), 0)
		if other.prefix == p.prefix && t.winsTie(other, p) {
			swap = 1
		}
		prefixes := (other.prefix ^ p.prefix) & runs.Prefix(-swap)
		sources := (other.source ^ p.source) & -swap
		losers[node] = head{other.prefix ^ prefixes, other.source ^ sources}
		p = head{p.prefix ^ prefixes, p.source ^ sources}
	}
	return p
}

// winsTie reports whether a comes before b, given that their prefixes are equal.
func (t *tree) winsTie(a, b head) bool {
	order := 0
	if a.prefix.Partial() {
		x, y := t.sources[a.source].key, t.sources[b.source].key
		if t.compare != nil {
			order = t.compare(x, y)
		} else {
			order = bytes.Compare(x, y)
		}
	}
	return order < 0 || order == 0 && a.source < b.source
}
