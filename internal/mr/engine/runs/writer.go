package runs

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/zeebo/xxh3"
)

// writeSize is how much a Writer gathers for one system call.
const writeSize = 256 << 10

// writeBuffers are reused so that a tiny task allocates next to nothing.
type writeBuffers struct {
	out    [writeSize + blockHeaderSize + blockSize]byte
	packed [blockSize + blockSize/4]byte
}

var writeBufferPool = sync.Pool{New: func() any { return new(writeBuffers) }}

// WriterOptions shape a file.
type WriterOptions struct {
	Partitions  int
	Compression Compression
	// Progress, if set, is called for every block.
	Progress func()
}

// A Summary describes a finished file.
type Summary struct {
	Size int64
	// Digest depends on the records, their order and their partitions, and on
	// nothing else.
	Digest  uint64
	RawSize int64
	Records int64
	// ReadBuffer is the largest Segment.ReadBuffer in the file.
	ReadBuffer int
}

// A Writer writes a file, one partition after another.
type Writer struct {
	ctx        context.Context
	file       *os.File
	progress   func()
	compressor compressor

	buffers *writeBuffers
	// buffers.out holds sealed blocks up to start, then room for the header of
	// the open block, then its records up to end.
	start, end int
	offset     int64 // where buffers.out goes in the file

	segments []Segment // those ended
	segment  Segment   // the open one
	total    int       // partitions in the file
	digest   uint64
	err      error
}

// NewWriter takes over an empty file. Finish or Discard must follow.
func NewWriter(ctx context.Context, file *os.File, opts WriterOptions) *Writer {
	indexSize := EntryOffset(opts.Partitions)
	return &Writer{
		ctx:        ctx,
		file:       file,
		progress:   opts.Progress,
		compressor: compressor{mode: opts.Compression},
		buffers:    writeBufferPool.Get().(*writeBuffers),
		end:        blockHeaderSize,
		offset:     indexSize,
		segments:   make([]Segment, 0, opts.Partitions),
		segment:    Segment{Offset: indexSize},
		total:      opts.Partitions,
		digest:     uint64(opts.Partitions),
	}
}

// Add appends a record to the open partition, which at first is partition 0.
func (w *Writer) Add(key, value []byte) error {
	size := len(key) + len(value) + MaxRecordOverhead
	if w.end+size > w.start+blockHeaderSize+blockSize {
		w.sealBlock()
		if size > blockSize {
			w.addLarge(key, value)
			return w.err
		}
	}
	w.end += PutRecord(w.buffers.out[w.end:], key, value)
	w.segment.Records++
	return w.err
}

// AddShort is Add for a record that is encoded already, and that [ShortRecord] takes.
func (w *Writer) AddShort(record []byte) error {
	if w.end+len(record)-2+MaxRecordOverhead > w.start+blockHeaderSize+blockSize {
		w.sealBlock()
	}
	// A copy of a fixed size needs no call and no branch on the length.
	const tiny = 16
	if dst := w.buffers.out[w.end:]; len(record) <= tiny && cap(record) >= tiny && len(dst) >= tiny {
		*(*[tiny]byte)(dst) = [tiny]byte(record[:tiny])
	} else {
		copy(dst, record)
	}
	w.end += len(record)
	w.segment.Records++
	return w.err
}

// AddAll appends the rest of records to the open partition.
func (w *Writer) AddAll(records Iterator) error {
	for {
		key, value, ok := records.Next()
		if !ok {
			return records.Err()
		}
		if err := w.Add(key, value); err != nil {
			return err
		}
	}
}

// EndPartition ends the open partition and opens the next.
func (w *Writer) EndPartition() error {
	w.sealBlock()
	w.segments = append(w.segments, w.segment)
	next := len(w.segments)
	w.segment = Segment{Partition: next, Offset: w.segment.Offset + w.segment.Size, checksum: uint32(next)}
	return w.err
}

func (w *Writer) sealBlock() {
	block := w.buffers.out[w.start:w.end]
	raw := block[blockHeaderSize:]
	if len(raw) == 0 {
		return
	}
	w.addToDigest(raw)
	stored := raw
	if packed := w.compressor.shrink(w.buffers.packed[:], raw); packed != nil {
		stored = raw[:copy(raw, packed)]
		w.segment.inflated = max(w.segment.inflated, uint16(len(raw)))
	}
	w.putHeader(block, len(stored), len(raw), stored)
	w.start += blockHeaderSize + len(stored)
	w.end = w.start + blockHeaderSize
	if w.start >= writeSize {
		w.flush()
	}
}

// addLarge writes a record as a block of its own, without copying it.
func (w *Writer) addLarge(key, value []byte) {
	if n := len(key) + len(value); n > MaxRecord {
		w.fail(fmt.Errorf("%w: %d bytes, where the limit is %d", ErrRecordTooLarge, n, MaxRecord))
		return
	}
	sizes := w.buffers.out[w.end:]
	sizes = sizes[:putSizes(sizes, key, value)]
	w.addToDigest(sizes, key, value)
	size := len(sizes) + len(key) + len(value)
	w.putHeader(w.buffers.out[w.start:], size, size, sizes, key, value)
	w.segment.Records++
	w.start = w.end + len(sizes)
	w.flush()
	w.write(key)
	w.write(value)
}

func (w *Writer) addToDigest(parts ...[]byte) {
	for _, part := range parts {
		var link [24]byte
		binary.LittleEndian.PutUint64(link[0:], w.digest)
		binary.LittleEndian.PutUint64(link[8:], uint64(w.segment.Partition))
		binary.LittleEndian.PutUint64(link[16:], xxh3.Hash(part))
		w.digest = xxh3.Hash(link[:])
	}
}

// putHeader fills in a block's header and accounts for the block.
func (w *Writer) putHeader(header []byte, stored, raw int, payload ...[]byte) {
	s := &w.segment
	binary.LittleEndian.PutUint32(header[4:], uint32(stored))
	binary.LittleEndian.PutUint32(header[8:], uint32(raw))
	s.checksum = checksum(s.checksum, header[4:blockHeaderSize])
	for _, part := range payload {
		s.checksum = checksum(s.checksum, part)
	}
	binary.LittleEndian.PutUint32(header, s.checksum)
	s.Size += int64(blockHeaderSize + stored)
	s.RawSize += int64(raw)
	s.largestBlock = max(s.largestBlock, uint32(stored))

	w.fail(context.Cause(w.ctx))
	if w.progress != nil {
		w.progress()
	}
}

func (w *Writer) flush() {
	w.write(w.buffers.out[:w.start])
	w.start, w.end = 0, blockHeaderSize
}

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(data, w.offset)
		w.offset += int64(len(data))
	}
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// Finish ends the remaining partitions, writes the index and closes the file,
// or removes it on failure. It does not sync: what a crash loses is detected
// and computed again.
func (w *Writer) Finish() (Summary, error) {
	for len(w.segments) < w.total {
		w.fail(w.EndPartition())
	}
	if len(w.segments) > w.total || w.segment.Records > 0 {
		w.fail(fmt.Errorf("write %s: more than its %d partitions", w.file.Name(), w.total))
	}
	w.flush()
	sum := Summary{Size: w.offset, Digest: w.digest}
	index := w.buffers.out[:0]
	for _, s := range w.segments {
		index = s.appendEntry(index, w.digest)
		sum.RawSize += s.RawSize
		sum.Records += s.Records
		sum.ReadBuffer = max(sum.ReadBuffer, s.ReadBuffer())
	}
	w.offset = 0
	w.write(index)
	w.fail(w.release())
	if w.err != nil {
		return Summary{}, errors.Join(w.err, os.Remove(w.file.Name()))
	}
	return sum, nil
}

// Discard removes the file, unless Finish has been called.
func (w *Writer) Discard() {
	if w.buffers != nil {
		// The caller is already reporting the failure that led here.
		_ = w.release()
		_ = os.Remove(w.file.Name())
	}
}

func (w *Writer) release() error {
	writeBufferPool.Put(w.buffers)
	w.buffers = nil
	return w.file.Close()
}
