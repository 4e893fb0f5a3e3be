package merge

import (
	"bytes"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// maxNotedKey is how much of the heaviest key is kept for the report.
const maxNotedKey = 256

// GroupStats count what a Groups has passed over.
type GroupStats struct {
	Groups  int64
	Records int64
	// HeaviestKey starts the first key of the group with the most records.
	HeaviestKey     []byte
	HeaviestRecords int64
}

// Groups cuts sorted records into groups of equal keys. It holds one key and no
// values, so a group may be of any size. As an Iterator it yields the records
// of the current group.
type Groups struct {
	records runs.Iterator
	compare runs.Compare

	first []byte // a copy of the group's first key
	size  int64  // records of the group so far
	open  bool   // the group may have more records

	// The first record of a group is read before it is asked for.
	key, value []byte
	held       bool

	stats GroupStats
}

// NewGroups groups the records whose keys compare equal to the first of their
// group.
func NewGroups(records runs.Iterator, compare runs.Compare) *Groups {
	return &Groups{records: records, compare: compare}
}

// NextGroup skips what is left of the current group and returns the first key
// of the next, which stays valid until the following call of NextGroup.
func (g *Groups) NextGroup() (key []byte, ok bool) {
	for g.open {
		g.Next()
	}
	if !g.held {
		g.key, g.value, g.held = g.records.Next()
		if !g.held {
			return nil, false
		}
	}
	g.first = append(g.first[:0], g.key...)
	g.open, g.size = true, 1
	return g.first, true
}

// Next returns the next record of the current group, with its own key.
func (g *Groups) Next() (key, value []byte, ok bool) {
	if !g.open {
		return nil, nil, false
	}
	if g.held {
		g.held = false
		return g.key, g.value, true
	}
	key, value, ok = g.records.Next()
	if ok && g.belongs(key) {
		g.size++
		return key, value, true
	}
	g.key, g.value, g.held, g.open = key, value, ok, false
	g.stats.Groups++
	g.stats.Records += g.size
	if g.size > g.stats.HeaviestRecords {
		g.stats.HeaviestRecords = g.size
		g.stats.HeaviestKey = bytes.Clone(g.first[:min(len(g.first), maxNotedKey)])
	}
	return nil, nil, false
}

func (g *Groups) belongs(key []byte) bool {
	if g.compare != nil {
		return g.compare(g.first, key) == 0
	}
	// Sorted neighbours are alike at the start, so try the end first.
	n := len(key)
	return n == len(g.first) && (n == 0 || key[n-1] == g.first[n-1] && bytes.Equal(key, g.first))
}

// Err returns the failure, if any, that ended the records.
func (g *Groups) Err() error { return g.records.Err() }

// Stats covers the groups that have been read to their end or skipped.
func (g *Groups) Stats() GroupStats { return g.stats }
