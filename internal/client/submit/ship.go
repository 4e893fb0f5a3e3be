package submit

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// A Shipment gathers the files that go to every task. Those that are not single
// local files are copied to a temporary directory, which lasts until Close.
type Shipment struct {
	Stores *multistore.Stores
	Files  []File
	// Sources has where each of the Files came from.
	Sources []storage.Path
	tempDir string
	size    specSize
}

// Close removes the temporary copies.
func (s *Shipment) Close() {
	if s.tempDir != "" {
		_ = os.RemoveAll(s.tempDir) // the system's cleaner gets what this leaves
	}
}

// Names lists what the files are called in the working directory.
func (s *Shipment) Names() (names []string) {
	for _, file := range s.Files {
		names = append(names, file.Name)
	}
	return names
}

// AddAll ships items of the form PATH or PATH#NAME.
func (s *Shipment) AddAll(ctx context.Context, items []string, parse func(string) (storage.Path, error), unpack bool) error {
	for _, item := range items {
		location, name, _ := strings.Cut(item, "#")
		source, err := parse(location)
		if err == nil {
			err = s.add(ctx, source, name, unpack)
		}
		if err != nil {
			return fmt.Errorf("cannot ship %s: %w", item, err)
		}
	}
	return nil
}

func (s *Shipment) add(ctx context.Context, source storage.Path, name string, unpack bool) error {
	name = cmp.Or(name, source.Base())
	if !filepath.IsLocal(name) || name == "." || strings.Contains(name, "/") {
		return fmt.Errorf("%q is not a plain file name", name)
	}
	if i := slices.Index(s.Names(), name); i >= 0 {
		if s.Sources[i] == source {
			return nil
		}
		return fmt.Errorf("%s is already called %s in the tasks' directory; rename one with PATH#NAME", s.Sources[i], name)
	}
	if err := s.size.add(name); err != nil {
		return err
	}
	info, err := s.Stores.Stat(ctx, source)
	if err != nil {
		return err
	}
	// Hadoop makes every shipped file executable, and scripts count on it.
	file := File{Name: name, Executable: true}
	if unpack {
		file.Archive = archiveKind(source.Base())
	}
	local, isLocal := source.Local()
	switch {
	case info.IsDir():
		file.Archive = heddlev1.Archive_ARCHIVE_TAR
		file.Path, err = s.temporary(func(w io.Writer) error { return s.pack(ctx, w, info) })
	case !info.Mode.IsRegular():
		err = errors.New("it is not a regular file")
	case isLocal:
		file.Path = local
	default:
		file.Path, err = s.temporary(func(w io.Writer) error { return s.copy(ctx, w, source) })
	}
	s.Files, s.Sources = append(s.Files, file), append(s.Sources, source)
	return err
}

// archiveKind goes by the name, and like Hadoop leaves unknown kinds packed.
func archiveKind(name string) heddlev1.Archive {
	name = strings.ToLower(name)
	switch {
	case strings.HasSuffix(name, ".zip"), strings.HasSuffix(name, ".jar"):
		return heddlev1.Archive_ARCHIVE_ZIP
	case strings.HasSuffix(name, ".tar"):
		return heddlev1.Archive_ARCHIVE_TAR
	case strings.HasSuffix(name, ".tar.gz"), strings.HasSuffix(name, ".tgz"):
		return heddlev1.Archive_ARCHIVE_TAR_GZIP
	default:
		return heddlev1.Archive_ARCHIVE_UNSPECIFIED
	}
}

func (s *Shipment) temporary(fill func(io.Writer) error) (name string, err error) {
	if s.tempDir == "" {
		if s.tempDir, err = os.MkdirTemp("", "heddle-ship-"); err != nil {
			return "", err
		}
	}
	file, err := os.CreateTemp(s.tempDir, "")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(fill(file), file.Close())
}

func (s *Shipment) copy(ctx context.Context, w io.Writer, source storage.Path) error {
	r, err := s.Stores.Open(ctx, source, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(w, r)
	return err
}

// pack writes a directory as a tar file, with links followed as Hadoop's copy
// follows them.
func (s *Shipment) pack(ctx context.Context, w io.Writer, dir storage.Info) error {
	archive := tar.NewWriter(w)
	err := storage.Walk(ctx, s.Stores, dir, func(entry storage.Info) error {
		header := &tar.Header{Name: strings.TrimPrefix(entry.Path.Name()[len(dir.Path.Name()):], "/"), Mode: 0o755}
		switch {
		case entry.Path == dir.Path:
			return nil
		case entry.IsDir():
			header.Typeflag = tar.TypeDir
			return archive.WriteHeader(header)
		case entry.Mode&fs.ModeType != 0:
			return fmt.Errorf("%s is not a regular file", entry.Path)
		}
		header.Size = entry.Size
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		return s.copy(ctx, archive, entry.Path)
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
