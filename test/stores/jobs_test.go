//go:build integration

package stores

import (
	"fmt"
	"maps"
	"os/user"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// numberedLines returns about size bytes of distinct words in sorted order, one
// a line, and the result of counting them.
func numberedLines(size int) (text, counts string) {
	var lines strings.Builder
	for i := 0; lines.Len() < size; i++ {
		fmt.Fprintf(&lines, "%099d\n", i)
	}
	return lines.String(), strings.ReplaceAll(lines.String(), "\n", "\t1\n")
}

// wantOutput checks that p holds its input, a whole output with these lines, and nothing else.
func wantOutput(p storagetest.Place, lines string) {
	p.Helper()
	files := p.Files()
	var got strings.Builder
	for name, content := range files {
		if strings.HasPrefix(name, "out/part-") {
			got.WriteString(content)
		} else if name != "in" && name != "out/_SUCCESS" {
			p.Errorf("%s was left behind", name)
		}
	}
	if _, marked := files["out/_SUCCESS"]; !marked || sortedLines(got.String()) != lines {
		p.Errorf("the output has %d bytes, want %d, in %q", got.Len(), len(lines), slices.Sorted(maps.Keys(files)))
	}
}

func wordCount(p storagetest.Place, flags ...string) []string {
	return slices.Concat([]string{"mr", "wordcount"}, flags, []string{p.Dir.Join("in").String(), p.Dir.Join("out").String()})
}

func awaitEnd(c *harness.Cluster, id string) *heddlev1.Application {
	return c.AwaitApp(id, "its end", func(app *heddlev1.Application) bool { return app.GetEnded() != nil && !app.GetCleaningUp() })
}

func counter(app *heddlev1.Application, name string) int64 {
	for _, c := range app.GetSummary().GetCounters() {
		if c.GetName() == name {
			return c.GetValue()
		}
	}
	return 0
}

// Only the submitter is told where the stores are, and how to log in.
func TestMasterKilledAtEachStepOfCommit(t *testing.T) {
	cluster := newSandbox(t).StartDev(harness.DevOptions{})
	text, counts := numberedLines(10_000)
	onBoth(t, func(t *testing.T, r remote) {
		for _, step := range []string{"claimed", "planned", "begun", "ran", "listed", "committed", "published"} {
			t.Run(step, func(t *testing.T) {
				c, p := cluster.For(t), r.place(t)
				p.Write("in", []byte(text))
				app := awaitEnd(c, r.in(c.Sandbox).Detach(wordCount(p, "--reducers", "3", "-D", "heddle.faults.crash="+step)...))
				if app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED || app.GetAttempt() != 2 {
					t.Fatalf("the job ended as %v", app)
				}
				wantOutput(p, counts)
			})
		}
		t.Run("committed, over an earlier output", func(t *testing.T) {
			c, p := cluster.For(t), r.place(t)
			p.Write("in", []byte(text))
			for _, name := range []string{"out/part-00000", "out/part-00009", "out/_SUCCESS"} {
				p.Write(name, []byte("earlier\n"))
			}
			awaitEnd(c, r.in(c.Sandbox).Detach(wordCount(p, "--overwrite", "-D", "heddle.faults.crash=committed")...))
			wantOutput(p, counts)
		})
		t.Run("aborted", func(t *testing.T) {
			c, p := cluster.For(t), r.place(t)
			p.Write("in", []byte(text))
			// The first map's output is waiting when the second fails.
			app := awaitEnd(c, r.in(c.Sandbox).Detach("mr", "streaming", "-D", "heddle.faults.crash=aborted",
				"-D", "mapreduce.map.maxattempts=1", "-D", "mapreduce.job.running.map.limit=1", "-reducer", "NONE",
				"-input", p.Dir.Join("in").String(), "-output", p.Dir.Join("out").String(),
				"-mapper", "sh -c 'cat; exit $mapreduce_task_partition'"))
			if app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_FAILED || app.GetAttempt() != 2 {
				t.Fatalf("the job ended as %v", app)
			}
			p.WantFiles(map[string]string{"in": text})
		})
	})
}

func TestAJobWritesToHDFSAsTheUserItIsFor(t *testing.T) {
	c := newSandbox(t).StartDev(harness.DevOptions{RMSettings: fmt.Sprintf("proxyUsers: {%q: [alice]}", must(user.Current())(t).Username)})
	p, forAlice := hdfs(t).place(t), hdfs(t).with("HEDDLE_ACT_FOR", "alice").in(c.Sandbox)
	text, counts := numberedLines(1000)
	p.Write("in", []byte(text))
	p.Must(p.Store.(storage.ModeSetter).Chmod(t.Context(), p.Dir, 0o777))
	app := awaitEnd(c, forAlice.Detach(wordCount(p, "--reducers", "1")...))
	wantOutput(p, counts)
	if part := must(p.Store.Stat(t.Context(), p.Dir.Join("out/part-00000")))(t); app.GetUser() != "alice" || part.Owner != "alice" {
		t.Errorf("the job is %s's, and its output %s's", app.GetUser(), part.Owner)
	}
}

func TestEmbeddedJobFromHDFSToS3(t *testing.T) {
	from, to := hdfs(t).place(t), s3(t).place(t)
	text, _ := numberedLines(10 << 20)
	hdfs(t).in(s3(t).in(newSandbox(t))).MustRun("mr", "sort", "--reducers",
		"1", from.Write("in", []byte(text)).String(), to.Dir.Join("out").String())
	wantOutput(to, text)
	wantNoUploads(t)
}

// besideDataNodes starts a cluster with a node at each DataNode's address.
func besideDataNodes(t *testing.T) *harness.Cluster {
	c := hdfs(t).in(newSandbox(t)).StartDev(harness.DevOptions{Nodes: dataNodes, NodeCPUs: "1.5"})
	for i := range dataNodes {
		name := fmt.Sprint("node-", i+1)
		config := must(nodemanager.LoadConfig(c.ConfigFile(name)))(t)
		config.Listen = peers.DataNodeHost(i) + ":0"
		if err := configfile.Save(c.ConfigFile(name), config); err != nil {
			t.Fatal(err)
		}
		c.Restart(name)
		c.Await(name+" at its new address", func() bool {
			return strings.HasPrefix(c.Nodes()[i].GetRef().GetAddress(), peers.DataNodeHost(i)+":")
		})
	}
	return c
}

func TestBesideDataNodes(t *testing.T) {
	cluster := besideDataNodes(t)

	t.Run("maps are data-local", func(t *testing.T) {
		c, p := cluster.For(t), hdfs(t).place(t)
		text, counts := numberedLines(30*peers.BlockSize - 100)
		p.Write("in", []byte(text))
		app := awaitEnd(c, c.Detach(wordCount(p, "--split-size", "1MiB")...))
		local, all := counter(app, "Data-local map tasks"), counter(app, "Launched map tasks")
		t.Logf("%d of %d maps were data-local", local, all)
		if all < 30 || local*10 < all*9 {
			t.Errorf("fewer than 90%% of 30 or more maps were data-local: %v", app)
		}
		wantOutput(p, counts)
	})

	t.Run("a job survives a DataNode's death", func(t *testing.T) {
		c, p := cluster.For(t), hdfs(t).placeWith(t, twoReplicas)
		text, _ := numberedLines(6 * peers.BlockSize)
		in := p.Write("in", []byte(text))
		mapper := fmt.Sprintf("sh -c 'touch %s; until [ -e %s ]; do sleep 0.1; done; cat'", c.Path("started"), c.Path("killed"))
		job := c.Start("mr", "streaming", "-D", "dfs.replication=2", "-numReduceTasks", "3",
			"-input", in.String(), "-output", p.Dir.Join("out").String(), "-mapper", mapper, "-reducer", "cat")
		job.Await("a map", func() bool { return c.Exists("started") })
		killDataNode(t, blocksOf(p, in)[0].Replicas[0].Host)
		c.Write("killed", "")
		job.MustSucceed()
		wantOutput(p, strings.ReplaceAll(text, "\n", "\t\n"))
		if info := must(p.Store.Stat(t.Context(), p.Dir.Join("out/part-00000")))(t); info.Replication != 2 {
			t.Errorf("the output's replication is %d", info.Replication)
		}
	})
}

func TestClusterStore(t *testing.T) {
	onBoth(t, func(t *testing.T, r remote) {
		store, p := r.place(t), r.place(t)
		c := r.in(newSandbox(t)).StartDev(harness.DevOptions{RMSettings: "store: " + store.Dir.String()})
		text, counts := numberedLines(10_000)
		p.Write("in", []byte(text))
		id := c.Detach(wordCount(p, "-D", "heddle.faults.crash=ran")...)
		if app := awaitEnd(c, id); app.GetAttempt() != 2 || counter(app, "Map input records") != 100 {
			t.Fatalf("the job ended as %v", app)
		}
		wantOutput(p, counts)

		c.AwaitIdle()
		c.Await("the first master's log in the store", func() bool {
			logs, _ := store.Store.List(t.Context(), store.Dir.Join("logs", id))
			return slices.ContainsFunc(logs, func(log storage.Info) bool { return strings.HasPrefix(log.Path.Base(), "1_") })
		})
		c.Kill("node-1")
		shown := c.MustRun("app", "logs", id).Stdout
		if !strings.Contains(shown, "step=ran") {
			t.Errorf("with the node gone, the logs are %q", shown)
		}
		if secret := r.env["AWS_SECRET_ACCESS_KEY"]; secret != "" {
			shown += c.MustRun("app", "status", id, "--json").Stdout + c.MustRun("app", "list", "--all", "--json").Stdout
			shown += c.Read("dev/rm-1/log") + c.Read("dev/node-1/log")
			for _, content := range store.Files() {
				shown += content
			}
			if strings.Contains(shown, secret) {
				t.Error("the secret key is in a log, a listing or the cluster store")
			}
		}
	})
}
