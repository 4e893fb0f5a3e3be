package endtoend

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

type clusterStatus struct {
	Leader           string
	ResourceManagers []struct{ Name, HTTPURL string }
}

func TestKillingTheLeaderRestartsNoTask(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 3, NodeCPUs: "1"})
	words := []string{"one", "two", "hold", "hold", "hold", "six", "seven"}
	job := newProbe(c.Sandbox, "job", words...)
	client := job.startHeld("--reducers=2")

	leader := harness.JSON[clusterStatus](c.Sandbox, "cluster", "status").Leader
	c.Kill(leader)
	if successor := harness.JSON[clusterStatus](c.Sandbox, "cluster", "status").Leader; successor == leader {
		t.Fatalf("%s still leads", leader)
	}
	job.release()
	client.MustSucceed()

	job.assertOutput()
	if started := job.started(); len(started) != len(words) {
		t.Errorf("%d maps took these attempts: %q", len(words), started)
	}
	app := c.App(harness.JSON[[]listedApp](c.Sandbox, "app", "list", "--all")[0].ID)
	for _, stage := range app.GetSummary().GetStages() {
		if app.GetAttempt() != 1 || stage.GetAttempts() != stage.GetTasks() {
			t.Errorf("something was restarted: %v", app)
		}
	}

	calm := newProbe(c.Sandbox, "calm", words...)
	calm.release()
	calm.start("--reducers=2").MustSucceed()
	if c.Output(job.output) != c.Output(calm.output) {
		t.Error("the output differs from that of an undisturbed run")
	}
}

func TestDetachAndAttach(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	if listing := c.MustRun("app", "list", "--json").Stdout; listing != "[]\n" {
		t.Errorf("an empty listing is %q", listing)
	}
	const name = "night\x1b[2Jly"
	job := newProbe(c.Sandbox, "job", "one", "hold")
	id := job.Detach(job.args("--submit-key=today", "--name", name)...)
	c.Await("a map to be held", job.holding)
	if apps := harness.JSON[[]listedApp](c.Sandbox, "app", "list"); len(apps) != 1 ||
		apps[0].ID != id || apps[0].Name != name || apps[0].State != "running" {
		t.Errorf("the listing of %q is %+v", id, apps)
	}
	for _, args := range [][]string{{"app", "list"}, {"app", "status", id}} {
		if shown := c.MustRun(args...).Stdout; !strings.Contains(shown, `night\x1b[2Jly`) {
			t.Errorf("%q does not show the name as text:\n%q", args, shown)
		}
	}

	// Neither a lost submitter nor an interrupted onlooker ends the job.
	lost := job.start("--submit-key=today")
	lost.AwaitStderr("Attached to " + id)
	lost.Signal(syscall.SIGKILL)
	onlooker := c.Start("app", "wait", id)
	onlooker.AwaitStderr("map")
	onlooker.Signal(syscall.SIGINT)
	assertEnd(t, onlooker.Wait(), 3, "unknown")

	byID, byKey := c.Start("app", "wait", id), c.Start("app", "wait", "--submit-key=today")
	job.release()
	assertEnd(t, byID.Wait(), 0, id+" succeeded")
	assertEnd(t, byKey.Wait(), 0, id+" succeeded")
	assertEnd(t, job.start("--submit-key=today").Wait(), 0, id+" succeeded")
	job.assertOutput()
	assertEnd(t, newProbe(c.Sandbox, "other", "one").start("--submit-key=today").Wait(), 1, "belongs to "+id)

	if live, all := harness.JSON[[]listedApp](c.Sandbox, "app",
		"list"), harness.JSON[[]listedApp](c.Sandbox, "app", "list", "--all"); len(live) != 0 || len(all) != 1 {
		t.Errorf("want one application, ended; got %+v and %+v", live, all)
	}
	if app := harness.JSON[listedApp](c.Sandbox, "app", "status", id); app.State != "succeeded" || app.Counters["Probe"]["Words"] != 4 {
		t.Errorf("the status is %+v", app)
	}
	assertEnd(t, c.Run("app", "kill", id), 1, id)
	assertEnd(t, c.Run("app", "status", "application_1_0099"), 1, "application_1_0099")
}

func TestAKilledJobMakesWayForItsRerun(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	job := newProbe(c.Sandbox, "job", "hold")
	client := job.startHeld("--submit-key=today")
	c.MustRun("app", "kill", "--submit-key=today")
	assertAbsent(c.Sandbox, job.output)
	c.AssertNoScratch()
	assertEnd(t, client.Wait(), 1, "was killed")

	job.release()
	job.start("--submit-key=today").MustSucceed()
	job.assertOutput()
}

func TestAClusterThatIsDown(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	job := newProbe(c.Sandbox, "job", "hold")
	client := job.startHeld("--patience=1s")
	c.Kill("rm-1")
	assertEnd(t, c.Run("node", "list", "--patience=100ms"), 1, "no ResourceManager is leading", "connection refused")
	assertEnd(t, newProbe(c.Sandbox, "late", "one").start("--patience=100ms").Wait(), 1, "no ResourceManager is leading")
	client.Signal(syscall.SIGINT)
	assertEnd(t, client.Wait(), 3, "could not be killed")
}

func TestDevServesHealthAndCarriesOnAfterARestart(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	c := s.StartDev(harness.DevOptions{})
	nodes := harness.JSON[[]struct{ Name, State, HTTPURL string }](c.Sandbox, "node", "list")
	if len(nodes) != 1 || nodes[0].Name != "node-1" || nodes[0].State != "running" {
		t.Fatalf("the nodes are %+v", nodes)
	}
	for _, url := range []string{harness.JSON[clusterStatus](c.Sandbox, "cluster", "status").ResourceManagers[0].HTTPURL, nodes[0].HTTPURL} {
		for path, want := range map[string]string{"/healthz": "ok", "/readyz": "ok", "/metrics": "\nheddle_"} {
			if body := get(t, url+path); !strings.Contains(body, want) {
				t.Errorf("%s%s lacks %q:\n%s", url, path, want, body)
			}
		}
	}
	assertEnd(t, s.Run("dev", "--dir", c.DevDir), 1, "is running in")

	job := newProbe(c.Sandbox, "job", "hold")
	id := job.Detach(job.args()...)
	c.Await("a map to be held", job.holding)
	c.Stop()
	if processes := s.Processes(); len(processes) > 0 || slices.Contains(s.Files(c.DevDir), "client.yaml") {
		t.Errorf("a stopped cluster left its client file, or %v", processes)
	}
	assertEnd(t, s.Run("dev", "--dir", c.DevDir, "--rms=3"), 1, "--rms 1")

	job.release()
	s.StartDev(harness.DevOptions{}).MustRun("app", "wait", id)
	job.assertOutput()
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, response.Status, err)
	}
	return string(body)
}
