package api_test

import (
	"context"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
)

// This is a whole ApplicationMaster. It renders a hundred frames, each in a
// container of its own, and runs a frame again if the cluster took its container away.
func ExampleRunMaster() {
	err := api.RunMaster(context.Background(), func(ctx context.Context, pool *api.Pool) error {
		frames, ctx := errgroup.WithContext(ctx)
		for frame := range 100 {
			frames.Go(func() error {
				for {
					lease, err := pool.Acquire(ctx, pool.Spec().GetLargestContainer())
					if err != nil {
						return err
					}
					switch exit := lease.Run(ctx, &heddlev1.Launch{Command: []string{"render", fmt.Sprint(frame)}}); {
					case exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_LOST, exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED:
					case exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_EXITED && exit.GetCode() == 0:
						return nil
					default:
						return fmt.Errorf("frame %d: %s", frame, exit.GetDiagnostics())
					}
				}
			})
		}
		return frames.Wait()
	})
	if err != nil {
		log.Fatal(err)
	}
}
