package yarnmaster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/yarn/yarnhistory"
)

const (
	// historyFolder is where, in its working directory, MapReduce is told to leave its history.
	historyFolder  = ".job-history"
	historyAddress = "mapreduce.jobhistory.address"
)

// addHistory adds a MapReduce job's stages and counters to summary, and returns its report. Other frameworks leave none.
func (a *attempt) addHistory(ctx context.Context, summary *heddlev1.Summary) *heddlev1.Report {
	history, report, err := yarnhistory.Read(ctx, filepath.Join(a.dir, historyFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	summary.Endpoint.Url = "" // It is that of a history server's page, and there is no such server.
	if err != nil {
		summary.Notices = append(summary.Notices, validText(err.Error()))
		return nil
	}
	proto.Merge(summary, history)
	summary.Progress = history.GetProgress() // Merge skips a zero, and MapReduce reports a failed job as complete.
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, address := range report.GetNodes() {
		report.Nodes[i] = a.allocator.NodeName(address)
	}
	return report
}

// lacksHistoryAddress reports whether dir is that of a MapReduce job whose client may know
// of no history server. Such a client takes any FINISHED application for a success.
func lacksHistoryAddress(dir string) bool {
	job := conf.New(os.Getenv)
	err := job.AddFile(filepath.Join(dir, "job.xml"))
	return !errors.Is(err, fs.ErrNotExist) && job.Get(historyAddress) == ""
}
