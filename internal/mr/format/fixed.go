package format

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
)

// ErrPartialRecord marks input whose size is not a whole number of records.
var ErrPartialRecord = errors.New("the input ends inside a record")

// Fixed reads records of one length, in the manner of [bufio.Scanner].
type Fixed struct {
	r      *bufio.Reader
	length int
	next   int64 // the offset of the next record
	end    int64
	ahead  []byte // whole records already taken from r
	record []byte
	err    error
}

// NewFixed reads all of r as records of a positive length.
func NewFixed(r io.Reader, length int) *Fixed {
	return &Fixed{r: bufio.NewReaderSize(r, max(length, bufferSize)), length: length, end: math.MaxInt64}
}

// NewFixedRange reads the records that begin at or after start and before end.
func NewFixedRange(r io.ReadSeeker, start, end int64, length int) *Fixed {
	f, n := NewFixed(r, length), int64(length)
	f.next, f.end = (start+n-1)/n*n, end
	if f.next < end {
		_, f.err = r.Seek(f.next, io.SeekStart)
	}
	return f
}

// Next advances to the next record, and reports whether there is one.
func (f *Fixed) Next() bool {
	if f.next >= f.end || len(f.ahead) == 0 && !f.fill() {
		return false
	}
	f.record, f.ahead = f.ahead[:f.length:f.length], f.ahead[f.length:]
	f.next += int64(f.length)
	return true
}

func (f *Fixed) fill() bool {
	if f.err != nil {
		return false
	}
	if partial, err := f.r.Peek(f.length); err != nil {
		if !errors.Is(err, io.EOF) {
			f.err = err
		} else if len(partial) > 0 {
			f.err = fmt.Errorf("%w: the one at offset %d has %d of %d bytes", ErrPartialRecord, f.next, len(partial), f.length)
		}
		return false
	}
	// Neither call can fail within the buffered bytes, which stay put until
	// the next Peek.
	f.ahead, _ = f.r.Peek(f.r.Buffered() / f.length * f.length)
	_, _ = f.r.Discard(len(f.ahead))
	return true
}

// Bytes returns the current record.
func (f *Fixed) Bytes() []byte { return f.record }

// Offset returns where the current record starts.
func (f *Fixed) Offset() int64 { return f.next - int64(f.length) }

// Err returns the failure that ended the reading, if any.
func (f *Fixed) Err() error { return f.err }
