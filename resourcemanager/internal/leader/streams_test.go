package leader

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func TestNoGrantIsSeenBeforeItIsCommitted(t *testing.T) {
	r := newRig(t, 0)
	_, node := r.addNode("node-1", "state")
	link, master := r.connect(r.submit())
	node.sent, master.sent = nil, nil
	r.demand(link, 3, 0)
	commands := r.Flush()
	r.require(len(commands) == 1 && len(node.sent)+len(master.sent) == 0,
		"%d commands, and messages %v %v", len(commands), node.sent, master.sent)
	r.Apply(r.Term(), commands[0])
	r.Flush()
	r.require(len(node.sent[0].GetAssigned()) == 3 && len(master.sent[0].GetEvents()) == 3, "the messages are %v %v", node.sent, master.sent)
}

func TestNothingFollowsTheFoundingUntilItIsCommitted(t *testing.T) {
	r := newRig(t, 0)
	r.Leader = New(state.New(), 1, r.config, r.clock)
	founding := r.Flush()
	r.Confirm(func(error) {})
	r.require(len(founding) == 1 && len(r.Flush()) == 0, "a command was proposed beside the founding")
	r.Apply(r.Term(), founding[0])
	for range MaxInFlight {
		r.Confirm(func(error) {})
		r.require(len(r.Flush()) == 1, "a command was held back after the founding")
	}
}

func TestRepeatedDemandIsNeitherDoubledNorDropped(t *testing.T) {
	r := newRig(t, 1)
	app := r.submit()
	link, _ := r.connect(app)
	r.demand(link, 3, 0)
	inFlight := r.Flush()
	r.demand(link, 3, 0)
	r.require(len(r.Flush()) == 0, "a demand that crossed its grants was met again")
	r.Apply(r.Term(), inFlight[0])

	r.demand(link, 2, 4)
	r.Flush() // These two are lost with the leader.
	r.failOver()
	r.addNode("node-1", "state")
	link, orders := r.connect(app)
	r.require(len(orders.sent[0].GetWelcome().GetGrants()) == 3, "the welcome is %v", orders.sent[0])
	r.demand(link, 5, 0)
	r.commit()
	r.require(len(app.Containers) == 1+5, "it holds %d containers", len(app.Containers))
}

func TestRefusedGrantGivesItsRoomBack(t *testing.T) {
	r := newRig(t, 1)
	doomed, next := r.submit(), r.submit()
	doomedLink, _ := r.connect(doomed)
	nextLink, _ := r.connect(next)
	r.Kill("ada", doomed.ID, func(*heddlev1.Application, error) {})
	r.demand(doomedLink, 7, 0)
	r.commit()
	r.demand(nextLink, 7, 0)
	r.commit()
	r.require(len(doomed.Containers) == 1 && len(next.Containers) == 1+7, "they hold %d and %d", len(doomed.Containers), len(next.Containers))
}

func TestLeaderResignsAtAGapInItsCommands(t *testing.T) {
	r := newRig(t, 0)
	_, orders := r.addNode("node-1", "state")
	var answers []error
	r.Confirm(func(err error) { answers = append(answers, err) })
	r.Flush()
	r.Confirm(func(err error) { answers = append(answers, err) })
	r.Apply(r.Term(), r.Flush()[0])
	r.require(r.Resigned() && errors.Is(orders.closed, ErrNotLeader) && slices.Equal(answers, []error{ErrNotLeader, ErrNotLeader}),
		"the answers are %v", answers)
}

func TestSecondHostOfOneNameWaitsForTheFirstToFallSilent(t *testing.T) {
	r := newRig(t, 1)
	_, twin := r.addNode("node-1", "other state")
	r.require(status.Code(twin.closed) == codes.Unavailable && len(twin.sent) == 0, "the twin got %v, %v", twin.sent, twin.closed)
	clear(r.beats)
	r.pass(2 * silentAfter)
	_, twin = r.addNode("node-1", "other state")
	r.require(twin.sent[0].GetWelcome().GetIncarnation() == 2, "the twin got %v", twin.sent)
}

func TestBadHellosAndDemandsEndTheirStreams(t *testing.T) {
	r := newRig(t, 1)
	for want, hello := range map[string]*heddlev1.NodeHello{
		"must open with a hello":       nil,
		"must be a host and port":      {ProtocolVersion: heddlev1.ProtocolVersion, Address: "host"},
		"the memory of node new is 0B": {ProtocolVersion: heddlev1.ProtocolVersion, Address: "host:1", StateId: "s"},
	} {
		orders := new(tape[heddlev1.NodeOrders])
		r.ConnectNode("new", hello, orders)
		r.require(orders.closed != nil && strings.Contains(orders.closed.Error(), want), "got %v, want %q", orders.closed, want)
	}
	app := r.submit()
	type requests = []*heddlev1.ContainerRequest
	for want, demand := range map[string]*heddlev1.Demand{
		"zero or used twice": {Requests: requests{{Id: 1, Resources: taskSize}, {Id: 1, Resources: taskSize}}},
		"must be from 1MiB":  {Requests: requests{{Id: 1, Resources: &heddlev1.Resources{MemoryBytes: -1}}}},
		"is strict, but has": {Requests: requests{{Id: 1, Resources: taskSize, Strict: true}}},
		"the limit is 50000": {Requests: make(requests, maxRequests+1)},
		"the limit is 20000": {ExcludedNodes: make([]string, maxExcluded+1)},
	} {
		link, orders := r.connect(app)
		r.MasterUpdate(link, &heddlev1.MasterUpdate{Demand: demand})
		r.require(orders.closed != nil && strings.Contains(orders.closed.Error(), want), "got %v, want %q", orders.closed, want)
	}
}

func TestHugeOutcomeIsCutBeforeItIsReplicated(t *testing.T) {
	r := newRig(t, 1)
	app := r.submit()
	huge := strings.Repeat("é", 5<<20)
	summary := &heddlev1.Summary{Counters: []*heddlev1.Counter{{Name: "kept"}}, Notices: []string{huge, "short"}}
	r.Finish(masterOf(app), &heddlev1.FinishRequest{Diagnostics: "cause " + huge, Summary: summary}, func(*heddlev1.FinishResponse, error) {})
	command := r.Flush()[0]
	r.require(proto.Size(command) < maxSummary, "the command takes %d bytes", proto.Size(command))
	r.Apply(r.Term(), command)
	r.require(strings.HasPrefix(app.Diagnostics, "cause") && len(app.Summary.GetCounters()) == 1 && len(app.Summary.GetNotices()) == 2,
		"it kept %v", app.Summary)
}

func TestListingsComeInPages(t *testing.T) {
	r := newRig(t, pageSize+1)
	r.config.MaxApplications = pageSize + 1
	for range pageSize + 1 {
		r.submit()
	}
	nodes := r.Nodes(new(heddlev1.ListNodesRequest))
	rest := r.Nodes(&heddlev1.ListNodesRequest{PageToken: nodes.GetNextPageToken()})
	r.require(len(nodes.GetNodes()) == pageSize && len(rest.GetNodes()) == 1 && rest.GetNextPageToken() == "", "the second page is %v", rest)
	apps := r.Applications(listing.Query{Size: pageSize})
	last := r.Applications(listing.Query{Size: pageSize, From: apps.Next}).Response()
	r.require(len(apps.Response().GetApplications()) == pageSize && len(last.GetApplications()) == 1, "the second page is %v", last)
}

// They may be what fills the disks, and so leaves no node for its cleanup.
func TestKilledApplicationsFilesGoBeforeItsCleanup(t *testing.T) {
	r := newRig(t, 0)
	link, node := r.addNode("node-1", "state")
	app := r.submit()
	r.connect(app)
	r.Claim(masterOf(app), "/out", func(_ *heddlev1.ClaimResponse, err error) { r.require(err == nil, "claim: %v", err) })
	r.NodeReport(link, &heddlev1.NodeReport{Health: &heddlev1.NodeHealth{Problem: "/work is full"}})
	r.Kill(app.User, app.ID, func(_ *heddlev1.Application, err error) { r.require(err == nil, "kill: %v", err) })
	r.commit()
	r.require(app.IsCleaningUp(), "it is %v", app.State)
	r.require(slices.ContainsFunc(node.sent, func(o *heddlev1.NodeOrders) bool { return slices.Contains(o.GetEndedApplications(), app.ID) }),
		"the node was told %v", node.sent)
	_, node = r.addNode("node-1", "state")
	r.require(len(node.sent[0].GetWelcome().GetApplications()) == 0, "a node that was away is told %v", node.sent[0])
}
