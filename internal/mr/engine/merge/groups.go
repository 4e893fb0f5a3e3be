package merge

import (
	"bytes"
	"encoding/binary"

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
	length  func(key []byte) int
	packed  bool

	first []byte // a copy of the group's first key
	// start is up to 8 bytes of first, and mask covers them.
	start, mask uint64

	size int64 // records of the group so far
	open bool  // the group may have more records

	// The first record of a group is read before it is asked for.
	key, value []byte
	held       bool

	stats GroupStats
}

// NewGroups groups the records whose keys compare equal to the first of their
// group.
func NewGroups(records runs.Iterator, compare runs.Compare) *Groups {
	return &Groups{records: records, compare: compare, first: make([]byte, 0, 64)}
}

// ByPrefix has only the start of a key decide its group, and stand for the group's
// key. No such start may begin with another. It must precede NextGroup.
func (g *Groups) ByPrefix(length func(key []byte) int) { g.length = length }

// CountPacked has a record count in Stats as many times as the first byte of its value
// says, and at least once. It must precede NextGroup.
func (g *Groups) CountPacked() { g.packed = true }

func (g *Groups) count(value []byte) int64 {
	if g.packed {
		return int64(max(1, value[0]))
	}
	return 1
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
	key = g.key
	if g.length != nil {
		key = key[:g.length(key)]
	}
	g.first = append(g.first[:0], key...)
	g.mask = ^(^uint64(0) << (8 * min(len(key), 8)))
	if cap(key) < 8 {
		key = g.first
	}
	g.start = binary.LittleEndian.Uint64(key[:8]) & g.mask
	g.open, g.size = true, g.count(g.value)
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
	belongs := ok
	switch n := len(g.first); {
	case !ok:
	case g.compare != nil:
		belongs = g.compare(g.first, key) == 0
	case cap(key) >= 8 && binary.LittleEndian.Uint64(key[:8])&g.mask != g.start, len(key) < n, len(key) > n && g.length == nil:
		belongs = false
	case n > 8 || cap(key) < 8:
		belongs = bytes.Equal(key[:n], g.first)
	}
	if belongs {
		g.size += g.count(value)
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

// Err returns the failure, if any, that ended the records.
func (g *Groups) Err() error { return g.records.Err() }

// Stats covers the groups that have been read to their end or skipped.
func (g *Groups) Stats() GroupStats { return g.stats }
