package gateway

import (
	"context"
	"iter"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// A Client calls the leader as one user. Of the streams it has only [Client.Logs].
type Client struct {
	failover.Client
	User   string
	leader *failover.Leader
	// session is nil for a token that no sign-in gave.
	session *heddlev1.Session
}

// SignOut voids the client's session, if it has one.
func (c *Client) SignOut(ctx context.Context) (err error) {
	if c.session != nil {
		_, err = c.EndSession(ctx, c.session)
	}
	return err
}

// Logs yields the output that a request asks for. An error comes last.
func (c *Client) Logs(ctx context.Context, request *heddlev1.ReadLogsRequest) iter.Seq2[*heddlev1.LogChunk, error] {
	return failover.Messages(ctx, c.leader, heddlev1.NewClientServiceClient, heddlev1.ClientServiceClient.ReadLogs, request)
}

// DominantShare is the greatest of the shares that part has of whole's resources.
func DominantShare(part, whole *heddlev1.Resources) float64 {
	total := resource.Of(whole)
	if total.Memory == 0 || total.CPU == 0 {
		return 0
	}
	return resource.Of(part).DominantShare(total.Rates()) / float64(total.Memory)
}
