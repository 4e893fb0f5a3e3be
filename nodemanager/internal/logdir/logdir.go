// Package logdir reads the files that a container writes in its log folder, and
// keeps their ends once the container has gone.
//
// The folder is the container's to change at any moment, and the reader may be root.
package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	maxFiles = 256
	// maxEntries bounds the search for files.
	maxEntries = 4096
	// totalLimits is how many times the limit of one file all of a folder's files may take.
	totalLimits = 4

	// Notice is the name of the file that stands for those that are left out.
	Notice = "heddle-left-out"
)

// A File is the end of one file, as it was when opened.
type File struct {
	// Name is its path in the folder.
	Name string
	// start is the place in the file at which content begins.
	start   int64
	content *io.SectionReader
	file    *os.File
}

// Tail returns the last limit bytes, less any that lie before from, and the place of the first.
// A file that is shorter than from has been replaced or truncated, and is read again.
func (f File) Tail(limit, from int64) (start int64, _ io.Reader) {
	size := f.content.Size()
	kept := min(size, limit)
	if unread := f.start + size - from; unread >= 0 {
		kept = min(kept, unread)
	}
	return f.start + size - kept, io.NewSectionReader(f.content, size-kept, kept)
}

// End is the length that the file had.
func (f File) End() int64 { return f.start + f.content.Size() }

// Files are in order of name. None is empty.
type Files []File

// Close closes the files.
func (files Files) Close() {
	for _, f := range files {
		if f.file != nil {
			f.file.Close()
		}
	}
}

func (files Files) sorted() Files {
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return files
}

// Open opens at most the last limit bytes of each file in a log folder.
func Open(folder *os.Root, limit int64) Files {
	names, whole := list(folder)
	// Such names as stdout and syslog are shorter than those of rotated files, or of one task's among many.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) })
	var files Files
	for _, name := range names {
		if len(files) == maxFiles {
			whole = false
			break
		}
		switch file, size := openOwn(folder, name); {
		case file == nil:
			whole = false
		case size == 0:
			file.Close()
		default:
			files = append(files, File{Name: name, content: io.NewSectionReader(file, 0, size), file: file})
		}
	}
	files.trim(limit)
	if !whole {
		text := fmt.Sprintf("Part of this log folder is left out. Heddle keeps at most %d regular files that belong to the container's account, "+
			"with printable paths of up to about %d bytes.\n", maxFiles, logformat.LongestFileName)
		files = append(files, File{Name: Notice, content: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))})
	}
	return files.sorted()
}

// list finds the regular files, breadth first, and reports whether there is nothing else.
func list(folder *os.Root) (names []string, whole bool) {
	whole = true
	left := maxEntries
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		entries, err := readDir(folder, dirs[0], left)
		whole = whole && err == nil
		for _, entry := range entries {
			switch name := path.Join(dirs[0], entry.Name()); {
			case !logformat.ValidFileName(name) || name == Notice:
				whole = false
			case entry.IsDir():
				dirs = append(dirs, name)
			case entry.Type().IsRegular():
				names = append(names, name)
			default:
				whole = false
			}
		}
		left -= len(entries)
		if left == 0 {
			return names, false
		}
	}
	return names, whole
}

func readDir(folder *os.Root, name string, most int) ([]fs.DirEntry, error) {
	dir, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(most)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

// openOwn checks what it has opened, since the name may have changed hands. A file of
// another owner than the folder's may be a hard link to what only root can read.
func openOwn(folder *os.Root, name string) (_ *os.File, size int64) {
	// Without O_NONBLOCK, a FIFO would hold the call forever.
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0
	}
	info, err := file.Stat()
	dir, dirErr := folder.Stat(".")
	if err != nil || dirErr != nil || !info.Mode().IsRegular() || workdir.Owner(info) != workdir.Owner(dir) {
		file.Close()
		return nil, 0
	}
	return file, info.Size()
}

// trim cuts the starts off files. The small ones stay whole, and the large ones share what room is left equally.
func (files Files) trim(limit int64) {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.End(), b.End()) })
	room := totalLimits * limit
	for i, f := range files {
		kept := min(f.End(), limit, room/int64(len(files)-i))
		files[i].start, files[i].content = f.End()-kept, io.NewSectionReader(f.content, f.End()-kept, kept)
		room -= kept
	}
}
