package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Local is the store of this machine's disks, shared ones included.
type Local struct {
	// SkipSync gives up durability across a power failure for speed.
	SkipSync bool
}

// Stat implements [Store].
func (Local) Stat(_ context.Context, p Path) (Info, error) {
	stat, err := os.Stat(p.name)
	if err != nil {
		return Info{}, err
	}
	return localInfo(p, stat), nil
}

func localInfo(p Path, stat fs.FileInfo) Info {
	info := Info{Path: p, Mode: stat.Mode(), ModTime: stat.ModTime(), BlockSize: DefaultBlockSize}
	if !stat.IsDir() {
		info.Size = stat.Size()
		// Inode numbers are left out: hosts that share a disk may disagree on them.
		info.Version = strconv.FormatInt(info.ModTime.UnixNano(), 36) + "-" + strconv.FormatInt(info.Size, 36)
	}
	return info
}

// List implements [Store]. A link that leads nowhere is listed as a link.
func (Local) List(_ context.Context, dir Path) ([]Info, error) {
	entries, err := os.ReadDir(dir.name)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		p := dir.Join(entry.Name())
		stat, err := os.Stat(p.name)
		if err != nil {
			stat, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since the directory was read
		}
		if err != nil {
			return nil, err
		}
		infos = append(infos, localInfo(p, stat))
	}
	return infos, nil
}

// Open implements [Store]. The reader is an [*os.File].
func (Local) Open(_ context.Context, p Path, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(p.name)
	if err != nil {
		return nil, err
	}
	if offset != 0 {
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

// Mkdir implements [Store].
func (l Local) Mkdir(ctx context.Context, dir Path) error {
	if err := os.Mkdir(dir.name, 0o777); err != nil {
		if stat, statErr := os.Stat(dir.name); statErr == nil && stat.IsDir() {
			return nil
		}
		// What was there may have been renamed away since, with its parent.
		if _, statErr := os.Lstat(dir.name); errors.Is(err, fs.ErrExist) && statErr != nil {
			return statErr
		}
		return err
	}
	return l.SyncDir(ctx, dir.Dir())
}

// RemoveAll implements [Store].
func (Local) RemoveAll(_ context.Context, p Path) error {
	if p.IsRoot() {
		return PathError("remove", p, ErrRemoveRoot)
	}
	return os.RemoveAll(p.name)
}

// Rename implements [Store].
func (Local) Rename(_ context.Context, from, to Path) error {
	return renameLocal(from.name, to.name)
}

func renameLocal(from, to string) error {
	err := renameExclusive(from, to)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return renameIfAbsent(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// renameIfAbsent serves file systems, NFS among them, that have no exclusive
// rename. A directory can still replace only an empty one made this instant.
func renameIfAbsent(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.EEXIST}
	}
	return os.Rename(from, to)
}

// SyncDir implements [DirSyncer].
func (l Local) SyncDir(_ context.Context, dir Path) error {
	if l.SkipSync {
		return nil
	}
	file, err := os.Open(dir.name)
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network file systems have nothing to sync for a directory
	}
	return err
}

// Chmod implements [ModeSetter].
func (Local) Chmod(_ context.Context, p Path, mode fs.FileMode) error {
	return os.Chmod(p.name, mode)
}

// ResolveLinks follows the symbolic links in as much of p as exists.
func ResolveLinks(p Path) (Path, error) {
	name, err := filepath.EvalSymlinks(p.name)
	if errors.Is(err, fs.ErrNotExist) && !p.IsRoot() {
		dir, err := ResolveLinks(p.Dir())
		return dir.Join(p.Base()), err
	}
	if err != nil {
		return Path{}, PathError("resolve", p, err)
	}
	return Path{scheme: File, name: name}, nil
}
