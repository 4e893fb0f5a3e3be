package api

import (
	"context"

	"github.com/heddle/heddle/api/heddlev1"
)

// RenewCredentials returns the caller's credentials from the cluster's present
// signing key. They expire when the old ones do.
func (c *Client) RenewCredentials(ctx context.Context) (*heddlev1.Credentials, error) {
	return ask(ctx, c, heddlev1.ClientServiceClient.RenewCredentials, &heddlev1.RenewCredentialsRequest{})
}

// Revoke voids all the credentials and tokens that a user or node has been given
// so far. It is for admins.
func (c *Client) Revoke(ctx context.Context, request *heddlev1.RevokeRequest) (*heddlev1.Revocation, error) {
	return ask(ctx, c, heddlev1.ClientServiceClient.Revoke, request)
}

// Revocations lists who has been revoked. It is for admins.
func (c *Client) Revocations(ctx context.Context) (*heddlev1.Revocations, error) {
	return ask(ctx, c, heddlev1.ClientServiceClient.ListRevocations, &heddlev1.ListRevocationsRequest{})
}
