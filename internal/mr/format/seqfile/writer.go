package seqfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/heddle/heddle/internal/hadoop/vint"
	"github.com/heddle/heddle/internal/mr/format/codec"
)

// Hadoop's own intervals.
const (
	syncInterval = 100 << 10
	blockSize    = 1_000_000
)

// A Writer writes records. Close must be called to finish the file.
type Writer struct {
	w           *bufio.Writer // its first error sticks, so only last writes are checked
	compression Compression
	marker      []byte
	unmarked    int // bytes since the last marker
	interval    int

	compressor   codec.Writer
	packed       bytes.Buffer
	keys, values column
	inBlock      int
}

// NewWriter starts a file in w.
//
// The sync value is derived from name, which should tell this file from all
// others, as its final path does. Data that embeds another SequenceFile then
// holds no false marker, and a rerun task still writes the same bytes.
func NewWriter(w io.Writer, h Header, name string) (*Writer, error) {
	sync := xxh3.HashString128(name).Bytes()
	s := &Writer{
		w:           bufio.NewWriterSize(w, bufferSize),
		compression: h.Compression,
		marker:      append([]byte(syncEscape), sync[:]...),
		interval:    syncInterval,
	}
	if h.Compression == Block {
		s.interval = blockSize
	}
	if h.Compression != None {
		var err error
		if s.compressor, err = h.Codec.NewWriter(&s.packed); err != nil {
			return nil, err
		}
	}
	_, err := s.w.Write(append(h.append(nil), sync[:]...))
	return s, err
}

// Append adds a record whose key and value are already serialized.
func (s *Writer) Append(key, value []byte) (err error) {
	if length := len(key) + len(value); length > maxLength-blockSize {
		return fmt.Errorf("a record of %d bytes is over the SequenceFile limit of %d", length, maxLength-blockSize)
	}
	switch s.compression {
	case Block:
		return s.appendToBlock(key, value)
	case Record:
		if value, err = s.compress(value); err != nil {
			return err
		}
	case None:
	}
	head := s.w.AvailableBuffer()
	if s.unmarked >= s.interval {
		head, s.unmarked = append(head, s.marker...), 0
	}
	head = binary.BigEndian.AppendUint32(head, uint32(len(key)+len(value)))
	head = binary.BigEndian.AppendUint32(head, uint32(len(key)))
	s.unmarked += len(head) + len(key) + len(value)
	_, _ = s.w.Write(head)
	_, _ = s.w.Write(key)
	_, err = s.w.Write(value)
	return err
}

func (s *Writer) appendToBlock(key, value []byte) error {
	s.keys.add(key)
	s.values.add(value)
	s.inBlock++
	// Counting records too bounds a block of empty ones.
	if max(s.keys.data.Len()+s.values.data.Len(), s.inBlock) < s.interval {
		return nil
	}
	return s.writeBlock()
}

func (c *column) add(b []byte) {
	c.lengths.Write(vint.Append(c.lengths.AvailableBuffer(), int64(len(b))))
	c.data.Write(b)
}

func (s *Writer) writeBlock() error {
	if s.inBlock == 0 {
		return nil
	}
	_, _ = s.w.Write(s.marker)
	_, _ = s.w.Write(vint.Append(s.w.AvailableBuffer(), int64(s.inBlock)))
	s.inBlock = 0
	for _, part := range []*bytes.Buffer{&s.keys.lengths, &s.keys.data, &s.values.lengths, &s.values.data} {
		packed, err := s.compress(part.Bytes())
		if err != nil {
			return err
		}
		part.Reset()
		_, _ = s.w.Write(vint.Append(s.w.AvailableBuffer(), int64(len(packed))))
		if _, err := s.w.Write(packed); err != nil {
			return err
		}
	}
	return nil
}

func (s *Writer) compress(plain []byte) ([]byte, error) {
	s.packed.Reset()
	s.compressor.Reset(&s.packed)
	_, err := s.compressor.Write(plain)
	err = cmp.Or(err, s.compressor.Close())
	return s.packed.Bytes(), err
}

// Close writes what is buffered. It leaves the destination open.
func (s *Writer) Close() error {
	if err := s.writeBlock(); err != nil {
		return err
	}
	return s.w.Flush()
}
