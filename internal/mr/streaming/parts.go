package streaming

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"

	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

// A part writes one task's part file.
type part struct {
	spec.Output
	// keys and values are the classes that Hadoop would give the records.
	keys, values seqfile.Writable
	lines        *lineWriter
	// cutAt is the separator at which the last command's lines were cut.
	cutAt     []byte
	dir, name string
	create    func(name string) (io.WriteCloser, error)

	// add is nil until the file is open, and closers finish it, in order.
	add     emitFunc
	closers []func() error
}

func newPart(s *spec.Spec, dir, name string, create func(name string) (io.WriteCloser, error)) *part {
	p := &part{
		Output: s.Output, keys: seqfile.Text, values: seqfile.Text, lines: textLines(s, nil),
		dir: dir, name: name, create: create,
	}
	p.lines.wire.ValueOnly = s.Output.ValueOnly
	p.cutAt = s.Mapper.Out.Separator
	if s.Reducer.Kind == spec.Command {
		p.cutAt = s.Reducer.Out.Separator
	}
	if s.OffsetKeys() && s.Reducer.Kind == spec.Identity {
		p.keys = seqfile.Long
	}
	if s.Valueless(s.Reducer) {
		p.values = seqfile.Null
	}
	return p
}

// textLines spells records as a text part holds them.
func textLines(s *spec.Spec, w io.Writer) *lineWriter {
	return &lineWriter{
		w: w, wire: spec.Wire{Separator: s.Output.Separator, KeyOnly: s.Valueless(s.Reducer)}, bare: !s.Output.TrailingSeparator,
	}
}

func (p *part) write(key, value []byte) error {
	if p.add == nil {
		if err := p.open(); err != nil {
			return err
		}
	}
	return p.add(key, value)
}

func (p *part) close() error {
	if p.add == nil && !p.Lazy {
		if err := p.open(); err != nil {
			return err
		}
	}
	for _, finish := range p.closers {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

func (p *part) open() error {
	switch p.Container {
	case spec.TextFile:
		return p.openText()
	case spec.SequenceFile:
		return p.openSequence()
	case spec.ParquetFile:
		return p.openParquet()
	default:
		p.add = func(_, _ []byte) error { return nil }
		return nil
	}
}

func (p *part) openText() error {
	lines := p.lines
	if p.Codec == nil {
		file, err := p.create(p.name)
		if err != nil {
			return err
		}
		lines.w, p.add, p.closers = file, lines.write, []func() error{lines.flush, file.Close}
		return nil
	}
	file, err := p.create(p.name + p.Codec.Suffix())
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, batchSize)
	compressed, err := p.Codec.NewWriter(buffered)
	if err != nil {
		return err
	}
	lines.w, p.add, p.closers = compressed, lines.write, []func() error{lines.flush, compressed.Close, buffered.Flush, file.Close}
	return nil
}

func (p *part) openSequence() error {
	file, err := p.create(p.name)
	if err != nil {
		return err
	}
	header := seqfile.Header{Key: p.keys, Value: p.values, Compression: p.Compression}
	if p.Compression != seqfile.None {
		header.Codec = p.Codec
	}
	w, err := seqfile.NewWriter(file, header, p.dir+"/"+p.name)
	if err != nil {
		return err
	}
	var k, v []byte
	p.closers, p.add = []func() error{w.Close}, func(key, value []byte) error {
		if p.keys == seqfile.Long {
			offset, err := strconv.ParseUint(string(key), 10, 63)
			if err != nil {
				return fmt.Errorf("with no mapper or reducer the keys are offsets: %w", err)
			}
			k = binary.BigEndian.AppendUint64(k[:0], offset)
		} else {
			k = p.keys.AppendPayload(k[:0], key)
		}
		v = p.values.AppendPayload(v[:0], value)
		return w.Append(k, v)
	}
	return nil
}
