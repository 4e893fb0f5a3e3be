package server

import (
	"context"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

type clientService struct {
	heddlev1.UnsafeClientServiceServer
	*Server
}

func (s clientService) Submit(ctx context.Context, request *heddlev1.SubmitRequest) (*heddlev1.SubmitResponse, error) {
	return s.gate.Submit(ctx, rpc.Caller(ctx), request)
}

func (s clientService) KillApplication(ctx context.Context, request *heddlev1.KillApplicationRequest) (*heddlev1.Application, error) {
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.Application, error)) {
		l.Kill(rpc.Caller(ctx).Name, request.GetId(), reply)
	})
}

func (s clientService) GetApplication(ctx context.Context, request *heddlev1.GetApplicationRequest) (*heddlev1.Application, error) {
	caller := rpc.Caller(ctx)
	return replica.Read(ctx, s.Replica, func(l *leader.Leader, current *state.State) (*heddlev1.Application, error) {
		app, err := l.Application(caller.Name, request)
		return s.shownTo(caller, current.Queues(), app), err
	})
}

func (s clientService) WatchApplication(
	request *heddlev1.GetApplicationRequest, stream grpc.ServerStreamingServer[heddlev1.WatchApplicationResponse],
) error {
	ctx := stream.Context()
	out := newOutbox[heddlev1.WatchApplicationResponse]()
	out.latestOnly = true
	caller := rpc.Caller(ctx)
	var watch *leader.Watch
	var queues []*heddlev1.QueueSpec
	l, err := replica.Peek(context.WithoutCancel(ctx), s.Replica, func(l *leader.Leader) *leader.Leader {
		watch, queues = l.Watch(caller.Name, request, out), l.State().Queues()
		return l
	})
	if err != nil {
		return err
	}
	defer s.Replica.Tell(l, func() { l.WatchGone(watch) })
	return out.pump(ctx, func(response *heddlev1.WatchApplicationResponse) error {
		response.Application = s.shownTo(caller, queues, response.GetApplication())
		return stream.Send(response)
	})
}

func (s clientService) ListApplications(
	ctx context.Context, request *heddlev1.ListApplicationsRequest,
) (*heddlev1.ListApplicationsResponse, error) {
	var queues []*heddlev1.QueueSpec
	page, err := replica.Read(ctx, s.Replica, func(l *leader.Leader, current *state.State) (*heddlev1.ListApplicationsResponse, error) {
		queues = current.Queues()
		return l.Applications(request)
	})
	caller := rpc.Caller(ctx)
	for i, app := range page.GetApplications() {
		page.Applications[i] = s.shownTo(caller, queues, app)
	}
	return page, err
}

func (s clientService) ListNodes(ctx context.Context, request *heddlev1.ListNodesRequest) (*heddlev1.ListNodesResponse, error) {
	return replica.Read(ctx, s.Replica, func(l *leader.Leader, _ *state.State) (*heddlev1.ListNodesResponse, error) {
		return l.Nodes(request), nil
	})
}

func (s clientService) GetCluster(ctx context.Context, _ *heddlev1.GetClusterRequest) (*heddlev1.Cluster, error) {
	cluster, err := replica.Read(ctx, s.Replica, func(l *leader.Leader, _ *state.State) (*heddlev1.Cluster, error) {
		census := l.Census()
		return &heddlev1.Cluster{
			Id: census.ClusterID, Leader: s.Credentials.Name, Term: l.Term(), Format: l.Format(),
			Nodes: uint32(census.Nodes), Capacity: census.Capacity.Proto(), Used: census.Used.Proto(), ScratchFreeBytes: census.ScratchFree,
			PendingApplications: uint32(census.ApplicationsByState[heddlev1.ApplicationState_APPLICATION_STATE_PENDING]),
			RunningApplications: uint32(census.ApplicationsByState[heddlev1.ApplicationState_APPLICATION_STATE_RUNNING]),
		}, nil
	})
	if err != nil {
		return nil, err
	}
	cluster.ResourceManagers, cluster.CallerIsAdmin = s.Members(), s.IsAdmin(rpc.Caller(ctx))
	return cluster, nil
}
