package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/internal/base/sharedcache"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// trimShare keeps the measuring of many files to a small part of a CPU.
	trimShare = 20
	// emptyFolderAge is how long a container of an earlier NodeManager has to make its first entry.
	emptyFolderAge = time.Hour
)

// UserCaches are folders in which each user's containers cache what they fetch for themselves, as package
// sharedcache lays them out. The node fetches nothing here, and trusts nothing that it finds: it only
// measures and evicts.
//
// Nothing in them is synced, so a loss of power may cut files short. Each run of the NodeManager therefore
// hands out new folders, and empties the earlier ones.
//
// They share one limit with the cache of shipped files. Either may use what the other leaves, and is sure of half.
type UserCaches struct {
	shipped *Cache
	run     string
	shed    chan struct{}
	bytes   atomic.Int64
	// held has, for each container, the entries that it held when the caches were last trimmed.
	held atomic.Pointer[map[uint64][]*userEntry]
	// measured has each idle entry's size, which is taken again when its folder has changed.
	measured map[string]*userEntry
}

type userEntry struct {
	folder *os.Root
	key    string
	used   time.Time
	size   int64
}

// NewUserCaches returns caches that stay within the limit of shipped, unless more is in use.
func NewUserCaches(shipped *Cache) *UserCaches {
	u := &UserCaches{shipped: shipped, run: rand.Text()[:8] + "-", shed: make(chan struct{}, 1)}
	u.held.Store(new(map[uint64][]*userEntry))
	return u
}

// Limit is the most that the caches may hold.
func (u *UserCaches) Limit() int64 { return u.shipped.config.Limit }

// A Tally counts what containers hold in the caches, and each entry only once.
type Tally struct {
	held    map[uint64][]*userEntry
	counted map[*userEntry]bool
}

// NewTally begins a count, as of the last trim.
func (u *UserCaches) NewTally() Tally { return Tally{*u.held.Load(), map[*userEntry]bool{}} }

// Add returns the size of those of a container's entries that have not been counted yet.
func (t Tally) Add(container uint64) (size int64) {
	for _, entry := range t.held[container] {
		if !t.counted[entry] {
			t.counted[entry] = true
			size += entry.size
		}
	}
	return size
}

// Bytes is what they held when they were last trimmed.
func (u *UserCaches) Bytes() int64 { return u.bytes.Load() }

// Folder makes and returns a user's folder on one disk.
func (u *UserCaches) Folder(disk workdir.Dir, to Recipient) (string, error) {
	name := u.run + url.PathEscape(to.User)
	if to.Account != nil {
		name = fmt.Sprint(u.run, to.Account.UID, "-", url.PathEscape(to.User))
	}
	if err := workdir.MakePassable(disk.UserCaches()); err != nil {
		return "", err
	}
	path := filepath.Join(disk.UserCaches(), name)
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return path, to.Account.Give(path)
}

// Shed has everything dropped that no container uses, to make room on a full disk.
func (u *UserCaches) Shed() {
	select {
	case u.shed <- struct{}{}:
	default:
	}
}

// Run trims the caches at intervals, until ctx ends. The holders of entries are containers.
func (u *UserCaches) Run(ctx context.Context, interval time.Duration, disks func() []workdir.Dir, alive func(container uint64) bool) {
	for pause := interval; ; {
		var limit int64
		select {
		case <-time.After(pause):
			limit = u.Limit() - min(u.shipped.Stats().Bytes, u.Limit()/2)
		case <-u.shed:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		u.trim(ctx, disks(), alive, limit)
		u.shipped.yield(min(u.Bytes(), u.Limit()/2))
		pause = max(interval, min(trimShare*time.Since(began), 10*interval))
	}
}

// trim evicts the least recently used entries that no container holds, until the rest are few and small enough.
func (u *UserCaches) trim(ctx context.Context, disks []workdir.Dir, alive func(uint64) bool, limit int64) {
	var idle []*userEntry
	var total int64
	measured, held := map[string]*userEntry{}, map[uint64][]*userEntry{}
	for _, folder := range u.openFolders(disks) {
		defer folder.Close()
		current := strings.HasPrefix(filepath.Base(folder.Name()), u.run)
		workdir.Entries(ctx, folder, func(info fs.FileInfo) {
			entry := &userEntry{folder: folder, key: info.Name(), used: info.ModTime()}
			holders := sharedcache.Holders(folder, entry.key, alive)
			if len(holders) == 0 && !current && u.evict(entry, alive) {
				return
			}
			path := filepath.Join(folder.Name(), entry.key)
			if before := u.measured[path]; len(holders) == 0 && before != nil && before.used.Equal(entry.used) {
				entry.size = before.size
			} else {
				entry.size = workdir.Size(ctx, folder, info)
			}
			total += entry.size
			for _, holder := range holders {
				held[holder] = append(held[holder], entry)
			}
			if len(holders) == 0 {
				measured[path], idle = entry, append(idle, entry)
			}
		})
	}
	u.held.Store(&held)
	slices.SortFunc(idle, func(a, b *userEntry) int { return a.used.Compare(b.used) })
	for ; len(idle) > maxIdle || len(idle) > 0 && total > limit; idle = idle[1:] {
		if u.evict(idle[0], alive) {
			total -= idle[0].size
		}
	}
	u.measured = measured
	u.bytes.Store(total)
}

// openFolders also removes the empty ones of earlier runs.
func (u *UserCaches) openFolders(disks []workdir.Dir) (folders []*os.Root) {
	for _, disk := range disks {
		entries, _ := os.ReadDir(disk.UserCaches()) // A bad disk has none.
		for _, entry := range entries {
			path := filepath.Join(disk.UserCaches(), entry.Name())
			info, err := entry.Info()
			if err == nil && !strings.HasPrefix(entry.Name(), u.run) && time.Since(info.ModTime()) > emptyFolderAge && os.Remove(path) == nil {
				continue
			}
			if folder, err := os.OpenRoot(path); err == nil {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

func (u *UserCaches) evict(entry *userEntry, alive func(uint64) bool) bool {
	evicted, err := sharedcache.Evict(entry.folder, entry.key, alive)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		u.shipped.config.Log.Warn("cannot remove a cached file", "error", err)
	}
	return evicted
}
