package api

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

// RenewCredentials returns the caller's credentials from the cluster's present
// signing key. They expire when the old ones do.
func (c *Client) RenewCredentials(ctx context.Context) (*heddlev1.Credentials, error) {
	return c.service.RenewCredentials(ctx, &heddlev1.RenewCredentialsRequest{})
}

// Revoke voids all the credentials and tokens that a user or node has been given
// so far. It is for admins.
func (c *Client) Revoke(ctx context.Context, request *heddlev1.RevokeRequest) (*heddlev1.Revocation, error) {
	request = proto.CloneOf(request)
	request.ChangeId = rand.Text()
	return c.service.Revoke(ctx, request)
}

// AllowProxies lets proxy users act for a revoked user again. It is for admins.
func (c *Client) AllowProxies(ctx context.Context, user string) (*heddlev1.Revocation, error) {
	return c.service.AllowProxies(ctx, &heddlev1.AllowProxiesRequest{User: user, ChangeId: rand.Text()})
}

// Revocations lists who has been revoked. It is for admins.
func (c *Client) Revocations(ctx context.Context) (*heddlev1.Revocations, error) {
	return c.service.ListRevocations(ctx, &heddlev1.ListRevocationsRequest{})
}

// Token returns a secret with which to use the REST API as this user.
func (c *Client) Token(ctx context.Context, lifetime time.Duration) (*heddlev1.Token, error) {
	return c.service.IssueToken(ctx, &heddlev1.IssueTokenRequest{Lifetime: durationpb.New(lifetime)})
}

// FrontToken returns a token with which to use one front of the ResourceManagers, such as "yarn", as this user.
func (c *Client) FrontToken(ctx context.Context, front string, lifetime time.Duration) (*heddlev1.Token, error) {
	return c.service.IssueToken(ctx, &heddlev1.IssueTokenRequest{Lifetime: durationpb.New(lifetime), Front: front})
}

// SignInTicket returns a short-lived secret that a browser can trade for a
// session of the given length.
func (c *Client) SignInTicket(ctx context.Context, session time.Duration) (*heddlev1.Token, error) {
	return c.service.IssueToken(ctx, &heddlev1.IssueTokenRequest{Lifetime: durationpb.New(session), SignIn: true})
}

// BrowserAuthority returns, as PEM, what a browser must trust to verify the web pages.
func (c *Client) BrowserAuthority(ctx context.Context) ([]byte, error) {
	authority, err := c.service.GetBrowserAuthority(ctx, &heddlev1.GetBrowserAuthorityRequest{})
	return authority.GetPem(), err
}

// SetSecret replaces what [Container.Secret] returns in one of the caller's own
// applications. It is for credentials that expire while the application runs.
// The secret may have 64 KiB, and is stored encrypted.
func (c *Client) SetSecret(ctx context.Context, id string, secret []byte) error {
	_, err := c.service.SetSecret(ctx, &heddlev1.SetSecretRequest{Id: id, Secret: secret, ChangeId: rand.Text()})
	return err
}

// Secret asks the ResourceManager for what [Client.SetSecret] was last given.
// That is empty at first.
func (c *Container) Secret(ctx context.Context) ([]byte, error) {
	leader, err := failover.Dial(c.context.GetResourceManagers(), c.credentials)
	if err != nil {
		return nil, err
	}
	defer leader.Close()
	response, err := heddlev1.NewMasterServiceClient(plainConn{leader}).GetSecret(ctx, new(heddlev1.GetSecretRequest))
	return response.GetSecret(), err
}
