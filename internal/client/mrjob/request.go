// Package mrjob submits MapReduce jobs: their flags, paths and side inputs, and the checks before any work.
//
// A command fills a [Request] and calls [Run]. A program that acts while the job runs calls [Submit].
package mrjob

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// A Request asks for one job to be run by the calling binary.
type Request struct {
	// Job has its inputs and output as the user typed them. Missing policies
	// and container sizes get defaults. It is not modified.
	Job     *mrpb.Job
	Options Options
	// Files appear in the working directory of every container.
	Files []submit.File
	// Sources are what the job and its Files were made from. Like inputs, they are never overwritten.
	Sources []storage.Path
	// SkipDirs says that the job ignores the sub-directories of its inputs.
	SkipDirs bool
	// AsHadoop says that the command was called by one of Hadoop's names. Plain
	// paths then lie in fs.defaultFS, and only Options.Local runs embedded.
	AsHadoop bool
	// Display, Stdout and Result are as in [submit.Request].
	Display display.Display
	Stdout  io.Writer
	Result  *submit.Result
}

// DefaultPolicy is how a stage's tasks are treated unless the job or the user says otherwise.
func DefaultPolicy() *mrpb.Policy {
	return &mrpb.Policy{MaxAttempts: 4, Timeout: durationpb.New(10 * time.Minute), Speculate: true, SlowStart: 0.8}
}

// InProcess returns the job for a caller that runs its tasks itself. Side inputs
// stay where they are.
func (r Request) InProcess(ctx context.Context) (*mrpb.Job, error) {
	if err := r.Options.check(); err != nil {
		return nil, err
	}
	job, stores := r.Options.applyTo(r.Job), multistore.New(os.Getenv)
	defer stores.Close()
	_, err := listSides(ctx, stores, job, r.Options.Sides)
	return job, err
}

// applyTo returns a copy of job with the options laid over it.
func (o *Options) applyTo(job *mrpb.Job) *mrpb.Job {
	job = proto.CloneOf(job)
	job.Name = cmp.Or(o.Name, job.GetName(), job.GetProgram())
	if job.Properties == nil {
		job.Properties = map[string]string{}
	}
	maps.Copy(job.Properties, o.Properties)
	job.Recursive = job.GetRecursive() || o.Recursive
	job.Include = append(job.Include, o.Include...)
	job.Partitions = o.Partitions
	job.Overwrite, job.AllowEmptyInput, job.MaxBadRecords = o.Overwrite, o.AllowEmptyInput, o.MaxBadRecords
	job.Append, job.ReplacePartitions = o.Append, o.ReplacePartitions
	job.Reducers = cmp.Or(o.Reducers, job.Reducers)
	job.Container = o.Size(job.GetContainer())
	job.MapPolicy, job.ReducePolicy = o.policy(job.GetMapPolicy()), o.policy(job.GetReducePolicy())
	job.Tuning = o.tuning(job.GetTuning())
	return job
}

func (o *Options) policy(own *mrpb.Policy) *mrpb.Policy {
	policy := cmp.Or(own, DefaultPolicy())
	policy.MaxAttempts = cmp.Or(o.TaskAttempts, policy.GetMaxAttempts(), DefaultPolicy().GetMaxAttempts())
	if o.TaskTimeout != nil {
		policy.Timeout = durationpb.New(*o.TaskTimeout)
	}
	if o.Speculate != nil {
		policy.Speculate = *o.Speculate
	}
	return policy
}

func (o *Options) tuning(own *mrpb.Tuning) *mrpb.Tuning {
	tuning := cmp.Or(own, new(mrpb.Tuning))
	tuning.SplitBytes = cmp.Or(int64(o.SplitSize), tuning.GetSplitBytes())
	tuning.SortBufferBytes = cmp.Or(int64(o.SortBuffer), tuning.GetSortBufferBytes())
	tuning.MergeWidth = cmp.Or(o.MergeWidth, tuning.GetMergeWidth())
	tuning.CompressShuffle = cmp.Or(o.CompressShuffle, tuning.CompressShuffle)
	tuning.SkipSync = tuning.GetSkipSync() || o.SkipSync
	return tuning
}
