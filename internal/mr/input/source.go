package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/csvfile"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/format/table"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
)

// ErrChanged marks a file that is not what, or not where, the plan says.
var ErrChanged = errors.New("the input is not as it was planned")

// IsPermanent reports whether err is a fault of the input that no retry cures.
func IsPermanent(err error) bool {
	return slices.ContainsFunc([]error{
		ErrChanged, ErrNotText, codec.ErrCorrupt, seqfile.ErrCorrupt,
		format.ErrTooLong, format.ErrPartialRecord, csvfile.ErrMalformed, table.ErrInvalid,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

// A Source is the file of one chunk. It reads and seeks the stored bytes of the
// whole file; Text, CSV, Fixed and Sequence give the chunk's records.
type Source struct {
	ctx   context.Context //nolint:containedctx // Read has no other way to get one.
	store storage.Store
	chunk *mrpb.Chunk
	path  storage.Path

	stream io.ReadCloser // nil until the first read at this offset
	offset int64
	read   atomic.Int64
}

// Open checks that the chunk's file is still the one that was planned.
func Open(ctx context.Context, store storage.Store, chunk *mrpb.Chunk) (*Source, error) {
	path, err := storage.Parse(chunk.GetPath())
	if err != nil {
		return nil, err
	}
	s := &Source{ctx: ctx, store: store, chunk: chunk, path: path}
	if err := s.verify(); err != nil {
		return nil, s.named(err)
	}
	return s, nil
}

func (s *Source) verify() error {
	info, err := s.store.Stat(s.ctx, s.path)
	_, local := s.path.Local()
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && local:
		return fmt.Errorf("%w: this node cannot see the file; unless it was deleted, the nodes do not share this "+
			"path, so put the input on HDFS, S3 or a shared disk", ErrChanged)
	case missing:
		return fmt.Errorf("%w: the file has been deleted", ErrChanged)
	case err != nil:
		return err
	case info.Size != s.chunk.GetFileSize():
		return fmt.Errorf("%w: the file had %d bytes and now has %d", ErrChanged, s.chunk.GetFileSize(), info.Size)
	case info.Version != s.chunk.GetFileVersion():
		return fmt.Errorf("%w: the file has been modified, or this node has its own copy", ErrChanged)
	}
	return nil
}

// Path returns the file's path.
func (s *Source) Path() storage.Path { return s.path }

// BytesRead returns the stored bytes read so far, up to the chunk's length. Any
// goroutine may call it.
func (s *Source) BytesRead() int64 { return min(s.read.Load(), s.chunk.GetLength()) }

// Read implements [io.Reader].
func (s *Source) Read(p []byte) (n int, err error) {
	left := s.chunk.GetFileSize() - s.offset
	if left <= 0 {
		return 0, io.EOF
	}
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	if s.stream == nil {
		stream, err := s.store.Open(s.ctx, s.path, s.offset)
		if err != nil {
			return 0, err
		}
		s.stream = stream
	}
	n, err = s.stream.Read(p[:min(int64(len(p)), left)])
	s.offset += int64(n)
	s.read.Add(int64(n))
	if errors.Is(err, io.EOF) && int64(n) < left {
		err = s.endsAt(s.offset)
	}
	return n, err
}

// ReadAt implements [io.ReaderAt]. Each call is a request to the store.
func (s *Source) ReadAt(p []byte, offset int64) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	wanted := int(max(0, min(int64(len(p)), s.chunk.GetFileSize()-offset)))
	n, err := storage.ReadAt(s.ctx, s.store, s.path, p[:wanted], offset)
	s.read.Add(int64(n))
	if errors.Is(err, io.EOF) && n < wanted {
		err = s.endsAt(offset + int64(n))
	} else if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (s *Source) endsAt(offset int64) error {
	return fmt.Errorf("%w: the file ends at byte %d of %d", ErrChanged, offset, s.chunk.GetFileSize())
}

// Seek implements [io.Seeker].
func (s *Source) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += s.offset
	case io.SeekEnd:
		offset += s.chunk.GetFileSize()
	}
	if offset < 0 {
		return s.offset, fs.ErrInvalid
	}
	if offset != s.offset {
		s.closeStream()
		s.offset = offset
	}
	return offset, nil
}

func (s *Source) closeStream() {
	if s.stream != nil {
		_ = s.stream.Close() // nothing is lost by a reader that fails to close
		s.stream = nil
	}
}

// Finish releases the file. It takes the error, if any, with which reading
// ended, and returns it with the file's name. What was read counts only if
// Finish returns nil, since it also checks that the file did not change
// meanwhile.
func (s *Source) Finish(readErr error) error {
	s.closeStream()
	if err := s.verify(); readErr == nil || errors.Is(err, ErrChanged) {
		return s.named(err)
	}
	return s.named(readErr)
}

func (s *Source) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.path, err)
}
