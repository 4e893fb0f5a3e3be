package multistore

import (
	"context"
	"fmt"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/s3"
)

func (c *configuration) s3(bucket string) (s3.Settings, *s3.KeyCache, error) {
	s, ok := c.shipped.S3[bucket]
	if !ok {
		return c.aws.Settings(c.hadoop.Get, bucket)
	}
	s.Proxy = s.Proxy.WithVariables(c.getenv)
	return s, c.aws.Shipped(s, func(context.Context) (s3.Keys, error) { return s.Keys, nil }), nil
}

// exportBuckets returns the settings and present keys of the buckets that hold paths.
func (s *Stores) exportBuckets(ctx context.Context, paths []storage.Path) (map[string]s3.Settings, error) {
	buckets := map[string]s3.Settings{}
	for _, p := range paths {
		if _, done := buckets[p.Host()]; done || p.Scheme() != storage.S3 {
			continue
		}
		store, err := s.For(p)
		if err != nil {
			return nil, err
		}
		if buckets[p.Host()], err = store.(*s3.Store).Export(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", p, err)
		}
	}
	return buckets, nil
}
