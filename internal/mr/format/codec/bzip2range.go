package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// A bzip2 stream is a header, some blocks and a trailer. Blocks are compressed
// alone and start at any bit. They and the trailer open with a marker and a checksum.
const (
	blockMarker   = 0x314159265359
	trailerMarker = 0x177245385090
	markerBits    = 48
	checksumBits  = 32
	largestHeader = "BZh9"

	// maxBlockBytes is more than 900,000 symbols of the longest code take.
	maxBlockBytes = 3 << 20
	// maxFalseMarkers is how many of a block's own bits may look like a marker.
	// One in some tens of terabytes does.
	maxFalseMarkers = 2
)

// A Bzip2Range decompresses a bzip2 file from the first block that starts in a
// range of it. It reads on past the range, so that a record can be finished.
type Bzip2Range struct {
	file    bitWindow
	end     int64
	decoder *Reader
	stream  []byte // the current block, as a stream of its own

	// next is the bit at which the next marker starts, or negative before the first.
	next        int64
	read, owned int64
	err         error
}

// NewBzip2Range reads the blocks from start on, which is where r must be.
func NewBzip2Range(r io.Reader, start, end int64) *Bzip2Range {
	return &Bzip2Range{
		file: bitWindow{r: r, base: start}, end: end, next: -1, owned: math.MaxInt64,
		decoder: Bzip2.NewReader(bytes.NewReader(nil)),
	}
}

// Owned returns how many bytes the blocks that start before the range's end
// hold. It is the largest number until a Read goes beyond them.
func (z *Bzip2Range) Owned() int64 { return z.owned }

// Read implements [io.Reader].
func (z *Bzip2Range) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && z.err == nil {
		n, z.err = z.decoder.Read(p)
		if n == 0 && errors.Is(z.err, io.EOF) {
			n, z.err = z.nextBlock(p)
		} else if errors.Is(z.err, io.EOF) {
			z.err = nil
		}
	}
	z.read += int64(n)
	if z.file.err != nil {
		return n, z.file.err
	}
	return n, z.err
}

// nextBlock starts on the next block and reads its first bytes.
func (z *Bzip2Range) nextBlock(p []byte) (int, error) {
	if err := z.findBlock(); err != nil {
		return 0, err
	}
	start := z.next
	if start/8 >= z.end {
		z.owned = min(z.owned, z.read)
	}
	z.file.dropBefore(start)
	err := corruptBzip2("the block at byte %d has no end", start/8)
	// A block that a false marker has cut short fails before it yields a byte.
	for range 1 + maxFalseMarkers {
		z.next = z.file.findMarker(z.next + 1)
		if z.next < start+markerBits+checksumBits {
			break
		}
		z.stream = z.file.appendStream(z.stream[:0], start, z.next)
		z.decoder.Reset(bytes.NewReader(z.stream))
		var n int
		if n, err = z.decoder.Read(p); errors.Is(err, io.EOF) {
			return n, nil
		} else if n > 0 || err == nil {
			return n, err
		}
	}
	return 0, err
}

// findBlock moves past any trailers and headers.
func (z *Bzip2Range) findBlock() error {
	switch {
	case z.next >= 0:
	case z.file.base == 0:
		if err := z.enterStream(0); err != nil {
			return err
		}
	default:
		// If there is none, any fault of the file is the last block's to find.
		z.next = z.file.findMarker(8 * z.file.base)
		if z.next < 0 {
			return io.EOF
		}
	}
	for z.file.bits(z.next, markerBits) == trailerMarker {
		z.file.dropBefore(z.next)
		if err := z.enterStream((z.next + markerBits + checksumBits + 7) / 8); err != nil {
			return err
		}
	}
	return nil
}

// enterStream expects the end of the file, or a header and a marker, at offset.
func (z *Bzip2Range) enterStream(offset int64) error {
	if z.file.has(offset) && !z.file.has(offset+1) || !z.file.has(1) {
		return io.EOF
	}
	z.next = 8 * (offset + int64(len(largestHeader)))
	if z.file.has((z.next+markerBits)/8) && isMarker(z.file.bits(z.next, markerBits)) {
		if header := z.file.buf[offset-z.file.base:]; bytes.HasPrefix(header, []byte("BZh")) {
			return nil
		}
	}
	return corruptBzip2("no stream starts at byte %d", offset)
}

func corruptBzip2(format string, args ...any) error {
	return fmt.Errorf("bzip2 data is %w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

func isMarker(bits uint64) bool { return bits == blockMarker || bits == trailerMarker }

// A bitWindow holds a stretch of a file. Positions count from the file's start.
type bitWindow struct {
	r    io.Reader
	buf  []byte
	base int64 // the offset of buf[0]
	eof  bool
	err  error
}

// has reads until the window reaches an offset, and reports whether it does.
func (w *bitWindow) has(offset int64) bool {
	for w.base+int64(len(w.buf)) < offset && !w.eof {
		w.buf = slices.Grow(w.buf, 64<<10)
		n, err := w.r.Read(w.buf[len(w.buf):cap(w.buf)])
		w.buf, w.eof = w.buf[:len(w.buf)+n], err != nil
		if err != io.EOF { // only a bare EOF is a clean end
			w.err = err
		}
	}
	return w.base+int64(len(w.buf)) >= offset
}

func (w *bitWindow) dropBefore(bit int64) {
	w.buf = w.buf[:copy(w.buf, w.buf[bit/8-w.base:])]
	w.base = bit / 8
}

// bits returns up to 56 bits that are in the window.
func (w *bitWindow) bits(at, count int64) (value uint64) {
	last := (at + count + 7) / 8
	for _, b := range w.buf[at/8-w.base : last-w.base] {
		value = value<<8 | uint64(b)
	}
	return value >> (8*last - at - count) & (1<<count - 1)
}

// findMarker returns the first bit, from one on, at which a marker starts, or -1.
func (w *bitWindow) findMarker(from int64) int64 {
	var recent uint64
	for offset := from / 8; offset < from/8+maxBlockBytes && w.has(offset+1); offset++ {
		recent = recent<<8 | uint64(w.buf[offset-w.base])
		for spare := int64(7); spare >= 0; spare-- {
			if at := 8*(offset+1) - spare - markerBits; isMarker(recent>>spare&(1<<markerBits-1)) && at >= from {
				return at
			}
		}
	}
	return -1
}

// appendStream wraps the block between two bits in a header and a trailer.
func (w *bitWindow) appendStream(dst []byte, from, to int64) []byte {
	dst = append(dst, largestHeader...)
	var pending uint64
	var held int64
	put := func(value uint64, count int64) {
		pending, held = pending<<count|value, held+count
		for ; held >= 8; held -= 8 {
			dst = append(dst, byte(pending>>(held-8)))
		}
	}
	for at := from; at < to; at += markerBits {
		count := min(markerBits, to-at)
		put(w.bits(at, count), count)
	}
	put(trailerMarker, markerBits)
	put(w.bits(from+markerBits, checksumBits), checksumBits) // a lone block's checksum is its stream's
	put(0, 7)
	return dst
}
