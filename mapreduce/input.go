package mapreduce

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// An Input turns a job's files into records. Small files share a map, and a
// file whose suffix is that of a [Compression] is decompressed.
type Input[R any] struct {
	// Read yields each record of a chunk with its offset in the file, until
	// yield returns false. It may build on the Read of another Input.
	Read func(chunk *Chunk, yield func(record R, offset int64) bool) error
	// Splittable lets a file be cut into chunks at any bytes. Read must then
	// find each record in exactly one of them. Otherwise a chunk is a whole file.
	Splittable bool

	rules
}

// rules are what a built-in Input says beyond its exported fields.
type rules struct {
	linesPerMap int
	// A generated input has so many rows, and no files.
	generated bool
	rows      int64
	invalid   error
}

// A layout is all that planning needs to know of an Input.
type layout struct {
	rules
	splittable bool
}

func (in Input[R]) isZero() bool { return in.Read == nil && !in.Splittable }

func (in Input[R]) layout() layout {
	if in.Read == nil {
		in.invalid = errors.New("its Input has no Read")
	}
	return layout{in.rules, in.Splittable}
}

// errEnough ends the reading of a split before its last record.
var errEnough = task.Own(errors.New("no more records are wanted"))

var errNoFiles = errors.New("its Input reads no files")

func (in Input[R]) records(t *Task) iter.Seq[R] {
	started := false
	return func(yield func(R) bool) {
		if started {
			panic("a task's records can be ranged over only once")
		}
		started = true
		if err := in.readSplit(t, yield); err != nil && !errors.Is(err, errEnough) {
			t.attempt.Fail(err)
		}
	}
}

func (in Input[R]) readSplit(t *Task, yield func(R) bool) error {
	a := t.attempt
	read := func(planned *mrpb.Chunk, source *input.Source) error {
		chunk := newChunk(a, planned, source)
		chunk.reject = t.reject
		t.path, t.offset, t.chunk = chunk.Path, chunk.Start, chunk
		wanted := true
		visit := func(record R, offset int64) bool {
			wanted = wanted && !a.Stopped()
			if wanted {
				t.offset = offset
				chunk.records++
				a.Progress()
				wanted = yield(record)
			}
			return wanted
		}
		if t.sampling {
			visit = firstFew(visit)
		}
		err := in.Read(chunk, visit)
		t.chunk = nil
		a.Count(task.EngineGroup, task.MapInputRecords, chunk.records)
		switch {
		case err == nil && (!wanted || a.Stopped()):
			return errEnough
		case t.sampling && errors.Is(err, format.ErrTooLong):
			return nil
		default:
			return err
		}
	}
	if !in.generated {
		return a.ReadSplit(read)
	}
	for _, rows := range a.Split.GetChunks() {
		if err := read(rows, nil); err != nil {
			return err
		}
	}
	return nil
}

// A Chunk is the part of one file that an [Input] is to read. Reading begins at
// Start and may go on past End, to finish a record.
type Chunk struct {
	Path string
	// Start and End are offsets in the file. A compressed file has the greatest
	// End there is: its first chunk reads all of it, and any other nothing.
	Start, End int64

	attempt *task.Attempt
	source  *input.Source
	stream  io.Reader // nil until the first Read or Seek
	records int64
	reject  func(task.BadRecord)
	// An input of rows keeps the current one's text, and its file's header, for [Task.Reject].
	row    []byte
	header string
}

func newChunk(a *task.Attempt, planned *mrpb.Chunk, source *input.Source) *Chunk {
	c := &Chunk{
		Path: planned.GetPath(), Start: planned.GetOffset(), End: planned.GetOffset() + planned.GetLength(), attempt: a, source: source,
	}
	if source != nil && source.Compressed() {
		c.End = math.MaxInt64
	}
	return c
}

// Reject is [Task.Reject] for a record that cannot be read, at that offset.
func (c *Chunk) Reject(record []byte, offset int64, cause error) {
	c.reject(task.BadRecord{File: c.Path, Offset: offset, Cause: fmt.Sprint(cause), Record: string(record), Header: c.header})
}

func (c *Chunk) begin() error {
	if c.stream != nil {
		return nil
	}
	c.stream = c.source.Decompressed()
	_, err := c.source.Seek(c.Start, io.SeekStart)
	return err
}

// Read implements [io.Reader]. It is not buffered.
func (c *Chunk) Read(p []byte) (int, error) {
	if err := c.begin(); err != nil {
		return 0, err
	}
	c.attempt.Progress()
	return c.stream.Read(p)
}

var errCompressed = errors.New("cannot seek in a compressed file")

// ReadAt implements [io.ReaderAt] for the whole file, unless that is compressed.
// Each call is a request to the store, so ask for large pieces.
func (c *Chunk) ReadAt(p []byte, offset int64) (int, error) {
	if c.source.Compressed() {
		return 0, errCompressed
	}
	c.attempt.Progress()
	return c.source.ReadAt(p, offset)
}

// Seek implements [io.Seeker] for the whole file, unless that is compressed.
func (c *Chunk) Seek(offset int64, whence int) (int64, error) {
	if c.source.Compressed() {
		return 0, errCompressed
	}
	if err := c.begin(); err != nil {
		return 0, err
	}
	return c.source.Seek(offset, whence)
}
