package commit

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// each makes requests side by side, and after a failure starts no more. It waits
// for those under way: a server would carry out a cancelled one all the same,
// and perhaps after the clean-up.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, unfailed := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			if err := unfailed.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}
