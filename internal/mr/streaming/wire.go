package streaming

import (
	"fmt"
	"io"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

// An emitFunc takes one record, and keeps none of its bytes.
type emitFunc = func(key, value []byte) error

// batchSize is how much is gathered for one write. It stays in the CPU's cache,
// and is a fraction of a pipe, so both ends can work at once.
const batchSize = 128 << 10

// A lineWriter spells records as lines.
type lineWriter struct {
	w    io.Writer
	wire spec.Wire
	// bare leaves out the separator before an empty value.
	bare  bool
	batch []byte
}

func (l *lineWriter) write(key, value []byte) error {
	b := l.batch
	switch {
	case l.wire.ValueOnly:
		b = append(b, value...)
	case l.wire.KeyOnly || l.bare && len(value) == 0:
		b = append(b, key...)
	default:
		b = append(append(append(b, key...), l.wire.Separator...), value...)
	}
	b = append(b, '\n')
	l.batch = b
	if len(b) < batchSize {
		return nil
	}
	return l.flush()
}

func (l *lineWriter) flush() error {
	if len(l.batch) == 0 {
		return nil
	}
	_, err := l.w.Write(l.batch)
	l.batch = l.batch[:0]
	return err
}

// readLines emits the records that a command prints.
func readLines(stdout io.Reader, role string, wire spec.Wire, maxLength int, emit emitFunc) error {
	lines := format.NewText(stdout, format.TextOptions{MaxLength: maxLength, KeepBOM: true})
	for lines.Next() {
		if err := emit(cutLine(lines.Bytes(), &wire)); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("the %s's output: %w", role, err)
	}
	return nil
}

func cutLine(line []byte, wire *spec.Wire) (key, value []byte) {
	if wire.KeyOnly {
		return line, nil
	}
	return format.CutKey(line, wire.Separator, wire.KeyFields)
}

func emitAll(records runs.Iterator, emit emitFunc) error {
	for key, value, ok := records.Next(); ok; key, value, ok = records.Next() {
		if err := emit(key, value); err != nil {
			return err
		}
	}
	return records.Err()
}
