package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop frames Snappy and LZ4 in its own way. A file is a run of blocks, each
// an uncompressed length followed by as many chunks as add up to it; a chunk is
// a compressed length and raw compressed bytes. Lengths are big-endian int32s.
const (
	// writtenChunk fits, even when incompressible, in the 256 KiB buffers that
	// Hadoop decodes with.
	writtenChunk = 128 << 10
	// maxChunk bounds what a damaged length can make us allocate.
	maxChunk = 32 << 20
	// lz4MaxRatio is the most that one byte of an LZ4 block can expand to.
	lz4MaxRatio = 255
)

func newSnappyDecoder() (decoder, error) { return &blockDecoder{decode: decodeSnappy}, nil }
func newLZ4Decoder() (decoder, error)    { return &blockDecoder{decode: decodeLZ4}, nil }

func decodeSnappy(dst, src []byte, limit int) ([]byte, error) {
	n, err := s2.DecodedLen(src)
	if err != nil {
		return nil, err
	}
	if n > limit {
		return nil, errors.New("a chunk is longer than its block")
	}
	return s2.Decode(resize(dst, n), src)
}

func decodeLZ4(dst, src []byte, limit int) ([]byte, error) {
	dst = resize(dst, min(limit, len(src)*lz4MaxRatio))
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		return nil, err
	}
	return dst[:n], nil
}

func resize(b []byte, n int) []byte { return slices.Grow(b[:0], n)[:n] }

type blockDecoder struct {
	r      io.Reader
	decode func(dst, src []byte, limit int) ([]byte, error)

	owed          int // bytes of this block still to decode
	packed, plain []byte
	unread        []byte
	length        [4]byte
}

func (d *blockDecoder) Reset(r io.Reader) error {
	d.r, d.owed, d.unread = r, 0, nil
	return nil
}

func (d *blockDecoder) Read(p []byte) (n int, err error) {
	for len(d.unread) == 0 {
		if d.owed == 0 {
			d.owed, err = d.readLength()
		} else {
			err = unexpected(d.readChunk())
		}
		if err != nil {
			return 0, err
		}
	}
	n = copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *blockDecoder) readLength() (int, error) {
	if _, err := io.ReadFull(d.r, d.length[:]); err != nil {
		return 0, err
	}
	if magic := string(d.length[:]); magic == "\x04\x22\x4d\x18" || magic == "\xff\x06\x00\x00" {
		return 0, errors.New("it has the standard framing, not Hadoop's; decompress it, or use gzip or zstd")
	}
	n := int32(binary.BigEndian.Uint32(d.length[:]))
	if n < 0 {
		return 0, fmt.Errorf("negative length %d", n)
	}
	return int(n), nil
}

func (d *blockDecoder) readChunk() error {
	n, err := d.readLength()
	if err != nil {
		return err
	}
	if n == 0 || n > maxChunk {
		return fmt.Errorf("a chunk claims %d bytes, outside 1 to %d", n, maxChunk)
	}
	d.packed = resize(d.packed, n)
	if _, err := io.ReadFull(d.r, d.packed); err != nil {
		return err
	}
	if d.plain, err = d.decode(d.plain, d.packed, min(d.owed, maxChunk)); err != nil {
		return err
	}
	d.owed -= len(d.plain)
	d.unread = d.plain
	return nil
}

func newSnappyWriter(w io.Writer) (Writer, error) {
	return &blockWriter{w: w, bound: s2.MaxEncodedLen, encode: func(src, dst []byte) (int, error) {
		return len(s2.EncodeSnappy(dst, src)), nil
	}}, nil
}

func newLZ4Writer(w io.Writer) (Writer, error) {
	return &blockWriter{w: w, bound: lz4.CompressBlockBound, encode: new(lz4.Compressor).CompressBlock}, nil
}

// A blockWriter writes one chunk a block.
type blockWriter struct {
	w      io.Writer
	bound  func(int) int
	encode func(src, dst []byte) (int, error)

	plain, packed []byte
	wrote         bool
}

func (b *blockWriter) Reset(w io.Writer) { b.w, b.plain, b.wrote = w, b.plain[:0], false }

func (b *blockWriter) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		n := min(len(p)-done, writtenChunk-len(b.plain))
		b.plain = append(b.plain, p[done:done+n]...)
		done += n
		if len(b.plain) == writtenChunk {
			if err := b.flush(); err != nil {
				return done, err
			}
		}
	}
	return len(p), nil
}

func (b *blockWriter) flush() error {
	const header = 8
	b.packed = resize(b.packed, header+b.bound(len(b.plain)))
	n, err := b.encode(b.plain, b.packed[header:])
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(b.packed, uint32(len(b.plain)))
	binary.BigEndian.PutUint32(b.packed[4:], uint32(n))
	b.plain, b.wrote = b.plain[:0], true
	_, err = b.w.Write(b.packed[:header+n])
	return err
}

func (b *blockWriter) Close() error {
	if len(b.plain) > 0 {
		return b.flush()
	}
	if b.wrote {
		return nil
	}
	// Hadoop spells an empty stream as one empty block.
	b.wrote = true
	_, err := b.w.Write(make([]byte, 4))
	return err
}
