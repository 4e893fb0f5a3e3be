// Package worker is the process in a MapReduce job's container. It pulls task
// after task from the ApplicationMaster and reports how each goes.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

const (
	reportInterval = 500 * time.Millisecond
	// longTask is when a task has shown that huge pages would pay.
	longTask = 20 * time.Millisecond
	// longSplitBytes shows it beforehand, so that the pages that are touched first, and most, are huge too.
	longSplitBytes = 16 << 20
	// cancelGrace is how long a cancelled task may take to return. Go cannot stop
	// a goroutine, so after that the process has to go.
	cancelGrace = 2 * time.Second
	// pendingFetchFailures may wait to be sent. The shuffle repeats any that are dropped.
	pendingFetchFailures = 1024
)

// ErrDisconnected marks an end of the worker that is no fault of a wanted task.
var ErrDisconnected = errors.New("the worker has left its ApplicationMaster")

// A stream is a worker's end of WorkService.Work.
type stream interface {
	Send(*mrpb.WorkerReport) error
	Recv() (*mrpb.WorkerOrder, error)
}

// A worker belongs to the goroutine in serve, which alone sends on the stream.
type worker struct {
	stream  stream
	host    *task.Host
	program task.Program

	running *task.Attempt
	results chan *mrpb.Result
	overdue <-chan time.Time // fires if a cancelled attempt is still running
	// long fires if the running attempt is not a tiny one.
	long *time.Timer
}

// serve obeys the stream's orders until it ends.
func serve(ctx context.Context, stream stream, host *task.Host, program task.Program, onLongTask func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &worker{stream: stream, host: host, program: program, results: make(chan *mrpb.Result, 1)}
	defer w.abandon()
	w.long = time.AfterFunc(longTask, onLongTask)
	w.long.Stop()

	fetchFailures := make(chan *mrpb.FetchFailure, pendingFetchFailures)
	host.OnFetchFailure = func(failure *mrpb.FetchFailure) {
		select {
		case fetchFailures <- failure:
		default:
		}
	}
	orders, ended := receive(ctx, stream)
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		select {
		case order := <-orders:
			if err := w.obey(ctx, order); err != nil {
				return err
			}
		case result := <-w.results:
			w.finish(result)
		case failure := <-fetchFailures:
			if w.runs(failure.GetAttempt()) {
				w.send(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_FetchFailure{FetchFailure: failure}})
			}
		case <-ticker.C:
			if w.running != nil {
				w.send(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_Progress{Progress: w.running.Report()}})
			}
		case <-w.overdue:
			stuck := w.running
			w.running = nil
			return fmt.Errorf("%w, since %s, did not stop within %s of being cancelled",
				ErrDisconnected, w.host.Plan.Describe(stuck.ID), cancelGrace)
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				return nil
			}
			return fmt.Errorf("%w: %w", ErrDisconnected, err)
		}
	}
}

func receive(ctx context.Context, stream stream) (<-chan *mrpb.WorkerOrder, <-chan error) {
	orders, ended := make(chan *mrpb.WorkerOrder), make(chan error, 1)
	go func() {
		for {
			order, err := stream.Recv()
			if err != nil {
				ended <- err
				return
			}
			select {
			case orders <- order:
			case <-ctx.Done():
			}
		}
	}()
	return orders, ended
}

// send drops its error: a failed Send ends the stream, and Recv has the cause.
func (w *worker) send(report *mrpb.WorkerReport) { _ = w.stream.Send(report) }

func (w *worker) runs(id *mrpb.AttemptID) bool {
	return w.running != nil && proto.Equal(w.running.ID, id)
}

// obey ignores an order for an attempt that has ended, since the result may
// have crossed it.
func (w *worker) obey(ctx context.Context, order *mrpb.WorkerOrder) error {
	switch order := order.GetOrder().(type) {
	case *mrpb.WorkerOrder_Plan:
		w.host.Plan = order.Plan
	case *mrpb.WorkerOrder_Run:
		if w.running != nil {
			return fmt.Errorf("told to run %s while %s runs", order.Run.GetAttempt().Name(), w.running.ID.Name())
		}
		w.running = w.host.NewAttempt(ctx, order.Run)
		if input.Bytes(order.Run.GetSplit()) >= longSplitBytes {
			w.long.Reset(0)
		} else {
			w.long.Reset(longTask)
		}
		go func(attempt *task.Attempt) { w.results <- attempt.Execute(w.program) }(w.running)
	case *mrpb.WorkerOrder_Feed:
		if w.runs(order.Feed.GetAttempt()) {
			w.running.Feed(order.Feed.GetOutputs())
		}
	case *mrpb.WorkerOrder_Cancel:
		if w.runs(order.Cancel) && w.overdue == nil {
			w.running.Fail(task.ErrCancelled)
			w.overdue = time.After(cancelGrace)
		}
	}
	return nil
}

func (w *worker) finish(result *mrpb.Result) {
	w.running, w.overdue = nil, nil
	w.long.Stop()
	if failure := result.GetFailure(); failure != nil && failure.GetBlame() != mrpb.Blame_BLAME_CANCELLED {
		fmt.Fprintf(os.Stderr, "%s, failed: %s\n", w.host.Plan.Describe(result.GetAttempt()), failure.GetMessage())
	}
	w.send(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_Result{Result: result}})
}

// abandon gives a running attempt the time to stop its commands and remove its files.
func (w *worker) abandon() {
	if w.running == nil {
		return
	}
	w.running.Fail(task.ErrCancelled)
	select {
	case <-w.results:
	case <-time.After(cancelGrace):
	}
}
