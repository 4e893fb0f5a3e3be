package logs

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/localcluster"
)

const (
	livePause = 50 * time.Millisecond
	// stopTimeout is how long a cluster that fails calls may take to be gone.
	stopTimeout = 2 * time.Second
)

// liveRun returns the run of an application, or with no id the last to have
// started. It is nil if that one is not live.
func (h History) liveRun(ctx context.Context, id string) (*localcluster.LiveRun, error) {
	index := func(runs []localcluster.LiveRun, id string) int {
		return slices.IndexFunc(runs, func(run localcluster.LiveRun) bool { return run.Application == id })
	}
	runs, err := localcluster.LiveRuns(filepath.Dir(h.dir))
	// One that has no id yet is about to be the last.
	for err == nil && id == "" && index(runs, "") >= 0 {
		if retry.Sleep(ctx, livePause) != nil {
			return nil, context.Cause(ctx)
		}
		runs, err = localcluster.LiveRuns(filepath.Dir(h.dir))
	}
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	if id == "" {
		ended, err := h.runs()
		if err != nil {
			return nil, err
		}
		last := slices.MaxFunc(runs, func(a, b localcluster.LiveRun) int { return strings.Compare(a.Application, b.Application) })
		id = slices.Max(append(ended, last.Application))
	}
	if at := index(runs, id); at >= 0 {
		return &runs[at], nil
	}
	return nil, nil
}

// readLive takes from the history what the run's cluster did not last long enough to tell.
func (h History) readLive(ctx context.Context, run localcluster.LiveRun, query Query, visit func(*heddlev1.LogChunk) bool) error {
	query.Application = run.Application
	seen := logformat.Positions{}
	err := readCluster(ctx, run, query, func(chunk *heddlev1.LogChunk) bool {
		seen.Pass(chunk)
		return visit(chunk)
	})
	if err == nil {
		return nil
	}
	// A cluster fails its callers a moment before it is seen to be gone.
	for deadline := time.Now().Add(stopTimeout); !run.Ended(); time.Sleep(livePause) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
	if kept, err := h.runs(); err == nil && !slices.Contains(kept, run.Application) {
		return fmt.Errorf("%s stopped without keeping its logs", run.Application)
	}
	return h.read(query, func(chunk *heddlev1.LogChunk) bool {
		known := seen[logformat.IDOf(chunk)].GetOffset() - chunk.GetOffset()
		if known >= int64(len(chunk.GetData())) || known >= 0 && chunk.GetGap() {
			return true
		}
		if known > 0 {
			chunk.Data, chunk.Offset = chunk.GetData()[known:], chunk.GetOffset()+known
		}
		return visit(chunk)
	})
}

// readCluster fails once the cluster is gone, where a client would wait for its return.
func readCluster(ctx context.Context, run localcluster.LiveRun, query Query, visit func(*heddlev1.LogChunk) bool) error {
	client, err := run.Dial()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for ctx.Err() == nil && !run.Ended() {
			time.Sleep(livePause)
		}
		cancel()
	}()
	for chunk, err := range query.Chunks(ctx, client) {
		if err == nil && chunk.GetUnreached() {
			return fmt.Errorf("the node of %s does not answer", run.Application)
		}
		if err != nil || !visit(chunk) {
			return err
		}
	}
	return nil
}
