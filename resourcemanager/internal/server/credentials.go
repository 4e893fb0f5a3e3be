package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/url"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

const reloadEvery = time.Second

// FollowAuthority takes over each change to the authority's file, and renews
// this ResourceManager's own credentials when that is due, until ctx ends.
func (s *Server) FollowAuthority(ctx context.Context) {
	for said := s.Authority.String(); retry.Sleep(ctx, reloadEvery) == nil; {
		err := cmp.Or(s.Authority.Reload(s.AuthorityFile), s.Authority.Refresh(s.Credentials))
		switch keys := s.Authority.String(); {
		case err != nil && err.Error() != said:
			said = err.Error()
			s.Log.Warn("keeping the signing keys as they were", "error", err)
		case err == nil && keys != said:
			said = keys
			s.Log.Info("signing keys read", "keys", keys)
		}
	}
}

func (s clientService) RenewCredentials(ctx context.Context, _ *heddlev1.RenewCredentialsRequest) (*heddlev1.Credentials, error) {
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	pem, err := s.Authority.IssueTo(rpc.Holder(ctx))
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	return &heddlev1.Credentials{Pem: pem}, nil
}

func (s clientService) Revoke(ctx context.Context, request *heddlev1.RevokeRequest) (*heddlev1.Revocation, error) {
	revocation, err := replica.Change(ctx, s.Replica, (*leader.Leader).Revoke, request)
	if err != nil {
		return nil, err
	}
	// The replica has put the list in force by the time it answers again.
	return revocation, s.requireLead(ctx)
}

func (s clientService) AllowProxies(ctx context.Context, request *heddlev1.AllowProxiesRequest) (*heddlev1.Revocation, error) {
	revocation, err := replica.Change(ctx, s.Replica, (*leader.Leader).AllowProxies, request)
	if err != nil {
		return nil, err
	}
	return revocation, s.requireLead(ctx)
}

func (s clientService) ListRevocations(ctx context.Context, _ *heddlev1.ListRevocationsRequest) (*heddlev1.Revocations, error) {
	if err := s.requireAdmin(ctx); err != nil {
		return nil, err
	}
	return replica.Read(ctx, s.Replica, func(l *leader.Leader) (*heddlev1.Revocations, error) {
		return cmp.Or(l.State().Revocations(), new(heddlev1.Revocations)), nil
	})
}

// A nodeTrust is what one stream has told a node of whom to trust, and as whom to act.
type nodeTrust struct {
	holder      identity.Holder
	revocations *heddlev1.Revocations
}

// updateTrust adds to orders what has changed. A token's key so reaches a node
// no later than its grant.
func (s *Server) updateTrust(told *nodeTrust, orders *heddlev1.NodeOrders) error {
	renewed, err := s.Authority.Renew(told.holder)
	if err != nil {
		return err
	}
	if renewed != nil {
		credentials, err := identity.Parse(renewed)
		if err != nil {
			return err
		}
		told.holder, orders.Renewed = credentials.Holder(), &heddlev1.Credentials{Pem: renewed}
	}
	first := orders.GetWelcome() != nil
	if first || renewed != nil {
		orders.TokenKeys = s.Authority.TokenKeys(told.holder.Name)
	}
	if list := s.Credentials.Revocations(); first || list != told.revocations {
		told.revocations, orders.Revocations = list, cmp.Or(list, new(heddlev1.Revocations))
	}
	return nil
}

func (s clientService) GetBrowserAuthority(
	ctx context.Context, _ *heddlev1.GetBrowserAuthorityRequest,
) (*heddlev1.BrowserAuthority, error) {
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	var hosts []string
	for _, member := range s.Members() {
		if site, err := url.Parse(member.GetHttpUrl()); err == nil && site.Scheme == "https" {
			hosts = append(hosts, site.Hostname())
		}
	}
	if len(hosts) == 0 {
		return nil, status.Error(codes.FailedPrecondition, "no ResourceManager serves its web pages over HTTPS")
	}
	pem, err := s.Authority.BrowserRoots(hosts)
	return &heddlev1.BrowserAuthority{Pem: pem}, err
}

// BrowserCertificate is for the host of this ResourceManager's web pages.
func (s *Server) BrowserCertificate() (tls.Certificate, error) {
	site, err := url.Parse(s.HTTPURLs[s.Credentials.Name])
	if err != nil {
		return tls.Certificate{}, err
	}
	return s.Authority.BrowserCertificate(site.Hostname())
}

// ticketLifetime is short because a ticket travels in a link.
const ticketLifetime = 2 * time.Minute

func (s clientService) IssueToken(ctx context.Context, request *heddlev1.IssueTokenRequest) (*heddlev1.Token, error) {
	lifetime := request.GetLifetime().AsDuration()
	if lifetime <= 0 {
		return nil, status.Error(codes.InvalidArgument, "a token's lifetime must be above zero")
	}
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	now, holder := time.Now(), rpc.Holder(ctx)
	bearer := identity.Bearer{Identity: holder.Identity, Enrolled: holder.Enrolled, Expires: now.Add(min(lifetime, holder.Expires.Sub(now)))}
	if front := request.GetFront(); front != "" {
		// The token would be the proxy's own, and so would the applications.
		if err := requireInPerson(ctx); err != nil {
			return nil, err
		}
		identifier, password := s.Authority.SignForFront(front, bearer)
		return &heddlev1.Token{Identifier: identifier, Password: password, Expires: timestamppb.New(bearer.Expires)}, nil
	}
	if request.GetSignIn() {
		bearer.RedeemBy = now.Add(ticketLifetime)
	}
	return &heddlev1.Token{Secret: s.Authority.SignBearer(bearer), Expires: timestamppb.New(bearer.Expires)}, nil
}

func (s clientService) GetSession(ctx context.Context, session *heddlev1.Session) (*heddlev1.SessionStatus, error) {
	return replica.Read(ctx, s.Replica, func(l *leader.Leader) (*heddlev1.SessionStatus, error) {
		return &heddlev1.SessionStatus{Ended: l.State().HasSessionEnded(rpc.Caller(ctx).Name, session.GetId())}, nil
	})
}

func (s clientService) EndSession(ctx context.Context, session *heddlev1.Session) (*heddlev1.SessionStatus, error) {
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.SessionStatus, error)) {
		l.EndSession(rpc.Caller(ctx).Name, session.GetId(), reply)
	})
}
