package streaming

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
)

// A reader turns chunks of input into keys and values, as Hadoop's input formats
// would show them to a command.
type reader struct {
	spec.Input
	attempt *task.Attempt
	// textOnly refuses a SequenceFile of any class but Text.
	textOnly bool

	records, skipped int64
}

func (r *reader) read(source *input.Source, emit emitFunc) error {
	if r.Records.IsTable() {
		return r.readTable(source, emit)
	}
	if r.Records == spec.Sequence || r.Records == spec.SequenceAsText {
		return r.readSequence(source, emit)
	}
	lines, err := source.Text(r.Text)
	if err != nil {
		return err
	}
	var offset []byte
	for err == nil && lines.Next() {
		r.records++
		if r.Records == spec.KeyValueLines {
			err = emit(format.CutKey(lines.Bytes(), r.KeySeparator, 1))
		} else {
			offset = strconv.AppendInt(offset[:0], lines.Offset(), 10)
			err = emit(offset, lines.Bytes())
		}
	}
	return r.finish(lines, err)
}

// copyLines is read for a command that wants no keys. It never looks at a single line.
func (r *reader) copyLines(source *input.Source, stdin io.Writer) error {
	lines, err := source.Text(r.Text)
	if err != nil {
		return err
	}
	for err == nil {
		block, records := lines.NextBlock()
		if records == 0 {
			break
		}
		r.records += int64(records)
		_, err = stdin.Write(block)
	}
	return r.finish(lines, err)
}

func (r *reader) finish(lines *format.Text, err error) error {
	r.skipped += lines.Skipped()
	return cmp.Or(err, lines.Err())
}

func (r *reader) readSequence(source *input.Source, emit emitFunc) error {
	file, err := source.Sequence()
	if err != nil {
		return err
	}
	header := file.Header()
	if r.textOnly && r.Records == spec.Sequence && (header.Key != seqfile.Text || header.Value != seqfile.Text) {
		return task.Permanent(
			fmt.Errorf("it holds %s and %s, but with no -mapper only Text is passed on; name a mapper, or use SequenceFileAsTextInputFormat",
				header.Key, header.Value))
	}
	var key, value []byte
	for file.Next() {
		r.records++
		if key, err = r.spell(key[:0], header.Key, file.Key()); err != nil {
			return err
		}
		if value, err = r.spell(value[:0], header.Value, file.Value()); err != nil {
			return err
		}
		if err := emit(key, value); err != nil {
			return err
		}
	}
	return file.Err()
}

func (r *reader) spell(dst []byte, class seqfile.Writable, serialized []byte) ([]byte, error) {
	if class == seqfile.Bytes && r.Records == spec.Sequence {
		payload, err := class.Payload(serialized)
		return append(dst, payload...), err
	}
	return class.AppendString(dst, serialized)
}
