package leader

import (
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

// churn has one container ended and another asked for at every tick, on top of a pretended load
// of so many starts and ends a second. It returns what the application was sent.
func churn(r *rig, node *NodeLink, link *MasterLink, orders *tape[heddlev1.MasterOrders], load int) (messages, grants int) {
	orders.sent = nil
	r.beats["churn"] = func() {
		for range load / int(time.Second/Tick) {
			r.throttle.count()
		}
		for _, c := range link.app.Containers {
			if !c.IsMaster() {
				r.NodeReport(node, &heddlev1.NodeReport{Exits: []*heddlev1.Exit{{ContainerId: c.Id}}})
			}
		}
		r.demand(link, 1, ^uint64(0))
	}
	r.pass(10 * time.Second)
	for _, message := range orders.sent {
		for _, event := range message.GetEvents() {
			if event.GetGranted() != nil {
				grants++
			}
		}
	}
	return len(orders.sent), grants
}

func TestOnlyTheBusyLeaderOfALargeClusterWorksInRounds(t *testing.T) {
	for _, c := range []struct {
		pace     failover.Pace
		load     int
		inRounds bool
	}{{1, 100_000, false}, {4, 7_000, false}, {4, 100_000, true}} {
		r := newRig(t, 0)
		r.liveness.pace = c.pace
		node, _ := r.addNode("node-1", "state")
		link, orders := r.connect(r.submit())
		churn(r, node, link, orders, c.load)
		messages, grants := churn(r, node, link, orders, c.load)
		if c.inRounds {
			r.require(messages == 10 && grants == 10, "%+v: %d messages had %d grants, want one of each a second", c, messages, grants)
			churn(r, node, link, orders, 0)
			_, grants = churn(r, node, link, orders, 0)
		}
		r.require(grants == 100, "%+v: with no rounds there were %d grants, want one at every tick", c, grants)
	}
}

func TestARoundProposesGrantsNodeByNodeAndKeepsGangsWhole(t *testing.T) {
	r := newRig(t, 3)
	link, _ := r.connect(r.submit())
	r.liveness.pace, r.throttle.recent = 4, 1e9
	r.pass(2 * time.Second)
	r.MasterUpdate(link, &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{Requests: []*heddlev1.ContainerRequest{
		{Id: 1, Resources: taskSize, Count: 9}, {Id: 2, Resources: taskSize, Count: 3, Gang: true},
	}}})
	r.Advance(r.clock.Add(longestRound / 2))
	var last string
	var sizes [4]int
	for _, command := range r.Flush() {
		for _, operation := range command.GetOperations() {
			grants := operation.GetGrants().GetGrants()
			r.require(grants[0].GetNode() >= last, "%s comes after %s", grants[0].GetNode(), last)
			last = grants[0].GetNode()
			sizes[len(grants)]++
		}
	}
	r.require(sizes == [4]int{1: 9, 3: 1}, "by their number of grants, the operations are %v", sizes)
}
