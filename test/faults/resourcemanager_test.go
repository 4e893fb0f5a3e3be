//go:build integration

package faults

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/test/internal/testbed"
)

var replicated = testbed.Options{ResourceManagers: 3}

func leader(c *testbed.Cluster) *testbed.Host { return c.Host(c.Leader()) }

func submit(c *testbed.Cluster, caller testbed.Caller, request *heddlev1.SubmitRequest) (id string) {
	c.T.Helper()
	response, err := testbed.Call(c.T.Context(), caller, heddlev1.ClientServiceClient.Submit, request)
	c.Must(err)
	return response.GetApplication().GetId()
}

func TestRunningWorkDoesNotNoticeAFailover(t *testing.T) {
	c := start(t, replicated)
	job := startMidway(c, testbed.WordCount)
	for _, takeAway := range outages {
		old := leader(c)
		bringBack := takeAway(c, old)
		c.Await("another leader", func() bool { return leader(c) != old })
		bringBack()
	}
	job.release()
	job.MustSucceed()
	assertUndisturbed(t, job.Job)
	c.AwaitClean()
}

func TestAllResourceManagersRestartFromDisk(t *testing.T) {
	c := start(t, replicated)
	ended := c.NewJob(testbed.Sort, 2).Start()
	ended.MustSucceed()
	job := startMidway(c, testbed.WordCount)
	request := testbed.Plain("acknowledged", 16*units.MiB, "sleep", "600")
	id := submit(c, c.NewCaller(), request)
	for _, rm := range c.ResourceManagers {
		rm.Freeze()
	}
	for _, rm := range c.ResourceManagers {
		rm.Crash()
	}
	for _, rm := range c.ResourceManagers {
		rm.Start()
	}

	if again := submit(c, c.NewCaller(), request); again != id {
		t.Errorf("a retried submission became %s, after %s", again, id)
	}
	c.MustRun("app", "kill", id)
	assertSays(t, ended.Start().MustSucceed(), "Attached to "+ended.ID())
	job.release()
	job.MustSucceed()
	assertUndisturbed(t, job.Job)
	c.AwaitClean()
}

func TestTasksGoOnWithoutAQuorum(t *testing.T) {
	options := impatient
	options.ResourceManagers = 3
	c := start(t, options)
	job := c.NewJob(testbed.Sort, maps)
	release := startOnEveryNode(c, job, "--reducers=6")
	down := testbed.Without(c.ResourceManagers, leader(c))
	for _, rm := range down {
		rm.Crash()
	}
	job.Submitter.AwaitStderr("running tasks go on")
	time.Sleep(2 * testbed.ShortTimeout)
	release()

	c.Await("every task to finish", func() bool { return len(c.Glob(c.Store("records", job.ID(), "winners-*"))) > 0 })
	if c.Exists(job.Out) {
		t.Error("the output was published without a decision")
	}
	down[0].Start()
	job.MustSucceed()
	assertUndisturbed(t, job)
	c.AwaitClean()
}

func TestAStoppingLeaderHandsOver(t *testing.T) {
	options := replicated
	options.ResourceManager.ElectionTimeout = 5 * time.Second
	c := start(t, options)
	job := startMidway(c, testbed.WordCount)
	old := leader(c)
	if result := old.Stop(syscall.SIGTERM); result.Code != 0 {
		t.Errorf("the leader ended with %v", result)
	}
	// No election could have begun by then.
	c.MustRun("cluster", "status", "--patience=3s")
	assertSays(t, old.Log(), "handed over the lead")
	job.release()
	job.MustSucceed()
	assertUndisturbed(t, job.Job)
}

func TestAPausedLeaderComesBackToNoPower(t *testing.T) {
	options := replicated
	options.Nodes = 1
	options.ResourceManager.ElectionTimeout = time.Second // So long it believes, on waking, that it may still lead.
	c := start(t, options)
	// The node has room for one of these.
	whole := func(name string) *heddlev1.SubmitRequest { return testbed.Plain(name, 1536*units.MiB, "sleep", "600") }
	caller := c.NewCaller()
	killed := submit(c, caller, whole("killed meanwhile"))
	old := leader(c)
	direct := heddlev1.NewClientServiceClient(c.Dial(old, c.User))
	_, err := direct.GetCluster(t.Context(), new(heddlev1.GetClusterRequest))
	c.Must(err)

	old.Freeze()
	mend := c.Block(testbed.Severed, []*testbed.Host{old}, testbed.Without(c.ResourceManagers, old))
	c.MustRun("app", "kill", killed)
	holder := submit(c, caller, whole("holder"))
	c.AwaitApp(holder, "its grant", func(app *heddlev1.Application) bool { return app.GetContainers() == 1 })

	late, answers := whole("late"), make(chan error)
	go func() {
		_, err := direct.Submit(t.Context(), late)
		answers <- err
	}()
	go func() {
		_, err := direct.GetApplication(t.Context(), &heddlev1.GetApplicationRequest{Selector: &heddlev1.GetApplicationRequest_Id{Id: killed}})
		answers <- err
	}()
	time.Sleep(100 * time.Millisecond) // The calls reach its socket.
	old.Thaw()
	for range 2 {
		if err := <-answers; !failover.Retryable(err) {
			t.Errorf("a deposed leader did not send its caller elsewhere: %v", err)
		}
	}
	mend()

	first, second := submit(c, caller, late), submit(c, caller, late)
	live := c.Apps(false)
	if first != second || len(live) != 2 || live[0].GetId() != holder || live[1].GetId() != first {
		t.Errorf("after %s and twice %s, the applications are %v", holder, late.GetSpec().GetName(), live)
	}
	if node := c.Nodes()[0]; node.GetContainers() != 1 {
		t.Errorf("the node is overfilled: %v", node)
	}
	c.MustRun("app", "kill", holder)
	c.AwaitApp(first, "its grant", func(app *heddlev1.Application) bool { return app.GetContainers() == 1 })
}

// This test is not parallel, since it gives each command two seconds.
func TestCommandsGetPastTheFirstResourceManager(t *testing.T) {
	c := testbed.Start(t, replicated)
	first := c.ResourceManagers[0]
	for _, takeAway := range []func(){first.Freeze, first.Crash} {
		takeAway()
		c.Leader()
		for _, command := range [][]string{{"cluster", "status"}, {"node", "list"}, {"app", "list"}} {
			c.MustRun(append(command, "--patience=2s")...)
		}
		c.NewJob(testbed.WordCount, 1).Start("--patience=2s").MustSucceed()
	}
}

func TestEndedApplicationsAgeOut(t *testing.T) {
	var options testbed.Options
	options.ResourceManager.KeepEndedFor, options.ResourceManager.KeepHistoryFor = time.Second, time.Second
	c := start(t, options)
	caller := c.NewCaller()
	request := testbed.Plain("brief", 16*units.MiB, "true")
	live, ended := submit(c, caller, testbed.Plain("live", 16*units.MiB, "sleep", "600")), submit(c, caller, request)
	c.Await("the application to be forgotten", func() bool {
		_, err := c.Client.Application(t.Context(), ended)
		return errors.Is(err, api.ErrNotFound)
	})
	_, err := testbed.Call(t.Context(), caller, heddlev1.ClientServiceClient.Submit, request)
	if apps := c.Apps(true); err == nil || len(apps) != 1 || apps[0].GetId() != live {
		t.Errorf("a late retry got the error %v, and the applications are %v", err, apps)
	}
}
