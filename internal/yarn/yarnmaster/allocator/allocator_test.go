package allocator

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch/nodetoken"
)

const application = "application_1767225600000_0001"

func gibibytes(n int64) *heddlev1.Resources {
	return &heddlev1.Resources{MemoryBytes: n << 30, MilliCpus: n * 1000}
}

// nodeRef is the node on a host. Hosts a and b share a rack.
func nodeRef(host string) *heddlev1.NodeRef {
	rack := "/far"
	if host == "a" || host == "b" {
		rack = "/near"
	}
	return &heddlev1.NodeRef{Name: "node-" + host, Address: host + ":7711", Rack: rack, Fronts: map[string]string{yarn.Front: host + ":7712"}}
}

// A fixture stands between a test and the allocator of attempt 2, as the leader and as Java.
type fixture struct {
	*Allocator
	t          *testing.T
	now        time.Time
	responseID int32
	demand     []*heddlev1.ContainerRequest
	excluded   []string
	released   []uint64
}

func newFixture(t *testing.T, kept ...*heddlev1.Grant) *fixture {
	welcome := &heddlev1.MasterWelcome{
		Spec: &heddlev1.ApplicationSpec{Queue: "etl", NodeLabel: "ssd"}, Grants: kept,
		Headroom: &heddlev1.Headroom{
			Available: gibibytes(3), LargestContainer: &heddlev1.Resources{MemoryBytes: 8 << 30, MilliCpus: 8000, Gpus: 2}, Nodes: 3,
		},
	}
	return &fixture{Allocator: New(&heddlev1.Container{ApplicationId: application, Attempt: 2}, welcome), t: t, now: time.Unix(1767225600, 0)}
}

func registered(t *testing.T) *fixture {
	f := newFixture(t)
	f.register()
	return f
}

func (f *fixture) register() *yarnpb.RegisterApplicationMasterResponse {
	f.t.Helper()
	response, err := f.Register(new(yarnpb.RegisterApplicationMasterRequest), f.now)
	if err != nil {
		f.t.Fatal(err)
	}
	return response
}

func (f *fixture) sync() {
	orders := f.TakeOrders()
	if orders.Changed {
		f.demand, f.excluded = orders.Requests, orders.Excluded
	}
	f.released = append(f.released, orders.Release...)
}

func (f *fixture) update(request *yarnpb.AllocateRequest) {
	f.t.Helper()
	request.ResponseId = new(f.responseID)
	if repeated, err := f.Update(request); repeated != nil || err != nil {
		f.t.Fatalf("got %v, %v", repeated, err)
	}
	f.sync()
}

func (f *fixture) reply() *yarnpb.AllocateResponse {
	response := f.Reply(f.now)
	f.responseID = response.GetResponseId()
	f.sync()
	return response
}

func (f *fixture) allocate(asks ...*yarnpb.ResourceRequest) *yarnpb.AllocateResponse {
	f.t.Helper()
	f.update(&yarnpb.AllocateRequest{Ask: asks})
	return f.reply()
}

func (f *fixture) handle(event *heddlev1.MasterEvent) {
	f.Handle(event)
	f.sync()
}

func newGrant(id uint64, attempt uint32, request *heddlev1.ContainerRequest, host string) *heddlev1.Grant {
	return &heddlev1.Grant{Token: fmt.Append(nil, "token ", id), Container: &heddlev1.Container{
		Id: id, ApplicationId: application, Attempt: attempt, Node: nodeRef(host), Resources: request.GetResources(), RequestId: request.GetId(),
	}}
}

func (f *fixture) grant(id uint64, request *heddlev1.ContainerRequest, host string) {
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Granted{Granted: newGrant(id, 2, request, host)}})
}

func (f *fixture) end(exit *heddlev1.Exit) {
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Ended{Ended: exit}})
}

// run has one container granted and delivered.
func (f *fixture) run(id uint64, host string) *yarnpb.AllocateResponse {
	f.allocate(at("*", 1))
	f.grant(id, f.demand[0], host)
	return f.allocate()
}

func (f *fixture) wantDemand(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.demand {
		text := fmt.Sprint(r.GetCount(), slices.Concat(r.GetPreferredNodes(), r.GetPreferredRacks()))
		if r.GetStrict() {
			text += " only"
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the demand is %q, want %q", got, want)
	}
}

// at asks for maps of 1 GiB.
func at(name string, count int32, changes ...func(*yarnpb.ResourceRequest)) *yarnpb.ResourceRequest {
	ask := &yarnpb.ResourceRequest{
		Priority: &yarnpb.Priority{Priority: new(int32(20))}, ResourceName: &name, NumContainers: &count,
		Capability: yarn.ResourceProto(gibibytes(1)),
	}
	for _, change := range changes {
		change(ask)
	}
	return ask
}

func narrow(ask *yarnpb.ResourceRequest) { ask.RelaxLocality = new(false) }

func priority(p int32) func(*yarnpb.ResourceRequest) {
	return func(ask *yarnpb.ResourceRequest) { ask.Priority.Priority = &p }
}

func requestID(id int64) func(*yarnpb.ResourceRequest) {
	return func(ask *yarnpb.ResourceRequest) { ask.AllocationRequestId = &id }
}

func mebibytes(n int64) func(*yarnpb.ResourceRequest) {
	return func(ask *yarnpb.ResourceRequest) { ask.Capability.Memory = &n }
}

func gpus(n int64) func(*yarnpb.ResourceRequest) {
	return func(ask *yarnpb.ResourceRequest) {
		ask.Capability.ResourceValueMap = []*yarnpb.ResourceInformation{{Key: new(yarn.GPUs), Value: &n}}
	}
}

func wantIDs(t *testing.T, containers []*yarnpb.Container, want ...int64) {
	t.Helper()
	var got []int64
	for _, c := range containers {
		got = append(got, c.GetId().GetId())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the containers %v, want %v", got, want)
	}
}

func wantError(t *testing.T, err error, class, text string) {
	t.Helper()
	if err == nil || ipc.AsError(err).Class != class || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a %s with %q", err, class, text)
	}
}

func TestTheExampleInThePackageComment(t *testing.T) {
	f := registered(t)
	f.allocate(at("a", 2), at("b", 1), at("*", 3))
	f.wantDemand("3 [a b]")
	f.grant(7, f.demand[0], "b")
	f.wantDemand("2 [a]")
	f.grant(8, f.demand[0], "c")
	f.wantDemand("1 [a]")
	wantIDs(t, f.allocate(at("a", 1), at("b", 0), at("*", 1)).GetAllocatedContainers(), 7)
	f.wantDemand()
	f.end(&heddlev1.Exit{ContainerId: 8, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
	if exits := f.allocate().GetCompletedContainerStatuses(); !slices.Equal(f.released, []uint64{8}) || len(exits) > 0 {
		t.Errorf("%v were released, and Java heard of %v", f.released, exits)
	}
	f.allocate(at("a", 0))
	if len(f.asks.byKey)+len(f.asks.byID) > 0 {
		t.Errorf("asks are left: %v", f.asks)
	}
}

func TestGrantsEchoTheirAsksAndUrgentOnesComeFirst(t *testing.T) {
	f := registered(t)
	f.allocate(at("*", 1), at("*", 2, priority(5), requestID(9), gpus(1)), at("*", 3, priority(math.MinInt32)))
	f.wantDemand("3 []", "2 []", "1 []")
	if a, b, c := f.demand[0].GetPriority(), f.demand[1].GetPriority(), f.demand[2].GetPriority(); a <= b || b <= c {
		t.Errorf("the priorities are %d, %d and %d", a, b, c)
	}
	f.grant(7, f.demand[1], "a")
	got := f.allocate().GetAllocatedContainers()[0]
	size, _ := yarn.ResourcesOf(got.GetResource())
	if got.GetPriority().GetPriority() != 5 || got.GetAllocationRequestId() != 9 || size.GetGpus() != 1 || size.GetMemoryBytes() != 1<<30 ||
		yarn.NodeAddress(got.GetNodeId()) != "a:7712" || yarn.ContainerName(got.GetId()) != "container_1767225600000_0001_02_000007" {
		t.Errorf("got %v", got)
	}
	f.wantDemand("3 []", "1 []", "1 []")
}

func TestSizesThatRoundToTheSameAreCountedApart(t *testing.T) {
	f := registered(t)
	f.allocate(at("*", 1, mebibytes(10)), at("*", 2, mebibytes(20)))
	f.wantDemand("1 []", "2 []")
	if !proto.Equal(f.demand[0].GetResources(), minimum.Proto()) {
		t.Errorf("10 MiB became %v", f.demand[0].GetResources())
	}
}

func TestPlaces(t *testing.T) {
	for want, asks := range map[string][]*yarnpb.ResourceRequest{
		"1 [a]":            {at("a", 1), at("/default-rack", 1), at("*", 1)},
		"1 [/near]":        {at("/near", 1), at("*", 1)},
		"1 [a] only":       {at("a", 1), at("/near", 1, narrow), at("*", 1, narrow)},
		"1 [b] only":       {at("b", 1, narrow), at("*", 1, narrow)},
		"2 [c /near] only": {at("c", 1), at("/far", 1, narrow), at("/near", 1), at("*", 2, narrow)},
		"":                 {at("/near", 1, narrow), at("*", 1, narrow)},
	} {
		f := registered(t)
		f.allocate(asks...)
		f.wantDemand(slices.DeleteFunc([]string{want}, func(s string) bool { return s == "" })...)
	}
}

func TestBindingHostsGetNoMoreThanTheirCounts(t *testing.T) {
	f := registered(t)
	f.allocate(at("a", 1), at("b", 1), at("/near", 2, narrow), at("*", 2, narrow))
	request := f.demand[0]
	f.grant(7, request, "a")
	f.grant(8, request, "a")
	f.wantDemand("1 [b] only")
	f.grant(9, request, "b")
	wantIDs(t, f.allocate().GetAllocatedContainers(), 7, 9)
	if !slices.Equal(f.released, []uint64{8}) {
		t.Errorf("%v were released", f.released)
	}
}

func TestBlacklistHoldsForGrantsThatAreOnTheirWay(t *testing.T) {
	f := registered(t)
	f.allocate(at("*", 2))
	f.grant(7, f.demand[0], "a")
	f.update(&yarnpb.AllocateRequest{BlacklistRequest: &yarnpb.ResourceBlacklistRequest{BlacklistAdditions: []string{"a", "/far"}}})
	f.grant(8, f.demand[0], "c")
	wantIDs(t, f.reply().GetAllocatedContainers())
	f.wantDemand("2 []")
	f.update(&yarnpb.AllocateRequest{BlacklistRequest: &yarnpb.ResourceBlacklistRequest{BlacklistRemovals: []string{"a"}}})
	if !slices.Equal(f.excluded, []string{"/far"}) || !slices.Equal(f.released, []uint64{7, 8}) {
		t.Errorf("%v are excluded, and %v were released", f.excluded, f.released)
	}
}

func TestDemandKeepsWithinTheLeadersLimits(t *testing.T) {
	f := registered(t)
	var asks []*yarnpb.ResourceRequest
	for i := range int64(heddlev1.MaxRequestSizes + 1) {
		asks = append(asks, at("*", 1, mebibytes(1000+i)))
	}
	f.allocate(asks...)
	f.grant(7, f.demand[0], "a")
	if last := f.demand[len(f.demand)-1]; len(f.demand) != heddlev1.MaxRequestSizes ||
		last.GetResources().GetMemoryBytes() != (1000+heddlev1.MaxRequestSizes)<<20 {
		t.Errorf("the demand has %d requests, and ends with %v", len(f.demand), last)
	}
}

func TestRefusedCallsChangeNothing(t *testing.T) {
	with := func(ask *yarnpb.ResourceRequest) *yarnpb.AllocateRequest {
		return &yarnpb.AllocateRequest{Ask: []*yarnpb.ResourceRequest{at("*", 1, priority(1)), ask}}
	}
	for _, test := range []struct {
		request     *yarnpb.AllocateRequest
		class, text string
	}{
		{&yarnpb.AllocateRequest{UpdateRequests: []*yarnpb.Unread{{}}}, yarn.Unsupported, "container updates"},
		{&yarnpb.AllocateRequest{SchedulingRequests: []*yarnpb.Unread{{}}}, yarn.Unsupported, "scheduling requests"},
		{&yarnpb.AllocateRequest{BlacklistRequest: &yarnpb.ResourceBlacklistRequest{BlacklistAdditions: []string{"*"}}},
			yarn.InvalidResourceRequest, "blacklist"},
		{with(at("*", 1, mebibytes(8193))), yarn.InvalidResourceRequest, "at most 8GiB"},
		{with(at("*", 1, mebibytes(-1))), yarn.InvalidResourceRequest, "-1 MiB"},
		{with(at("*", 1, gpus(3))), yarn.InvalidResourceRequest, "3 GPUs"},
		{with(at("\xff", 1)), yarn.InvalidResourceRequest, `"\xff"`},
		{with(at("*", 1, func(ask *yarnpb.ResourceRequest) { ask.NodeLabelExpression = new("gpu") })), invalidLabel, `"gpu"`},
		{with(at("*", 1, func(ask *yarnpb.ResourceRequest) {
			ask.ExecutionTypeRequest = &yarnpb.ExecutionTypeRequest{
				ExecutionType: yarnpb.ExecutionType_OPPORTUNISTIC.Enum(), EnforceExecutionType: new(true),
			}
		})), yarn.Unsupported, "opportunistic"},
		{&yarnpb.AllocateRequest{ResponseId: new(int32(4))}, yarn.InvalidMasterRequest, "response 4"},
	} {
		f := registered(t)
		_, err := f.Update(test.request)
		wantError(t, err, test.class, test.text)
		f.allocate(at("*", 5, func(ask *yarnpb.ResourceRequest) { ask.NodeLabelExpression = new("ssd") }))
		f.wantDemand("5 []")
	}
}

func TestRegistration(t *testing.T) {
	f := newFixture(t)
	_, err := f.Update(new(yarnpb.AllocateRequest))
	wantError(t, err, yarn.MasterNotRegistered, application)
	wantError(t, f.Unregister(), yarn.MasterNotRegistered, application)
	_, err = f.Register(&yarnpb.RegisterApplicationMasterRequest{PlacementConstraints: []*yarnpb.Unread{{}}}, f.now)
	wantError(t, err, yarn.Unsupported, "placement constraints")
	if got := f.register(); got.GetQueue() != "etl" || got.GetMaximumCapability().GetMemory() != 8192 {
		t.Errorf("got %v", got)
	}
	_, err = f.Register(new(yarnpb.RegisterApplicationMasterRequest), f.now)
	wantError(t, err, yarn.InvalidMasterRequest, "already registered")

	f.allocate(at("*", 2))
	f.grant(7, f.demand[0], "a")
	if err := f.Unregister(); err != nil {
		t.Fatal(err)
	}
	wantIDs(t, f.allocate(at("*", 3)).GetAllocatedContainers())
	f.wantDemand()
}

func TestResponseIDWraps(t *testing.T) {
	f := registered(t)
	f.last, f.responseID = &yarnpb.AllocateResponse{ResponseId: new(int32(math.MaxInt32))}, math.MaxInt32
	reply := f.allocate()
	repeated, err := f.Update(&yarnpb.AllocateRequest{ResponseId: new(int32(math.MaxInt32))})
	if reply.GetResponseId() != 0 || repeated != reply || err != nil {
		t.Errorf("got %v, and then %v, %v", reply, repeated, err)
	}
}

func TestExitStatuses(t *testing.T) {
	for _, test := range []struct {
		exit *heddlev1.Exit
		want int32
	}{
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED}, 0},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 3}, 3},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY, Code: 137}, -104},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_STOPPED}, -105},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED}, -100},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED, Preempted: true, Code: 143}, -102},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST}, -100},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Code: 137}, 137},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH}, -1000},
		{&heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK}, -1000},
		{&heddlev1.Exit{Cause: 99}, -1000},
	} {
		f := registered(t)
		f.run(7, "a")
		test.exit.ContainerId, test.exit.Diagnostics = 7, "why"
		f.end(test.exit)
		why := "why"
		if test.want == 0 {
			why = ""
		}
		got := f.allocate().GetCompletedContainerStatuses()
		if len(got) != 1 || got[0].GetExitStatus() != test.want || got[0].GetDiagnostics() != why {
			t.Errorf("%v became %v, want the status %d", test.exit, got, test.want)
		}
	}
}

func TestHeadroomAndPreemption(t *testing.T) {
	f := registered(t)
	if got := f.run(7, "a"); got.GetLimit().GetMemory() != 3072 || got.GetNumClusterNodes() != 3 || got.GetPreempt() != nil {
		t.Errorf("got %v", got)
	}
	f.run(8, "a")
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Headroom{Headroom: &heddlev1.Headroom{LargestContainer: gibibytes(1)}}})
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Allowance{Allowance: &heddlev1.Allowance{MarkedContainers: []uint64{7, 8}}}})
	f.update(&yarnpb.AllocateRequest{
		Ask: []*yarnpb.ResourceRequest{at("*", 1, mebibytes(8192))}, Release: []*yarnpb.ContainerId{yarn.ContainerProto(application, 2, 7)},
	})
	got := f.reply()
	if marked := got.GetPreempt().GetContract().GetContainer(); len(marked) != 1 || marked[0].GetId().GetId() != 8 ||
		got.GetLimit().GetMemory() != 0 {
		t.Errorf("got %v", got)
	}
	f.wantDemand("1 []")
}

func TestReplyWaitsOnlyForNewAsksThatFit(t *testing.T) {
	f := registered(t)
	f.update(&yarnpb.AllocateRequest{Ask: []*yarnpb.ResourceRequest{at("*", 5)}})
	for id := range uint64(4) {
		if got := f.ExpectsGrants(); got != (id < 3) {
			t.Errorf("with %d grants and room for 3: %v", id, got)
		}
		f.grant(id+1, f.demand[0], "a")
	}
	f.reply()
	f.update(&yarnpb.AllocateRequest{Ask: []*yarnpb.ResourceRequest{at("*", 1)}})
	if f.ExpectsGrants() {
		t.Error("a call that asks for nothing more would be held")
	}
}

func TestNodeTokensComeWithFirstGrantsAndAreRenewed(t *testing.T) {
	f := registered(t)
	wantTokens := func(reply *yarnpb.AllocateResponse, want ...string) {
		t.Helper()
		var got []string
		for _, token := range reply.GetNmTokens() {
			got = append(got, yarn.NodeAddress(token.GetNodeId()))
			read, err := nodetoken.Read(token.GetToken().GetIdentifier(), func(c *heddlev1.Container) [][]byte {
				return [][]byte{fmt.Append(nil, "token ", c.GetId())}
			})
			if err != nil || read.Attempt != 2 || !read.Expires.Equal(f.now.Add(nodetoken.Lifetime)) {
				t.Errorf("the node reads %v, %v", read.Claims, err)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got tokens for %v, want %v", got, want)
		}
	}
	wantTokens(f.run(7, "a"), "a:7712")
	wantTokens(f.run(8, "a"))
	wantTokens(f.run(9, "b"), "b:7712")
	f.now = f.now.Add(freshToken)
	wantTokens(f.run(10, "a"), "a:7712")
	f.now = f.now.Add(nodetoken.Lifetime / 2)
	wantTokens(f.allocate(), "a:7712", "b:7712")
}

func TestNodesThatAreLostMoveAndReturn(t *testing.T) {
	f := registered(t)
	wantUpdates := func(reply *yarnpb.AllocateResponse, want string) {
		t.Helper()
		var got []string
		for _, report := range reply.GetUpdatedNodes() {
			got = append(got, fmt.Sprint(yarn.NodeAddress(report.GetNodeId()), " ", report.GetNodeState()))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	f.run(7, "a")
	f.run(8, "b")
	f.run(9, "c")
	moved := nodeRef("b")
	moved.Fronts[yarn.Front] = "b:9000"
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeLost{NodeLost: nodeRef("a")}})
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeMoved{NodeMoved: moved}})
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeMoved{NodeMoved: nodeRef("c")}})
	// Only an earlier attempt has used this one.
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeLost{NodeLost: nodeRef("d")}})
	wantUpdates(f.allocate(), "a:7712 NS_LOST, b:7712 NS_LOST, d:7712 NS_LOST")
	back := f.run(10, "a")
	wantUpdates(back, "a:7712 NS_RUNNING")
	if len(back.GetNmTokens()) != 1 {
		t.Errorf("the node's new life came with the tokens %v", back.GetNmTokens())
	}
}

func TestKeptContainersCountAgainstNoAsk(t *testing.T) {
	old := &heddlev1.ContainerRequest{Id: 1, Resources: gibibytes(1)}
	running := newGrant(3, 1, old, "a")
	f := newFixture(t, running, newGrant(4, 1, old, "b"))
	if overdue := f.Overdue(f.now); len(overdue) != 2 {
		t.Fatalf("nodes are asked about %v", overdue)
	}
	f.SetStarted(3, true)
	f.SetStarted(4, false)
	response := f.register()
	wantIDs(t, response.GetContainersFromPreviousAttempts(), 3)
	if response.GetContainersFromPreviousAttempts()[0].GetId().GetAppAttemptId().GetAttemptId() != 1 ||
		len(response.GetNmTokensFromPreviousAttempts()) != 1 {
		t.Errorf("got %v", response)
	}
	f.allocate(at("*", 1))
	f.handle(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Granted{Granted: running}})
	f.wantDemand("1 []")
	f.end(&heddlev1.Exit{ContainerId: 3})
	f.end(&heddlev1.Exit{ContainerId: 4})
	if exits := f.allocate().GetCompletedContainerStatuses(); len(exits) != 1 || !slices.Equal(f.released, []uint64{4}) {
		t.Errorf("Java heard of %v, and %v were released", exits, f.released)
	}
}

func TestContainerThatIsNeverStartedIsReleased(t *testing.T) {
	f := registered(t)
	f.run(7, "a")
	f.run(8, "a")
	if early, late := f.Overdue(f.now.Add(StartTimeout-1)), f.Overdue(f.now.Add(StartTimeout)); len(early) != 0 || len(late) != 2 {
		t.Fatalf("%v are overdue, and then %v", early, late)
	}
	f.SetStarted(7, true)
	f.SetStarted(8, false)
	f.end(&heddlev1.Exit{ContainerId: 8, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
	exit := f.allocate().GetCompletedContainerStatuses()[0]
	if exit.GetExitStatus() != -100 || !strings.Contains(exit.GetDiagnostics(), "had not started it") ||
		!slices.Equal(f.released, []uint64{8}) || len(f.Overdue(f.now.Add(time.Hour))) > 0 {
		t.Errorf("got %v, and %v were released", exit, f.released)
	}
}
