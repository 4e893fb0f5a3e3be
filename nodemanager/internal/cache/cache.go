// Package cache fetches shipped files from the cluster store, once for all of a
// user's containers on a node, and drops the least recently used beyond a limit.
package cache

import (
	"container/list"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

// maxIdle bounds the unused entries, each of which takes memory and an inode however small it is.
const maxIdle = 1000

// Config says where files come from.
type Config struct {
	Store storage.Store
	// Files is the store's directory of uploaded files.
	Files storage.Path
	Limit int64
	// InPlace uses large files of a local store where they lie, unverified.
	InPlace bool
	Log     *slog.Logger
}

// Item is something in the cache that a container uses.
type Item struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// Stats describe a cache.
type Stats struct{ Bytes, Hits, Misses int64 }

// A Cache is safe for concurrent use. What containers use stays, even beyond the limit.
type Cache struct {
	config  Config
	working sync.WaitGroup

	mu      sync.Mutex
	entries map[key]*entry
	idle    list.List // Of the entries with no users, oldest first.
	stats   Stats
	// yielded is the part of the limit that is left to the [UserCaches].
	yielded int64
}

// A Recipient is whose container files are for. Users share no file.
type Recipient struct {
	User    string
	Account *account.Account
}

type key struct {
	user       string
	uid        uint32
	digest     string
	size       int64
	executable bool
	archive    heddlev1.Archive
	inherited  string
}

type entry struct {
	key    key
	cancel context.CancelFunc
	// ready is closed once the next three fields have their last values.
	ready chan struct{}
	Item
	fetched os.FileInfo
	err     error

	counted bool // Its size is part of the cache's.
	users   int
	place   *list.Element
}

// New returns an empty cache.
func New(config Config) *Cache { return &Cache{config: config, entries: map[key]*entry{}} }

// Close waits for work in the background. Every lease must have been released
// or be meant to outlive the process.
func (c *Cache) Close() { c.working.Wait() }

// Stats returns the current figures.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// A Lease keeps one container's items in the cache.
type Lease struct {
	cache   *Cache
	entries []*entry
}

// Items lists what the lease holds, for [Cache.Inherit] after a restart.
func (l *Lease) Items() []Item {
	items := make([]Item, len(l.entries))
	for i, e := range l.entries {
		items[i] = e.Item
	}
	return items
}

// Release gives the items up. A nil lease holds none.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	for _, e := range l.entries {
		l.cache.release(e)
	}
	l.entries = nil
}

// Inherit holds what an earlier process fetched for a container that still runs.
// It is not offered to others: only what this process has verified is.
func (c *Cache) Inherit(items []Item) *Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	lease := &Lease{cache: c}
	for _, item := range items {
		k := key{inherited: item.Path}
		if c.entries[k] == nil {
			c.entries[k] = &entry{key: k, Item: item, counted: true, cancel: func() {}}
			c.stats.Bytes += item.Size
		}
		c.entries[k].users++
		lease.entries = append(lease.entries, c.entries[k])
	}
	return lease
}

// Sweep removes what an earlier process left in dirs and nobody has inherited.
// It comes before the first [Cache.Provide].
func (c *Cache) Sweep(dirs []workdir.Dir) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, dir := range dirs {
		names, _ := os.ReadDir(dir.Cache()) // A bad disk has none.
		for _, name := range names {
			if path := filepath.Join(dir.Cache(), name.Name()); c.entries[key{inherited: path}] == nil {
				c.remove(path)
			}
		}
	}
}

// acquire returns the entry of a file, which may still be on its way to dir.
func (c *Cache) acquire(file *heddlev1.File, to Recipient, dir workdir.Dir) *entry {
	k := key{user: to.User, digest: file.GetDigest(), size: file.GetSize(), executable: file.GetExecutable(), archive: file.GetArchive()}
	if to.Account != nil {
		k.uid = to.Account.UID
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[k]; e != nil {
		c.stats.Hits++
		e.users++
		if e.place != nil {
			c.idle.Remove(e.place)
			e.place = nil
		}
		return e
	}
	c.stats.Misses++
	ctx, cancel := context.WithCancel(context.Background())
	e := &entry{key: k, cancel: cancel, ready: make(chan struct{}), users: 1}
	e.Path = filepath.Join(dir.Cache(), k.digest[:16]+"-"+rand.Text()[:8])
	c.entries[k] = e
	c.trim(k.size)
	c.working.Go(func() {
		defer close(e.ready)
		defer cancel()
		size, err := c.fetch(ctx, k, e.Path)
		if err == nil {
			err = to.Account.LendTree(e.Path)
		}
		if err == nil {
			e.fetched, err = os.Lstat(e.Path)
		}
		c.finishFetch(e, size, err)
	})
	return e
}

func (c *Cache) finishFetch(e *entry, size int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.Size, e.err = size, err
	if err != nil || e.users == 0 {
		c.forget(e)
		c.remove(e.Path)
		return
	}
	e.counted = true
	c.stats.Bytes += size
	c.trim(0)
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users--
	if e.users > 0 {
		return
	}
	switch {
	case !e.counted:
		e.cancel()
		c.forget(e)
	case c.entries[e.key] != e || e.key.inherited != "":
		c.evict(e)
	default:
		e.place = c.idle.PushBack(e)
		c.trim(0)
	}
}

// Shed drops everything that no container uses, to make room on a full disk.
func (c *Cache) Shed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim(c.config.Limit + 1)
}

// yield leaves so much of the limit to the [UserCaches].
func (c *Cache) yield(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.yielded = bytes
	c.trim(0)
}

// trim evicts until few enough entries are idle and there is room for extra bytes, or none is idle.
func (c *Cache) trim(extra int64) {
	for c.idle.Len() > maxIdle || c.idle.Len() > 0 && c.stats.Bytes+extra > c.config.Limit-c.yielded {
		c.evict(c.idle.Remove(c.idle.Front()).(*entry))
	}
}

func (c *Cache) evict(e *entry) {
	c.forget(e)
	c.stats.Bytes -= e.Size
	c.remove(e.Path)
}

// forget keeps an entry from further users.
func (c *Cache) forget(e *entry) {
	if c.entries[e.key] == e {
		delete(c.entries, e.key)
	}
}

// discard gives up a leased entry that has turned out to be damaged.
func (l *Lease) discard(e *entry) {
	l.cache.mu.Lock()
	l.cache.forget(e)
	l.cache.mu.Unlock()
	i := slices.Index(l.entries, e)
	l.entries = slices.Delete(l.entries, i, i+1)
	l.cache.release(e)
}

func (c *Cache) remove(path string) {
	c.working.Go(func() {
		if err := workdir.Remove(path); err != nil {
			c.config.Log.Warn("cannot remove a cached file", "error", err)
		}
	})
}
