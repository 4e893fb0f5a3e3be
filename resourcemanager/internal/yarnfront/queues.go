package yarnfront

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// root is YARN's name for the top of the tree, which Heddle leaves out of its names.
const root = "root"

// queueList has each queue before those below it.
type queueList []*heddlev1.Queue

func listQueues(ctx context.Context, client *gateway.Client) (queueList, error) {
	listing, err := client.ListQueues(ctx, new(heddlev1.ListQueuesRequest))
	return listing.GetQueues(), err
}

func (l queueList) named(name string) *heddlev1.Queue {
	if at := slices.IndexFunc(l, func(q *heddlev1.Queue) bool { return q.GetSpec().GetName() == name }); at >= 0 {
		return l[at]
	}
	return nil
}

// find returns Heddle's name for a queue. To YARN, research.vision is also root.research.vision, and
// vision if no other queue ends so. A name that fits none is returned as it is, for the leader to refuse.
func (l queueList) find(name string) string {
	name = cmp.Or(name, state.DefaultQueue)
	if l.named(name) != nil {
		return name
	}
	if below, ok := strings.CutPrefix(name, root+"."); ok {
		return below
	}
	ending := slices.DeleteFunc(slices.Clone(l), func(q *heddlev1.Queue) bool { return !strings.HasSuffix(q.GetSpec().GetName(), "."+name) })
	if len(ending) == 1 {
		return ending[0].GetSpec().GetName()
	}
	return name
}

func splitQueue(name string) (parent, last string) {
	at := strings.LastIndexByte(name, '.')
	return name[:max(at, 0)], name[at+1:]
}

// queue answers with no queue for a name that has none, as YARN does.
func (f *front) queue(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetQueueInfoRequest,
) (*yarnpb.GetQueueInfoResponse, error) {
	cluster, err := client.GetCluster(ctx, new(heddlev1.GetClusterRequest))
	if err != nil {
		return nil, err
	}
	queues, err := listQueues(ctx, client)
	if err != nil {
		return nil, err
	}
	name := queues.find(request.GetQueueName())
	if name == root && queues.named(root) == nil {
		name = ""
	}
	info := describeQueues(cluster, queues)[name]
	if info == nil {
		return new(yarnpb.GetQueueInfoResponse), nil
	}
	if !request.GetIncludeChildQueues() {
		info.ChildQueues = nil
	}
	if !request.GetRecursive() {
		for _, child := range info.GetChildQueues() {
			child.ChildQueues = nil
		}
	}
	if request.GetIncludeApplications() {
		live := []yarnpb.YarnApplicationState{yarnpb.YarnApplicationState_ACCEPTED, yarnpb.YarnApplicationState_RUNNING}
		listing, err := f.applications(ctx, client, &yarnpb.GetApplicationsRequest{Queues: []string{cmp.Or(name, root)}, ApplicationStates: live})
		if err != nil {
			return nil, err
		}
		info.Applications = listing.GetApplications()
	}
	return &yarnpb.GetQueueInfoResponse{QueueInfo: info}, nil
}

// describeQueues gives the tree in the Capacity Scheduler's terms, by Heddle's names. The root's is empty.
func describeQueues(cluster *heddlev1.Cluster, queues queueList) map[string]*yarnpb.QueueInfo {
	whole := &heddlev1.Queue{
		Spec: &heddlev1.QueueSpec{Guarantee: 1, Ceiling: 1}, Ceiling: cluster.GetCapacity(), Used: cluster.GetUsed(),
		RunningApplications: cluster.GetRunningApplications(), PendingApplications: cluster.GetPendingApplications(),
	}
	type shares struct{ guarantee, ceiling float64 }
	of := func(part, whole float64) *float32 { return new(float32(part / cmp.Or(whole, math.Inf(1)))) }
	infos, sharesOf := map[string]*yarnpb.QueueInfo{}, map[string]shares{"": {1, 1}}
	for _, queue := range slices.Concat(queueList{whole}, queues) {
		spec := queue.GetSpec()
		parent, last := splitQueue(spec.GetName())
		above := sharesOf[parent]
		own := shares{spec.GetGuarantee(), min(cmp.Or(spec.GetCeiling(), 1), above.ceiling)}
		info := &yarnpb.QueueInfo{
			QueueName: new(cmp.Or(last, root)), QueuePath: new(strings.TrimSuffix(root+"."+spec.GetName(), ".")),
			State: new(yarnpb.QueueState_Q_RUNNING), SchedulerType: new("CapacityScheduler"), AccessibleNodeLabels: []string{"*"},
			Capacity: of(own.guarantee, above.guarantee), MaximumCapacity: of(own.ceiling, above.ceiling),
			// A queue with no guarantee has none to measure its use by.
			CurrentCapacity: of(gateway.DominantShare(queue.GetUsed(), cluster.GetCapacity()), cmp.Or(own.guarantee, own.ceiling)),
			Weight:          new(float32(cmp.Or(spec.GetWeight(), 1))), QueueStatistics: statisticsOf(queue),
			MaxParallelApps: new(int32(min(cmp.Or(spec.GetMaxRunning(), math.MaxInt32), math.MaxInt32))),
		}
		if queue != whole {
			infos[parent].ChildQueues = append(infos[parent].ChildQueues, info)
		}
		infos[spec.GetName()], sharesOf[spec.GetName()] = info, own
	}
	return infos
}

func statisticsOf(queue *heddlev1.Queue) *yarnpb.QueueStatistics {
	used, wanted := yarn.ResourceProto(queue.GetUsed()), yarn.ResourceProto(queue.GetWanted())
	free := yarn.ResourceProto(resource.Of(queue.GetCeiling()).Minus(resource.Of(queue.GetUsed())).Proto())
	cores := func(r *yarnpb.Resource) *int64 { return new(int64(r.GetVirtualCores())) }
	return &yarnpb.QueueStatistics{
		NumAppsRunning: new(int64(queue.GetRunningApplications())), NumAppsPending: new(int64(queue.GetPendingApplications())),
		AllocatedMemoryMb: used.Memory, PendingMemoryMb: wanted.Memory, AvailableMemoryMb: free.Memory,
		AllocatedVcores: cores(used), PendingVcores: cores(wanted), AvailableVcores: cores(free),
	}
}

func queueAccess(ctx context.Context, client *gateway.Client, _ *emptypb.Empty) (*yarnpb.GetQueueUserAclsInfoResponse, error) {
	cluster, err := client.GetCluster(ctx, new(heddlev1.GetClusterRequest))
	if err != nil {
		return nil, err
	}
	var users policy.Users
	if cluster.GetCallerIsAdmin() {
		users.Admins = []string{client.User}
	}
	queues, err := listQueues(ctx, client)
	var specs []*heddlev1.QueueSpec
	for _, queue := range queues {
		specs = append(specs, queue.GetSpec())
	}
	rules, caller := policy.New(users), identity.Identity{Role: identity.User, Name: client.User}
	response := new(yarnpb.GetQueueUserAclsInfoResponse)
	for _, spec := range specs {
		access := &yarnpb.QueueUserACLInfo{QueueName: new(root + "." + spec.GetName())}
		if rules.CheckSubmitter(caller, specs, spec.GetName()) == nil {
			access.UserAcls = append(access.UserAcls, yarnpb.QueueACL_QACL_SUBMIT_APPLICATIONS)
		}
		if rules.Manages(caller, specs, "", spec.GetName()) {
			access.UserAcls = append(access.UserAcls, yarnpb.QueueACL_QACL_ADMINISTER_QUEUE)
		}
		response.QueueUserAcls = append(response.QueueUserAcls, access)
	}
	return response, err
}
