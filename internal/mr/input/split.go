package input

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
)

// A File is an input file and, if its store knows, where its blocks are.
type File struct {
	storage.Info
	Blocks []storage.Block
	// Whole says that one map must read all of it.
	Whole bool
}

// Locate prepares files for splitting. Compressed ones, but for bzip2, are
// marked Whole.
func Locate(ctx context.Context, locator storage.Locator, infos []storage.Info) ([]File, error) {
	const parallelLookups = 16
	files := make([]File, len(infos))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for i, info := range infos {
		c := codec.ForPath(info.Path.Name())
		files[i] = File{Info: info, Whole: c != nil && c != codec.Bzip2}
		group.Go(func() (err error) {
			files[i].Blocks, err = locator.Blocks(ctx, info.Path)
			return err
		})
	}
	return files, group.Wait()
}

// A piece is a range of a file on its way into a split.
type piece struct {
	file           *File
	offset, length int64
}

func (f *File) all() piece { return piece{f, 0, f.Size} }

// byBlock cuts f at its blocks' edges. The pieces cover the size that was
// listed, even if the file has changed before its blocks were looked up.
func (f *File) byBlock() (pieces []piece) {
	rest := f.all()
	for _, block := range f.Blocks {
		if n := block.Offset - rest.offset; !f.Whole && n > 0 && n < rest.length {
			pieces = append(pieces, rest.take(n))
		}
	}
	return append(pieces, rest)
}

// take removes and returns the first n bytes.
func (p *piece) take(n int64) piece {
	head := piece{p.file, p.offset, n}
	p.offset, p.length = p.offset+n, p.length-n
	return head
}

// replicas returns the copies of the block that holds the piece's middle.
func (p piece) replicas() []storage.Replica {
	blocks, middle := p.file.Blocks, p.offset+p.length/2
	i, _ := slices.BinarySearchFunc(blocks, middle, func(b storage.Block, offset int64) int {
		return cmp.Compare(b.Offset+b.Length-1, offset)
	})
	if i == len(blocks) {
		return nil
	}
	return blocks[i].Replicas
}

// newSplit prefers the hosts that hold all of its pieces.
func newSplit(pieces ...piece) *mrpb.Split {
	split := new(mrpb.Split)
	shared := slices.Clone(pieces[0].replicas())
	for _, p := range pieces {
		split.Chunks = append(split.Chunks, &mrpb.Chunk{
			Path: p.file.Path.String(), Offset: p.offset, Length: p.length,
			FileSize: p.file.Size, FileVersion: p.file.Version,
		})
		shared = slices.DeleteFunc(shared, func(r storage.Replica) bool { return !slices.Contains(p.replicas(), r) })
	}
	for _, replica := range shared {
		split.Hosts = appendNew(appendNew(split.Hosts, replica.Host), replica.Address)
		split.Racks = appendNew(split.Racks, replica.Rack)
	}
	return split
}

func appendNew(names []string, name string) []string {
	if name == "" || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// Bytes returns the stored size of a split.
func Bytes(split *mrpb.Split) (n int64) {
	for _, chunk := range split.GetChunks() {
		n += chunk.GetLength()
	}
	return n
}
