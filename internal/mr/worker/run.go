package worker

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/mr/engine/arena"
	"github.com/heddle/heddle/internal/mr/jobstores"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// Run works for the ApplicationMaster at address until it has no more use for
// this container. The process must then exit, since a task may still be running.
func Run(ctx context.Context, address string, job *mrpb.Job, program task.Program) error {
	container, err := api.CurrentContainer()
	if err != nil {
		return err
	}
	self := container.Context()
	// A task that ran out of memory is retried in a larger container than the job's.
	job.Container = self.GetContainer().GetResources()
	fitRuntime(job)
	buffer, err := arena.New(task.BufferBytes(job))
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	credentials, err := identity.Parse(self.GetCredentials())
	if err != nil {
		return err
	}
	host := &task.Host{
		Job: job, Stores: jobstores.New(),
		Application: self.GetContainer().GetApplicationId(), Node: self.GetContainer().GetNode().GetName(),
		ScratchDir: dir, ServedDir: self.GetServedDir(), AllServedDirs: self.GetAllServedDirs(),
		Transport: transport{container, credentials}, Buffer: buffer.Bytes(),
	}
	conn, err := rpc.Dial(address, credentials, identity.Application,
		grpc.WithStaticStreamWindowSize(rpc.Window), grpc.WithStaticConnWindowSize(rpc.Window))
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := mrpb.NewWorkServiceClient(conn).Work(ctx)
	if err != nil {
		return fmt.Errorf("%w: cannot reach %s: %w", ErrDisconnected, address, err)
	}
	// If this fails, serve learns why from Recv.
	_ = stream.Send(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_HelloFromContainer{
		HelloFromContainer: self.GetContainer().GetId(),
	}})
	return serve(ctx, stream, host, program, buffer.UseHugePages)
}

// fitRuntime sizes the Go runtime for the container, not for the machine,
// except where the job's environment has done so.
func fitRuntime(job *mrpb.Job) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(task.HeapBytes(job))
	}
	if os.Getenv("GOGC") == "" {
		// The live heap is tiny, so the default would collect all the time.
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		// One more than the container's CPUs keeps reports flowing beside a busy task.
		cpus := (units.CPUs(job.GetContainer().GetMilliCpus()) + units.CPU - 1) / units.CPU
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), int(cpus)+1))
	}
}
