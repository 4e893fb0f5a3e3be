package yarnlaunch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/archive"
	"github.com/heddle/heddle/internal/storage"
)

const (
	// fileMode is YARN's, which lets every resource be run. It keeps a task from changing by mistake what others share.
	fileMode = 0o500
	// entryCost is charged for each name in a folder, so that the limit bounds their number too.
	entryCost = 4 << 10
)

var errTooLarge = errors.New("it is too large")

// A fetcher copies one resource to the node.
type fetcher struct {
	store storage.Store
	// limit bounds what a folder holds, or an archive unpacks to.
	limit int64
}

// fetch puts a resource in folder, under the last element of its source's name.
func (f fetcher) fetch(ctx context.Context, r localResource, folder string) error {
	info, err := f.store.Stat(ctx, r.source)
	if err == nil {
		err = r.checkAgainst(info)
	}
	if err != nil {
		return err
	}
	target := filepath.Join(folder, r.base())
	switch kind := archiveKind(r.base()); {
	case info.IsDir():
		left := f.limit
		err = f.copyTree(ctx, r.source, target, &left)
	case r.unpack && kind != heddlev1.Archive_ARCHIVE_UNSPECIFIED:
		err = f.unpack(ctx, r, info, kind, target)
	default:
		err = f.copyFile(ctx, info, target)
	}
	if errors.Is(err, errTooLarge) || errors.Is(err, archive.ErrTooLarge) {
		return fmt.Errorf("it holds more than the node's cacheLimit of %s", units.Bytes(f.limit))
	}
	if err != nil {
		return err
	}
	// What is cached under this size and time must be the file that had them.
	if info, err = f.store.Stat(ctx, r.source); err != nil {
		return err
	}
	return r.checkAgainst(info)
}

// checkAgainst refuses a source that is not what the application saw when it named it.
func (r localResource) checkAgainst(info storage.Info) error {
	if info.IsDir() && r.source.Scheme() == storage.S3 {
		return nil // It has no time.
	}
	// Older Javas, and some of S3's calls, give whole seconds.
	stated, actual := r.modified.UnixMilli(), info.ModTime.UnixMilli()
	coarse := stated%1000 == 0 || actual%1000 == 0
	if stated != actual && (!coarse || stated/1000 != actual/1000) {
		const layout = "2006-01-02T15:04:05.000Z"
		return fmt.Errorf("it has changed: the application expects the time %s, but it was modified at %s",
			r.modified.UTC().Format(layout), info.ModTime.UTC().Format(layout))
	}
	if !info.IsDir() && r.size > 0 && r.size != info.Size {
		return fmt.Errorf("it has changed: the application expects %d bytes, but it has %d", r.size, info.Size)
	}
	return nil
}

func archiveKind(name string) heddlev1.Archive {
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, ".jar"), strings.HasSuffix(name, ".zip"):
		return heddlev1.Archive_ARCHIVE_ZIP
	case strings.HasSuffix(name, ".tar.gz"), strings.HasSuffix(name, ".tgz"):
		return heddlev1.Archive_ARCHIVE_TAR_GZIP
	case strings.HasSuffix(name, ".tar"):
		return heddlev1.Archive_ARCHIVE_TAR
	default:
		return heddlev1.Archive_ARCHIVE_UNSPECIFIED
	}
}

func (f fetcher) copyFile(ctx context.Context, info storage.Info, target string) error {
	if !info.Mode.IsRegular() {
		return fmt.Errorf("%s is neither a file nor a folder", info.Path)
	}
	source, err := f.store.Open(ctx, info.Path, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(source, info.Size+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if size != info.Size {
		return fmt.Errorf("%s: %w", info.Path, storage.ErrChanged)
	}
	return nil
}

func (f fetcher) copyTree(ctx context.Context, dir storage.Path, target string, left *int64) error {
	entries, err := f.store.List(ctx, dir)
	if err != nil {
		return err
	}
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Path.Base()
		if dir.Scheme() == storage.File && strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc") {
			continue // Hadoop's checksum of another file, which it never lists
		}
		*left -= entryCost + entry.Size
		switch {
		case *left < 0:
			err = errTooLarge
		case entry.Path.Dir() != dir || entry.Path == dir:
			err = fmt.Errorf("%s has an entry whose name no file can have", dir)
		case entry.IsDir():
			err = f.copyTree(ctx, entry.Path, filepath.Join(target, name), left)
		default:
			err = f.copyFile(ctx, entry, filepath.Join(target, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unpack makes target a folder of the archive's members. With a pattern, a jar's folder has only those that
// match, and the jar itself.
func (f fetcher) unpack(ctx context.Context, r localResource, info storage.Info, kind heddlev1.Archive, target string) error {
	options := archive.Options{Limit: f.limit, FileMode: fileMode}
	keepsJar := r.pattern != "" && strings.HasSuffix(strings.ToLower(target), ".jar")
	if keepsJar {
		pattern, err := regexp.Compile("^(?:" + r.pattern + ")$")
		if err != nil {
			return fmt.Errorf("its pattern is not supported: %w", err)
		}
		options.Keep = pattern.MatchString
	}
	packedPath, local := r.source.Local()
	if !local || keepsJar || !info.Mode.IsRegular() {
		packedPath = filepath.Join(filepath.Dir(target), "packed")
		if err := f.copyFile(ctx, info, packedPath); err != nil {
			return err
		}
		defer os.Remove(packedPath)
	}
	packed, err := os.Open(packedPath)
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	if _, err := archive.Unpack(ctx, kind, io.NewSectionReader(packed, 0, info.Size), target, options); err != nil || !keepsJar {
		return err
	}
	return os.Rename(packedPath, filepath.Join(target, r.base()))
}
