// Package archive unpacks users' archives, and writes nothing outside the
// directory it is given.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/heddle/heddle/api/heddlev1"
)

// ErrTooLarge means that an archive unpacks to more than the limit.
var ErrTooLarge = errors.New("it unpacks to more than the limit")

// Options say how to unpack.
type Options struct {
	// Limit bounds the disk space that the tree takes.
	Limit int64
	// Keep, if set, chooses members by their names in the archive.
	Keep func(name string) bool
	// FileMode, if set, is that of every file, whatever its mode in the archive.
	FileMode fs.FileMode
}

// Unpack fills the empty directory dir, and returns about how much disk it took.
// Modes, times and links are kept. A symbolic link may point anywhere, as a
// virtualenv's do, but nothing is written through one that leads outside.
func Unpack(ctx context.Context, kind heddlev1.Archive, source *io.SectionReader, dir string, options Options) (int64, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	t := &tree{ctx: ctx, root: root, Options: options, dirs: map[string]bool{".": true}}
	switch kind {
	case heddlev1.Archive_ARCHIVE_ZIP:
		err = t.addZip(source)
	case heddlev1.Archive_ARCHIVE_TAR:
		err = t.addTar(bufio.NewReader(source))
	case heddlev1.Archive_ARCHIVE_TAR_GZIP:
		err = t.addTarGzip(source)
	default:
		err = fmt.Errorf("this node does not know archives of kind %v", kind)
	}
	return t.size, err
}

func (t *tree) addTarGzip(source io.Reader) error {
	plain, err := gzip.NewReader(source)
	if err != nil {
		return fmt.Errorf("it is not a gzip file: %w", err)
	}
	if err := t.addTar(plain); err != nil {
		return err
	}
	// The checksum comes after tar's padding. Tools for tapes pad once more behind it.
	if _, err = io.Copy(io.Discard, io.LimitReader(plain, t.Limit)); !errors.Is(err, gzip.ErrHeader) {
		return err
	}
	return nil
}

func (t *tree) addTar(source io.Reader) error {
	reader := tar.NewReader(source)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("it is not a whole tar file: %w", err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		err = t.add(member{
			name: header.Name, mode: header.FileInfo().Mode(), modified: header.ModTime, size: header.Size,
			content: reader, target: header.Linkname, hardLink: header.Typeflag == tar.TypeLink,
		})
		if err != nil {
			return err
		}
	}
}

func (t *tree) addZip(source *io.SectionReader) error {
	reader, err := zip.NewReader(source, source.Size())
	if err != nil {
		return fmt.Errorf("it is not a whole zip file: %w", err)
	}
	for _, file := range reader.File {
		if err := t.addZipped(file); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) addZipped(file *zip.File) error {
	const (
		madeOnDOS     = 0
		encryptedFlag = 1
		maxLinkTarget = 4096
	)
	if file.Flags&encryptedFlag != 0 {
		return fmt.Errorf("%q is encrypted", file.Name)
	}
	content, err := file.Open()
	if err != nil {
		return fmt.Errorf("%q: %w", file.Name, err)
	}
	defer content.Close()
	m := member{name: file.Name, mode: file.Mode(), modified: file.Modified, size: file.FileInfo().Size(), content: content}
	if file.CreatorVersion>>8 == madeOnDOS {
		// Some Windows tools write their own separator.
		m.name = strings.ReplaceAll(m.name, `\`, "/")
		if strings.HasSuffix(m.name, "/") {
			m.mode |= fs.ModeDir
		}
	}
	if m.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
		if err != nil {
			return fmt.Errorf("%q: %w", file.Name, err)
		}
		m.target = string(target)
	}
	return t.add(m)
}
