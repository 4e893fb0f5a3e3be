package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Keep copies the files to a new directory, which appears in one step, each as START_NAME.
// On a full disk it keeps what it can. A directory that is there already stays as it is.
func (files Files) Keep(dir string) error {
	if _, err := os.Stat(dir); err == nil || len(files) == 0 {
		return nil
	}
	unfinished := dir + ".new"
	if err := errors.Join(os.RemoveAll(unfinished), os.Mkdir(unfinished, 0o700)); err != nil {
		return err
	}
	var first error
	for _, f := range files {
		if err := f.copyTo(filepath.Join(unfinished, fmt.Sprintf("%d_%s", f.start, url.QueryEscape(f.Name)))); first == nil {
			first = err
		}
	}
	return errors.Join(first, os.Rename(unfinished, dir))
}

func (f File) copyTo(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, content := f.Tail(f.End(), 0)
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// OpenKept opens what [Files.Keep] wrote, if anything.
func OpenKept(dir string) (files Files, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		var f File
		if f, err = openCopy(dir, entry); err != nil {
			files.Close()
			files = nil
			break
		}
		files = append(files, f)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // There were none, or they are in the store and being removed.
	}
	return files.sorted(), err
}

func openCopy(dir string, entry fs.DirEntry) (File, error) {
	place, escaped, _ := strings.Cut(entry.Name(), "_")
	start, placeErr := strconv.ParseInt(place, 10, 64)
	name, nameErr := url.QueryUnescape(escaped)
	info, err := entry.Info()
	if err := errors.Join(err, placeErr, nameErr); err != nil {
		return File{}, err
	}
	file, err := os.Open(filepath.Join(dir, entry.Name()))
	return File{Name: name, start: start, content: io.NewSectionReader(file, 0, info.Size()), file: file}, err
}
