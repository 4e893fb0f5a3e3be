package api

import (
	"context"

	"github.com/heddle/heddle/api/heddlev1"
)

// PutReport stores this attempt's report in place of its last. The web pages
// draw the application from it, while it runs and afterwards.
func (c *Container) PutReport(ctx context.Context, report *heddlev1.Report) error {
	return c.callOwnNode(ctx, "store the report", func(node heddlev1.NodeServiceClient) error {
		_, err := node.PutReport(ctx, report)
		return err
	})
}

// Report returns the report of one of an application's ApplicationMasters, or
// the latest if attempt is zero. It fails with [ErrNotFound] if there is none.
func (c *Client) Report(ctx context.Context, id string, attempt uint32) (*heddlev1.Report, error) {
	return c.service.GetReport(ctx, &heddlev1.GetReportRequest{ApplicationId: id, MasterAttempt: attempt})
}
