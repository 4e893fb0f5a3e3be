// Package task is where a job's own code meets the engine, in terms of bytes.
//
// A [Program] plans a job and runs its tasks. It does the latter through an
// [Attempt], which hands it input, takes its output, and keeps the counters and
// the progress. Nothing here knows of the network: a worker supplies that.
package task

import (
	"context"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A Program is the code of one job. The typed API and Streaming implement it.
type Program interface {
	// Plan runs once, in the ApplicationMaster.
	Plan(ctx context.Context, planning *Planning) (*mrpb.Plan, error)
	Runner
}

// A Runner is the part of a Program that a worker needs.
type Runner interface {
	// Run does one task of any stage. It reads with [Attempt.ReadSplit] or
	// [Attempt.Gather], and writes with [Branch.NewSorter] or [Attempt.Create].
	// If it returns nil the attempt finishes all those; it releases them in any
	// case. A process runs one task at a time.
	Run(ctx context.Context, attempt *Attempt) error
}

// A Loader makes the Program of a job that was shipped to this process.
type Loader func(job *mrpb.Job) (Program, error)
