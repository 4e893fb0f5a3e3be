package mapreduce

import (
	"errors"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/task"
)

// Lines reads text. LF, CRLF and a lone CR each end a line and are no part of
// it. A byte-order mark is dropped, and UTF-16 that has one comes as UTF-8.
func Lines() Input[[]byte] { return textInput(nil) }

// Delimited reads records that each end in delimiter, and may hold line breaks.
func Delimited(delimiter string) Input[[]byte] {
	in := textInput([]byte(delimiter))
	if delimiter == "" {
		in.invalid = errors.New("its input has an empty delimiter")
	}
	return in
}

// NLines is [Lines] with a map for every n lines of each file, for jobs in which
// a line stands for much work.
func NLines(n int) Input[[]byte] {
	in := Lines()
	in.linesPerMap = n
	if n < 1 {
		in.invalid = fmt.Errorf("its input gives a map %d lines", n)
	}
	return in
}

func textInput(delimiter []byte) Input[[]byte] {
	return Input[[]byte]{Splittable: true, Read: func(c *Chunk, yield func([]byte, int64) bool) error {
		text, err := c.text(delimiter)
		if err != nil {
			return err
		}
		for text.Next() {
			if !yield(text.Bytes(), text.Offset()) {
				break
			}
		}
		return explainLength(text.Err(), c)
	}}
}

// LineBlocks is [Lines] for a mapper that does so little with a line that the
// call would show. A record is many whole lines, each followed by LF, and its
// position is that of one of them.
func LineBlocks() Input[[]byte] {
	return Input[[]byte]{Splittable: true, Read: func(c *Chunk, yield func([]byte, int64) bool) error {
		text, err := c.text(nil)
		if err != nil {
			return err
		}
		for block, lines := text.NextBlock(); lines > 0 && yield(slices.Clip(block), text.Offset()); block, lines = text.NextBlock() {
			c.records += int64(lines - 1)
		}
		return explainLength(text.Err(), c)
	}}
}

func (c *Chunk) text(delimiter []byte) (*format.Text, error) {
	return c.source.Text(format.TextOptions{Delimiter: delimiter, MaxLength: task.MaxLineBytes(c.attempt.Host.Job)})
}

func explainLength(err error, c *Chunk) error {
	if errors.Is(err, format.ErrTooLong) && task.MaxLineBytes(c.attempt.Host.Job) < format.DefaultMaxLength {
		return fmt.Errorf("%w, which grows with --memory", err)
	}
	return err
}

// A Pair is a record with a key and a value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// KeyValues reads [Lines] and cuts each at its first separator. A line that has
// none is all key.
func KeyValues(separator string) Input[Pair[[]byte, []byte]] {
	in := Input[Pair[[]byte, []byte]]{Splittable: true}
	if separator == "" {
		in.invalid = errors.New("its input has an empty separator")
	}
	cut := []byte(separator)
	in.Read = func(c *Chunk, yield func(Pair[[]byte, []byte], int64) bool) error {
		return Lines().Read(c, func(line []byte, offset int64) bool {
			key, value := format.CutKey(line, cut, 1)
			return yield(Pair[[]byte, []byte]{slices.Clip(key), value}, offset)
		})
	}
	return in
}

// FixedLength reads records of so many bytes, with nothing between them.
func FixedLength(length int) Input[[]byte] {
	in := Input[[]byte]{Splittable: true, Read: func(c *Chunk, yield func([]byte, int64) bool) error {
		records := c.source.Fixed(length)
		for records.Next() {
			if !yield(records.Bytes(), records.Offset()) {
				break
			}
		}
		return records.Err()
	}}
	if length < 1 || length > format.DefaultMaxLength {
		in.invalid = fmt.Errorf("its input has records of %d bytes, outside 1 to %d", length, format.DefaultMaxLength)
	}
	return in
}

// Rows is the input of a job that reads no files: the numbers from 0 to n-1.
// They are shared out among maps as if each took 100 bytes.
func Rows(n int64) Input[int64] {
	in := Input[int64]{Splittable: true, Read: func(c *Chunk, yield func(int64, int64) bool) error {
		const step = 1 << 10
		for row := c.Start; row < c.End && yield(row, row); row++ {
			if (row-c.Start)%step == step-1 {
				c.attempt.AddProgress(step)
			}
		}
		return nil
	}}
	in.generated, in.rows = true, n
	if n < 0 || n > maxRows {
		in.invalid = fmt.Errorf("its input has %d rows, outside 0 to %d", n, int64(maxRows))
	}
	return in
}
