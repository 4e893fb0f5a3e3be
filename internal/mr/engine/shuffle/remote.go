package shuffle

import (
	"errors"
	"fmt"
	"os"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// readRemote fetches outputs of another node. On failure it returns those that
// it has neither taken in nor scheduled for a retry.
func (s *Shuffle) readRemote(id hostID, batch []*fetch) ([]*fetch, error) {
	var located []*fetch
	var index request
	for _, f := range batch {
		index.add(Range{f.File, runs.EntryOffset(s.cfg.Partition), runs.EntrySize}, &entrySink{s: s, f: f, located: &located})
	}
	if err := s.send(id, &index); err != nil {
		return append(located, batch[index.current:]...), err
	}
	for len(located) > 0 {
		fetch := s.fetchSmall
		if s.store.tooLarge(located[0].segment) {
			fetch = s.fetchLarge
		}
		settled, err := fetch(id, located)
		located = located[settled:]
		if err != nil {
			return located, err
		}
	}
	return nil, nil
}

// An entrySink takes an index entry, and lists its output if that has records.
type entrySink struct {
	s       *Shuffle
	f       *fetch
	located *[]*fetch
	entry   []byte
}

func (e *entrySink) write(data []byte) error {
	e.entry = append(e.entry, data...)
	return nil
}

func (e *entrySink) end(missing bool) error {
	fault := errMissing
	if !missing {
		e.f.segment, fault = runs.ParseEntry(e.entry, e.s.cfg.Partition, e.f.Digest)
	}
	switch {
	case fault != nil:
		e.s.retry(e.f, fault)
	case e.f.segment.Size == 0:
		e.s.take(e.f)
	default:
		*e.located = append(*e.located, e.f)
	}
	return nil
}

// A segmentSink checks a segment on its way to memory or disk.
type segmentSink struct {
	s        *Shuffle
	f        *fetch
	verifier *runs.Verifier
	fault    error
	put      func(data []byte) error
	keep     func() // called if the segment is whole and still wanted
}

func (s *Shuffle) askForSegment(r *request, f *fetch, put func([]byte) error, keep func()) {
	r.add(Range{f.File, f.segment.Offset, f.segment.Size},
		&segmentSink{s: s, f: f, verifier: runs.NewVerifier(f.segment), put: put, keep: keep})
}

func (k *segmentSink) write(data []byte) error {
	if k.fault == nil {
		k.fault = k.verifier.Add(data)
	}
	if k.fault != nil {
		return nil //nolint:nilerr // The fault is the output's, and end reports it.
	}
	return k.put(data)
}

func (k *segmentSink) end(missing bool) error {
	if missing {
		k.fault = errMissing
	} else if k.fault == nil {
		k.fault = k.verifier.Finish()
	}
	if k.fault != nil {
		k.s.retry(k.f, k.fault)
	} else if k.s.take(k.f) {
		k.keep()
	}
	return nil
}

// fetchSmall fetches as many of the first segments as one reservation holds,
// and returns how many it settled.
func (s *Shuffle) fetchSmall(id hostID, list []*fetch) (int, error) {
	n, size := 0, 0
	for ; n < len(list) && !s.store.tooLarge(list[n].segment) && size+roomFor(list[n].segment) <= s.store.maxReservation; n++ {
		size += roomFor(list[n].segment)
	}
	reserved, err := s.store.reserve(s.fetching, size)
	if err != nil {
		return 0, err
	}
	defer s.store.release()
	return s.fetchToMemory(id, list[:n], reserved)
}

// fetchLarge fetches the first segment, and returns 1 if it settled it. Nothing is spilled to make room for it.
func (s *Shuffle) fetchLarge(id hostID, list []*fetch) (int, error) {
	reserved := s.store.reserveFree(roomFor(list[0].segment))
	if reserved == nil {
		return s.fetchToDisk(id, list[0])
	}
	defer s.store.release()
	return s.fetchToMemory(id, list[:1], reserved)
}

func (s *Shuffle) fetchToMemory(id hostID, list []*fetch, reserved []byte) (int, error) {
	var r request
	for _, f := range list {
		room := reserved[:roomFor(f.segment)]
		reserved = reserved[len(room):]
		rest := room
		s.askForSegment(&r, f,
			func(data []byte) error { rest = rest[copy(rest, data):]; return nil },
			func() { s.store.addResident(f.Map, f.segment, room) })
	}
	err := s.send(id, &r)
	return r.current, err
}

// fetchToDisk copies a segment to a scratch file, and returns 1 if it settled it.
func (s *Shuffle) fetchToDisk(id hostID, f *fetch) (int, error) {
	file, err := os.CreateTemp(s.cfg.Dir, "fetched-")
	if err != nil {
		return 0, fmt.Errorf("store the output of map %d: %w", f.Map, err)
	}
	kept := false
	var r request
	s.askForSegment(&r, f,
		func(data []byte) error {
			if _, err := file.Write(data); err != nil {
				return fmt.Errorf("store the output of map %d: %w", f.Map, err)
			}
			return nil
		},
		func() { kept = true })
	err = s.send(id, &r)
	if closeErr := file.Close(); closeErr != nil {
		// The output counts as taken, so Wait may have stopped heeding fetchers' errors.
		kept, err = false, fmt.Errorf("store the output of map %d: %w", f.Map, closeErr)
		s.cancel(err)
	}
	if !kept {
		return r.current, errors.Join(err, os.Remove(file.Name()))
	}
	segment := f.segment
	segment.Offset = 0
	run := merge.SegmentRun(file.Name(), segment)
	run.Scratch = true
	s.store.addRun(f.Map, run, segment.Records)
	return r.current, err
}
