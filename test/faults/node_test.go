//go:build integration

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/test/internal/testbed"
)

// An outage takes a whole node away, and returns what brings it back.
type outage func(*testbed.Cluster, *testbed.Host) (undo func())

var outages = map[string]outage{
	"crashed": func(_ *testbed.Cluster, h *testbed.Host) func() { h.Crash(); return h.Start },
	"frozen":  func(_ *testbed.Cluster, h *testbed.Host) func() { h.Freeze(); return h.Thaw },
	"cut off": (*testbed.Cluster).CutOff,
}

func TestMapsOfALostNodeRunAgainTogether(t *testing.T) {
	t.Parallel()
	for name, takeAway := range outages {
		t.Run(name, func(t *testing.T) {
			c := start(t, impatient)
			job := startMidway(c, testbed.WordCount)
			victim := bystander(c, job.Job)
			held := tasks(job.Attempts(testbed.Map), victim)
			bringBack := takeAway(c, victim)
			job.release()

			assertSays(t, job.MustSucceed(), fmt.Sprintf("node %s was lost", victim), fmt.Sprintf("output of %d finished tasks", len(held)))
			assertRerun(c, job.Job, held)
			assertBlameless(t, job.Job)
			bringBack()
			c.AwaitNodes()
			c.AwaitClean()
		})
	}
}

func TestRandomKeysAppearOnceThoughTheirNodeDies(t *testing.T) {
	c := start(t, impatient)
	job := c.NewJob(testbed.Scatter, maps)
	release := job.Hold(testbed.Reduce, 3, 4, 5, 6, 7, 8)
	startOnEveryNode(c, job, "--reducers=9")()
	job.AwaitDone(testbed.Reduce, 3)
	bystander(c, job).Crash()
	release()

	job.MustSucceed()
	if reduces := tasks(job.Attempts(testbed.Reduce), c.NodeHosts...); !slices.Equal(reduces[:6], []int{0, 0, 1, 1, 2, 2}) {
		t.Errorf("the reducers that had finished should each run twice, but the attempts are %v", reduces)
	}
}

func TestAReturningNodeKillsWhatWasGivenAway(t *testing.T) {
	c := start(t, impatient)
	job := startMidway(c, testbed.Sort)
	victim := bystander(c, job.Job)
	incarnation, files, worker := c.Node(victim).GetRef().GetIncarnation(), victim.ShuffleFiles(job.ID()), victim.InRole(mrpb.RoleWorker)[0]
	worker.Signal(syscall.SIGSTOP) // So that it cannot leave of its own accord.
	mend := c.CutOff(victim)
	c.AwaitNode(victim, lost)
	mend()
	c.AwaitNode(victim, running)

	c.Await("the old worker and files to go", func() bool {
		return !slices.Contains(c.Processes(), worker) && !slices.ContainsFunc(files, c.Exists)
	})
	if now := c.Node(victim).GetRef().GetIncarnation(); now <= incarnation || len(files) == 0 {
		t.Errorf("the incarnation went from %d to %d, and the node had the files %q", incarnation, now, files)
	}
	job.release()
	job.MustSucceed()
	c.AwaitClean()
}

// Left to itself, TCP would try the old connection after 12.6 s and then not until 25.4 s.
func TestANodeIsBackAsSoonAsItsLinkIs(t *testing.T) {
	c := start(t, testbed.Options{Nodes: 1, ResourceManager: resourcemanager.Config{NodeTimeout: 19 * time.Second}})
	node := c.NodeHosts[0]
	before, mend := c.Node(node), c.CutOff(node)
	time.Sleep(14500 * time.Millisecond)
	mend()
	c.Await("the node to join again", func() bool { return strings.Count(node.Log(), "joined the cluster") > 1 })
	if after := c.Node(node); after.GetRef().GetIncarnation() != before.GetRef().GetIncarnation() {
		t.Errorf("the node was lost although its link was mended in time:\n%s", node.Log())
	}
}

func TestRestartedNodeManagersKeepContainersAndFiles(t *testing.T) {
	c := start(t, testbed.Options{})
	job := startMidway(c, testbed.Sort)
	for i, node := range c.NodeHosts {
		node.Stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[i%2])
	}
	job.release()
	for _, node := range c.NodeHosts {
		node.Start()
	}
	job.MustSucceed()
	assertUndisturbed(t, job.Job)
	c.AwaitClean()
}

func TestKillingAJobAfterItsNodeManagersRestarted(t *testing.T) {
	c := start(t, testbed.Options{})
	job := startMidway(c, testbed.WordCount)
	for _, node := range c.NodeHosts {
		node.Stop(syscall.SIGKILL)
		node.Start()
	}
	c.MustRun("app", "kill", job.ID())
	if result := job.Submitter.Wait(); result.Code != 1 || c.Exists(job.Out) {
		t.Errorf("the output is %q, and the client ended with %v", c.Files(job.Out), result)
	}
	c.AwaitClean()
}

func TestNodesThatAllFallSilentGetMoreTimeButNotForEver(t *testing.T) {
	c := start(t, impatient)
	job := startMidway(c, testbed.WordCount)
	mend := c.CutOff(c.ResourceManagers[0])
	time.Sleep(testbed.ShortTimeout * 3 / 2)
	mend()
	job.release()
	job.MustSucceed()
	assertUndisturbed(t, job.Job)
	assertSays(t, c.ResourceManagers[0].Log(), "most nodes are silent")

	c.CutOff(c.ResourceManagers[0])
	for _, node := range c.NodeHosts {
		c.AwaitNode(node, lost)
	}
}

// To the RM both nodes look well, so the job has to find its own way round.
func TestABrokenLinkBetweenTwoNodes(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]testbed.Blockage{"one way": testbed.OneWay, "firewalled": testbed.Firewalled} {
		t.Run(name, func(t *testing.T) {
			c := start(t, testbed.Options{})
			job := startMidway(c, testbed.Scatter)
			others := testbed.Without(c.NodeHosts, job.Master())
			c.Block(kind, others[:1], others[1:])
			job.release()
			assertSays(t, job.MustSucceed(), "cannot be reached")
			assertBlameless(t, job.Job)
			c.AwaitClean()
		})
	}
}

// The pause outlasts every timeout, so ten minutes would be no different.
func TestASuspendedMachineFailsNothing(t *testing.T) {
	c := start(t, testbed.Options{ResourceManagers: 3, ResourceManager: resourcemanager.Config{NodeTimeout: testbed.ShortTimeout}})
	job := startMidway(c, testbed.WordCount, "--task-timeout=5s", "--patience=5s")
	before := c.Nodes()
	job.Submitter.Signal(syscall.SIGSTOP)
	for _, host := range c.Hosts() {
		host.Freeze()
	}
	time.Sleep(35 * time.Second)
	job.Submitter.Signal(syscall.SIGCONT)
	for _, host := range c.Hosts() {
		host.Thaw()
	}
	time.Sleep(time.Second) // Any timer that is overdue fires while the tasks still run.
	job.release()

	job.MustSucceed()
	assertUndisturbed(t, job.Job)
	for i, node := range c.Nodes() {
		if node.GetState() != running || node.GetRef().GetIncarnation() != before[i].GetRef().GetIncarnation() {
			t.Errorf("a node went from %v to %v", before[i], node)
		}
	}
}

func TestAHealthScriptKeepsWorkOffANode(t *testing.T) {
	dir := t.TempDir()
	options := testbed.Options{Nodes: 1}
	options.Node.Health.Script, options.Node.Health.ScriptInterval = filepath.Join(dir, "check"), 100*time.Millisecond
	if err := os.WriteFile(options.Node.Health.Script, []byte("#!/bin/sh\ncat \"$(dirname \"$0\")/report\" || true\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	c := start(t, options)
	c.Write(filepath.Join(dir, "report"), "ERROR the fan has stopped\n")
	c.AwaitNode(c.NodeHosts[0], unhealthy)
	job := c.NewJob(testbed.WordCount, 2).Start()
	job.Submitter.AwaitStderr("the fan has stopped")
	if attempts := job.Attempts(testbed.Map); len(attempts) > 0 {
		t.Errorf("an unhealthy node ran %v", attempts)
	}
	c.Write(filepath.Join(dir, "report"), "")
	job.MustSucceed()
}
