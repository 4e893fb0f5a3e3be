package jobclient

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/reports"
)

// A log is read whole each time, so long ones are asked for less often.
const followPause, followSlowdown = time.Second, 4

// droppedStart is the line with which a node opens a log whose start it has dropped.
var droppedStart = regexp.MustCompile(`^\[heddle: the first (\d+) bytes of this log were not kept\]\n`)

// A LogQuery chooses among an application's logs.
type LogQuery struct {
	Application string
	// Container is zero for all.
	Container uint64
	// Failed keeps to the containers in which a task attempt failed.
	Failed bool
	// Follow goes on until the application has ended.
	Follow bool
}

type logID struct {
	container uint64
	stream    heddlev1.LogStream
}

// Chunks yields each byte of the logs once. An error is the last thing it yields.
func (q LogQuery) Chunks(ctx context.Context, client *api.Client) iter.Seq2[*heddlev1.LogChunk, error] {
	return func(yield func(*heddlev1.LogChunk, error) bool) {
		shown := map[logID]int64{}
		for {
			began := time.Now()
			app, containers, err := q.containers(ctx, client)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, container := range containers {
				for chunk, err := range unseen(client.Logs(ctx, q.Application, container), shown) {
					if !yield(chunk, err) || err != nil {
						return
					}
				}
			}
			if !q.Follow || ended(app) && !app.GetCleaningUp() {
				return
			}
			select {
			case <-time.After(followPause + followSlowdown*time.Since(began)):
			case <-ctx.Done():
			}
		}
	}
}

func (q LogQuery) containers(ctx context.Context, client *api.Client) (*heddlev1.Application, []uint64, error) {
	app, err := client.Application(ctx, q.Application)
	if err != nil || !q.Failed {
		return app, []uint64{q.Container}, err
	}
	var failed []uint64
	for attempt := range app.GetAttempt() {
		report, err := client.Report(ctx, q.Application, attempt+1)
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return nil, nil, err
		}
		failed = append(failed, reports.FailedContainers(report)...)
	}
	return app, slices.DeleteFunc(failed, func(id uint64) bool { return q.Container != 0 && id != q.Container }), nil
}

// unseen passes on what lies beyond the places in shown, and moves them on.
func unseen(chunks iter.Seq2[*heddlev1.LogChunk, error], shown map[logID]int64) iter.Seq2[*heddlev1.LogChunk, error] {
	return func(yield func(*heddlev1.LogChunk, error) bool) {
		read := map[logID]int64{}
		for chunk, err := range chunks {
			if err != nil {
				yield(nil, err)
				return
			}
			id, data := logID{chunk.GetContainerId(), chunk.GetStream()}, chunk.GetData()
			var notice []byte
			if match := droppedStart.FindSubmatch(data); match != nil && read[id] == 0 {
				read[id], _ = strconv.ParseInt(string(match[1]), 10, 64) // Only a program's imitation can be too great.
				if data = data[len(match[0]):]; read[id] > shown[id] {
					notice = match[0]
				}
			}
			skip := min(max(shown[id]-read[id], 0), int64(len(data)))
			read[id] += int64(len(data))
			shown[id], chunk.Data = max(shown[id], read[id]), slices.Concat(notice, data[skip:])
			if !yield(chunk, nil) {
				return
			}
		}
	}
}
