package leader

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func (r *rig) upgrade() {
	r.Upgrade(state.Format, func(uint32, error) {})
	r.commit()
}

func (r *rig) drain(name string, timeout *durationpb.Duration) (code codes.Code) {
	r.UpdateNode(&heddlev1.UpdateNodeRequest{Name: name, Drain: new(true), DrainTimeout: timeout},
		func(_ *heddlev1.Node, err error) { code = status.Code(err) })
	r.commit()
	return code
}

func (r *rig) remove(name, changeID string) (code codes.Code) {
	r.RemoveNode(&heddlev1.RemoveNodeRequest{Name: name, ChangeId: changeID},
		func(_ *heddlev1.RemoveNodeResponse, err error) { code = status.Code(err) })
	r.commit()
	return code
}

// spreadOverTwoNodes returns an application whose ApplicationMaster is on node-1, and its container on node-2.
func spreadOverTwoNodes(r *rig, service bool) (*state.Application, *state.Container) {
	r.upgrade()
	app := r.submit(func(spec *heddlev1.ApplicationSpec) { spec.Service = service })
	link, _ := r.connect(app)
	r.addNode("node-2", "state")
	r.MasterUpdate(link, &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{
		Requests: []*heddlev1.ContainerRequest{{Id: 1, Resources: taskSize, Count: 1, PreferredNodes: []string{"node-2"}}},
	}})
	r.commit()
	return app, state.InOrder(r.state.Node("node-2").Containers)[0]
}

func TestADrainWaitsUntilItsDeadlineAndAcrossAFailover(t *testing.T) {
	r := newRig(t, 1)
	app, task := spreadOverTwoNodes(r, false)
	r.require(r.drain("node-2", durationpb.New(-time.Second)) == codes.InvalidArgument, "a deadline in the past is accepted")
	r.drain("node-2", durationpb.New(time.Minute))
	r.pass(30 * time.Second)
	r.failOver()
	r.addNode("node-1", "state")
	link, _ := r.addNode("node-2", "state")
	r.connect(app)
	r.drain("node-2", nil)
	r.pass(29 * time.Second)
	r.require(!task.Revoked, "the container is revoked before the deadline")
	r.pass(2 * time.Second)
	r.require(task.Revoked && app.IsLive(1), "after the deadline, revoked: %t; the ApplicationMaster lives: %t", task.Revoked, app.IsLive(1))

	r.NodeReport(link, &heddlev1.NodeReport{Exits: []*heddlev1.Exit{{ContainerId: task.Id, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED}}})
	r.commit()
	got, problem := r.nodeState(r.state.Node("node-2"))
	r.require(got == heddlev1.NodeState_NODE_STATE_DRAINED, "the node is %v: %s", got, problem)

	r.UpdateNode(&heddlev1.UpdateNodeRequest{Name: "node-2", Drain: new(false)}, func(*heddlev1.Node, error) {})
	r.drain("node-2", nil)
	r.require(r.state.Node("node-2").DrainDeadline == 0, "a new drain has the old one's deadline")
}

func TestAServiceMakesWayForADrainAtNoCost(t *testing.T) {
	r := newRig(t, 1)
	app, task := spreadOverTwoNodes(r, true)
	r.addNode("node-3", "state")
	r.drain("node-2", nil)
	r.pass(time.Second)
	r.require(task.Revoked && app.IsLive(1), "revoked: %t; the ApplicationMaster lives: %t", task.Revoked, app.IsLive(1))
	r.drain("node-1", nil)
	r.pass(time.Second)
	r.require(app.IsLive(2) && app.MasterNode == "node-3" && app.Failures+app.Losses == 0, "the application is %v", app.Application)
}

func TestOnlyANodeThatIsGoneIsRemoved(t *testing.T) {
	r := newRig(t, 2)
	r.upgrade()
	link, _ := r.addNode("node-3", "state")
	r.require(r.remove("node-9", "") == codes.NotFound, "an unknown node is removed")
	r.require(r.remove("node-3", "") == codes.FailedPrecondition, "a node in service is removed")
	r.drain("node-3", nil)
	r.require(r.remove("node-3", "") == codes.FailedPrecondition, "a connected node is removed")
	r.NodeGone(link)
	r.require(r.remove("node-3", "once") == codes.OK && r.state.Node("node-3") == nil, "a stopped node is not removed")
	r.require(r.remove("node-3", "once") == codes.OK, "a retry is refused")
	r.addNode("node-3", "state")
	r.require(r.Totals().Nodes == 3, "a removed node cannot join afresh")

	delete(r.beats, "node-2")
	r.pass(timeout + time.Second)
	r.wantLost(1)
	r.require(r.remove("node-2", "") == codes.OK, "a lost node is not removed")
	r.wantLost(0)

	r.drain("node-1", nil)
	r.failOver()
	r.require(r.remove("node-1", "") == codes.FailedPrecondition, "a node that has yet to find the new leader is removed")
}

func TestProgressIsUnderOneUntilDone(t *testing.T) {
	got := trimSummary(&heddlev1.Summary{
		Progress: 1, Stages: []*heddlev1.StageSummary{{Progress: 1, Tasks: 2, Done: 2}, {Progress: 1, Tasks: 12, Done: 6}},
	})
	if got.GetProgress() >= 1 || got.GetStages()[0].GetProgress() != 1 || got.GetStages()[1].GetProgress() >= 1 {
		t.Errorf("the summary is %v", got)
	}
}
