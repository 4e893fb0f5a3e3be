package s3

import (
	"context"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"golang.org/x/sync/semaphore"
)

const (
	// unknownLifetime is assumed for temporary keys that do not say when they expire.
	unknownLifetime = 2 * time.Minute
	// minRefresh is the least time between two fetches from one source.
	minRefresh = time.Second
	// failedRefresh is that time for a source that has let its keys expire, unless a request is waiting.
	failedRefresh = 5 * time.Second
)

// Keys sign requests. They cannot be used to refresh themselves.
type Keys struct {
	Access string `json:"access"`
	Secret string `json:"secret"`
	// Token is set for temporary keys.
	Token string `json:"token,omitempty"`
	// Expires is zero if the keys last, or if their source did not say.
	Expires time.Time `json:"expires,omitzero"`
}

// String keeps the keys out of whatever prints settings.
func (Keys) String() string { return "[hidden]" }

// Temporary reports whether the keys will have to be replaced.
func (k Keys) Temporary() bool { return k.Token != "" || !k.Expires.IsZero() }

// ExpiredAt is false for keys that do not say when they expire.
func (k Keys) ExpiredAt(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// refreshTime is halfway to the keys' expiry, which leaves time for several more tries.
func (k Keys) refreshTime(now time.Time) time.Time {
	left := unknownLifetime
	if !k.Expires.IsZero() {
		left = k.Expires.Sub(now)
	}
	return now.Add(max(left/2, minRefresh))
}

// A KeyCache holds a source's keys, and fetches new ones before temporary keys expire.
type KeyCache struct {
	fetch func(context.Context) (Keys, error)

	lock         *semaphore.Weighted // a mutex that a cancelled caller stops waiting for
	keys         Keys
	err          error // of the last fetch
	fetched, due time.Time
}

// newKeyCache returns a cache that starts with keys, which may be zero. With no fetch, they are fixed.
func newKeyCache(keys Keys, fetch func(context.Context) (Keys, error)) *KeyCache {
	c := &KeyCache{fetch: fetch, lock: semaphore.NewWeighted(1), keys: keys}
	if keys.Temporary() && !keys.ExpiredAt(time.Now()) {
		c.due = keys.refreshTime(time.Now())
	}
	return c
}

// Fixed reports whether the keys were given as they are, and have no source.
func (c *KeyCache) Fixed() bool { return c.fetch == nil }

// Get returns the newest keys that are to be had. If the source failed when last
// asked, they come with its error, and may be zero.
func (c *KeyCache) Get(ctx context.Context) (Keys, error) { return c.get(ctx, Keys{}) }

// get asks the source at once if it still holds the keys that a server has refused.
// A nil cache is for anonymous access, and has none.
func (c *KeyCache) get(ctx context.Context, refused Keys) (Keys, error) {
	if c == nil {
		return Keys{}, nil
	}
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return Keys{}, err
	}
	defer c.lock.Release(1)
	stale := c.keys == (Keys{}) || c.keys == refused || c.keys.Temporary() && !time.Now().Before(c.due)
	if stale && !c.Fixed() && time.Since(c.fetched) >= minRefresh {
		keys, err := c.fetch(ctx)
		if ctx.Err() != nil {
			return Keys{}, ctx.Err()
		}
		if err == nil {
			c.keys = keys
		}
		c.err, c.fetched = storage.SettingsError(err), time.Now()
		c.due = c.keys.refreshTime(c.fetched)
		if err != nil && c.keys.ExpiredAt(c.fetched) {
			c.due = c.fetched.Add(failedRefresh)
		}
	}
	return c.keys, c.err
}
