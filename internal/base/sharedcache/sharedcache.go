// Package sharedcache is a cache in a folder, which many processes fill and read while another
// evicts from it:
//
//	KEY/content    what is cached, once it is whole
//	KEY/partial    the same while it is being made
//	KEY/holder-N   says that holder N uses it
//
// Whoever changes an entry locks its folder. A holder never lets go: it needs no process that
// stays behind, and may be killed. Instead the evictor knows which holders are still alive.
package sharedcache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/retry"
)

const (
	content      = "content"
	partial      = "partial"
	holderPrefix = "holder-"
	lockPause    = 5 * time.Millisecond
)

// Get returns the folder that is cached in dir under key, and keeps it there while holder is alive. If it is
// missing, fill is given an empty folder to fill. Others who want the same key wait for that.
func Get(ctx context.Context, dir, key string, holder uint64, fill func(folder string) error) (string, error) {
	entry := filepath.Join(dir, key)
	locked, err := enter(ctx, entry)
	if err != nil {
		return "", err
	}
	defer locked.Close()
	if err := os.WriteFile(filepath.Join(entry, fmt.Sprint(holderPrefix, holder)), nil, 0o600); err != nil {
		return "", err
	}
	whole, part := filepath.Join(entry, content), filepath.Join(entry, partial)
	if _, err := os.Lstat(whole); !errors.Is(err, fs.ErrNotExist) {
		return whole, err
	}
	// A process that was killed may have left one.
	if err := errors.Join(os.RemoveAll(part), os.Mkdir(part, 0o700)); err != nil {
		return "", err
	}
	if err := fill(part); err != nil {
		return "", errors.Join(err, os.RemoveAll(part))
	}
	return whole, os.Rename(part, whole)
}

// enter makes and locks an entry's folder. It starts again if that is evicted meanwhile.
func enter(ctx context.Context, entry string) (*os.File, error) {
	for {
		if err := os.Mkdir(entry, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		folder, err := os.Open(entry)
		if err == nil {
			if err = lock(folder); err == nil && stillNamed(folder) {
				return folder, nil
			}
			folder.Close()
		}
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := retry.Sleep(ctx, lockPause); err != nil {
			return nil, err
		}
	}
}

func lock(folder *os.File) error {
	return syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func stillNamed(folder *os.File) bool {
	held, heldErr := folder.Stat()
	named, namedErr := os.Stat(folder.Name())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Holders lists those of an entry that are alive, and forgets the others. Whoever fills an entry is a holder.
func Holders(dir *os.Root, key string, alive func(holder uint64) bool) []uint64 {
	folder, err := openEntry(dir, key)
	if err != nil {
		return nil
	}
	defer folder.Close()
	return holders(dir, key, folder, alive)
}

// Evict removes an entry, or whatever else has its name, unless it is in use.
func Evict(dir *os.Root, key string, alive func(holder uint64) bool) (evicted bool, _ error) {
	if info, err := dir.Lstat(key); err == nil && !info.IsDir() {
		return true, dir.Remove(key)
	}
	folder, err := openEntry(dir, key)
	if err != nil {
		return false, err
	}
	defer folder.Close()
	if lock(folder) != nil || len(holders(dir, key, folder, alive)) > 0 {
		return false, nil // Another has the lock.
	}
	// Under another name it is out of holders' reach, and is never found half removed.
	aside := "evicted-" + rand.Text()
	if err := dir.Rename(key, aside); err != nil {
		return false, err
	}
	return true, dir.RemoveAll(aside)
}

// openEntry does not block, whatever the holders have put there, such as a FIFO.
func openEntry(dir *os.Root, key string) (*os.File, error) {
	return dir.OpenFile(key, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
}

func holders(dir *os.Root, key string, folder *os.File, alive func(holder uint64) bool) (living []uint64) {
	const batch = 256
	for {
		names, err := folder.Readdirnames(batch)
		for _, name := range names {
			number, isHolder := strings.CutPrefix(name, holderPrefix)
			holder, _ := strconv.ParseUint(number, 10, 64) // No holder has the number of a malformed name.
			switch {
			case isHolder && alive(holder):
				living = append(living, holder)
			case isHolder:
				_ = dir.Remove(filepath.Join(key, name)) // It goes with the entry at the latest.
			}
		}
		if err != nil {
			return living
		}
	}
}
