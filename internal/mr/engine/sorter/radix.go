package sorter

import (
	"bytes"
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

const (
	// maxDigitBits keeps the counters, and the cache lines that a pass writes
	// to, within the first two levels of cache.
	maxDigitBits = 11
	// maxInsertion is the most entries that are sorted by insertion.
	maxInsertion = 24
	// maxLevels bounds the recursion for keys of which each pass tells only a few apart.
	maxLevels = 40
	// minCheckpoint is the least entries for which a step first checks for
	// cancellation and reports progress.
	minCheckpoint = 1 << 12
)

// An ordering sorts entries stably. If its context ends it gives up, and leaves
// them in no useful state.
type ordering struct {
	ctx      context.Context
	progress func()
	records  records
	compare  runs.Compare
	// counters has those of split for each level, which on the stack would be cleared whole.
	counters [maxLevels]*[1 << maxDigitBits]uint32
}

// sort orders entries by key, using spare, which is as long.
func (o *ordering) sort(entries, spare []entry) {
	if o.compare != nil {
		o.mergeSort(entries, spare)
	} else {
		o.radixSort(entries, spare, false, 0, 0)
	}
}

func (o *ordering) key(e entry) []byte {
	key, _, _ := runs.ParseRecord(o.records.memory[e.offset:])
	return key
}

// canceled is the checkpoint before a step over n entries.
func (o *ordering) canceled(n int) bool {
	if n < minCheckpoint {
		return false
	}
	if o.progress != nil {
		o.progress()
	}
	return o.ctx.Err() != nil
}

// radixSort orders the entries of src, whose keys agree in their first depth
// bytes and whose prefixes are taken from there on. Each pass moves them
// between src and spare; they end up in spare if move is set, else in src.
func (o *ordering) radixSort(src, spare []entry, move bool, depth, level int) {
	if o.canceled(len(src)) {
		return
	}
	home := src
	if move {
		home = spare
	}
	if len(src) <= maxInsertion {
		o.insertionSort(home, src, depth)
		return
	}
	differing, ascending := survey(src)
	for differing == 0 && src[0].prefix.Partial() {
		depth = o.deepen(src, depth+runs.PrefixBytes)
		differing, ascending = survey(src)
	}
	switch {
	case level == maxLevels:
		copy(home, src)
		o.compareSort(home, depth)
	case !ascending:
		o.split(src, spare, move, differing, depth, level)
	case move:
		copy(spare, src)
		o.breakTies(spare, src, depth, level)
	default:
		o.breakTies(src, spare, depth, level)
	}
}

// survey returns the bits in which prefixes differ, and whether they are in order.
func survey(entries []entry) (differing uint64, ascending bool) {
	previous := uint64(entries[0].prefix)
	var descents uint64
	for _, e := range entries {
		p := uint64(e.prefix)
		_, descent := bits.Sub64(p, previous, 0)
		descents |= descent
		differing |= p ^ previous
		previous = p
	}
	return differing, descents == 0
}

// A digit picks bits of a prefix, from up to three fields. Each byte of a number
// in text differs in four bits, so one field would hold few that tell keys apart.
type digit [3]struct{ rotation, mask uint64 }

// digitOf picks up to width of the highest bits that differ. It skips the first two
// gaps between them, so only the last field may hold bits that all prefixes share.
// With a width of 8:
//
//	differing  00001110 00001100 00001011 00001111
//	picked         aaa      bb       ccc
//	digit      aaabbccc
func digitOf(differing uint64, width int) (d digit) {
	for i := range d {
		top := bits.Len64(differing)
		n := min(width, top)
		if i < len(d)-1 {
			n = min(n, bits.LeadingZeros64(^(differing << ((64 - top) & 63))))
		}
		width -= n
		// The field goes just above those that follow.
		d[i].rotation, d[i].mask = uint64(width-(top-n))&63, (1<<n-1)<<width
		differing &= 1<<(top-n) - 1
	}
	return d
}

func (d *digit) of(e entry) uint64 {
	p := uint64(e.prefix)
	return (bits.RotateLeft64(p, int(d[0].rotation))&d[0].mask | bits.RotateLeft64(p, int(d[1].rotation))&d[1].mask |
		bits.RotateLeft64(p, int(d[2].rotation))&d[2].mask) % (1 << maxDigitBits)
}

// split scatters src into spare by the highest bits that differ, and sorts each bucket.
func (o *ordering) split(src, spare []entry, move bool, differing uint64, depth, level int) {
	width := min(maxDigitBits, bits.Len(uint(len(src))), bits.OnesCount64(differing))
	if o.counters[level] == nil {
		o.counters[level] = new([1 << maxDigitBits]uint32)
	}
	ends := scatter(spare, src, digitOf(differing, width), o.counters[level], 1<<width)

	// Neighbouring small buckets are sorted in one go: insertion moves no entry
	// out of its bucket.
	home := src
	if move {
		home = spare
	}
	var done, start uint32
	for _, end := range ends {
		if end-start > maxInsertion {
			o.insertionSort(home[done:start], spare[done:start], depth)
			o.radixSort(spare[start:end], src[start:end], !move, depth, level+1)
			done = end
		}
		start = end
	}
	o.insertionSort(home[done:], spare[done:], depth)
}

// scatter moves src to dst in the order of a digit below n, and returns where each bucket ends.
func scatter(dst, src []entry, d digit, next *[1 << maxDigitBits]uint32, n int) (ends []uint32) {
	ends = next[:n]
	clear(ends)
	for i, e := range src {
		bucket := d.of(e)
		src[i].bucket = uint32(bucket)
		next[bucket]++
	}
	var total uint32
	for i, count := range ends {
		ends[i] = total
		total += count
	}
	for _, e := range src {
		at := &next[e.bucket%(1<<maxDigitBits)]
		dst[*at] = e
		*at++
	}
	return ends
}

// insertionSort orders src into dst, which may be the same slice.
func (o *ordering) insertionSort(dst, src []entry, depth int) {
	dst = dst[:len(src)]
	tied := false
	for i, e := range src {
		for ; i > 0 && dst[i-1].prefix >= e.prefix; i-- {
			if dst[i-1].prefix == e.prefix {
				tied = tied || e.prefix.Partial()
				break
			}
			dst[i] = dst[i-1]
		}
		dst[i] = e
	}
	if tied {
		o.breakTies(dst, nil, depth, 0)
	}
}

// breakTies finishes entries that are in the order of their prefixes. It needs
// spare only if more than maxInsertion of them tie.
func (o *ordering) breakTies(entries, spare []entry, depth, level int) {
	ahead := 1
	for start, end := 0, 0; start < len(entries); start = end {
		// A few tied entries are too few to wait for their records together, so later ones join in.
		for ahead = max(ahead, start+1); ahead < min(len(entries), start+4*lookAheadBy); ahead++ {
			if entries[ahead].prefix == entries[ahead-1].prefix && entries[ahead].prefix.Partial() {
				o.records.prefetch(entries[ahead-1])
				o.records.prefetch(entries[ahead])
			}
		}
		prefix := entries[start].prefix
		for end = start + 1; end < len(entries) && entries[end].prefix == prefix; {
			end++
		}
		switch tied := entries[start:end]; {
		case len(tied) == 1 || !prefix.Partial():
		case len(tied) <= maxInsertion:
			o.insertionSort(tied, tied, o.deepen(tied, depth+runs.PrefixBytes))
		default:
			o.radixSort(tied, spare[start:end], false, depth, level+1)
		}
	}
}

// deepen takes new prefixes from depth on, or from further on if all the keys agree
// that far, and returns the depth that it used. Reading the records is what costs,
// so it guesses that depth from a few, and reads all a second time only if it was wrong.
func (o *ordering) deepen(entries []entry, depth int) int {
	const samples = 8
	shared := o.key(entries[0])[depth:]
	for i := len(entries) - 1; i > 0 && len(shared) > 0; i -= max(samples, len(entries)/samples) {
		shared = shared[:runs.CommonLength(shared, o.key(entries[i])[depth:])]
	}
	if len(entries) > maxInsertion {
		for _, e := range entries[:lookAheadBy] {
			o.records.prefetch(e)
		}
	} else if len(shared) < runs.PrefixBytes {
		shared = nil // so little is not worth a wrong guess
	}
	for guess := -1; guess != len(shared); {
		guess = len(shared)
		for i := range entries {
			o.records.lookAhead(entries, i)
			rest := o.key(entries[i])[depth:]
			if len(shared) > 0 && !bytes.HasPrefix(rest, shared) {
				shared = shared[:runs.CommonLength(shared, rest)]
			}
			entries[i].prefix = runs.PrefixOf(rest[len(shared):])
		}
	}
	return depth + len(shared)
}

func (o *ordering) compareSort(entries []entry, depth int) {
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(bytes.Compare(o.key(a)[depth:], o.key(b)[depth:]), cmp.Compare(a.offset, b.offset))
	})
}
