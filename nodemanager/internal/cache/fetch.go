package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/hashcopy"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/archive"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
)

// A BadFileError is a fault of a shipped file, which any node would meet.
type BadFileError struct{ error }

func badFile(format string, args ...any) error { return BadFileError{fmt.Errorf(format, args...)} }

// fetch puts a file, or an archive's tree, at path, and returns its size.
func (c *Cache) fetch(ctx context.Context, k key, path string) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	if k.archive == heddlev1.Archive_ARCHIVE_UNSPECIFIED {
		return k.size, c.download(ctx, k, path)
	}
	packedPath := path + ".packed"
	defer os.Remove(packedPath)
	if err := c.download(ctx, k, packedPath); err != nil {
		return 0, err
	}
	packed, err := os.Open(packedPath)
	if err != nil {
		return 0, err
	}
	defer packed.Close()
	if err := os.Mkdir(path, 0o700); err != nil {
		return 0, err
	}
	size, err := archive.Unpack(ctx, k.archive, io.NewSectionReader(packed, 0, k.size), path, archive.Options{Limit: c.config.Limit})
	switch {
	case err == nil || diskFault(err):
		return size, err
	case errors.Is(err, archive.ErrTooLarge):
		return 0, badFile("it unpacks to more than the node's cacheLimit of %s", units.Bytes(c.config.Limit))
	default:
		return 0, BadFileError{err}
	}
}

func diskFault(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE}, errno)
}

func (c *Cache) storedPath(user, digest string) storage.Path {
	return c.config.Files.Join(storelayout.FileName(user, digest))
}

func (c *Cache) download(ctx context.Context, k key, path string) error {
	stored := c.storedPath(k.user, k.digest)
	source, err := c.config.Store.Open(ctx, stored, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return badFile("%s does not exist: it was not uploaded by %s, or this node does not share the ResourceManagers' store", stored, k.user)
	}
	if err != nil {
		return err
	}
	defer source.Close()
	mode := fs.FileMode(0o400)
	if k.executable {
		mode = 0o500
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	size, digest, err := hashcopy.Copy(file, io.LimitReader(cancellable{ctx, source}, k.size+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if size != k.size || digest != k.digest {
		return badFile("%s does not have the stated size and checksum", stored)
	}
	return nil
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (r cancellable) Read(data []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(data)
}
