package leader

import (
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func headrooms(orders *tape[heddlev1.MasterOrders]) (available []units.CPUs) {
	for _, message := range orders.sent {
		for _, event := range message.GetEvents() {
			if h := event.GetHeadroom(); h != nil {
				available = append(available, units.CPUs(h.GetAvailable().GetMilliCpus()))
			}
		}
	}
	return available
}

func TestHeadroomGoesToThoseWhoFollowItWhenItChanges(t *testing.T) {
	r := newRig(t, 1)
	follower, followed := r.connect(r.submit())
	other, unfollowed := r.connect(r.submit())
	first := followed.sent[0].GetWelcome().GetHeadroom()
	r.require(first.GetNodes() == 1 && proto.Equal(first.GetLargestContainer(), units.Resources(2*units.GiB, 8*units.CPU)), "it is %v", first)

	r.MasterUpdate(follower, &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{
		FollowHeadroom: true, Requests: []*heddlev1.ContainerRequest{{Id: 1, Resources: taskSize, Count: 1}},
	}})
	r.pass(time.Second)
	r.demand(other, 2, 0)
	r.pass(time.Second)
	// It does not fall before the grant that explains it.
	got := headrooms(followed)
	r.require(slices.Equal(got, []units.CPUs{8 * units.CPU, 7 * units.CPU, 5 * units.CPU}), "the follower was told %v", got)
	r.require(headrooms(unfollowed) == nil, "the other was told %v", headrooms(unfollowed))
}

func (r *rig) crash(app *state.Application, node *NodeLink) {
	exit := &heddlev1.Exit{ContainerId: app.Master, Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED}
	r.NodeReport(node, &heddlev1.NodeReport{Exits: []*heddlev1.Exit{exit}})
	r.commit()
}

func TestKeptContainersAnswerNoRequestOfTheNextAttempt(t *testing.T) {
	r := newRig(t, 0)
	node, _ := r.addNode("node-1", "state")
	app := r.submit(func(spec *heddlev1.ApplicationSpec) { spec.KeepContainers = true })
	first := masterOf(app)
	link, _ := r.connect(app)
	r.demand(link, 2, 0)
	r.commit()
	r.crash(app, node)

	link, orders := r.connect(app)
	kept := orders.sent[0].GetWelcome().GetGrants()
	r.require(len(kept) == 2 && kept[0].GetContainer().GetAttempt() == 1, "the welcome has %v", kept)
	_, err := r.SealedSecret(first)
	r.require(err == nil, "a kept container cannot get its secret: %v", err)
	r.demand(link, 2, 0)
	r.commit()
	r.require(len(app.Containers) == 1+2+2, "it holds %d containers", len(app.Containers))

	orders.sent = nil
	r.NodeReport(node, &heddlev1.NodeReport{Exits: []*heddlev1.Exit{{ContainerId: kept[0].GetContainer().GetId()}}})
	r.commit()
	r.require(len(orders.sent) == 1 && orders.sent[0].GetEvents()[0].GetEnded() != nil, "the exit of a kept container gave %v", orders.sent)
}

func (r *rig) addNodeWithFront() (*NodeLink, *tape[heddlev1.NodeOrders]) {
	orders := new(tape[heddlev1.NodeOrders])
	link := r.ConnectNode("node-1", &heddlev1.NodeHello{
		ProtocolVersion: heddlev1.ProtocolVersion, StateId: "state", Address: "node-1:1", Capacity: units.Resources(2*units.GiB, 8*units.CPU),
		Fronts: map[string]string{"web": "node-1:2"},
	}, orders)
	r.commit()
	return link, orders
}

func TestNodesHearOfEndedAttemptsThatUseTheirFront(t *testing.T) {
	r := newRig(t, 0)
	node, orders := r.addNodeWithFront()
	app, plain := r.submit(func(spec *heddlev1.ApplicationSpec) { spec.Master.Front = "web" }), r.submit()
	orders.sent = nil
	r.crash(app, node)
	r.crash(plain, node)
	told := map[string]uint32{}
	for _, message := range orders.sent {
		maps.Copy(told, message.GetEndedAttempts())
	}
	want := map[string]uint32{app.ID: 1}
	r.require(maps.Equal(told, want), "the node was told %v", told)
	r.failOver()
	_, orders = r.addNodeWithFront()
	r.require(app.Attempt == 2 && maps.Equal(orders.sent[0].GetEndedAttempts(), want), "the welcome is %v", orders.sent[0])
}

func TestFrontsAreStatedAgainAfterAnUpgrade(t *testing.T) {
	r := newRig(t, 0)
	r.config.FirstFormat = 1
	r.Leader = New(state.New(), 1, r.config, r.clock)
	_, orders := r.addNodeWithFront()
	r.require(r.state.Node("node-1").Ref.GetFronts() == nil, "format 1 has stored a front")
	r.Upgrade(2, func(uint32, error) {})
	r.commit()
	r.require(orders.closed != nil, "the node was not made to connect again")
	r.addNodeWithFront()
	var largest *heddlev1.Resources
	r.Reserve("ada", &heddlev1.ReserveApplicationRequest{Front: "web"}, func(response *heddlev1.ReserveApplicationResponse, _ error) {
		largest = response.GetLargestContainer()
	})
	r.commit()
	r.require(proto.Equal(largest, units.Resources(2*units.GiB, 8*units.CPU)), "the largest container is %v", largest)
}

func TestEndpointLastsAsLongAsItsAttemptOrTheApplicationsRecord(t *testing.T) {
	r := newRig(t, 0)
	node, _ := r.addNode("node-1", "state")
	app := r.submit()
	listed := func() *heddlev1.Endpoint {
		return r.Applications(listing.Query{Ended: true, Size: 1}).Response().GetApplications()[0].GetSummary().GetEndpoint()
	}
	link, _ := r.connect(app)
	for url, kept := range map[string]bool{"HTTPS://host:1/a?b": true, "javascript:alert(1)": false, "//host": false, "http:///a": false} {
		r.MasterUpdate(link, &heddlev1.MasterUpdate{Summary: &heddlev1.Summary{Endpoint: &heddlev1.Endpoint{Host: "host", Port: 2, Url: url}}})
		r.require(listed().GetPort() == 2 && (listed().GetUrl() == url) == kept, "%s is listed as %v", url, listed())
	}
	r.crash(app, node)
	r.require(listed() == nil, "the endpoint of an attempt that crashed is still %v", listed())

	link, _ = r.connect(app)
	r.MasterUpdate(link, &heddlev1.MasterUpdate{Summary: &heddlev1.Summary{Endpoint: &heddlev1.Endpoint{Url: "http://host"}}})
	r.Finish(masterOf(app), &heddlev1.FinishRequest{Succeeded: true}, func(*heddlev1.FinishResponse, error) {})
	r.commit()
	r.failOver()
	r.require(listed().GetUrl() == "http://host", "after the end, the endpoint is %v", listed())
}

func TestAKilledApplicationKeepsItsProgressButNoEndpoint(t *testing.T) {
	r := newRig(t, 0)
	r.addNode("node-1", "state")
	app := r.submit()
	link, _ := r.connect(app)
	r.MasterUpdate(link, &heddlev1.MasterUpdate{Summary: &heddlev1.Summary{Progress: 0.5, Endpoint: &heddlev1.Endpoint{Url: "http://host"}}})
	r.Kill(app.User, app.ID, func(*heddlev1.Application, error) {})
	r.commit()
	got := r.Applications(listing.Query{Ended: true, Size: 1}).Response().GetApplications()[0]
	r.require(got.GetEnded() != nil && got.GetSummary().GetProgress() == 0.5 && got.GetSummary().GetEndpoint() == nil, "it is %v", got)
}
