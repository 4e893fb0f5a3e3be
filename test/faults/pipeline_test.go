//go:build integration

package faults

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/testbed"
)

// beforeTheJoin has run all of the pipeline but its last stage, on every node.
func beforeTheJoin(c *testbed.Cluster) midway {
	const reducers = 6
	job := c.NewJob(testbed.Pipeline, maps)
	releaseLeft, releaseRight, releaseJoin := job.Hold("left"), job.Hold("right"), job.Hold("join")
	startOnEveryNode(c, job, "--reducers=6")()
	job.AwaitAttempts("left", len(c.NodeHosts))
	releaseLeft()
	job.AwaitAttempts("right", len(c.NodeHosts))
	releaseRight()
	job.AwaitDone("left/reduce", reducers)
	job.AwaitDone("right/reduce", reducers)
	return midway{job, releaseJoin}
}

// The right branch has no checkpoint, so it needs the first stage again, whose
// tickets then differ. The left branch must not keep the old ones.
func TestAPipelineIsExactThoughANodeDiesBeforeItsLastStage(t *testing.T) {
	c := start(t, impatient)
	job := beforeTheJoin(c)
	bystander(c, job.Job).Crash()
	job.release()
	if said := job.MustSucceed(); !strings.Contains(said, "different output") || len(job.Attempts("left")) < 12 {
		t.Errorf("the left branch had %d attempts, and the client said: %s", len(job.Attempts("left")), said)
	}
}

func TestACheckpointOutlivesItsNode(t *testing.T) {
	c := start(t, impatient)
	job := c.NewJob(testbed.Checkpointed, maps)
	releaseLeft, releaseLast := job.Hold("left"), job.Hold("last")
	startOnEveryNode(c, job, "--reducers=6")()
	job.AwaitAttempts("left", len(c.NodeHosts))
	releaseLeft()
	job.AwaitDone("left/reduce", 6)
	victim := bystander(c, job)
	victim.Crash()
	c.AwaitNode(victim, lost)
	releaseLast()

	job.MustSucceed()
	left := job.Attempts("left")
	if len(tasks(left, victim)) == 0 || !slices.Equal(tasks(left, c.NodeHosts...), []int{0, 1, 2, 3, 4, 5}) ||
		len(job.Attempts(testbed.Map)) != maps {
		t.Errorf("nothing should run twice, but the attempts before the checkpoint are %v and %v", job.Attempts(testbed.Map), left)
	}
	victim.Start()
	c.AwaitNodes()
	c.AwaitClean()
}
