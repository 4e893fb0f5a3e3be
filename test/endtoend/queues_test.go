package endtoend

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestAGuaranteeIsTakenBackFromTasksThatDoNotEnd(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	const queues = "queues:\n  - name: default\n    grace: 500ms\n  - name: urgent\n    guarantee: 75%\n"
	c.Write("queues.yaml", queues)
	assertEnd(t, c.Run("queue", "apply", "--dry-run", "queues.yaml"), 0, "dry run")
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
	if maps := app.GetSummary().GetStages()[0]; maps.GetAttempts() != 3 ||
		maps.GetFailedAttempts() != 0 || app.GetQueue() != "urgent" || app.GetPriority() != 3 {
		t.Errorf("one map should have been preempted, and the job then moved, but it is %v", app)
	}
}

func TestHadoopsQueuesAreImportedAndListed(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	xml := "<configuration>"
	for pair := range strings.FieldsSeq("queues=default,data default.capacity=25 data.capacity=75 data.queues=etl data.etl.capacity=100 " +
		"data.etl.maximum-capacity=80 acl_submit_applications=*") {
		name, value, _ := strings.Cut(pair, "=")
		xml += "<property><name>yarn.scheduler.capacity.root." + name + "</name><value>" + value + "</value></property>"
	}
	imported := c.Run("queue", "import", c.Write("capacity-scheduler.xml", xml+"</configuration>"))
	assertEnd(t, imported, 0, "not carried over", "acl_submit_applications")
	c.MustRun("queue", "apply", c.Write("queues.yaml", imported.Stdout))
	client := c.Start(shell(c.Sandbox, "echo up >&2; await never", "--queue=data.etl", "--cpus=1", "-n3")...)
	client.AwaitStderr("up\n")

	const want = `NAME GUARANTEE CEILING WEIGHT RUNNING PENDING MEMORY CPUS WANTED
		default 25% 100% 25 0 0 0B of 2GiB 0 of 2 0B and 0 CPUs
		data 75% 100% 75 1 0 192MiB of 2GiB 1 of 2 128MiB and 2 CPUs
		data.etl 75% 80% 100 1 0 192MiB of 1.6GiB 1 of 1.6 128MiB and 2 CPUs`
	if got := c.MustRun("queue", "list").Stdout; !slices.Equal(strings.Fields(got), strings.Fields(want)) {
		t.Errorf("the queues are\n%s", got)
	}
	if listed := harness.JSON[[]struct{ Name string }](c.Sandbox, "queue", "list"); len(listed) != 3 || listed[2].Name != "data.etl" {
		t.Errorf("as JSON they are %v", listed)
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
	c.MustRun("node", "resize", name, "--memory", "1GiB")
	if result := c.MustRun("node", "resize", name, "--cpus", "1"); !strings.Contains(result.Stdout, "of 1GiB") ||
		!strings.Contains(result.Stdout, "ssd") {
		t.Errorf("resize: %v", result)
	}
	for _, node := range c.Nodes() {
		if node.GetState() != heddlev1.NodeState_NODE_STATE_RUNNING {
			t.Errorf("a node is %v", node)
		}
	}
}
