package server

import (
	"context"
	"regexp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

const maxInvitation = 24 * time.Hour

func (s *adminService) InviteNode(ctx context.Context, request *heddlev1.InviteNodeRequest) (*heddlev1.Invitation, error) {
	name, lifetime := request.GetName(), request.GetLifetime().AsDuration()
	invitation := &heddlev1.Invitation{ResourceManagers: s.addresses()}
	return invitation, s.asAdmin(ctx, "InviteNode", name, func() (err error) {
		switch {
		case !regexp.MustCompile(`^\w[\w.-]{0,252}$`).MatchString(name):
			return status.Errorf(codes.InvalidArgument, "%.80q is not a host name or IPv4 address", name)
		case lifetime <= 0 || lifetime > maxInvitation:
			return status.Errorf(codes.InvalidArgument, "an invitation must last for more than no time and at most %v, not %v",
				maxInvitation, lifetime)
		case len(invitation.ResourceManagers) == 0:
			return status.Error(codes.FailedPrecondition,
				"the ResourceManager does not know where others reach it: list resourceManagers in its configuration")
		}
		if err := s.requireVacancy(ctx, name); err != nil {
			return err
		}
		invitation.Credentials, err = s.Authority.Issue(identity.Identity{Role: identity.Invitee, Name: name}, lifetime, name)
		return err
	})
}

// requireVacancy keeps an invitation from yielding the credentials of a node in service.
func (s *Server) requireVacancy(ctx context.Context, name string) error {
	taken, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (bool, error) {
		node := l.State().Node(name)
		return node != nil && !node.IsLost(), nil
	})
	if taken {
		return status.Errorf(codes.AlreadyExists, "the node %s has already joined", name)
	}
	return err
}

type joinService struct {
	heddlev1.UnsafeJoinServiceServer
	*Server
}

func (s joinService) Join(ctx context.Context, _ *heddlev1.JoinRequest) (*heddlev1.JoinResponse, error) {
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	node := rpc.Holder(ctx)
	node.Role = identity.Node
	response := &heddlev1.JoinResponse{ResourceManagers: s.addresses(), Store: s.Probed.Root.String()}
	err := s.requireVacancy(ctx, node.Name)
	if err == nil {
		// They date from the invitation, so a revocation since then voids them too.
		node.Expires = time.Now().Add(identity.ServiceLifetime)
		response.Credentials, err = s.Authority.IssueTo(node)
	}
	s.audit(ctx, "Join", node.Name, err)
	return response, err
}
