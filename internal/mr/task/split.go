package task

import (
	"errors"
	"fmt"
	"sync"

	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A splitReader knows how far an attempt is through its split.
type splitReader struct {
	mu     sync.Mutex
	done   int64         // the length of the finished chunks
	source *input.Source // being read, or the one at which reading failed
	offset func() int64
}

// ReadSplit opens the chunks of the attempt's split in turn and has read take
// the records from each. An error gets the file's name, unless [Own] marks it.
func (a *Attempt) ReadSplit(read func(*mrpb.Chunk, *input.Source) error) error {
	for _, chunk := range a.Split.GetChunks() {
		if err := a.readChunk(chunk, read); err != nil {
			return err
		}
	}
	return nil
}

func (a *Attempt) readChunk(chunk *mrpb.Chunk, read func(*mrpb.Chunk, *input.Source) error) (err error) {
	source, err := input.Open(a.ctx, a.Host.Stores, chunk)
	if err != nil {
		return err
	}
	a.split.enter(source)
	// A panic skips the rest of this function, and must not leak the file.
	finish := sync.OnceValue(func() error { return source.Finish(err) })
	defer finish() //nolint:errcheck // It has been checked, or a panic is the greater news.
	err = read(chunk, source)
	a.Count(EngineGroup, InputBytes, source.BytesRead())
	if named := finish(); named != nil {
		if _, own := errors.AsType[*ownError](err); own && !errors.Is(named, input.ErrChanged) {
			return err
		}
		return named
	}
	a.split.leave(chunk.GetLength())
	return nil
}

// SetOffset gives the way to learn where in its file the current record starts.
// It is called after Run has failed, to say where.
func (a *Attempt) SetOffset(offset func() int64) { a.split.offset = offset }

// AddProgress says that so much more of a split that is not made of files is done.
func (a *Attempt) AddProgress(length int64) { a.split.leave(length) }

func (s *splitReader) enter(source *input.Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.source = source
}

func (s *splitReader) leave(length int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done, s.source = s.done+length, nil
}

func (s *splitReader) fraction(split *mrpb.Split) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := s.done
	if s.source != nil {
		done += s.source.BytesRead()
	}
	return float64(done) / float64(max(1, input.Bytes(split)))
}

// position says where reading stopped. A command may fail after all its input
// has been read, and then a split's only file is still worth naming.
func (s *splitReader) position(split *mrpb.Split) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.source != nil && s.offset != nil:
		return fmt.Sprintf("%s, offset %d", s.source.Path(), s.offset())
	case s.source != nil:
		return s.source.Path().String()
	case len(split.GetChunks()) == 1:
		return split.GetChunks()[0].GetPath()
	default:
		return ""
	}
}
