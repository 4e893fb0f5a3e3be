package server

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const maxAuditText = 1 << 10

// guardChanges refuses the changes that a user may not make, and writes each
// change and refusal to the audit log.
func (s *Server) guardChanges(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler,
) (response any, err error) {
	var target, detail string
	led := s.Raft.Status().Leader == s.Credentials.Name
	switch request := request.(type) {
	case *heddlev1.SubmitRequest: // The leader checks it, and its answer names the target.
		detail = request.GetSpec().GetQueue()
	case *heddlev1.KillApplicationRequest:
		target, err = request.GetId(), s.requireOwner(ctx, request.GetId())
	case *heddlev1.UpdateApplicationRequest:
		target, detail, err = request.GetId(), request.String(), s.gate.CheckOwner(ctx, rpc.Caller(ctx), request.GetId(), request.Queue)
	case *heddlev1.SetSecretRequest: // The leader checks it.
		target = request.GetId()
	case *heddlev1.UpdateNodeRequest:
		target, detail, err = request.GetName(), request.String(), s.requireAdmin(ctx)
	case *heddlev1.RemoveNodeRequest:
		target, err = request.GetName(), s.requireAdmin(ctx)
	case *heddlev1.ApplyQueuesRequest:
		target, detail, err = "queues", request.String(), s.requireAdmin(ctx)
		if request.GetDryRun() {
			target = "queues (dry run)"
		}
	case *heddlev1.RevokeRequest:
		target, detail, err = request.GetUser()+request.GetNode(), request.String(), s.requireAdmin(ctx)
	case *heddlev1.AllowProxiesRequest:
		target, err = request.GetUser(), s.requireAdmin(ctx)
	case *heddlev1.Session:
		if info.FullMethod != heddlev1.ClientService_EndSession_FullMethodName {
			return next(ctx, request)
		}
		target, err = rpc.Caller(ctx).Name, requireInPerson(ctx)
	case *heddlev1.IssueTokenRequest:
		target, err = rpc.Caller(ctx).Name, requireInPerson(ctx)
		detail = strings.TrimSpace(fmt.Sprint(request.GetLifetime().AsDuration(), " ", request.GetFront()))
	case *heddlev1.RenewCredentialsRequest:
		target, err = rpc.Caller(ctx).Name, requireInPerson(ctx)
	default:
		return next(ctx, request)
	}
	if err == nil {
		response, err = next(ctx, request)
	}
	if submitted, ok := response.(*heddlev1.SubmitResponse); ok && err == nil {
		target, detail = submitted.GetApplication().GetId(), submitted.GetApplication().GetQueue()
	}
	// Followers answer Unavailable to every caller that is looking for the leader.
	// From one that led, it means that the change may yet be made.
	if status.Code(err) != codes.Unavailable || led {
		s.audit(ctx, path.Base(info.FullMethod), target, err, detail)
	}
	return response, err
}

// Audit logs a change that a front has refused.
func (s *Server) Audit(user, action, target string, outcome error) {
	ctx := rpc.WithCaller(context.Background(), identity.Identity{Role: identity.User, Name: user})
	s.audit(ctx, action, target, outcome, status.Convert(outcome).Message())
}

// audit writes a line whatever the log's level.
func (s *Server) audit(ctx context.Context, action, target string, outcome error, details ...string) {
	caller := rpc.Caller(ctx)
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	line.Add("user", caller.Name, "action", action, "target", clip.Text(target, maxAuditText), "outcome", status.Code(outcome).String())
	if caller.Proxy != "" {
		line.Add("proxy", caller.Proxy)
	}
	for _, detail := range details {
		if detail != "" {
			line.Add("detail", clip.Text(detail, maxAuditText))
		}
	}
	_ = s.Log.Handler().Handle(ctx, line) // There is nowhere else to say that the log failed.
}
