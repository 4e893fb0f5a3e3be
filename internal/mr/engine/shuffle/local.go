package shuffle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// minInPlace is the least size at which a segment on this node is left in its
// file. A smaller one takes less memory than a buffer to read it with.
const minInPlace = 128 << 10

// readLocal takes in outputs that are on this node.
func (s *Shuffle) readLocal(batch []*fetch) error {
	for _, f := range batch {
		if err := s.fetching.Err(); err != nil {
			return err
		}
		fault, err := s.readFile(f, s.localPath(f.File))
		if err != nil {
			return err
		}
		if fault != nil {
			s.retry(f, fault)
		}
		s.cfg.Progress()
	}
	return nil
}

// localPath finds which of the node's directories holds a file.
func (s *Shuffle) localPath(name string) (path string) {
	for _, dir := range s.cfg.LocalDirs {
		path = filepath.Join(dir, filepath.FromSlash(name))
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

// readFile takes one output in. A fault is the output's, an error the task's.
func (s *Shuffle) readFile(f *fetch, path string) (fault, err error) {
	file, fault := os.Open(path)
	if fault != nil {
		return fault, nil
	}
	defer file.Close()
	f.segment, fault = runs.ReadEntry(file, s.cfg.Partition, f.Digest)
	if fault != nil {
		return fault, nil
	}
	switch {
	case f.segment.Size == 0:
		s.take(f)
	case f.segment.Size >= minInPlace || s.store.tooLarge(f.segment):
		return s.leaveInPlace(f, file), nil
	default:
		return s.copyToMemory(f, file)
	}
	return nil, nil
}

func (s *Shuffle) leaveInPlace(f *fetch, file *os.File) (fault error) {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != f.Size {
		return fmt.Errorf("%w: the file has %d of its %d bytes", runs.ErrCorrupt, info.Size(), f.Size)
	}
	if s.take(f) {
		run := merge.SegmentRun(file.Name(), f.segment)
		run.Blame = func(err error) error { return failureOf(f.Output, err) }
		s.store.addRun(f.Map, run, 0)
	}
	return nil
}

func (s *Shuffle) copyToMemory(f *fetch, file *os.File) (fault, err error) {
	room, err := s.store.reserve(s.fetching, roomFor(f.segment))
	if err != nil {
		return nil, err
	}
	defer s.store.release()
	n, fault := file.ReadAt(room[:f.segment.Size], f.segment.Offset)
	if fault != nil && !errors.Is(fault, io.EOF) {
		return fault, nil
	}
	verifier := runs.NewVerifier(f.segment)
	fault = verifier.Add(room[:n])
	if fault == nil {
		fault = verifier.Finish()
	}
	if fault == nil && s.take(f) {
		s.store.addResident(f.Map, f.segment, room)
	}
	return fault, nil
}
