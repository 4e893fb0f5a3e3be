package resourcemanager_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/resourcemanager"
)

// search goes through every page, and returns the ids.
func (c *cluster) search(filter *heddlev1.ApplicationFilter, newestFirst bool) (ids []string) {
	c.t.Helper()
	for request := (&heddlev1.ListApplicationsRequest{IncludeHistory: true, Filter: filter, NewestFirst: newestFirst, PageSize: 2}); ; {
		page, err := c.client.Search(c.ctx, request)
		check(c.t, err)
		for _, app := range page.GetApplications() {
			ids = append(ids, app.GetId())
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return ids
		}
	}
}

func (c *cluster) submitAndKill(client *api.Client) string {
	c.t.Helper()
	submitted, err := client.Submit(c.ctx, newSpec("brief"))
	check(c.t, err)
	_, err = client.Kill(c.ctx, submitted.GetApplication().GetId())
	check(c.t, err)
	return submitted.GetApplication().GetId()
}

func (c *cluster) awaitForgotten(id string) {
	c.t.Helper()
	c.eventually(id+" has left memory", func() bool {
		apps, err := c.client.Applications(c.ctx, true)
		return err == nil && !slices.ContainsFunc(apps, func(app *heddlev1.Application) bool { return app.GetId() == id })
	})
}

func TestHistoryAndAccountsOutlastMemoryAndTheLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, func(config *resourcemanager.Config) { config.KeepEnded, config.MaxHistoryPerUser = 1, 50*units.KiB })
	grace := c.dial("grace", c.addresses...)
	n := c.addNode("node-1")
	id := c.submit(newSpec("Nightly"))
	m := n.nextMaster()
	task := m.obtain(1)[0].GetContainer().GetId()
	c.eventually("the node has heard of the container", func() bool { return n.isRunning(task) })
	n.exit(&heddlev1.Exit{ContainerId: task, CpuMillis: 1500, MemoryMebibyteMillis: 3})
	m.until(func(event *heddlev1.MasterEvent) bool { return event.GetEnded() != nil })
	report, err := reports.Marshal(&heddlev1.Report{Format: reports.Format, MasterAttempt: 1})
	check(t, err)
	logs := filepath.Join(c.store, "logs", id)
	check(t, errors.Join(os.MkdirAll(logs, 0o700), os.WriteFile(filepath.Join(logs, reports.FileName(1)), report, 0o600)))
	check(t, m.Finish(c.ctx, &heddlev1.FinishRequest{Diagnostics: "a secret", Summary: &heddlev1.Summary{Notices: []string{"kept"}}}))
	var before *heddlev1.Application
	c.eventually("its containers have ended", func() bool {
		before, err = c.client.Application(c.ctx, id)
		return err == nil && before.GetContainers() == 0
	})
	usage := before.GetUsage()
	if usage.GetMemoryByteMillis() == 0 || usage.GetUsedCpuMicros() != 1.5e6 || usage.GetUsedMemoryByteMillis() != 3<<20 {
		t.Errorf("its usage is %v", usage)
	}

	var burst []string
	for range 20 {
		burst = append(burst, c.submitAndKill(grace))
	}
	c.awaitForgotten(burst[18])
	c.crash(c.leader())
	c.eventually("the burst has pushed out its own oldest", func() bool { return len(c.search(nil, false)) < 15 })
	if _, err := grace.Application(c.ctx, burst[0]); !errors.Is(err, api.ErrNotFound) {
		t.Errorf("the oldest of the burst gives %v", err)
	}
	if ids := c.search(nil, true); ids[0] != burst[19] || ids[1] != burst[18] || ids[len(ids)-1] != id {
		t.Errorf("the newest first are %v", ids)
	}
	if ids := c.search(&heddlev1.ApplicationFilter{Name: "night"}, false); !slices.Equal(ids, []string{id}) {
		t.Errorf("a search by name finds %v", ids)
	}

	if after, err := c.client.Wait(c.ctx, id); err != nil || !proto.Equal(after, before) {
		t.Errorf("the history has %v, %v in place of %v", after, err, before)
	}
	if _, err := c.client.Report(c.ctx, id, 0); err != nil {
		t.Errorf("its report gives %v", err)
	}
	if killed, err := c.client.Kill(c.ctx, id); err != nil || killed.GetState() != before.GetState() {
		t.Errorf("a late kill gives %v, %v", killed, err)
	}
	seen, err := grace.Wait(c.ctx, id)
	check(t, err)
	listed, err := grace.Search(c.ctx, &heddlev1.ListApplicationsRequest{IncludeHistory: true})
	check(t, err)
	if shown := fmt.Sprint(seen, listed); strings.Contains(shown, "a secret") || strings.Contains(shown, "kept") {
		t.Errorf("another user sees %s", shown)
	}
	_, reportErr := grace.Report(c.ctx, id, 0)
	var logsErr error
	for _, err := range grace.Logs(c.ctx, id, 0) {
		logsErr = err
	}
	if status.Code(reportErr) != codes.PermissionDenied || status.Code(logsErr) != codes.PermissionDenied {
		t.Errorf("to another user the report gives %v, and the logs %v", reportErr, logsErr)
	}

	accounts, err := grace.Usage(c.ctx, &heddlev1.GetUsageRequest{})
	check(t, err)
	if first := accounts.GetAccounts()[0]; first.GetName() != "ada" || !proto.Equal(first.GetUsage(), usage) {
		t.Errorf("the accounts are %v, and ada's application had %v", accounts, usage)
	}
}

func TestNothingIsForgottenWhileTheHistoryCannotBeWritten(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, func(config *resourcemanager.Config) { config.KeepEnded, config.SnapshotEvery = 1, time.Second })
	obstacle := filepath.Join(c.store, "history")
	check(t, os.WriteFile(obstacle, nil, 0o600))
	c.start(c.voters[0])
	first, second := c.submitAndKill(c.client), c.submitAndKill(c.client)
	// Snapshots serve as the leader's clock here.
	snapshots := len(c.snapshots())
	c.eventually("the leader has had time to forget", func() bool { return len(c.snapshots()) >= snapshots+3 })
	if apps, err := c.client.Applications(c.ctx, true); err != nil || len(apps) != 2 {
		t.Fatalf("memory has %v, %v", apps, err)
	}
	c.voters[0].stop()
	check(t, os.Remove(obstacle))
	c.start(c.voters[0])
	c.awaitForgotten(first)
	if ids := c.search(nil, false); !slices.Equal(ids, []string{first, second}) {
		t.Errorf("the history has %v", ids)
	}
}

func TestTheSweepRemovesOnlyLogsThatNoApplicationOwns(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.KeepEnded = 1 })
	archived := c.submitAndKill(c.client)
	c.submitAndKill(c.client)
	pending := c.submit(newSpec("pending"))
	c.awaitForgotten(archived)
	v := c.voters[0]
	v.stop()
	orphan, kept := strings.TrimSuffix(archived, "0001")+"9999", []string{archived, pending, "application_1_0001", "README"}
	for _, name := range slices.Concat(kept, []string{orphan}) {
		check(t, os.MkdirAll(filepath.Join(c.store, "logs", name), 0o700))
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(c.store, "logs", name))
		return err == nil
	}
	resourcemanager.SweepOften(&v.config)
	c.start(v)
	c.eventually("the orphan is gone", func() bool { return !exists(orphan) })
	v.stop()
	if removed := slices.DeleteFunc(kept, exists); len(removed) > 0 {
		t.Errorf("%v are gone too", removed)
	}
}

func (c *cluster) snapshots() []string {
	files, err := filepath.Glob(filepath.Join(c.store, "snapshots", "*", "*.snapshot"))
	check(c.t, err)
	return files
}

func TestAClusterIsRestoredFromASnapshotInItsStore(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.SnapshotEvery, config.KeepSnapshots = time.Second, 2 })
	id := c.submit(newSpec("unfinished"))
	seen := map[string]bool{}
	c.eventually("older snapshots have been replaced", func() bool {
		files := c.snapshots()
		for _, file := range files {
			seen[file] = true
		}
		return len(seen) >= 4 && len(files) == 2
	})
	v := c.voters[0]
	v.stop()
	file, err := os.Open(slices.Max(c.snapshots()))
	check(t, err)
	defer file.Close()
	v.config.DataDir = t.TempDir()
	check(t, resourcemanager.Restore(c.ctx, v.config, file))
	c.start(v)
	if app, err := c.client.Application(c.ctx, id); err != nil || !strings.Contains(app.GetDiagnostics(), "restored from a snapshot") {
		t.Errorf("the application is %v, %v", app, err)
	}
}
