package fsshell

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
)

// Cat prints files as they are stored.
func (s *Shell) Cat(ctx context.Context, operands []string) {
	for _, e := range s.Expand(ctx, operands) {
		s.check(e.Name, s.pour(ctx, s.Stdout, e))
	}
}

func (s *Shell) read(ctx context.Context, e Entry, offset int64, use func(io.Reader) error) error {
	if e.IsDir() {
		return syscall.EISDIR
	}
	r, err := s.Stores.Open(ctx, e.Path, offset)
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r)
}

func (s *Shell) pour(ctx context.Context, w io.Writer, e Entry) error {
	return s.read(ctx, e, 0, func(r io.Reader) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// peek prints a file's first or last kilobyte.
func (c call) peek(last bool) {
	const size = 1024
	for _, e := range c.Expand(c.ctx, c.operands) {
		var offset int64
		if last {
			offset = max(0, e.Size-size)
		}
		c.check(e.Name, c.read(c.ctx, e, offset, func(r io.Reader) error {
			_, err := io.Copy(c.Stdout, io.LimitReader(r, size))
			return err
		}))
	}
}

// Text prints files decompressed, and SequenceFiles as lines of key and value.
func (s *Shell) Text(ctx context.Context, operands []string) {
	for _, e := range s.Expand(ctx, operands) {
		s.check(e.Name, s.read(ctx, e, 0, func(r io.Reader) error {
			if err := decode(s.Stdout, bufio.NewReader(r), e.Path.Name()); err != nil {
				return fmt.Errorf("`%s': %w", e.Name, err)
			}
			return nil
		}))
	}
}

// decode goes, as Hadoop does, by a file's first bytes and then by its suffix.
func decode(w io.Writer, r *bufio.Reader, name string) error {
	var text io.Reader = r
	switch magic, _ := r.Peek(4); {
	case string(magic) == "SEQ\x06":
		return printRecords(w, r)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		name = ".gz"
	case string(magic) == "Obj\x01":
		return errors.New("decoding Avro is not supported")
	}
	if c := codec.ForPath(name); c != nil {
		text = c.NewReader(r)
	}
	_, err := io.Copy(w, text)
	return err
}

func printRecords(w io.Writer, r io.Reader) error {
	records, err := seqfile.NewReader(r)
	if err != nil {
		return err
	}
	header, out := records.Header(), bufio.NewWriter(w)
	for records.Next() {
		line, err := header.Key.AppendString(out.AvailableBuffer(), records.Key())
		if err == nil {
			line, err = header.Value.AppendString(append(line, '\t'), records.Value())
		}
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	return errors.Join(records.Err(), out.Flush())
}
