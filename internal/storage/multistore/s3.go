package multistore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/s3"
)

var errNotRenewed = errors.New("only a client that waits for its job sends it new keys, and none has")

// A Renewal returns the last [TemporaryKeys.Encoded] of the process that shipped
// this one's settings, or nothing if it has sent none.
type Renewal func(context.Context) ([]byte, error)

// WithRenewal returns separate stores, whose shipped keys are replaced before they expire.
func (s *Stores) WithRenewal(renewal Renewal) *Stores {
	return newStores(s.getenv, s.properties, renewal)
}

func (c *configuration) s3(bucket string, renewal Renewal) (s3.Settings, *s3.KeyCache, error) {
	s, ok := c.shipped.S3[bucket]
	if !ok {
		return c.aws.Settings(c.hadoop.Get, bucket)
	}
	// A task's own command may ask for encryption with -D. The node's files have no say.
	asked, err := s3.EncryptionOf(func(name string) string { return c.properties[name] }, bucket)
	if err != nil {
		return s, nil, err
	}
	s.Encryption = cmp.Or(asked, s.Encryption)
	s.Proxy = s.Proxy.WithVariables(c.getenv)
	return s, c.aws.Shipped(s, func(ctx context.Context) (s3.Keys, error) { return renewal.keysOf(ctx, bucket) }), nil
}

func (r Renewal) keysOf(ctx context.Context, bucket string) (s3.Keys, error) {
	if r == nil {
		return s3.Keys{}, errNotRenewed
	}
	encoded, err := r(ctx)
	if err != nil {
		return s3.Keys{}, err
	}
	var byBucket map[string]s3.Keys
	if len(encoded) > 0 && json.Unmarshal(encoded, &byBucket) != nil {
		return s3.Keys{}, errors.New("the application's secret does not hold S3 keys")
	}
	keys, ok := byBucket[bucket]
	if !ok || keys.ExpiredAt(time.Now()) {
		return s3.Keys{}, errNotRenewed
	}
	return keys, nil
}

// buckets returns the stores of those paths that are on S3, by name.
func (s *Stores) buckets(paths []storage.Path) (map[string]*s3.Store, error) {
	buckets := map[string]*s3.Store{}
	for _, p := range paths {
		if p.Scheme() != storage.S3 {
			continue
		}
		store, err := s.For(p)
		if err != nil {
			return nil, err
		}
		buckets[p.Host()] = store.(*s3.Store)
	}
	return buckets, nil
}

// exportBuckets returns the settings and present keys of the buckets that hold paths.
func (s *Stores) exportBuckets(ctx context.Context, paths []storage.Path) (map[string]s3.Settings, error) {
	buckets, err := s.buckets(paths)
	if err != nil {
		return nil, err
	}
	settings := map[string]s3.Settings{}
	for name, store := range buckets {
		if settings[name], err = store.Export(ctx); err != nil {
			return nil, fmt.Errorf("s3://%s: %w", name, err)
		}
	}
	return settings, nil
}

// TemporaryKeys are those of a job's S3 keys that will expire.
type TemporaryKeys struct {
	// Encoded is for a [Renewal]. It is nil if there are no such keys.
	Encoded []byte
	// Expires is the earliest expiry that is known, or else zero.
	Expires time.Time
	// Fixed says that the keys with that expiry were given as they are, so that no newer ones will come.
	Fixed bool
}

// TemporaryKeys returns the newest keys for the buckets that hold paths. It is
// cheap unless they are due for a refresh. If that fails, the older ones come with the error.
func (s *Stores) TemporaryKeys(ctx context.Context, paths ...storage.Path) (out TemporaryKeys, failure error) {
	buckets, err := s.buckets(paths)
	if err != nil {
		return out, err
	}
	byBucket := map[string]s3.Keys{}
	for name, store := range buckets {
		cache := store.ShippedKeys()
		if cache == nil {
			continue
		}
		keys, err := cache.Get(ctx)
		if err != nil {
			failure = err
		}
		if keys.Temporary() {
			byBucket[name] = keys
		}
		if !keys.Expires.IsZero() && (out.Expires.IsZero() || keys.Expires.Before(out.Expires)) {
			out.Expires, out.Fixed = keys.Expires, cache.Fixed()
		}
	}
	if len(byBucket) > 0 {
		out.Encoded, err = json.Marshal(byBucket)
	}
	return out, errors.Join(failure, err)
}
