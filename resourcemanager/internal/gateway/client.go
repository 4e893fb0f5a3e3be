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

// Newest yields the applications that match a filter, newest first and history included. An error comes last.
func (c *Client) Newest(ctx context.Context, filter *heddlev1.ApplicationFilter) iter.Seq2[*heddlev1.Application, error] {
	return func(yield func(*heddlev1.Application, error) bool) {
		for next, done := "", false; !done; {
			page, err := c.Search(ctx,
				&heddlev1.ListApplicationsRequest{IncludeHistory: true, NewestFirst: true, Filter: filter, PageToken: next})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, app := range page.GetApplications() {
				if !yield(app, nil) {
					return
				}
			}
			next = page.GetNextPageToken()
			done = next == ""
		}
	}
}
