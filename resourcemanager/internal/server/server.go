// Package server is a ResourceManager's gRPC services, its metrics, and its upkeep of
// the cluster store. It checks who may call what, and leaves other decisions to the leader.
package server

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/uploadstream"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/history"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
	"github.com/heddle/heddle/resourcemanager/internal/renewal"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/submission"
)

// successionWait is how long a call is held by a ResourceManager that knows of no
// leader. If it wins meanwhile, the caller is spared a round of retries.
const successionWait = 150 * time.Millisecond

// writeBuffer is small because a busy leader has one in hand for every connection at once.
const writeBuffer = 4 << 10

// A Server answers for one ResourceManager.
type Server struct {
	Credentials *identity.Credentials
	Authority   *identity.Authority
	// AuthorityFile is followed for changes.
	AuthorityFile string
	// KeyFiles are all the files that hold its keys.
	KeyFiles []string
	// HTTPURLs are those that the configuration gives, by name.
	HTTPURLs map[string]string
	Raft     *consensus.Node
	Replica  *replica.Replica
	Store    *clusterstore.Store
	Renewer  *renewal.Renewer
	// Probed is the same store, for checks of it.
	Probed checkup.ClusterStore
	Log    *slog.Logger

	*policy.Policy
	MaxSubmissionsPerHour int
	MaxFileSize           units.Bytes
	MaxStoredPerUser      units.Bytes
	HistoryLimits         history.Limits
	SnapshotEvery         time.Duration
	SweepEvery            time.Duration
	KeepSnapshots         int
	uploads               uploads
	gate                  *submission.Gate

	// These belong to the replica's goroutine.
	history    *history.History
	historyKey historyKey
}

// GRPC makes the gRPC server. Its direct calls are cut off when ctx ends.
func (s *Server) GRPC(ctx context.Context) *grpc.Server {
	s.gate = &submission.Gate{
		Policy: s.Policy, Authority: s.Authority, Replica: s.Replica, HasFile: s.hasFile, MaxPerHour: s.MaxSubmissionsPerHour,
		Archived: s.archivedStatus,
	}
	server := rpc.NewServer(s.Credentials,
		rpc.Access{
			heddlev1.ClientService_ServiceDesc.ServiceName:     identity.User,
			heddlev1.AdminService_ServiceDesc.ServiceName:      identity.User,
			heddlev1.TrackerService_ServiceDesc.ServiceName:    identity.Node,
			heddlev1.MasterService_ServiceDesc.ServiceName:     identity.Application,
			heddlev1.JoinService_ServiceDesc.ServiceName:       identity.Invitee,
			heddlev1.AuthorityService_ServiceDesc.ServiceName:  identity.ResourceManager,
			heddlev1.InspectionService_ServiceDesc.ServiceName: identity.ResourceManager,
		},
		grpc.WaitForHandlers(true),
		uploadstream.Handle(ctx, s.receiveDirectly),
		// There may be thousands of connections, and most carry only heartbeats.
		grpc.ReadBufferSize(0), grpc.WriteBufferSize(writeBuffer), grpc.StaticStreamWindowSize(rpc.Window), grpc.StaticConnWindowSize(rpc.Window),
		grpc.ChainUnaryInterceptor(s.listMembersInCall, s.identifyCall, s.guardChanges),
		grpc.ChainStreamInterceptor(s.identifyStream, s.listMembersInStream),
	)
	heddlev1.RegisterClientServiceServer(server, clientService{Server: s})
	heddlev1.RegisterAdminServiceServer(server, &adminService{Server: s})
	heddlev1.RegisterTrackerServiceServer(server, trackerService{Server: s})
	heddlev1.RegisterMasterServiceServer(server, masterService{Server: s})
	heddlev1.RegisterJoinServiceServer(server, joinService{Server: s})
	heddlev1.RegisterAuthorityServiceServer(server, authorityService{Server: s})
	heddlev1.RegisterInspectionServiceServer(server, s.inspector())
	return server
}

func (s *Server) awaitSuccession(ctx context.Context) {
	if leader := s.Raft.Status().Leader; leader == "" || leader == s.Credentials.Name {
		ctx, cancel := context.WithTimeout(ctx, successionWait)
		defer cancel()
		s.Replica.AwaitLead(ctx)
	}
}
