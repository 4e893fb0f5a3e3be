package server

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
)

// identify holds a call briefly if this ResourceManager may be about to lead. It
// then settles who is calling, which for a proxy user is the one it acts for.
func (s *Server) identify(ctx context.Context) (context.Context, error) {
	s.awaitSuccession(ctx)
	// The log may have been replayed while the call was held.
	if err := s.Credentials.Honours(rpc.Holder(ctx)); err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	user, asked := rpc.ActsFor(ctx)
	if !asked {
		return ctx, nil
	}
	caller, err := s.actFor(rpc.Caller(ctx), user)
	if err != nil {
		s.audit(ctx, "ActFor", user, err)
		return nil, err
	}
	return rpc.WithCaller(ctx, caller), nil
}

func (s *Server) actFor(proxy identity.Identity, user string) (identity.Identity, error) {
	caller, err := s.ActFor(proxy, user)
	if err != nil {
		return caller, err
	}
	if err := s.Credentials.HonoursProxyFor(user); err != nil {
		return caller, status.Error(codes.PermissionDenied, err.Error())
	}
	return caller, nil
}

// checkProxy says why the proxy of a caller may no longer act for it.
func (s *Server) checkProxy(caller identity.Identity) error {
	_, err := s.actFor(identity.Identity{Role: identity.User, Name: caller.Proxy}, caller.Name)
	return err
}

func (s *Server) identifyCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	ctx, err := s.identify(ctx)
	if err != nil {
		return nil, err
	}
	return next(ctx, request)
}

func (s *Server) identifyStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	ctx, err := s.identify(stream.Context())
	if err != nil {
		return err
	}
	caller := rpc.Caller(ctx)
	if caller.Proxy == "" {
		return next(service, identifiedStream{stream, ctx})
	}
	// The connection is the proxy's, and so stays open when the user is revoked.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		s.awaitRevocation(ctx, caller)
	}()
	if err := next(service, identifiedStream{stream, ctx}); err != nil {
		return cmp.Or(s.checkProxy(caller), err)
	}
	return nil
}

// awaitRevocation returns when the caller's proxy may no longer act for it, or ctx ends.
func (s *Server) awaitRevocation(ctx context.Context, caller identity.Identity) {
	for ctx.Err() == nil {
		revocations, users := s.Credentials.Changed(), s.Changed()
		if s.checkProxy(caller) != nil {
			return
		}
		select {
		case <-revocations:
		case <-users:
		case <-ctx.Done():
		}
	}
}

type identifiedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s identifiedStream) Context() context.Context { return s.ctx }

func (s *Server) requireAdmin(ctx context.Context) error {
	switch caller := rpc.Caller(ctx); {
	case s.IsAdmin(caller):
		return nil
	case slices.Contains(s.Users().Admins, caller.Name):
		return requireInPerson(ctx)
	default:
		return status.Errorf(codes.PermissionDenied, "only an admin may do this, and the admins of the ResourceManager %s do not include %s",
			s.Credentials.Name, caller.Name)
	}
}

func requireInPerson(ctx context.Context) error {
	if caller := rpc.Caller(ctx); caller.Proxy != "" {
		return status.Errorf(codes.PermissionDenied, "%s may not do this for %s", caller.Proxy, caller.Name)
	}
	return nil
}

// requireOwner lets through those who manage an application.
func (s *Server) requireOwner(ctx context.Context, id string) error {
	return s.gate.CheckOwner(ctx, rpc.Caller(ctx), id, nil)
}

// shownTo is what the caller may see of an application's status.
func (s *Server) shownTo(caller identity.Identity, queues []*heddlev1.QueueSpec, app *heddlev1.Application) *heddlev1.Application {
	if app == nil || s.Manages(caller, queues, app.GetUser(), app.GetQueue()) {
		return app
	}
	return policy.Public(app)
}
