package logs

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/reports"
)

// A follower of logs pauses for some times as long as its last reading took, so
// that it costs a large cluster little.
const followPause, followSlowdown = 200 * time.Millisecond, 4

// A Query chooses among an application's logs.
type Query struct {
	Application string
	// Container is zero for all.
	Container uint64
	// Failed keeps to the containers in which a task attempt failed, or else to
	// the ApplicationMasters of an application that failed.
	Failed bool
	// Follow goes on until the application has ended.
	Follow bool
}

// Chunks yields each byte of the logs once. An error is the last thing it yields.
func (q Query) Chunks(ctx context.Context, client *api.Client) iter.Seq2[*heddlev1.LogChunk, error] {
	return func(yield func(*heddlev1.LogChunk, error) bool) {
		cursor := client.LogCursor(q.Application)
		for {
			began := time.Now()
			app, containers, err := q.containers(ctx, client)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, container := range containers {
				for chunk, err := range cursor.Next(ctx, container) {
					if !yield(chunk, err) || err != nil {
						return
					}
				}
			}
			if !q.Follow || api.Ended(app) && !app.GetCleaningUp() {
				return
			}
			_ = retry.Sleep(ctx, followPause+followSlowdown*time.Since(began)) // The next call reports the end of ctx.
		}
	}
}

func (q Query) containers(ctx context.Context, client *api.Client) (*heddlev1.Application, []uint64, error) {
	app, err := client.Application(ctx, q.Application)
	if err != nil || !q.Failed {
		return app, []uint64{q.Container}, err
	}
	failed, err := failedContainers(ctx, client, app)
	return app, slices.DeleteFunc(failed, func(id uint64) bool { return q.Container != 0 && id != q.Container }), err
}

func failedContainers(ctx context.Context, client *api.Client, app *heddlev1.Application) (failed []uint64, _ error) {
	for attempt := range app.GetAttempt() {
		report, err := client.Report(ctx, app.GetId(), attempt+1)
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return nil, err
		}
		failed = append(failed, reports.FailedContainers(report)...)
	}
	// What failed without any task's failing was an ApplicationMaster.
	if len(failed) == 0 && app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_FAILED {
		for _, master := range app.GetMasters() {
			failed = append(failed, master.GetContainerId())
		}
	}
	return failed, nil
}
