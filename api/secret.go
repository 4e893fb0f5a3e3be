package api

import (
	"context"
	"crypto/rand"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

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
