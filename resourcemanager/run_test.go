package resourcemanager_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/resourcemanager"
)

const (
	succeeded = heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
	failed    = heddlev1.ApplicationState_APPLICATION_STATE_FAILED
	killed    = heddlev1.ApplicationState_APPLICATION_STATE_KILLED
)

func wantRefusal(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.Code(err), code, text)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestApplicationRunsFromSubmissionToSuccess(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	id := c.submit(newSpec("first"))
	c.await(id, func(app *heddlev1.Application) bool { return app.GetWaiting() == "no node has joined the cluster" })

	n := c.addNode("node-1")
	m := n.nextMaster()
	check(t, m.Claim(c.ctx, "/out"))
	for _, grant := range m.obtain(3) {
		if !n.tokenKey().Verify(grant.GetToken(), grant.GetContainer()) {
			t.Errorf("the node's key does not accept %v", grant)
		}
	}
	m.Report(&heddlev1.Summary{Progress: 0.5})
	c.await(id, func(app *heddlev1.Application) bool {
		return app.GetSummary().GetProgress() == 0.5 && app.GetContainers() == 4
	})

	record := filepath.Join(c.store, "records", id, "plan")
	writeFile(t, record, "plan")
	_, err := m.Decide(c.ctx, &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT, Record: "winners"})
	check(t, err)
	_, err = c.client.Kill(c.ctx, id)
	wantRefusal(t, err, codes.FailedPrecondition, "publishing")
	m.succeed()
	m.succeed()

	app, err := c.client.Wait(c.ctx, id)
	check(t, err)
	if app.GetState() != succeeded || app.GetUser() != "ada" || app.GetQueue() != "default" {
		t.Errorf("ended as %v", app)
	}
	c.eventually("the room is back", func() bool { return c.status().GetUsed().GetMemoryBytes() == 0 })
	c.eventually("the records are gone", func() bool {
		_, err := os.Stat(filepath.Dir(record))
		return errors.Is(err, fs.ErrNotExist)
	})
}

func TestKilledApplicationCleansUpBeforeItsClaimIsFree(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.addNode("node-1")
	id := c.submit(newSpec("victim"))
	victim := n.nextMaster()
	check(t, victim.Claim(c.ctx, "/out"))
	c.submit(newSpec("rival"))
	rival := n.nextMaster()

	app, err := c.client.Kill(c.ctx, id)
	check(t, err)
	if app.GetState() != killed || !app.GetCleaningUp() {
		t.Fatalf("after the kill: %v", app)
	}
	if _, err := victim.Decide(c.ctx, &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT}); !errors.Is(err, api.ErrReplaced) {
		t.Errorf("a killed attempt's commit: %v", err)
	}
	cleaner := n.nextMaster()
	if verdict := cleaner.Welcome().GetDecision().GetVerdict(); verdict != heddlev1.Verdict_VERDICT_ABORT {
		t.Errorf("the last attempt was told %v", verdict)
	}
	wantRefusal(t, rival.Claim(c.ctx, "/out"), codes.AlreadyExists, id)
	check(t, cleaner.Finish(c.ctx, new(heddlev1.FinishRequest)))
	check(t, rival.Claim(c.ctx, "/out"))
	if app, err = c.client.Wait(c.ctx, id); err != nil || app.GetState() != killed || app.GetDiagnostics() != "killed by ada" {
		t.Errorf("ended as %v, %v", app, err)
	}
}

func TestFailingMasterEndsItsApplicationWithTheCause(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.MaxAttempts = 2 })
	n := c.addNode("node-1")
	id := c.submit(newSpec("crashing"))
	for range 2 {
		n.exit(&heddlev1.Exit{
			ContainerId: n.nextAssignment().GetContainer().GetId(), Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 2, Diagnostics: "panic: boom",
		})
	}
	app, err := c.client.Wait(c.ctx, id)
	want := "2 ApplicationMasters failed; the last, on node-1, exited with status 2 before it had finished: panic: boom"
	check(t, err)
	if app.GetState() != failed || app.GetDiagnostics() != want {
		t.Errorf("ended as %v", app)
	}
}

func TestSubmitKeyAttachesOnlyItsOwnUser(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	spec := newSpec("nightly")
	spec.SubmitKey = "2026-12-25"
	id := c.submit(spec)
	again, err := c.client.Submit(c.ctx, spec)
	check(t, err)
	if !again.GetAttached() || again.GetApplication().GetId() != id {
		t.Errorf("the same key gave %v", again)
	}
	if found, err := c.client.ApplicationByKey(c.ctx, spec.SubmitKey); found.GetId() != id {
		t.Errorf("by key: %v, %v", found, err)
	}
	_, err = c.dial("grace", c.addresses...).ApplicationByKey(c.ctx, spec.SubmitKey)
	wantRefusal(t, err, codes.NotFound, "grace has no")
}

func TestBadSubmissionsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.addNode("node-1")
	file := func(name, digest string) func(*heddlev1.ApplicationSpec) {
		return func(s *heddlev1.ApplicationSpec) { s.Master.Files = []*heddlev1.File{{Name: name, Digest: digest}} }
	}
	digest := strings.Repeat("0", 64)
	for text, spoil := range map[string]func(*heddlev1.ApplicationSpec){
		"64GiB and 1 CPU: the largest, node-1, has 2GiB and 4 CPUs": func(s *heddlev1.ApplicationSpec) {
			s.LargestContainer = units.Resources(64*units.GiB, units.CPU)
		},
		"does not fit beside its ApplicationMaster of 128MiB": func(s *heddlev1.ApplicationSpec) {
			s.LargestContainer = units.Resources(2*units.GiB, units.CPU)
		},
		`no queue "etl"; the queues are: default`: func(s *heddlev1.ApplicationSpec) { s.Queue = "etl" },
		"names no command":                        func(s *heddlev1.ApplicationSpec) { s.Master = nil },
		"memory of the ApplicationMaster":         func(s *heddlev1.ApplicationSpec) { s.MasterResources = nil },
		"CPUs of the largest container":           func(s *heddlev1.ApplicationSpec) { s.LargestContainer = units.Resources(units.GiB, -1) },
		"the limit is 128KiB": func(s *heddlev1.ApplicationSpec) {
			s.Master.Command = []string{strings.Repeat("x", 200<<10)}
		},
		"does not lie within":  file("../job", digest),
		"not a SHA-256 digest": file("job", "../logs"),
	} {
		spec := newSpec("bad")
		spoil(spec)
		_, err := c.client.Submit(c.ctx, spec)
		wantRefusal(t, err, codes.InvalidArgument, text)
	}
	spec := newSpec("bad")
	file("job", digest)(spec)
	_, err := c.client.Submit(c.ctx, spec)
	wantRefusal(t, err, codes.FailedPrecondition, "upload it first")
	if apps, err := c.client.Applications(c.ctx, true); err != nil || len(apps) != 0 {
		t.Errorf("the refusals left %v, %v", apps, err)
	}
	_, err = c.client.Kill(c.ctx, "application_1_0001")
	wantRefusal(t, err, codes.NotFound, "application_1_0001")
}

func TestUploadIsStoredUnderItsCheckedDigest(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	upload := func(file *heddlev1.File, content []byte) error {
		return c.client.Upload(c.ctx, file, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
	}
	for _, content := range [][]byte{{}, bytes.Repeat([]byte("heddle"), 200_000)} {
		file := &heddlev1.File{Name: "job"}
		check(t, upload(file, content))
		if stored, err := os.ReadFile(filepath.Join(c.store, "files", storelayout.FileName("ada", file.GetDigest()))); err != nil ||
			!bytes.Equal(stored, content) {
			t.Errorf("stored %d bytes of %d: %v", len(stored), len(content), err)
		}
		spec := newSpec("shipped")
		spec.Master.Files = []*heddlev1.File{file}
		c.submit(spec)
	}
	wantRefusal(t, upload(&heddlev1.File{Digest: strings.Repeat("a", 64)}, []byte("other")),
		codes.InvalidArgument, "does not match its digest")
	if entries, err := os.ReadDir(filepath.Join(c.store, "files")); err != nil || len(entries) != 2 {
		t.Errorf("the store has %v, %v", entries, err)
	}
}

func TestLogsComeFromNodesAndStoreOnceEach(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.addNode("node_1")
	id := c.submit(newSpec("chatty"))
	n.nextAssignment()
	n.mu.Lock()
	n.logs = []*heddlev1.LogChunk{{ContainerId: 1, Node: "node_1", Stream: heddlev1.LogStream_LOG_STREAM_STDERR, Data: []byte("live")}}
	n.mu.Unlock()
	for name, content := range map[string]string{
		"1_node_1.stderr": "live", "10_node_1.stdout": "ten", "9_gone.stdout": "nine", "notes": "no log",
		"9_gone=gc%2Fstdout.log": "a file",
	} {
		writeFile(t, filepath.Join(c.store, "logs", id, name), content)
	}
	var got []string
	for chunk, err := range c.client.Logs(c.ctx, id, 0) {
		check(t, err)
		got = append(got, fmt.Sprintf("%d %s[%s] %s", chunk.GetContainerId(), chunk.GetNode(), chunk.GetFile(), chunk.GetData()))
	}
	if diff := cmp.Diff([]string{"1 node_1[] live", "9 gone[] nine", "9 gone[gc/stdout] a file", "10 node_1[] ten"}, got); diff != "" {
		t.Error(diff)
	}
	attached := c.client.LogCursor(id)
	attached.Attach()
	for chunk, err := range attached.Next(c.ctx, 9) {
		if err != nil || chunk.GetFile() != "" {
			t.Errorf("the reader of a command's output got %v, %v", chunk, err)
		}
	}
}

func TestSilentNodeIsLostAndItsMasterReplaced(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.NodeTimeout = 3 * time.Second })
	first := c.addNode("node-1")
	id := c.submit(newSpec("survivor"))
	old := first.nextMaster()
	second := c.addNode("node-2")
	first.stop()
	if attempt := second.nextMaster().container.GetAttempt(); attempt != 2 {
		t.Errorf("the successor is attempt %d", attempt)
	}
	<-old.Done()
	if !errors.Is(old.Err(), api.ErrReplaced) {
		t.Errorf("the old attempt's link ended with %v", old.Err())
	}
	nodes, err := c.client.Nodes(c.ctx)
	check(t, err)
	if nodes[0].GetState() != heddlev1.NodeState_NODE_STATE_LOST || nodes[1].GetState() != heddlev1.NodeState_NODE_STATE_RUNNING {
		t.Errorf("the nodes are %v", nodes)
	}

	lostNodes := func(container uint64) (names []string) {
		for chunk, err := range c.client.Logs(c.ctx, id, container) {
			check(t, err)
			if chunk.GetUnreached() && chunk.GetLost() {
				names = append(names, chunk.GetNode())
			}
		}
		return names
	}
	if diff := cmp.Diff([][]string{{"node-1"}, {"node-1"}, nil}, [][]string{lostNodes(0), lostNodes(1), lostNodes(2)}); diff != "" {
		t.Errorf("readers of the lost container's logs, and no others, should be told:\n%s", diff)
	}
	writeFile(t, filepath.Join(c.store, "logs", id, "1_node-1.stderr"), "stored on the node's return")
	if names := lostNodes(0); names != nil {
		t.Errorf("nothing is missing any more, but readers are told of %v", names)
	}
}

func TestFullClusterAsksForRoomForANewcomer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.addNode("node-1")
	c.submit(newSpec("long"))
	long := n.nextMaster()
	held := long.obtain(4)
	long.ask(100)
	c.submit(newSpec("short"))
	short := n.nextMaster()
	short.ask(1)
	long.until(func(event *heddlev1.MasterEvent) bool { return event.GetAllowance().GetLimit().GetMilliCpus() == 3000 })
	long.Release(held[0].GetContainer().GetId())
	short.until(func(event *heddlev1.MasterEvent) bool { return event.GetGranted() != nil })
}
