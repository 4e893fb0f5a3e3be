package server

import (
	"context"
	"path"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func (s *Server) isAdmin(caller identity.Identity) bool {
	return caller.Role == identity.User && slices.Contains(s.Admins, caller.Name)
}

func (s *Server) requireAdmin(ctx context.Context) error {
	if caller := rpc.Caller(ctx); !s.isAdmin(caller) {
		return status.Errorf(codes.PermissionDenied, "only an admin may do this, and the ResourceManager's admins do not include %s", caller.Name)
	}
	return nil
}

// requireOwner lets through the user who submitted an application, and admins.
func (s *Server) requireOwner(ctx context.Context, id string) error {
	caller := rpc.Caller(ctx)
	if s.isAdmin(caller) {
		return nil
	}
	owner, err := replica.Read(ctx, s.Replica, func(_ *leader.Leader, current *state.State) (string, error) {
		app := current.Application(current.ApplicationNumber(id))
		if app == nil {
			return "", state.Unknown(id)
		}
		return app.User, nil
	})
	if err == nil && owner != caller.Name {
		return status.Errorf(codes.PermissionDenied, "%s belongs to %s, and %s is not an admin", id, owner, caller.Name)
	}
	return err
}

// guardChanges refuses the changes that a user may not make, and writes each
// change and refusal to the audit log.
func (s *Server) guardChanges(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (response any, err error) {
	var target string
	switch request := request.(type) {
	case *heddlev1.SubmitRequest: // Open to every user. The answer names the target.
	case *heddlev1.KillApplicationRequest:
		target, err = request.GetId(), s.requireOwner(ctx, request.GetId())
	case *heddlev1.UpdateApplicationRequest:
		target, err = request.GetId(), s.requireOwner(ctx, request.GetId())
	case *heddlev1.UpdateNodeRequest:
		target, err = request.GetName(), s.requireAdmin(ctx)
	case *heddlev1.ApplyQueuesRequest:
		target, err = "queues", s.requireAdmin(ctx)
		if request.GetDryRun() {
			target = "queues (dry run)"
		}
	default:
		return next(ctx, request)
	}
	if err == nil {
		response, err = next(ctx, request)
	}
	if submitted, ok := response.(*heddlev1.SubmitResponse); ok {
		target = submitted.GetApplication().GetId()
	}
	// Followers answer Unavailable to every caller that is looking for the leader.
	if outcome := status.Code(err); outcome != codes.Unavailable {
		s.Log.Info("audit", "user", rpc.Caller(ctx).Name, "action", path.Base(info.FullMethod), "target", target, "outcome", outcome.String())
	}
	return response, err
}
