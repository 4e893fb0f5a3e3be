package server

import (
	"cmp"
	"context"
	"net"
	"regexp"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

type adminService struct {
	heddlev1.UnsafeAdminServiceServer
	*Server
	// changing is held while the members or the format change, since each change
	// is checked against both.
	changing sync.Mutex
}

// asAdmin does work for an admin, if this ResourceManager leads, and writes the
// outcome to the audit log.
func (s *adminService) asAdmin(ctx context.Context, action, target string, work func() error) error {
	if err := s.requireLead(ctx); err != nil {
		return err
	}
	err := s.requireAdmin(ctx)
	if err == nil {
		err = work()
	}
	s.audit(ctx, action, target, err)
	return err
}

// change is asAdmin for work that starts from the cluster's format.
func (s *adminService) change(ctx context.Context, action, target string, work func(format uint32) error) (*heddlev1.Cluster, error) {
	err := s.asAdmin(ctx, action, target, func() error {
		s.changing.Lock()
		defer s.changing.Unlock()
		format, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (uint32, error) { return l.Format(), nil })
		if err != nil {
			return err
		}
		return work(format)
	})
	if err != nil {
		return nil, err
	}
	return clientService{Server: s.Server}.GetCluster(ctx, nil)
}

func (s *adminService) AddResourceManager(ctx context.Context, request *heddlev1.AddResourceManagerRequest) (*heddlev1.Cluster, error) {
	newcomer := consensus.Member{Name: request.GetName(), Address: request.GetAddress()}
	return s.change(ctx, "AddResourceManager", newcomer.Name, func(format uint32) error {
		// The address goes into a header, and so must be printable ASCII.
		if _, _, err := net.SplitHostPort(newcomer.Address); err != nil ||
			!regexp.MustCompile(`^[\w.:%\[\]-]{1,300}$`).MatchString(newcomer.Address) {
			return status.Errorf(codes.InvalidArgument, "the address is %.80q, but must be a host and port", newcomer.Address)
		}
		if err := s.Raft.Add(ctx, newcomer, format); err != nil {
			return err
		}
		return s.Raft.AwaitVote(ctx, newcomer.Name)
	})
}

func (s *adminService) RemoveResourceManager(
	ctx context.Context, request *heddlev1.RemoveResourceManagerRequest,
) (*heddlev1.Cluster, error) {
	return s.change(ctx, "RemoveResourceManager", request.GetName(), func(uint32) error { return s.Raft.Remove(ctx, request.GetName()) })
}

func (s *adminService) UpgradeCluster(ctx context.Context, _ *heddlev1.UpgradeClusterRequest) (*heddlev1.Cluster, error) {
	return s.change(ctx, "UpgradeCluster", "cluster", func(uint32) error {
		if err := s.Raft.MeetAll(ctx); err != nil {
			return err
		}
		members := s.Members()
		byFormat := func(a, b *heddlev1.ResourceManager) int { return cmp.Compare(a.GetNewestFormat(), b.GetNewestFormat()) }
		oldest := slices.MinFunc(members, byFormat)
		if byFormat(oldest, slices.MaxFunc(members, byFormat)) != 0 {
			return status.Errorf(codes.FailedPrecondition, "%s runs release %s, which reads format %d at most: upgrade it first",
				oldest.GetName(), oldest.GetRelease(), oldest.GetNewestFormat())
		}
		_, err := replica.Change(ctx, s.Replica, (*leader.Leader).Upgrade, oldest.GetNewestFormat())
		return err
	})
}

func (s *adminService) SaveSnapshot(_ *heddlev1.SaveSnapshotRequest, stream grpc.ServerStreamingServer[heddlev1.SnapshotChunk]) error {
	ctx := stream.Context()
	return s.asAdmin(ctx, "SaveSnapshot", "cluster", func() error {
		file, err := s.snapshot(ctx)
		if err != nil {
			return err
		}
		return rpc.SendChunks(file, func(data []byte) error { return stream.Send(&heddlev1.SnapshotChunk{Data: data}) })
	})
}
