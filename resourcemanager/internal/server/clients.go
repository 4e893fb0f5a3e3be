package server

import (
	"context"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

type clientService struct {
	heddlev1.UnsafeClientServiceServer
	*Server
}

func (s clientService) ReserveApplication(
	ctx context.Context, request *heddlev1.ReserveApplicationRequest,
) (*heddlev1.ReserveApplicationResponse, error) {
	return s.gate.Reserve(ctx, rpc.Caller(ctx), request)
}

func (s clientService) Submit(ctx context.Context, request *heddlev1.SubmitRequest) (*heddlev1.SubmitResponse, error) {
	return s.gate.Submit(ctx, rpc.Caller(ctx), request)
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
	err = out.pump(ctx, func(response *heddlev1.WatchApplicationResponse) error {
		response.Application = s.shownTo(caller, queues, response.GetApplication())
		return stream.Send(response)
	})
	if !isNotFound(err) {
		return err
	}
	forgotten, err := s.GetApplication(ctx, request)
	if err != nil {
		return err
	}
	return stream.Send(&heddlev1.WatchApplicationResponse{Application: forgotten})
}

func (s clientService) ListNodes(ctx context.Context, request *heddlev1.ListNodesRequest) (*heddlev1.ListNodesResponse, error) {
	return replica.Read(ctx, s.Replica, func(l *leader.Leader) (*heddlev1.ListNodesResponse, error) {
		return l.Nodes(request), nil
	})
}

func (s clientService) GetCluster(ctx context.Context, _ *heddlev1.GetClusterRequest) (*heddlev1.Cluster, error) {
	cluster, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (*heddlev1.Cluster, error) {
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
	cluster.TokenRenewers = s.Renewer.Principals()
	return cluster, nil
}

// GetUsage answers every user, as listings do, which show what each application holds.
func (s clientService) GetUsage(ctx context.Context, request *heddlev1.GetUsageRequest) (*heddlev1.GetUsageResponse, error) {
	return replica.Ask(ctx, s.Replica, (*leader.Leader).Usage, request)
}
