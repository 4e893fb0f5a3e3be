package logs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/internal/localcluster"
)

const (
	historyDir = "heddle-logs"
	keptRuns   = 10
	// A file with this ending holds a Report of the failed attempts and then
	// LogChunks, each after its length. Another format needs another ending.
	runEnding = ".v1"
)

// A History is the logs of the last embedded runs in a work folder.
type History struct{ dir string }

// HistoryIn returns the history of a work folder, or of the default one if that is empty.
func HistoryIn(workDir string) (History, error) {
	workDir, err := localcluster.WorkDir(workDir)
	return History{filepath.Join(workDir, historyDir)}, err
}

// runs lists the applications, oldest first: an id starts with the time at which its cluster did.
func (h History) runs() (ids []string, _ error) {
	entries, err := os.ReadDir(h.dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), runEnding); ok {
			ids = append(ids, id)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return ids, err
}

func (h History) path(id string) string { return filepath.Join(h.dir, id+runEnding) }

// Keep adds an application, and drops the oldest.
func (h History) Keep(ctx context.Context, client *api.Client, app *heddlev1.Application) error {
	earlier, err := h.runs()
	if err := errors.Join(err, os.MkdirAll(h.dir, 0o700)); err != nil {
		return err
	}
	for _, id := range earlier[:max(len(earlier)+1-keptRuns, 0)] {
		_ = os.Remove(h.path(id)) // Another run may have been quicker.
	}
	file, err := os.OpenFile(h.path(app.GetId()), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	return errors.Join(writeRun(ctx, w, client, app), w.Flush(), file.Close())
}

func writeRun(ctx context.Context, w io.Writer, client *api.Client, app *heddlev1.Application) error {
	failures := new(heddlev1.Report)
	hasFailures := func(stage *heddlev1.StageSummary) bool { return stage.GetFailedAttempts() > 0 }
	if !api.Succeeded(app) || app.GetAttempt() > 1 || slices.ContainsFunc(app.GetSummary().GetStages(), hasFailures) {
		containers, err := failedContainers(ctx, client, app)
		if err != nil {
			return err
		}
		for _, id := range containers {
			failures.Attempts = append(failures.Attempts,
				&heddlev1.TaskAttempt{ContainerId: id, State: heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED})
		}
	}
	if _, err := protodelim.MarshalTo(w, failures); err != nil {
		return err
	}
	for chunk, err := range client.Logs(ctx, app.GetId(), 0) {
		if err == nil {
			_, err = protodelim.MarshalTo(w, chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Chunks is [Query.Chunks] for an embedded run, live or in the history. If the
// query names none, it is the last to have started.
func (h History) Chunks(ctx context.Context, query Query) iter.Seq2[*heddlev1.LogChunk, error] {
	return func(yield func(*heddlev1.LogChunk, error) bool) {
		visit := func(chunk *heddlev1.LogChunk) bool { return yield(chunk, nil) }
		run, err := h.liveRun(ctx, query.Application)
		if run != nil {
			err = h.readLive(ctx, *run, query, visit)
		} else if err == nil {
			err = h.read(query, visit)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (h History) read(query Query, visit func(*heddlev1.LogChunk) bool) error {
	ids, err := h.runs()
	switch {
	case err != nil:
		return err
	case len(ids) == 0:
		return fmt.Errorf("%s has the logs of no embedded run; for a cluster's, give --cluster or set HEDDLE_CLUSTER", h.dir)
	case query.Application == "":
		query.Application = ids[len(ids)-1]
	case !slices.Contains(ids, query.Application):
		return fmt.Errorf("%q is not among the embedded runs in %s, which are %s", query.Application, h.dir, strings.Join(ids, ", "))
	}
	file, err := os.Open(h.path(query.Application))
	if err != nil {
		return err
	}
	defer file.Close()
	places, damage := findChunks(file, query)
	for _, place := range places {
		chunk := new(heddlev1.LogChunk)
		if err := protodelim.UnmarshalFrom(bufio.NewReader(io.NewSectionReader(file, place.offset, place.size)), chunk); err != nil {
			return err
		}
		if !visit(chunk) {
			return nil
		}
	}
	if damage != nil {
		return fmt.Errorf("read %s: %w", file.Name(), damage)
	}
	return nil
}

type chunkPlace struct {
	container    uint64
	offset, size int64
}

// findChunks gives the places of a query's chunks in order of container, up to any
// damage. In the file, the logs that were still on the node come first.
func findChunks(file *os.File, query Query) (places []chunkPlace, _ error) {
	// A section counts the bytes that were read, with no system call.
	section := io.NewSectionReader(file, 0, math.MaxInt64)
	r := bufio.NewReader(section)
	position := func() int64 {
		read, _ := section.Seek(0, io.SeekCurrent)
		return read - int64(r.Buffered())
	}
	failures := new(heddlev1.Report)
	err := protodelim.UnmarshalFrom(r, failures)
	for failed := reports.FailedContainers(failures); err == nil; {
		chunk, offset := new(heddlev1.LogChunk), position()
		err = protodelim.UnmarshalFrom(r, chunk)
		id := chunk.GetContainerId()
		if err == nil && (query.Container == 0 || query.Container == id) && (!query.Failed || slices.Contains(failed, id)) {
			places = append(places, chunkPlace{id, offset, position() - offset})
		}
	}
	slices.SortStableFunc(places, func(a, b chunkPlace) int { return cmp.Compare(a.container, b.container) })
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return places, err
}
