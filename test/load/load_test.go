//go:build integration

// Package load keeps a real cluster, and every core, busy for minutes. It would
// starve other tests, so none runs beside it, and its own take turns.
package load

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// manyTimes does something from several clients at once.
func manyTimes(c *testbed.Cluster, count int, do func(i int) error) {
	c.T.Helper()
	var group errgroup.Group
	group.SetLimit(32)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	c.Must(group.Wait())
}

func TestALongQueueAndBusyCPUsCauseNoElection(t *testing.T) {
	c := testbed.Start(t, testbed.Options{ResourceManagers: 3})
	caller, before := c.NewCaller(), c.Status()
	for range 4 * runtime.NumCPU() {
		c.WithBinary("sh").Start("-c", "while :; do :; done")
	}
	manyTimes(c, 2000, func(int) error {
		_, err := testbed.Call(t.Context(), caller, heddlev1.ClientServiceClient.Submit, testbed.Plain("queued", 2*units.GiB, "sleep", "0.2"))
		return err
	})
	for began := time.Now(); time.Since(began) < 15*time.Second; time.Sleep(time.Second) {
		c.MustRun("app", "list")
	}
	if after := c.Status(); after.GetTerm() != before.GetTerm() ||
		after.GetNodes() != before.GetNodes() || after.GetPendingApplications() < 1000 {
		t.Errorf("the cluster went from %v to %v", before, after)
	}
}

// footprint is what the services hold, in bytes.
type footprint struct{ leaderMemory, nodeDisk, nodeMemory units.Bytes }

func measure(c *testbed.Cluster) footprint {
	disk := func(h *testbed.Host) (sum units.Bytes) {
		for _, name := range c.Files(h.Path("data")) {
			if info, err := os.Lstat(h.Path("data", name)); err == nil {
				sum += units.Bytes(info.Size())
			}
		}
		return sum
	}
	memory := func(h *testbed.Host) units.Bytes {
		info, err := (&process.Process{Pid: int32(h.Service().Pid())}).MemoryInfo()
		c.Must(err)
		return units.Bytes(info.RSS)
	}
	rm, node := c.ResourceManagers[0], c.NodeHosts[0]
	return footprint{memory(rm), disk(node), memory(node)}
}

// assertLogIsCut goes by entries, since the file's size only shows the most that it ever held.
func assertLogIsCut(c *testbed.Cluster, stopped *testbed.Host) {
	const snapshotAfter = 4096 // As many are kept behind a snapshot, and more come while one is due.
	log, err := raftboltdb.NewBoltStore(stopped.Path("data", "raft.db"))
	c.Must(err)
	defer log.Close()
	first, err := log.FirstIndex()
	c.Must(err)
	last, err := log.LastIndex()
	c.Must(err)
	snapshots := len(c.Glob(stopped.Path("data", "snapshots", "*")))
	c.T.Logf("the Raft log holds entries %d to %d, beside %d snapshots", first, last, snapshots)
	if first == 1 || last-first > 3*snapshotAfter || snapshots > 4 {
		c.T.Error("the Raft log or its snapshots pile up")
	}
}

func TestStateLevelsOff(t *testing.T) {
	const rounds, jobs = 4, 2500
	options := testbed.Options{Nodes: 1}
	options.ResourceManager.KeepEnded = 200
	options.Node.CPUs = 2 * units.CPU
	c := testbed.Start(t, options)
	caller := c.NewCaller()

	c.NewJob(testbed.Sort, 40).Start("--split-size=64B", "--reducers=2").MustSucceed()
	if maps := testbed.Stage(c.App(c.Apps(true)[0].GetId()), testbed.Map).GetDone(); maps < 10_000 {
		t.Errorf("the large job had only %d maps", maps)
	}
	wordy := c.NewJob(testbed.Copy, 1)
	wordy.Fail(testbed.Map)
	result := wordy.Start(fmt.Sprint("--error-size=", 10<<20)).Submitter.Wait()
	if !strings.Contains(result.Stderr, "ordered to fail") || len(result.Stderr) > 64<<10 {
		t.Errorf("want the task's error in at most 64 KiB, got %d bytes: %v", len(result.Stderr), result)
	}

	var sizes []footprint
	for range rounds {
		manyTimes(c, jobs, func(i int) error {
			request := testbed.Plain("tiny", 128*units.MiB, "true")
			// Were they remembered for the usual minutes, the requests would level off only then.
			request.RequestExpires = timestamppb.New(time.Now().Add(10 * time.Second))
			request.Spec.Master.Environment = map[string]string{"BALLAST": fmt.Sprintf("%04096d", i)}
			_, err := testbed.Call(t.Context(), caller, heddlev1.ClientServiceClient.Submit, request)
			return err
		})
		for pending := c.Status().GetPendingApplications(); pending > 0; pending = c.Status().GetPendingApplications() {
			c.Await("the queue to shrink", func() bool { return c.Status().GetPendingApplications() <= pending-min(pending, 100) })
		}
		c.AwaitClean()
		sizes = append(sizes, measure(c))
	}
	t.Logf("after each round: %+v", sizes)
	half, end := sizes[rounds/2-1], sizes[rounds-1]
	grew := func(from, to units.Bytes) bool { return to > from*3/2 }
	if grew(half.leaderMemory, end.leaderMemory) || grew(half.nodeDisk, end.nodeDisk) || grew(half.nodeMemory, end.nodeMemory) {
		t.Error("something grows with the number of jobs")
	}

	c.ResourceManagers[0].Crash()
	assertLogIsCut(c, c.ResourceManagers[0])
	c.ResourceManagers[0].Start()
	c.MustRun("cluster", "status", "--patience=10s")
	c.Await("all but the latest applications to be forgotten", func() bool { return len(c.Apps(true)) == options.ResourceManager.KeepEnded })
}
