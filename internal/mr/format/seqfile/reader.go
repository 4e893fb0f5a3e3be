package seqfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/heddle/heddle/internal/hadoop/vint"
	"github.com/heddle/heddle/internal/mr/format/codec"
)

const bufferSize = 64 << 10

// A Reader reads records, in the manner of [bufio.Scanner].
type Reader struct {
	in     cursor
	header Header
	marker string
	end    int64

	offset     int64
	key, value []byte

	packed       bytes.Reader
	decompressor *codec.Reader
	plainValue   bytes.Buffer
	keys, values column
	inBlock      int // records of this block not yet returned
}

// A column holds a block's keys or values, and their lengths as vints.
type column struct{ lengths, data bytes.Buffer }

// NewReader reads all of r.
func NewReader(r io.Reader) (*Reader, error) {
	s := &Reader{in: cursor{r: bufio.NewReaderSize(r, bufferSize)}, end: math.MaxInt64}
	var err error
	if s.header, s.marker, err = readHeader(&s.in); err != nil {
		return nil, err
	}
	if s.header.Compression != None {
		s.decompressor = s.header.Codec.NewReader(&s.packed)
	}
	return s, nil
}

// NewRangeReader reads the records that follow each marker, or the header's
// end, at or after start and before end. Ranges that tile a file thus yield
// each record once. r must be at offset 0.
func NewRangeReader(r io.ReadSeeker, start, end int64) (*Reader, error) {
	s, err := NewReader(r)
	if err != nil {
		return nil, err
	}
	s.end = end
	if start > s.in.offset {
		if _, err := r.Seek(start, io.SeekStart); err != nil {
			return nil, err
		}
		s.in.r.Reset(r)
		s.in.offset = start
		s.in.skipTo(s.marker, end)
	}
	if s.in.offset >= end {
		s.in.r.Reset(bytes.NewReader(nil))
	}
	return s, s.in.err
}

// Header returns the file's header.
func (s *Reader) Header() Header { return s.header }

// Key returns the current serialized key, which lasts until the next call of Next.
func (s *Reader) Key() []byte { return s.key }

// Value returns the current serialized value, which lasts as long as the key.
func (s *Reader) Value() []byte { return s.value }

// Offset returns where the current record, or its block, starts.
func (s *Reader) Offset() int64 { return s.offset }

// Err returns the failure that ended the reading, if any.
func (s *Reader) Err() error {
	if s.in.err == nil {
		return nil
	}
	return fmt.Errorf("at offset %d: %w", s.offset, s.in.err)
}

// Next advances to the next record, and reports whether there is one.
func (s *Reader) Next() bool {
	for s.inBlock == 0 {
		s.offset = s.in.offset
		next := s.in.peek(len(syncEscape))
		switch marked := string(next) == syncEscape; {
		case len(next) == 0, marked && s.offset >= s.end:
			return false
		case marked || s.header.Compression == Block:
			s.require(string(s.in.take(len(s.marker))) == s.marker, "the sync marker is wrong")
			if s.header.Compression == Block && len(s.in.peek(1)) > 0 {
				s.readBlock()
			}
		default:
			s.readRecord()
			return s.in.err == nil
		}
	}
	s.inBlock--
	s.key, s.value = s.cut(&s.keys), s.cut(&s.values)
	return s.in.err == nil
}

func (s *Reader) require(ok bool, problem string) {
	if !ok && s.in.err == nil {
		s.in.err = fmt.Errorf("%w: %s", ErrCorrupt, problem)
	}
}

func (s *Reader) readRecord() {
	length, keyLength := s.in.int32(), s.in.int32()
	s.require(0 <= keyLength && keyLength <= length, "a key is longer than its record")
	record := s.in.take(length)
	if s.in.err != nil {
		return
	}
	s.key, s.value = record[:keyLength], record[keyLength:]
	if s.header.Compression == Record {
		s.decompress(&s.plainValue, s.value)
		s.value = s.plainValue.Bytes()
	}
}

func (s *Reader) readBlock() {
	s.require(s.keys.data.Len()+s.values.data.Len() == 0, "a block holds more than its records")
	records := s.in.vint()
	s.require(records >= 0, "a block has a negative record count")
	for _, part := range []*bytes.Buffer{&s.keys.lengths, &s.keys.data, &s.values.lengths, &s.values.data} {
		s.decompress(part, s.in.sized())
	}
	if s.in.err == nil {
		s.inBlock = records
	}
}

func (s *Reader) decompress(into *bytes.Buffer, packed []byte) {
	if s.in.err != nil {
		return
	}
	s.packed.Reset(packed)
	s.decompressor.Reset(&s.packed)
	into.Reset()
	switch n, err := io.CopyN(into, s.decompressor, maxLength+1); {
	case n > maxLength:
		s.in.err = fmt.Errorf("a record or block expands past the limit of %d bytes", maxLength)
	case !errors.Is(err, io.EOF):
		s.in.err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
}

func (s *Reader) cut(c *column) []byte {
	length, n := vint.Decode(c.lengths.Bytes())
	s.require(n > 0 && length >= 0 && length <= int64(c.data.Len()), "a block is shorter than its records")
	if s.in.err != nil {
		return nil
	}
	c.lengths.Next(n)
	return c.data.Next(int(length))
}
