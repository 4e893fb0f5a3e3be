// Package jobmain lets one executable be a job's client, its ApplicationMaster
// and its workers.
package jobmain

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/heddle/heddle/internal/localcluster"
	"github.com/heddle/heddle/internal/mr/jobstores"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/mr/worker"
	"github.com/heddle/heddle/mrappmaster"
)

// Serve comes first in main. If Heddle started this process, as a container's
// shim or for a job whose Program is in programs, Serve does that work and
// exits. Otherwise it returns, so an executable may call it several times.
func Serve(programs map[string]task.Loader) {
	localcluster.Init()
	if !InJob() {
		return
	}
	role := os.Getenv(mrpb.RoleVariable)
	job, err := mrpb.ShippedJob()
	if err == nil {
		load, ours := programs[job.GetProgram()]
		if !ours {
			return
		}
		err = runRole(context.Background(), role, job, load)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	switch {
	case errors.Is(err, worker.ErrDisconnected), err == nil && role == mrpb.RoleWorker:
		os.Exit(mrpb.ExitDisconnected)
	case err != nil:
		os.Exit(1)
	default:
		os.Exit(0)
	}
}

// InJob reports whether this process was started for a job that no call of
// [Serve] has taken up. It must not go on to act as a client.
func InJob() bool { return os.Getenv(mrpb.RoleVariable) != "" }

func runRole(ctx context.Context, role string, job *mrpb.Job, load task.Loader) error {
	// A task may run this same executable as a command, which is then no worker.
	if err := os.Unsetenv(mrpb.RoleVariable); err != nil {
		return err
	}
	switch role {
	case mrpb.RoleMaster:
		return mrappmaster.Run(ctx, planner(load))
	case mrpb.RoleWorker:
		program, err := load(job)
		if err != nil {
			return err
		}
		return worker.Run(ctx, os.Getenv(mrpb.MasterVariable), job, program)
	default:
		return fmt.Errorf("%s=%q is no role of a job", mrpb.RoleVariable, role)
	}
}

// planner loads the program only to plan, so that a later ApplicationMaster
// commits or cleans up without running any of the job's own code.
func planner(load task.Loader) mrappmaster.Planner {
	return func(ctx context.Context, job *mrpb.Job, cluster mrappmaster.Cluster) (plan *mrpb.Plan, err error) {
		stores := jobstores.New()
		defer stores.Close()
		err = task.Guard(func() error {
			program, err := load(job)
			if err != nil {
				return err
			}
			plan, err = program.Plan(ctx, &task.Planning{
				Job: job, Stores: stores,
				Nodes: cluster.Nodes, Capacity: cluster.Capacity, ScratchFreeBytes: cluster.ScratchFreeBytes,
			})
			return err
		})
		return plan, err
	}
}
