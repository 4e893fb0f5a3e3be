// Package rotatinglog keeps the end of a stream on disk.
//
// A log at "dir/stderr" is the files "dir/stderr.N", where N is the place in the
// stream of a file's first byte. Only the last two are kept.
package rotatinglog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Writer keeps at least the last Limit bytes, and at most twice as many. A
// full disk costs the log some bytes, which its readers see as a gap.
type Writer struct {
	Path  string
	Limit int64

	written  int64
	file     *os.File
	room     int64
	previous string
	// failed says that the file lacks bytes, so that the next ones need a new file.
	failed bool
}

// Write never fails.
func (w *Writer) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if w.room == 0 || w.failed {
			w.rotate()
		}
		piece := rest[:min(int64(len(rest)), w.room)]
		_, err := w.file.Write(piece) // A nil file fails too.
		w.failed = err != nil
		rest = rest[len(piece):]
		w.room -= int64(len(piece))
		w.written += int64(len(piece))
	}
	return len(data), nil
}

func (w *Writer) rotate() {
	if w.file != nil {
		if w.previous != "" {
			_ = os.Remove(w.previous)
		}
		w.previous = w.file.Name()
		w.file.Close()
	}
	w.file, _ = os.OpenFile(segmentPath(w.Path, w.written), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	w.room = w.Limit
}

// Close closes the open file, if any. If the last bytes were lost, it leaves an
// empty one to show where the stream ended.
func (w *Writer) Close() {
	if w.failed {
		w.rotate()
	}
	if w.file != nil {
		w.file.Close()
	}
}

func segmentPath(path string, start int64) string { return fmt.Sprintf("%s.%d", path, start) }

// A Reader reads a log as it was when opened.
type Reader struct {
	io.Reader
	// Start is the place in the stream of the first byte to be read.
	Start int64
	files []*os.File
}

// Open reads the last limit bytes of a log, less any that lie before from. A log
// that was never written is empty.
func Open(path string, limit, from int64) (*Reader, error) {
	for {
		starts, err := segments(path)
		if err != nil {
			return nil, err
		}
		// A file that is gone was replaced by a newer one meanwhile.
		if r, err := openSegments(path, starts, limit, from); !errors.Is(err, fs.ErrNotExist) {
			return r, err
		}
	}
}

// segments returns the starts of a log's files, newest first.
func segments(path string) ([]int64, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var starts []int64
	for _, entry := range entries {
		start, err := strconv.ParseInt(strings.TrimPrefix(entry.Name(), filepath.Base(path)+"."), 10, 64)
		if err == nil && entry.Type().IsRegular() && entry.Name() == filepath.Base(segmentPath(path, start)) {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	slices.Reverse(starts)
	return starts, nil
}

func openSegments(path string, starts []int64, limit, from int64) (*Reader, error) {
	r := &Reader{Reader: bytes.NewReader(nil)}
	for _, start := range starts {
		file, err := os.Open(segmentPath(path, start))
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.files = append(r.files, file)
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		if len(r.files) > 1 && start+size != r.Start {
			break // Bytes between the two files were lost.
		}
		kept := min(size, limit, max(start+size-from, 0))
		r.Reader = io.MultiReader(io.NewSectionReader(file, size-kept, kept), r.Reader)
		r.Start = start + size - kept
		limit -= kept
		if limit == 0 || start <= from {
			break
		}
	}
	return r, nil
}

// Empty reports whether nothing was ever written.
func (r *Reader) Empty() bool { return len(r.files) == 0 }

// Close closes the files.
func (r *Reader) Close() error {
	var errs []error
	for _, file := range r.files {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}
