//go:build integration

// Package faults does one bad thing at a time to a real cluster, at a chosen
// moment, and checks what it costs.
package faults

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/test/internal/testbed"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so by default more run at once than there are CPUs.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testbed.Main(m)
}

const (
	running   = heddlev1.NodeState_NODE_STATE_RUNNING
	unhealthy = heddlev1.NodeState_NODE_STATE_UNHEALTHY
	lost      = heddlev1.NodeState_NODE_STATE_LOST
)

// impatient is a cluster that soon gives up on a node or an ApplicationMaster.
var impatient = testbed.Options{ResourceManager: resourcemanager.Config{NodeTimeout: testbed.ShortTimeout}}

func start(t *testing.T, options testbed.Options) *testbed.Cluster {
	t.Helper()
	t.Parallel()
	return testbed.Start(t, options)
}

// A midway job has finished its maps, some on every node. Three reducers are
// held, and three more have yet to fetch their input.
type midway struct {
	*testbed.Job
	release func()
}

const maps = 9

func startMidway(c *testbed.Cluster, kind testbed.Kind, flags ...string) midway {
	c.T.Helper()
	job := c.NewJob(kind, maps)
	release := job.Hold(testbed.Reduce)
	startOnEveryNode(c, job, append([]string{"--reducers=6"}, flags...)...)()
	job.AwaitDone(testbed.Map, maps)
	job.AwaitAttempts(testbed.Reduce, len(c.NodeHosts))
	return midway{job, release}
}

// startOnEveryNode returns once each node holds one of the job's maps.
func startOnEveryNode(c *testbed.Cluster, job *testbed.Job, flags ...string) (release func()) {
	c.T.Helper()
	release = job.Hold(testbed.Map)
	job.Start(flags...).AwaitAttempts(testbed.Map, len(c.NodeHosts))
	return release
}

// bystander is a node without the job's ApplicationMaster.
func bystander(c *testbed.Cluster, job *testbed.Job) *testbed.Host {
	return testbed.Without(c.NodeHosts, job.Master())[0]
}

// tasks lists in order the tasks of those attempts that ran on one of nodes.
func tasks(attempts []testbed.Attempt, nodes ...*testbed.Host) (indexes []int) {
	for _, attempt := range attempts {
		if slices.Contains(nodes, attempt.Node) {
			indexes = append(indexes, attempt.Task)
		}
	}
	slices.Sort(indexes)
	return indexes
}

// assertRerun checks which maps ran a second time.
func assertRerun(c *testbed.Cluster, job *testbed.Job, want []int) {
	c.T.Helper()
	if got := tasks(job.Attempts(testbed.Map)[maps:], c.NodeHosts...); !slices.Equal(got, want) {
		c.T.Errorf("the maps that ran again are %v, want %v", got, want)
	}
}

// assertUndisturbed checks that a job ran no task and no ApplicationMaster twice.
func assertUndisturbed(t *testing.T, job *testbed.Job) {
	t.Helper()
	app := job.Status()
	for _, stage := range []string{testbed.Map, testbed.Reduce} {
		if attempts := len(job.Attempts(stage)); app.GetAttempt() != 1 || attempts != int(testbed.Stage(app, stage).GetTasks()) {
			t.Errorf("something ran again: there were %d %s attempts, and the status is %v", attempts, stage, app)
		}
	}
}

// assertBlameless checks that no task was charged for a failure of the cluster.
func assertBlameless(t *testing.T, job *testbed.Job) {
	t.Helper()
	for _, stage := range job.Status().GetSummary().GetStages() {
		if stage.GetFailedAttempts() > 0 {
			t.Errorf("tasks were blamed: %v\n%s", stage, job.Submitter.Stderr())
		}
	}
}

func assertSays(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}
