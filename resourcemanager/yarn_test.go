package resourcemanager_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/resourcemanager"
	yarnfront "github.com/heddle/heddle/resourcemanager/yarn"
)

func withYARN(config *resourcemanager.Config) {
	config.YARN.Listen, config.ServeYARN = "127.0.0.1:0", yarnfront.Front()
}

// yarnClient goes to the leader's front first.
func (c *cluster) yarnClient(user string) *ipc.Client {
	issued, err := c.dial(user, c.addresses...).FrontToken(c.ctx, yarn.Front, time.Hour)
	check(c.t, err)
	identifier, err := proto.Marshal(&yarnpb.DelegationTokenIdentifier{Bearer: issued.GetIdentifier()})
	check(c.t, err)
	var addresses []string
	status := c.status()
	for _, member := range status.GetResourceManagers() {
		addresses = append(addresses, member.GetFronts()[yarn.Front])
		if member.GetName() == status.GetLeader() {
			slices.Reverse(addresses)
		}
	}
	client := ipc.NewClient(yarn.ClientProtocol, addresses, ipc.Credentials{
		Token: &token.Token{Identifier: identifier, Password: issued.GetPassword()}, Protections: []sasl.Protection{sasl.Privacy},
	}, patience)
	c.t.Cleanup(client.Close)
	return client
}

func TestAYARNClientFollowsItsApplicationThroughALeadersDeath(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, withYARN)
	c.awaitAllReachable()
	ada, grace := c.yarnClient("ada"), c.yarnClient("grace")

	var reserved yarnpb.GetNewApplicationResponse
	check(t, ada.Call(c.ctx, "getNewApplication", new(emptypb.Empty), &reserved))
	id := reserved.GetApplicationId()
	byID := &yarnpb.GetApplicationReportRequest{ApplicationId: id} // The request to kill is the same on the wire.
	wantErrorText(t, ada.Call(c.ctx, "getApplicationReport", byID, new(emptypb.Empty)), yarn.ApplicationNotFound)
	report := func(client *ipc.Client) *yarnpb.ApplicationReport {
		var response yarnpb.GetApplicationReportResponse
		check(t, client.Call(c.ctx, "getApplicationReport", byID, &response))
		return response.GetApplicationReport()
	}

	submission := &yarnpb.SubmitApplicationRequest{ApplicationSubmissionContext: &yarnpb.ApplicationSubmissionContext{
		ApplicationId: id, Queue: new("root.default"), ApplicationType: new("SPARK"),
		AmContainerSpec: &yarnpb.ContainerLaunchContext{Command: []string{"java"}},
	}}
	wantErrorText(t, grace.Call(c.ctx, "submitApplication", submission, new(emptypb.Empty)), yarn.ApplicationNotFound)
	check(t, ada.Call(c.ctx, "submitApplication", submission, new(emptypb.Empty)))
	c.crash(c.leader())
	check(t, ada.Call(c.ctx, "submitApplication", submission, new(emptypb.Empty)))
	c.wantApplications(yarn.ApplicationOf(id))
	c.addNode("plain")
	c.eventually("the report says that no node has the front", func() bool { return strings.Contains(report(ada).GetDiagnostics(), "yarn") })

	withFront := func(hello *heddlev1.NodeHello) { hello.Fronts = map[string]string{yarn.Front: "fronted:7712"} }
	master := c.addNode("fronted", withFront).nextMaster()
	if got := report(ada); got.GetYarnApplicationState() != yarnpb.YarnApplicationState_ACCEPTED || got.GetQueue() != "default" {
		t.Errorf("before the framework's master has registered, the report is %v", got)
	}
	master.Report(&heddlev1.Summary{Endpoint: &heddlev1.Endpoint{Host: "fronted", Port: 4040}})
	c.eventually("it runs", func() bool { return report(grace).GetYarnApplicationState() == yarnpb.YarnApplicationState_RUNNING })
	if own, other := report(ada), report(grace); own.GetRpcPort() != 4040 || own.ClientToAmToken == nil ||
		other.GetHost() != "N/A" || other.ClientToAmToken != nil {
		t.Errorf("its owner gets %v, and another user %v", own, other)
	}
	var containers yarnpb.GetContainersResponse
	request := &yarnpb.GetContainersRequest{ApplicationAttemptId: report(ada).GetCurrentApplicationAttemptId()}
	check(t, ada.Call(c.ctx, "getContainers", request, &containers))
	if got := containers.GetContainers(); len(got) != 1 || yarn.NodeAddress(got[0].GetNodeId()) != "fronted:7712" {
		t.Errorf("its containers are %v", got)
	}

	wantErrorText(t, grace.Call(c.ctx, "forceKillApplication", byID, new(emptypb.Empty)), "belongs to ada")
	check(t, ada.Call(c.ctx, "forceKillApplication", byID, new(emptypb.Empty)))
	var listing yarnpb.GetApplicationsResponse
	killed := []yarnpb.YarnApplicationState{yarnpb.YarnApplicationState_KILLED}
	check(t, grace.Call(c.ctx, "getApplications", &yarnpb.GetApplicationsRequest{ApplicationStates: killed}, &listing))
	if got := listing.GetApplications(); len(got) != 1 || got[0].GetFinalApplicationStatus() != yarnpb.FinalApplicationStatus_APP_KILLED {
		t.Errorf("the killed applications are %v", got)
	}
}
