package input

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
)

const (
	// expansion is a guess at how much compressed text grows when read.
	expansion = 4
	// maxChunks keeps a split of tiny files a small message and a short task.
	maxChunks = 1000
)

// Pack plans Heddle's own splits, of about target bytes each. Large files are
// cut evenly within their blocks, and small pieces that share a host share a
// split. Splits keep the input's order, except that files too large to cut go
// first, lest they be the last to finish. Empty files get no split.
func Pack(files []File, target int64) []*mrpb.Split {
	target = max(1, target)
	var oversized, splits []*mrpb.Split
	var bins []*bin
	open := map[storage.Replica]*bin{}
	for _, p := range cutEvenly(files, target) {
		if p.file.Whole && p.work() > target {
			oversized = append(oversized, newSplit(p))
			continue
		}
		homes := p.homes()
		i := slices.IndexFunc(homes, func(home storage.Replica) bool { return open[home].fits(p, target) })
		if i < 0 {
			i = 0
			open[homes[0]] = new(bin)
			bins = append(bins, open[homes[0]])
		}
		open[homes[i]].add(p, p.work())
	}
	for _, b := range bins {
		splits = append(splits, newSplit(b.pieces...))
	}
	return append(largestFirst(oversized), splits...)
}

func cutEvenly(files []File, target int64) (pieces []piece) {
	for i := range files {
		for _, rest := range files[i].byBlock() {
			parts := min(rest.length, (rest.work()+target-1)/target)
			if files[i].Whole {
				parts = min(parts, 1)
			}
			for ; parts > 0; parts-- {
				pieces = append(pieces, rest.take(rest.length/parts))
			}
		}
	}
	return pieces
}

// work estimates the bytes that reading the piece yields.
func (p piece) work() int64 {
	if codec.ForPath(p.file.Path.Name()) != nil {
		return p.length * expansion
	}
	return p.length
}

// homes returns the piece's replicas, or one blank one that stands for anywhere.
func (p piece) homes() []storage.Replica {
	if replicas := p.replicas(); len(replicas) > 0 {
		return replicas
	}
	return make([]storage.Replica, 1)
}

// A bin gathers the pieces of one split.
type bin struct {
	pieces []piece
	size   int64
}

func (b *bin) add(p piece, size int64) { b.pieces, b.size = append(b.pieces, p), b.size+size }

func (b *bin) fits(p piece, target int64) bool {
	return b != nil && b.size+p.work() <= target && len(b.pieces) < maxChunks
}

func largestFirst(splits []*mrpb.Split) []*mrpb.Split {
	slices.SortStableFunc(splits, func(a, b *mrpb.Split) int { return cmp.Compare(Bytes(b), Bytes(a)) })
	return splits
}
