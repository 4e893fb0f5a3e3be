package endtoend

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/harness"
)

func TestAGuaranteeIsTakenBackFromTasksThatDoNotEnd(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	const queues = "queues:\n  - name: default\n    grace: 500ms\n  - name: urgent\n    guarantee: 75%\n"
	c.Write("queues.yaml", queues)
	if result := c.MustRun("queue", "apply", "queues.yaml"); result.Stdout != "change default\nadd urgent\n" {
		t.Errorf("apply: %v", result)
	}
	if result := c.MustRun("queue", "export"); result.Stdout != queues {
		t.Errorf("export: %v", result)
	}
	borrower := newProbe(c.Sandbox, "borrower", "hold", "hold")
	id := borrower.Detach(borrower.args()...)
	c.Await("both maps to be held", func() bool { return len(borrower.started()) == 2 })

	owner := newProbe(c.Sandbox, "owner", "one")
	owner.start("--queue", "urgent").MustSucceed()
	owner.assertOutput()

	c.MustRun("app", "update", id, "--queue", "urgent", "--priority", "3")
	borrower.release()
	c.MustRun("app", "wait", id)
	borrower.assertOutput()
	app := c.App(id)
	if maps := app.GetSummary().GetStages()[0]; maps.GetAttempts() != 3 || maps.GetFailedAttempts() != 0 || app.GetQueue() != "urgent" || app.GetPriority() != 3 {
		t.Errorf("one map should have been preempted, and the job then moved, but it is %v", app)
	}
}

func TestADrainWaitsForTheJobsOnTheNode(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{Nodes: 2})
	job := newProbe(c.Sandbox, "job", "hold")
	client := job.startHeld()
	name := c.Nodes()[0].GetRef().GetName()
	if c.Nodes()[0].GetContainers() == 0 {
		name = c.Nodes()[1].GetRef().GetName()
	}
	drain := c.Start("node", "drain", name, "--wait")
	drain.AwaitStderr("the applications that may have files on it (1)")
	job.release()
	client.MustSucceed()
	job.assertOutput()
	if result := drain.MustSucceed(); !strings.Contains(result.Stdout, "drained") {
		t.Errorf("drain: %v", result)
	}
	c.MustRun("node", "return", name)
	c.MustRun("node", "label", name, "ssd")
	if result := c.MustRun("node", "resize", name, "--memory", "1GiB", "--cpus", "1"); !strings.Contains(result.Stdout, "of 1GiB") || !strings.Contains(result.Stdout, "ssd") {
		t.Errorf("resize: %v", result)
	}
	for _, node := range c.Nodes() {
		if node.GetState() != heddlev1.NodeState_NODE_STATE_RUNNING {
			t.Errorf("a node is %v", node)
		}
	}
}
