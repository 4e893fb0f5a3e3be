// Package mrappmaster is the MapReduce ApplicationMaster.
package mrappmaster

import (
	"context"
	"errors"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// Cluster is the size of the cluster at the time of planning.
type Cluster struct {
	Nodes            int
	Capacity         *heddlev1.Resources
	ScratchFreeBytes int64
}

// A Planner turns a job into stages and splits. Its error fails the job, and is
// shown to the user as it stands.
type Planner func(ctx context.Context, job *mrpb.Job, cluster Cluster) (*mrpb.Plan, error)

// Run acts as the ApplicationMaster of the job that was shipped to this
// container. It returns nil once the application has ended, in success or not.
func Run(context.Context, Planner) error {
	return errors.New("the ApplicationMaster is not built yet")
}
