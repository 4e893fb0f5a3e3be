package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// smallFile is the size below which a file is always a real file in the
	// working directory. Python looks for modules beside a script's real path.
	smallFile       = 1 << 20
	parallelFetches = 4
)

// Provide makes files appear in the directory into, and keeps on disk any that
// it must fetch.
func (c *Cache) Provide(ctx context.Context, files []*heddlev1.File, to Recipient, disk workdir.Dir, into string) (*Lease, error) {
	if err := checkNames(files); err != nil {
		return nil, err
	}
	all := &Lease{cache: c}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, file := range files {
		group.Go(func() error {
			one := &Lease{cache: c}
			err := one.provide(ctx, file, to, disk, filepath.Join(into, file.GetName()))
			mu.Lock()
			defer mu.Unlock()
			all.entries = append(all.entries, one.entries...)
			if err != nil {
				return fmt.Errorf("shipped file %q: %w", file.GetName(), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		all.Release()
		return nil, err
	}
	return all, nil
}

func checkNames(files []*heddlev1.File) error {
	taken := map[string]bool{}
	for _, file := range files {
		name := filepath.Clean(file.GetName())
		if !filepath.IsLocal(name) || name == "." || strings.Contains(name, "\x00") {
			return badFile("shipped file %q: the name must lie inside the working directory", file.GetName())
		}
		if taken[name] {
			return badFile("two shipped files are named %q", name)
		}
		taken[name] = true
	}
	for _, file := range files {
		for dir := filepath.Dir(filepath.Clean(file.GetName())); dir != "."; dir = filepath.Dir(dir) {
			if taken[dir] {
				return badFile("shipped file %q would lie inside shipped file %q", file.GetName(), dir)
			}
		}
	}
	return nil
}

func (l *Lease) provide(ctx context.Context, file *heddlev1.File, to Recipient, disk workdir.Dir, path string) error {
	c := l.cache
	if digest := file.GetDigest(); len(digest) != 2*sha256.Size || strings.Trim(digest, "0123456789abcdef") != "" {
		return badFile("%q is not a SHA-256 in lower-case hex", digest)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if stored, ok := c.inPlace(file, to.User); ok {
		return os.Symlink(stored, path)
	}
	if file.GetSize() > c.config.Limit {
		return badFile("its %s are more than the node's cacheLimit of %s", units.Bytes(file.GetSize()), units.Bytes(c.config.Limit))
	}
	for range 3 {
		if err := ctx.Err(); err != nil {
			return err
		}
		e := c.acquire(file, to, disk)
		l.entries = append(l.entries, e)
		select {
		case <-e.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		if e.err != nil {
			return e.err
		}
		if e.intact() {
			return e.show(path)
		}
		l.discard(e)
	}
	return errors.New("its copy in the cache keeps being changed or removed")
}

func (c *Cache) inPlace(file *heddlev1.File, user string) (string, bool) {
	stored, local := c.storedPath(user, file.GetDigest()).Local()
	if !c.config.InPlace || !local || file.GetArchive() != heddlev1.Archive_ARCHIVE_UNSPECIFIED {
		return "", false
	}
	info, err := os.Stat(stored)
	return stored, err == nil && info.Size() >= smallFile && (!file.GetExecutable() || info.Mode()&0o111 != 0)
}

// intact notices a file that a task wrote to, or that went with its disk.
func (e *entry) intact() bool {
	now, err := os.Lstat(e.Path)
	if err != nil || now.IsDir() {
		return err == nil
	}
	return now.Size() == e.fetched.Size() && now.Mode() == e.fetched.Mode() && now.ModTime().Equal(e.fetched.ModTime())
}

// show makes the entry appear at path. Each container has its own copy of a small
// file, so one that changes it harms no other.
func (e *entry) show(path string) error {
	if e.fetched.IsDir() || e.Size >= smallFile {
		return os.Symlink(e.Path, path)
	}
	data, err := os.ReadFile(e.Path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if e.key.executable {
		mode = 0o755
	}
	return os.WriteFile(path, data, mode)
}
