// Package mrappmaster is the MapReduce ApplicationMaster. It plans a job, runs
// its tasks in containers until each has succeeded once, and commits their output.
package mrappmaster

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/mr/jobstores"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/mrappmaster/internal/journal"
	"github.com/heddle/heddle/mrappmaster/internal/lifecycle"
)

// heapPercent of the container is for the Go runtime. The binary's own pages
// take some of the rest.
const heapPercent = 65

// Cluster is the size of the cluster at the time of planning.
type Cluster struct {
	Nodes            int
	Capacity         *heddlev1.Resources
	ScratchFreeBytes int64
}

type (
	// A Job is what the client shipped.
	Job = mrpb.Job
	// A Plan has a job's stages and splits.
	Plan = mrpb.Plan
)

// A Planner turns a job into stages and splits. Its error fails the job, and is
// shown to the user as it stands.
type Planner func(ctx context.Context, job *Job, cluster Cluster) (*Plan, error)

// Run acts as the ApplicationMaster of the job that was shipped to this
// container. It returns nil once the application has ended, in success or not.
func Run(ctx context.Context, planner Planner) error {
	spec, err := mrpb.ShippedJob()
	if err != nil {
		return err
	}
	container, err := api.CurrentContainer()
	if err != nil {
		return err
	}
	defer container.Close()
	own := container.Context().GetContainer()
	debug.SetMemoryLimit(own.GetResources().GetMemoryBytes() * heapPercent / 100)
	// The journal is kept through the node, whose handshake can overlap with the ResourceManager's.
	if _, err := container.Node(own.GetNode()); err != nil {
		return err
	}

	master, err := api.ConnectMaster(ctx, container)
	if err != nil {
		return err
	}
	defer master.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		<-master.Done()
		cancel(master.Err())
	}()

	stores := jobstores.New()
	defer stores.Close()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	records := journal.New(container, own.GetAttempt())
	tasks, err := newRunner(ctx, container, master, records, spec, log)
	if err != nil {
		return err
	}
	defer tasks.close()

	attempt := &lifecycle.Master{
		Output: spec.GetOutput(), ResourceManager: reportingMaster{master, tasks}, Journal: records, Tasks: tasks,
		Now: time.Now, Sleep: retry.Sleep,
		Plan: func(ctx context.Context) (*mrpb.Plan, error) { return plan(ctx, planner, spec, master.Welcome()) },
		Open: func(output string) (lifecycle.Output, error) {
			dir, err := storage.Parse(output)
			if err != nil {
				return nil, err
			}
			options := task.CommitOptions(spec)
			options.OthersTimeout = time.Minute // Only jobs of this cluster take turns.
			options.CheckPartition = unreadFileCheck(stores, spec, records, dir)
			return commit.New(stores, dir, spec.Writer(own.GetApplicationId()), options)
		},
		Reached: func(step lifecycle.Step) {
			log.Info("reached", "step", step)
			injectFault(spec, own.GetAttempt(), step)
		},
	}
	if task.CommitOptions(spec).Mode.ChangesTable() {
		attempt.TableWriter = own.GetApplicationId()
	}
	if spec.GetOverwrite() || spec.GetReplacePartitions() {
		attempt.Check = func(ctx context.Context, winners *mrpb.Winners) error {
			return task.CheckReplacing(ctx, stores, spec, winners)
		}
	}
	if err = attempt.Run(ctx, master.Welcome().GetDecision()); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// unreadFileCheck loads the plan when it is first needed, since a master that only commits has none.
func unreadFileCheck(
	stores *multistore.Stores, spec *mrpb.Job, records *journal.Journal, table storage.Path,
) func(context.Context, storage.Path, []commit.File) error {
	var mu sync.Mutex
	var read *task.ReadSet
	return func(ctx context.Context, partition storage.Path, files []commit.File) error {
		mu.Lock()
		defer mu.Unlock()
		if read == nil {
			plan, err := records.Plan(ctx)
			if err != nil {
				return err
			}
			if read, err = task.ReadSetOf(stores, spec, plan); err != nil {
				return err
			}
		}
		return read.CheckPartition(table, partition, files)
	}
}

// plan calls the planner, which runs the job author's code to list and sample.
func plan(ctx context.Context, planner Planner, spec *mrpb.Job, welcome *heddlev1.MasterWelcome) (_ *mrpb.Plan, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic while planning the job: %v\n\n%s", p, debug.Stack())
		}
	}()
	return planner(ctx, spec, Cluster{
		Nodes: int(welcome.GetClusterNodes()), Capacity: welcome.GetClusterCapacity(), ScratchFreeBytes: welcome.GetClusterScratchFreeBytes(),
	})
}
