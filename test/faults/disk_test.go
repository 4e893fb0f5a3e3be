//go:build integration

package faults

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/testbed"
)

func TestMissingAndCorruptMapOutputsAreComputedAgain(t *testing.T) {
	c := start(t, testbed.Options{})
	job := c.NewJob(testbed.Sort, maps)
	release := job.Hold(testbed.Reduce, 0, 1, 2)
	startOnEveryNode(c, job, "--reducers=24")()
	job.AwaitAttempts(testbed.Reduce, 3)
	deleted, flipped := c.NodeHosts[0].ShuffleFiles(job.ID())[0], c.NodeHosts[1].ShuffleFiles(job.ID())[0]
	c.Must(os.Remove(deleted))
	c.Must(testbed.FlipByte(flipped, int64(len(c.Read(flipped))/2))) // That is in the share of a reducer still to start.
	release()

	assertSays(t, job.MustSucceed(), "on node-1 is missing", "on node-2 failed its checksum")
	if attempts := job.Attempts(testbed.Map); len(attempts) != maps+2 {
		t.Errorf("two maps should run again, but the attempts are %v", attempts)
	}
	assertBlameless(t, job)
	c.AwaitClean()
}

func TestADiskFillsDuringASpill(t *testing.T) {
	var options testbed.Options
	options.Node.Health.DiskInterval = time.Hour // The task is to be the first to find out.
	c := start(t, options)
	job := c.NewJob(testbed.Sort, 600)
	release := startOnEveryNode(c, job, "--split-size=3MiB", "--sort-buffer=1MiB", "--compress-shuffle=false", "--task-attempts=1")
	victim := bystander(c, job)
	c.FillDisk(victim.Disks[0], 256<<10)
	release()

	assertSays(t, job.MustSucceed(), "on "+victim.Name, "spill", "no space left on device")
	assertBlameless(t, job)
	c.AwaitClean()
}

func TestABadWorkDirectoryIsSetAside(t *testing.T) {
	options := testbed.Options{Nodes: 1, Disks: 2}
	options.Node.Health.DiskInterval = 200 * time.Millisecond
	c := start(t, options)
	node := c.NodeHosts[0]
	for _, disk := range node.Disks {
		job := startMidway(c, testbed.WordCount)
		repair := c.BreakDisk(disk)
		job.release()
		job.MustSucceed()
		assertBlameless(t, job.Job)
		c.Await("the NodeManager to name the disk", func() bool { return strings.Contains(node.Log(), disk+"/heddle-node-1 cannot be written") })
		c.NewJob(testbed.Sort, 2).Start().MustSucceed()
		repair()
		c.Await("the disk to be taken back", func() bool { return strings.Contains(node.Log(), "check="+disk) })
	}

	for _, disk := range node.Disks {
		c.BreakDisk(disk)
	}
	c.AwaitNode(node, unhealthy)
	assertSays(t, c.Node(node).GetProblem(), node.Disks...)
}
