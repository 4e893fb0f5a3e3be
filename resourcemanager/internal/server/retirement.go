package server

import (
	"context"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

const maxObstacles = 100

type authorityService struct {
	heddlev1.UnsafeAuthorityServiceServer
	*Server
}

func (s authorityService) CheckRetirement(
	ctx context.Context, request *heddlev1.CheckRetirementRequest,
) (*heddlev1.CheckRetirementResponse, error) {
	file, err := os.Stat(s.AuthorityFile)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	obstacles, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) ([]string, error) {
		return s.oldKeyUsers(l.State(), file.ModTime().Add(reloadEvery)), nil
	})
	if err != nil {
		return nil, err
	}
	for _, member := range s.Members() {
		switch keys, err := s.keysOf(ctx, member); {
		case err != nil:
			obstacles = append(obstacles, fmt.Sprintf("%s does not answer: %s", member.GetName(), status.Convert(err).Message()))
		case keys != "["+request.GetKeys()+"]":
			obstacles = append(obstacles, fmt.Sprintf("%s has other keys: copy authority.pem there", member.GetName()))
		}
	}
	return &heddlev1.CheckRetirementResponse{Obstacles: obstacles[:min(len(obstacles), maxObstacles)]}, nil
}

// oldKeyUsers describes the applications and nodes that may have nothing from the
// key that has signed since a time.
func (s *Server) oldKeyUsers(current *state.State, since time.Time) (users []string) {
	for app := range current.Applications(0) {
		// One with no environment needs the old key only for its attempt's certificate.
		old := app.Master != 0 && app.Started < since.UnixNano()
		if sealed := app.Spec.GetMaster().GetSealedEnvironment(); len(sealed) > 0 {
			old = !s.Authority.SealedBySigner(sealed)
		}
		if old && !app.IsSettled() {
			users = append(users, fmt.Sprintf("%s was submitted before use-key, and has not ended", app.ID))
		}
	}
	for node := range current.Nodes("") {
		if node.IsLost() && !node.Draining {
			users = append(users, fmt.Sprintf("node %s is lost, and may need renewing: start it, or drain it if it is gone", node.Name()))
		}
	}
	return users
}

func (s *Server) keysOf(ctx context.Context, member *heddlev1.ResourceManager) (string, error) {
	if member.GetName() == s.Credentials.Name {
		return s.sharedSettings()[signingKeys], nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*checkup.Timeout)
	defer cancel()
	seen, err := s.inspection(ctx, identity.Identity{Role: identity.ResourceManager, Name: member.GetName()}, member.GetAddress(), "")
	return seen.GetSharedSettings()[signingKeys], err
}
