package runs

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
)

// A Reader is an Iterator over one segment. It yields no record of a block
// before it has checked the block.
type Reader struct {
	// OnBlock, if set, is told the stored size of every block that is read.
	OnBlock func(size int)
	// Blame, if set, rewrites a failure to read the data, to say whose it is.
	Blame func(error) error
	// Verified says that the data is in memory, where a [Verifier] has checked it.
	Verified bool

	ctx     context.Context
	segment Segment
	file    io.ReaderAt

	block  []byte // the current block's records
	pos    int    // in block
	window []byte // bytes read but not yet checked
	unread int64  // bytes of the segment beyond window

	buffer   []byte // backs window when reading a file
	inflated []byte // backs block when it was compressed
	checksum uint32
	records  int64
	err      error
}

// NewReader reads a segment from a file. It borrows buffer, which should have
// segment.ReadBuffer bytes or more; a shorter one is replaced.
func NewReader(ctx context.Context, file io.ReaderAt, segment Segment, buffer []byte) *Reader {
	if len(buffer) < segment.ReadBuffer() {
		buffer = make([]byte, segment.ReadBuffer())
	}
	r := NewMemoryReader(ctx, nil, segment, buffer)
	r.file, r.unread, r.buffer = file, segment.Size, buffer[segment.InflateBuffer():]
	return r
}

// NewMemoryReader reads a segment whose stored bytes are data. It borrows
// buffer, which should have segment.InflateBuffer bytes; a shorter one is
// replaced.
func NewMemoryReader(ctx context.Context, data []byte, segment Segment, buffer []byte) *Reader {
	n := segment.InflateBuffer()
	if len(buffer) < n {
		buffer = make([]byte, n)
	}
	return &Reader{ctx: ctx, segment: segment, window: data, inflated: buffer[:n:n], checksum: uint32(segment.Partition)}
}

// Next implements Iterator.
func (r *Reader) Next() (key, value []byte, ok bool) {
	if r.pos == len(r.block) && !r.nextBlock() {
		return nil, nil, false
	}
	key, value, size := ParseRecord(r.block[r.pos:])
	if size == 0 {
		r.fail(corruptf("a record of partition %d overruns its block", r.segment.Partition))
		return nil, nil, false
	}
	r.Skip(size)
	return key, value, true
}

// Buffered returns the encoded records that are left of the current block. While there
// are any, Next leaves the block as it is.
func (r *Reader) Buffered() []byte { return r.block[r.pos:] }

// Skip passes over the first of the Buffered records, whose encoding has that size.
func (r *Reader) Skip(size int) {
	r.pos += size
	r.records++
}

// Err implements Iterator.
func (r *Reader) Err() error { return r.err }

func (r *Reader) fail(err error) {
	if err != nil && r.Blame != nil {
		err = r.Blame(err)
	}
	r.block, r.pos, r.err = nil, 0, err
}

func (r *Reader) nextBlock() bool {
	if r.err != nil {
		return false
	}
	if len(r.window) == 0 && r.unread == 0 {
		if r.checksum != r.segment.checksum || r.records != r.segment.Records {
			r.fail(errMismatch(r.segment))
		}
		return false
	}
	r.err = context.Cause(r.ctx)
	if r.err != nil {
		return false
	}
	block, err := r.readBlock()
	if err != nil {
		r.fail(err)
		return false
	}
	r.block, r.pos = block, 0
	return true
}

func (r *Reader) readBlock() ([]byte, error) {
	if err := r.fill(blockHeaderSize); err != nil {
		return nil, err
	}
	h, err := parseHeader(r.window, r.segment)
	if err != nil {
		return nil, err
	}
	size := blockHeaderSize + h.stored
	if err := r.fill(size); err != nil {
		return nil, err
	}
	if !r.Verified && checksum(r.checksum, r.window[4:size]) != h.checksum {
		return nil, errBlockChecksum(r.segment)
	}
	r.checksum = h.checksum
	payload := r.window[blockHeaderSize:size]
	r.window = r.window[size:]
	if r.OnBlock != nil {
		r.OnBlock(size)
	}
	if h.stored == h.raw {
		return payload, nil
	}
	return inflate(r.inflated[:h.raw], payload)
}

// fill makes the window at least n bytes long.
func (r *Reader) fill(n int) error {
	if len(r.window) >= n {
		return nil
	}
	if int64(n-len(r.window)) > r.unread {
		return errTruncated(r.segment)
	}
	kept := copy(r.buffer, r.window)
	want := int(min(int64(len(r.buffer)-kept), r.unread))
	got, err := r.file.ReadAt(r.buffer[kept:kept+want], r.segment.Offset+r.segment.Size-r.unread)
	if got < want {
		if errors.Is(err, io.EOF) {
			return errTruncated(r.segment)
		}
		return err
	}
	r.window = r.buffer[:kept+want]
	r.unread -= int64(want)
	return nil
}

func inflate(dst, packed []byte) ([]byte, error) {
	if n, err := s2.DecodedLen(packed); err != nil || n != len(dst) {
		return nil, corruptf("a compressed block misstates its size")
	}
	raw, err := s2.Decode(dst, packed)
	if err != nil {
		return nil, corruptf("a compressed block does not decode: %v", err)
	}
	return raw, nil
}

type blockHeader struct {
	checksum    uint32
	stored, raw int
}

// parseHeader checks a header's sizes against the index, so that damage can
// overrun no buffer before the checksum has been compared.
func parseHeader(data []byte, s Segment) (blockHeader, error) {
	le := binary.LittleEndian
	stored, raw := le.Uint32(data[4:]), le.Uint32(data[8:])
	if stored == 0 || stored > s.largestBlock || raw < stored || raw > stored && raw > uint32(s.inflated) {
		return blockHeader{}, errBlockChecksum(s)
	}
	return blockHeader{checksum: le.Uint32(data), stored: int(stored), raw: int(raw)}, nil
}

func errBlockChecksum(s Segment) error {
	return corruptf("checksum mismatch in a block of partition %d", s.Partition)
}

func errTruncated(s Segment) error {
	return corruptf("partition %d is cut short", s.Partition)
}

func errMismatch(s Segment) error {
	return corruptf("the blocks of partition %d are not those that the index describes", s.Partition)
}
