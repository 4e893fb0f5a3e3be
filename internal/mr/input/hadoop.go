package input

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
)

// MaxSplits bounds the plans whose size the user's settings decide.
const MaxSplits = 1_000_000

// maxCombinedChunks bounds a split of tiny files, which travels as one message.
const maxCombinedChunks = 10 * maxChunks

// ErrTooManySplits marks a plan that would pass MaxSplits.
var ErrTooManySplits = errors.New("the input would need more than a million maps")

// Hadoop plans the splits of Hadoop's old API, in its order: each file is cut
// alone, into pieces of a maps-th of the input, but at most a block and at
// least minSize. An empty file gets a split.
func Hadoop(files []File, maps int, minSize int64) ([]*mrpb.Split, error) {
	const slop = 1.1 // how much larger than the rest a file's last split may be
	var total int64
	for _, f := range files {
		total += f.Size
	}
	var splits []*mrpb.Split
	for i := range files {
		size := max(1, minSize, min(total/int64(max(1, maps)), files[i].BlockSize))
		rest := files[i].all()
		if !files[i].Whole && int64(len(splits))+rest.length/size > MaxSplits {
			return nil, fmt.Errorf("%w: raise the split size", ErrTooManySplits)
		}
		for !files[i].Whole && float64(rest.length)/float64(size) > slop {
			splits = append(splits, newSplit(rest.take(size)))
		}
		splits = append(splits, newSplit(rest))
	}
	return largestFirst(splits), nil
}

// Combine plans splits as Hadoop's CombineFileInputFormat does: a split takes
// pieces of one host until it reaches maxSize, and what the hosts leave over is
// combined in the same way. A maxSize of zero is no limit.
func Combine(files []File, maxSize int64) ([]*mrpb.Split, error) {
	pieces, err := cutForCombine(files, maxSize)
	if err != nil {
		return nil, err
	}
	var splits []*mrpb.Split
	fill := func(b *bin, p piece) {
		b.add(p, p.length)
		if maxSize > 0 && b.size >= maxSize || len(b.pieces) == maxCombinedChunks {
			splits, *b = append(splits, newSplit(b.pieces...)), bin{}
		}
	}
	var bins []*bin
	byHost := map[storage.Replica]*bin{}
	for _, p := range pieces {
		home := p.homes()[0]
		if byHost[home] == nil {
			byHost[home] = new(bin)
			bins = append(bins, byHost[home])
		}
		fill(byHost[home], p)
	}
	var leftovers bin
	for _, b := range bins {
		for _, p := range b.pieces {
			fill(&leftovers, p)
		}
	}
	if len(leftovers.pieces) > 0 {
		splits = append(splits, newSplit(leftovers.pieces...))
	}
	return largestFirst(splits), nil
}

func cutForCombine(files []File, maxSize int64) (pieces []piece, err error) {
	for i := range files {
		for _, rest := range files[i].byBlock() {
			for !files[i].Whole && maxSize > 0 && rest.length > maxSize {
				if int64(len(pieces))+rest.length/maxSize > MaxSplits {
					return nil, fmt.Errorf("%w: raise the split size", ErrTooManySplits)
				}
				// Two halves are better than a full piece and a sliver.
				pieces = append(pieces, rest.take(min(maxSize, rest.length/2)))
			}
			pieces = append(pieces, rest)
		}
	}
	return pieces, nil
}

// NLines reads the files and plans a split for every n lines of each, largest
// first as in Hadoop.
func NLines(ctx context.Context, store storage.Store, files []File, n int) ([]*mrpb.Split, error) {
	var splits []*mrpb.Split
	for i := range files {
		pieces, err := cutLines(ctx, store, &files[i], n, MaxSplits-len(splits))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", files[i].Path, err)
		}
		for _, p := range pieces {
			splits = append(splits, newSplit(p))
		}
	}
	return largestFirst(splits), nil
}

func cutLines(ctx context.Context, store storage.Store, f *File, n, limit int) (pieces []piece, err error) {
	r, err := store.Open(ctx, f.Path, 0)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := decodeText(r, f.Path)
	switch {
	case err != nil:
		return nil, err
	case len(text.codecs) > 0:
		return nil, errors.New("a compressed file cannot be split by lines: decompress it first")
	case text.utf16:
		return []piece{f.all()}, nil
	}
	// A range owns the line that starts at its end, so each ends a byte early.
	// A blank first line would make that offset 0, which cannot be an edge.
	lines, rest, pending := format.NewText(text, format.TextOptions{}), f.all(), 0
	for lines.Next() {
		pending++
		if pending >= n && lines.Position() > 1 {
			pieces, pending = append(pieces, rest.take(lines.Position()-1-rest.offset)), 0
		}
		if len(pieces) > limit {
			return nil, fmt.Errorf("%w: raise the lines per map", ErrTooManySplits)
		}
	}
	if pending > 0 {
		pieces = append(pieces, rest.take(rest.length-1))
	}
	return pieces, lines.Err()
}
