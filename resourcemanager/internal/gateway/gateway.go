// Package gateway lets HTTP handlers and fronts on any ResourceManager call the leader as
// the user whose token they were shown. The calls go over gRPC with that user's
// identity, so whatever the leader checks holds for them too.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

const (
	// Timeout is how long a request may take, with its wait for a leader.
	Timeout = 15 * time.Second
	// linkLifetime is how long one user's connections take new requests.
	linkLifetime = 10 * time.Minute
)

// A Gateway is safe for concurrent use.
type Gateway struct {
	authority *identity.Authority
	own       *identity.Credentials
	members   func() []*heddlev1.ResourceManager

	mu    sync.Mutex
	links map[string]link
	// open has the connections that are not yet closed, each with the timer that will.
	open map[*failover.Leader]*time.Timer
}

type link struct {
	leader *failover.Leader
	made   time.Time
}

// New returns a gateway to whichever of members leads.
func New(authority *identity.Authority, own *identity.Credentials, members func() []*heddlev1.ResourceManager) *Gateway {
	return &Gateway{authority: authority, own: own, members: members, links: map[string]link{}, open: map[*failover.Leader]*time.Timer{}}
}

// Close closes every connection.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for leader, timer := range g.open {
		timer.Stop()
		leader.Close()
	}
}

// TokenOf returns the token in a request's header, as a bearer token or a password.
func TokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return strings.TrimSpace(password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Admit returns a client for the holder of a token. If the leader cannot say that
// the token's session lasts, the error comes with a client that only names the user.
func (g *Gateway) Admit(ctx context.Context, token string) (*Client, error) {
	if token == "" {
		return nil, status.Error(codes.Unauthenticated, "no token was given")
	}
	bearer, err := g.check(token)
	if err == nil && !bearer.RedeemBy.IsZero() {
		err = errors.New("a sign-in ticket is not a token")
	}
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return g.enter(ctx, bearer)
}

// enter asks the leader about a session, since this replica may be behind.
func (g *Gateway) enter(ctx context.Context, bearer identity.Bearer) (*Client, error) {
	client, err := g.as(identity.Holder{Identity: bearer.Identity, Enrolled: bearer.Enrolled})
	if err != nil || bearer.Session == 0 {
		return client, err
	}
	client.session = &heddlev1.Session{Id: bearer.Session}
	switch session, err := client.GetSession(ctx, client.session); {
	case session.GetEnded():
		return nil, status.Error(codes.Unauthenticated, "the session has been signed out of")
	case err != nil && status.Code(err) != codes.Unimplemented: // A leader of release 0.1.0 has ended none.
		return &Client{User: client.User}, err
	default:
		return client, nil
	}
}

func (g *Gateway) check(token string) (identity.Bearer, error) {
	bearer, err := g.authority.CheckBearer(token, time.Now())
	if err != nil {
		return bearer, err
	}
	return bearer, g.checkUser(bearer)
}

func (g *Gateway) checkUser(bearer identity.Bearer) error {
	if bearer.Identity.Role != identity.User {
		return errors.New("the token is not a user's")
	}
	return g.own.Honours(identity.Holder{Identity: bearer.Identity, Enrolled: bearer.Enrolled})
}

// Redeem trades a sign-in ticket for the token of its session.
func (g *Gateway) Redeem(ctx context.Context, ticket string) (token string, _ error) {
	bearer, err := g.check(ticket)
	if err != nil || bearer.RedeemBy.IsZero() {
		return "", status.Error(codes.Unauthenticated, "the sign-in link has expired, or is not for this cluster")
	}
	// One link gives one session, however often and wherever it is opened.
	bearer.Session, bearer.RedeemBy = bearer.RedeemBy.UnixNano(), time.Time{}
	if _, err := g.enter(ctx, bearer); err != nil {
		return "", err
	}
	return g.authority.SignBearer(bearer), nil
}

// Own returns a client for what this ResourceManager asks on nobody's behalf.
func (g *Gateway) Own() (*Client, error) {
	return g.as(identity.Holder{Identity: identity.Identity{Role: identity.User, Name: g.own.Name}})
}

// as returns a client that is good for one request.
func (g *Gateway) as(user identity.Holder) (*Client, error) {
	key := fmt.Sprintf("%q %d %s", user.Name, user.Enrolled.UnixMicro(), g.authority)
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.links[key].made) > linkLifetime {
		leader, err := g.dial(user)
		if err != nil {
			return nil, err
		}
		g.links[key] = link{leader, time.Now()}
		g.open[leader] = time.AfterFunc(linkLifetime+2*Timeout, func() { g.retire(key, leader) })
	}
	leader := g.links[key].leader
	return &Client{Client: leader.Client(), User: user.Name, leader: leader}, nil
}

func (g *Gateway) dial(user identity.Holder) (*failover.Leader, error) {
	user.Expires = time.Now().Add(time.Hour)
	pem, err := g.authority.IssueTo(user)
	if err != nil {
		return nil, err
	}
	credentials, err := identity.Parse(pem)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, member := range g.members() {
		addresses = append(addresses, member.GetAddress())
	}
	return failover.Dial(addresses, credentials)
}

func (g *Gateway) retire(key string, leader *failover.Leader) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.links[key].leader == leader {
		delete(g.links, key)
	}
	delete(g.open, leader)
	leader.Close()
}

// HTTPStatus is the status that stands for a client's error.
func HTTPStatus(err error) int {
	if errors.Is(err, failover.ErrNoLeader) {
		return http.StatusServiceUnavailable
	}
	return cmp.Or(httpStatuses[status.Code(err)], http.StatusInternalServerError)
}

var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.FailedPrecondition: http.StatusConflict,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
}

// Pages adds web pages to the routes of the ResourceManager called self. That runs background for as long as it serves.
type Pages func(
	routes *http.ServeMux, toLeader *Gateway, self string, members func() []*heddlev1.ResourceManager,
) (background func(context.Context))
