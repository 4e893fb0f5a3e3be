package gateway

import (
	"context"
	"iter"

	"github.com/heddle/heddle/api/heddlev1"
)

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
