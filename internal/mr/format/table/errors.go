package table

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrInvalid marks a fault of a file, a value or a struct, which no retry cures.
var ErrInvalid = errors.New("invalid table")

// ErrCompressed refuses Parquet or Avro in a file that has the suffix of a compression.
var ErrCompressed error = invalidError{errors.New("a Parquet or Avro file cannot be read through another compression: " +
	"decompress it first, or rename it if only its name says that it is compressed")}

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }
func (e invalidError) Unwrap() error      { return e.error }

// Invalidf is [fmt.Errorf] for an error that matches [ErrInvalid].
func Invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

func inColumn(path string, err error) error {
	if err == nil {
		return nil
	}
	return Invalidf("column %q: %w", path, err)
}

func join(path, name string) string {
	if path == "" || strings.HasPrefix(name, "[") {
		return path + name
	}
	return path + "." + name
}

// atRow adds the row to a fault of its values. It turns the end of the rows into nil.
func atRow(rows Rows, err error) error {
	if err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection.
		return nil
	}
	return fmt.Errorf("%s: %w", rows.Position(), err)
}

// A File reads stored bytes for a library, and remembers if the store failed. It
// serves one goroutine.
type File struct {
	Size    int64
	stored  io.ReaderAt
	failure error
}

// Stored is a file that is read in pieces. Seek only finds its size.
type Stored interface {
	io.ReaderAt
	io.Seeker
}

// NewFile finds the size of a stored file.
func NewFile(stored Stored) (*File, error) {
	size, err := stored.Seek(0, io.SeekEnd)
	return &File{Size: size, stored: stored}, err
}

// Sequential is for a file that is mostly read in order: reads that follow each other share one request.
func Sequential(stored io.ReadSeeker) Stored { return sequential{stored} }

type sequential struct{ io.ReadSeeker }

func (s sequential) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := s.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(s, p)
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= f.Size {
		return 0, io.EOF
	}
	n, err := f.stored.ReadAt(p[:min(int64(len(p)), f.Size-offset)], offset)
	if err != nil {
		f.failure = err
	} else if n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Blame tells the store's failure, which a retry may cure, from the file's.
func (f *File) Blame(format string, err error) error {
	if f.failure != nil {
		return fmt.Errorf("reading %s: %w", format, f.failure)
	}
	return Invalidf("not %s, or damaged: %w", format, err)
}
