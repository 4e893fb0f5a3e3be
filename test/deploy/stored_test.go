package deploy

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

var record = flag.String("record", "", "first write what this build stores to testdata/releases/`NAME`, in place of what is there")

const (
	releasesDir = "testdata/releases"
	// sandboxMark stands in a node's records for the folder in which they were written.
	sandboxMark = "@SANDBOX@"
)

// A keptCluster keeps under kept/ all that outlives a release. Its credentials
// are new each time, so that no key is committed.
type keptCluster struct {
	*harness.Sandbox
	client *api.Client
	ctx    context.Context
}

const (
	keptManager = managerDir + "resourcemanager.yaml"
	keptNode    = "cluster/nodes/127.0.0.1/nodemanager.yaml"
)

func newKeptCluster(t *testing.T) keptCluster {
	s := harness.New(t)
	s.MustRun("init", "cluster", fmt.Sprint("--rms=127.0.0.1:", freePort(t)), fmt.Sprint("--nodes=127.0.0.1:", freePort(t)),
		"--admin=ada", "--store", s.Path("kept/store"), "--data-dir", s.Path("kept"))
	s.Write(keptManager, s.Read(keptManager)+"keepEnded: 1\nkeepEndedFor: 1000000h\nnodeTimeout: 1h\n")
	s.Write(keptNode,
		s.Read(keptNode)+fmt.Sprintf("workDirs: [%q]\nmemory: 2GiB\ncpus: 2\nisolation: watch\nusers: {runAs: self}\n", s.Path("work")))
	clientFile := s.Path("cluster/users/ada/client.yaml")
	client, err := cli.Dial(clientFile)
	check(t, err)
	node, err := nodemanager.LoadConfig(s.Path(keptNode))
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(func() {
		cancel()
		check(t, client.Close())
		check(t, nodemanager.StopContainers(node))
	})
	return keptCluster{s.WithEnv("HEDDLE_CLUSTER=" + clientFile), client, ctx}
}

func (c keptCluster) start(service, config string) (stop func()) {
	command := c.Start(service, "--config", config)
	return func() {
		command.Signal(syscall.SIGTERM)
		command.MustSucceed()
	}
}

func (c keptCluster) logs(id string) string { return c.Run("app", "logs", id).Stdout }

// copyKept copies the regular files of one tree to another.
func copyKept(t *testing.T, from, to string, records *strings.Replacer) {
	check(t, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(from, name))
		if strings.HasPrefix(name, "nodemanager/") {
			data = rewrite(data, records)
		}
		check(t, err)
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o755))
		return os.WriteFile(filepath.Join(to, name), data, 0o644)
	}))
}

// rewrite keeps a record's checksum right, if it has one.
func rewrite(record []byte, paths *strings.Replacer) []byte {
	if content, err := checksum.FirstField.Verify(bytes.TrimSpace(record)); err == nil {
		return checksum.FirstField.Add([]byte(paths.Replace(string(content))))
	}
	return []byte(paths.Replace(string(record)))
}

// recordRelease leaves a Raft snapshot with a log after it, a saved snapshot, a finished job's
// report, an application that only the history has, and a node with a container running.
func recordRelease(t *testing.T, dir string) {
	c := newKeptCluster(t)
	stopManager, stopNode := c.start("resourcemanager", keptManager), c.start("nodemanager", keptNode)
	awaitNodes(c.Sandbox, 1)
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: default}, {name: night, guarantee: 25%}]"))
	c.MustRun("run", "--name=archived", "--", "echo", "long ago")
	c.MustRun("mr", "wordcount", c.Write("in", "warp weft warp\n"), "out", "--reducers=1", "--queue=night", "--name=finished")
	c.Await("memory to have only the second", func() bool {
		apps, err := c.client.Applications(c.ctx, true)
		check(t, err)
		return len(apps) == 1
	})
	c.MustRun("cluster", "snapshot", "kept/saved.snapshot")
	stopManager()
	c.MustRun("resourcemanager", "recover", "--config", keptManager)
	stopManager = c.start("resourcemanager", keptManager)
	c.MustRun("node", "label", "127.0.0.1", "gpu")
	running, err := c.client.Submit(c.ctx, testbed.Plain("running", 64*units.MiB, "sh", "-c", "echo began in $$; exec sleep 600").GetSpec())
	check(t, err)
	c.Await("the container to begin", func() bool { return strings.Contains(c.logs(running.GetApplication().GetId()), "began") })
	stopManager()
	stopNode()
	check(t, os.RemoveAll(c.Path("kept/store/files")))
	check(t, os.RemoveAll(dir))
	copyKept(t, c.Path("kept"), dir, strings.NewReplacer(c.Dir, sandboxMark))
}

func TestWhatEveryReleaseStoredIsRead(t *testing.T) {
	if *record != "" {
		t.Run("record", func(t *testing.T) { recordRelease(t, filepath.Join(releasesDir, *record)) })
	}
	releases, err := os.ReadDir(releasesDir)
	check(t, err)
	if len(releases) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { readRelease(t, filepath.Join(releasesDir, release.Name())) })
	}
}

func readRelease(t *testing.T, dir string) {
	c := newKeptCluster(t)
	copyKept(t, dir, c.Path("kept"), strings.NewReplacer(sandboxMark, c.Dir))
	c.renameMemberRecords(t)
	containerLogs, err := filepath.Glob(c.Path("kept/nodemanager/containers/*/stdout*"))
	check(t, err)
	if len(containerLogs) == 0 {
		t.Fatal("the node has no container")
	}
	printed := c.Read(slices.Max(containerLogs))
	stopManager := c.start("resourcemanager", keptManager)
	finished := c.wantFinishedJob(t)
	if filepath.Base(dir) != "0.1.0" { // That release had no history.
		c.wantArchivedApplication(t)
	}
	recorded, err := c.client.Nodes(c.ctx)
	check(t, err)
	if len(recorded) != 1 || !slices.Equal(recorded[0].GetLabels(), []string{"gpu"}) {
		t.Fatalf("the nodes are %v", recorded)
	}
	running, err := c.client.Applications(c.ctx, false)
	check(t, err)
	if len(running) != 1 || running[0].GetName() != "running" {
		t.Fatalf("the unfinished applications are %v", running)
	}

	stopNode := c.start("nodemanager", keptNode)
	c.Await("the recorded container's log, and its successor", func() bool {
		app, err := c.client.Application(c.ctx, running[0].GetId())
		check(t, err)
		return app.GetAttempt() > running[0].GetAttempt() && strings.Contains(c.logs(app.GetId()), printed)
	})
	nodes, err := c.client.Nodes(c.ctx)
	check(t, err)
	if nodes[0].GetRef().GetIncarnation() != recorded[0].GetRef().GetIncarnation() {
		t.Errorf("the node came back as another: %v", nodes[0])
	}
	stopNode()
	stopManager()

	check(t, os.RemoveAll(c.Path("kept/resourcemanager")))
	c.MustRun("resourcemanager", "restore", "kept/saved.snapshot", "--config", keptManager)
	defer c.start("resourcemanager", keptManager)()
	c.wantFinishedJob(t)

	newer, err := reports.Marshal(&heddlev1.Report{Format: reports.Format + 1})
	check(t, err)
	c.Write(filepath.Join("kept/store/logs", finished, reports.FileName(1)), string(newer))
	if _, err := c.client.Report(c.ctx, finished, 1); err == nil || !strings.Contains(err.Error(), "this build reads") {
		t.Errorf("a newer report gives %v", err)
	}
}

// renameMemberRecords gives them the id of the new credentials' cluster, by which a ResourceManager finds its own.
func (c keptCluster) renameMemberRecords(t *testing.T) {
	config, err := resourcemanager.LoadConfig(c.Path(keptManager))
	check(t, err)
	authority, err := identity.LoadAuthority(config.Authority)
	check(t, err)
	records, err := filepath.Glob(c.Path("kept/store/members/*"))
	check(t, err)
	for _, path := range records {
		_, member, _ := strings.Cut(filepath.Base(path), "-")
		check(t, os.Rename(path, filepath.Join(filepath.Dir(path), authority.Cluster()+"-"+member)))
	}
}

func (c keptCluster) wantArchivedApplication(t *testing.T) {
	t.Helper()
	found, err := c.client.Search(c.ctx, &heddlev1.ListApplicationsRequest{IncludeEnded: true, IncludeHistory: true})
	check(t, err)
	apps := found.GetApplications()
	at := slices.IndexFunc(apps, func(app *heddlev1.Application) bool { return app.GetName() == "archived" })
	if at < 0 || apps[at].GetState() != heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED || apps[at].GetUser() != "ada" {
		t.Fatalf("the applications are %v", apps)
	}
	if logs := c.logs(apps[at].GetId()); !strings.Contains(logs, "long ago") {
		t.Errorf("its logs are:\n%s", logs)
	}
}

func (c keptCluster) wantFinishedJob(t *testing.T) (id string) {
	t.Helper()
	apps, err := c.client.Applications(c.ctx, true)
	check(t, err)
	at := slices.IndexFunc(apps, func(app *heddlev1.Application) bool { return app.GetName() == "finished" })
	if at < 0 || apps[at].GetState() != heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED ||
		apps[at].GetQueue() != "night" || apps[at].GetUser() != "ada" {
		t.Fatalf("the applications are %v", apps)
	}
	report, err := c.client.Report(c.ctx, apps[at].GetId(), 0)
	check(t, err)
	if len(report.GetStages()) != 2 || len(report.GetAttempts()) != 2 || !slices.Equal(report.GetNodes(), []string{"127.0.0.1"}) {
		t.Errorf("the report is %v", report)
	}
	if queues := c.MustRun("queue", "export").Stdout; !strings.Contains(queues, "guarantee: 25%") {
		t.Errorf("the queues are:\n%s", queues)
	}
	return apps[at].GetId()
}
