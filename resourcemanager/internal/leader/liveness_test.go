package leader

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

func TestSilentNodeGetsNothingNewAndIsLostAfterTheTimeout(t *testing.T) {
	r := newRig(t, 3)
	delete(r.beats, "node-1")
	r.pass(timeout - time.Second)
	r.wantLost(0)
	app := r.submit()
	r.require(app.MasterNode == "node-2", "the master went to %s", app.MasterNode)
	r.pass(2 * time.Second)
	r.wantLost(1)
	r.require(r.Totals().Nodes == 2, "the totals are %+v", r.Totals())
}

func TestNobodyIsBlamedForASuspendOrANewLeader(t *testing.T) {
	r := newRig(t, 1)
	app := r.submit()
	r.connect(app)
	clear(r.beats)
	r.clock = r.clock.Add(10 * time.Minute)
	r.pass(timeout - time.Second)
	r.failOver()
	r.pass(timeout - time.Second)
	r.wantLost(0)
	r.require(app.IsLive(1), "the attempt was replaced")
	r.pass(2 * time.Second)
	r.wantLost(1)
}

func TestLeaderSuspectsItselfForABoundedTime(t *testing.T) {
	r := newRig(t, 3)
	app := r.submit()
	r.connect(app)
	r.beats = map[string]func(){"node-3": r.beats["node-3"]}
	r.pass(suspicionFactor*timeout - time.Second)
	r.wantLost(0)
	r.require(app.IsLive(1) && r.Census().Suspecting, "it gave up the attempt, or does not suspect itself")
	r.pass(2 * time.Second)
	r.wantLost(2)
}

func TestStragglerGetsTimeOnceSuspicionEnds(t *testing.T) {
	r := newRig(t, 3)
	clear(r.beats)
	r.pass(timeout + time.Second)
	r.addNode("node-1", "state")
	r.addNode("node-2", "state")
	r.pass(timeout/2 - time.Second)
	r.wantLost(0)
	r.pass(2 * time.Second)
	r.wantLost(1)
}

func TestSilentMasterIsReplacedElsewhereAtNoCost(t *testing.T) {
	r := newRig(t, 2)
	app := r.submit()
	_, orders := r.connect(app)
	delete(r.beats, app.ID)
	r.pass(timeout - time.Second)
	r.require(strings.Contains(r.status(app).GetWaiting(), "node-1 is silent"), "it waits because %q", r.status(app).GetWaiting())
	r.pass(2 * time.Second)
	r.require(app.IsLive(2) && app.Failures == 0 && app.MasterNode == "node-2", "the application is %v", app)
	r.require(status.Code(orders.closed) == codes.Aborted, "the old stream ended with %v", orders.closed)
}

func TestMasterThatNeverConnectsFailsInTheEnd(t *testing.T) {
	r := newRig(t, 1)
	app := r.submit(func(spec *heddlev1.ApplicationSpec) { spec.MaxAttempts = 1 })
	r.pass(launchFactor*timeout - time.Second)
	r.require(app.IsLive(1), "it had too little time to start")
	r.pass(2 * time.Second)
	r.require(app.Diagnostics == "the ApplicationMaster, on node-1, did not connect to the ResourceManager within 1m0s", "it ended with %q",
		app.Diagnostics)
}

func TestCommittedApplicationIsRetriedEverMoreSlowly(t *testing.T) {
	r := newRig(t, 0)
	node, _ := r.addNode("node-1", "state")
	app := r.submit()
	r.Decide(masterOf(app), &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT}, func(*heddlev1.Decision, error) {})
	r.beats["crash"] = func() {
		r.NodeReport(node, &heddlev1.NodeReport{Exits: []*heddlev1.Exit{{ContainerId: app.Master, Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED}}})
	}
	r.pass(5 * time.Minute)
	r.require(app.Ended == 0 && app.Attempt > 10 && app.Attempt < 30, "after five minutes it is %v", app)
}

func TestTimeoutSaysWhatItWaitedFor(t *testing.T) {
	r := newRig(t, 0)
	app := r.submit(func(spec *heddlev1.ApplicationSpec) { spec.Timeout = durationpb.New(3 * time.Second) })
	r.pass(4 * time.Second)
	r.require(app.Diagnostics == "it did not finish within its timeout of 3s; it was waiting because no node has joined the cluster",
		"it ended with %q", app.Diagnostics)
}

func TestWhatWasAcceptedBeforeAnyNodeIsRefusedOnceTheyHaveCome(t *testing.T) {
	r := newRig(t, 0)
	app := r.submit(func(spec *heddlev1.ApplicationSpec) { spec.LargestContainer = units.Resources(64*units.GiB, units.CPU) })
	r.pass(2 * timeout)
	r.addNode("node-1", "state")
	r.pass(timeout - time.Second)
	r.require(app.Ended == 0, "a larger node might still have come")
	r.pass(3 * time.Second)
	r.require(strings.HasPrefix(app.Diagnostics, "no node can hold a container of 64GiB"), "it ended with %q", app.Diagnostics)
}

func TestMasterIsRequeuedWhenALossLeavesNoRoomForTasks(t *testing.T) {
	r := newRig(t, 2)
	large := func(spec *heddlev1.ApplicationSpec) {
		spec.LargestContainer = units.Resources(1900*units.MiB, units.CPU)
	}
	oldest, _, youngest := r.submit(large), r.submit(large), r.submit(large)
	link, _ := r.connect(oldest)
	r.connect(youngest)
	delete(r.beats, "node-2")
	r.pass(timeout / 2)
	r.MasterUpdate(link, &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{
		Requests: []*heddlev1.ContainerRequest{{Id: 1, Resources: oldest.Spec.GetLargestContainer(), Count: 1}},
	}})
	r.pass(timeout)
	r.require(oldest.IsLive(1) && youngest.Master == 0 && youngest.Failures+youngest.Losses == 0, "the youngest is %v", youngest)
}

func TestLargeClusterWaitsLongerAndWhileItsNodesComeBack(t *testing.T) {
	r := newRig(t, 10)
	r.liveness.pace = 2
	delete(r.beats, "node-10")
	r.pass(2*timeout - time.Second)
	r.wantLost(0)
	r.pass(2 * time.Second)
	r.wantLost(1)

	late := []string{"node-1", "node-2", "node-3", "node-4"}
	for _, name := range late {
		delete(r.beats, name)
	}
	for _, name := range late[1:] {
		r.pass(timeout - time.Second)
		r.addNode(name, "state")
	}
	r.wantLost(1)
	r.pass(2*timeout + time.Second)
	r.wantLost(2)
}
