package api

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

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
	return ask(ctx, c, heddlev1.ClientServiceClient.GetReport, &heddlev1.GetReportRequest{ApplicationId: id, MasterAttempt: attempt})
}

// Token returns a secret with which to use the REST API as this user.
func (c *Client) Token(ctx context.Context, lifetime time.Duration) (*heddlev1.Token, error) {
	return ask(ctx, c, heddlev1.ClientServiceClient.IssueToken, &heddlev1.IssueTokenRequest{Lifetime: durationpb.New(lifetime)})
}

// SignInTicket returns a short-lived secret that a browser can trade for a
// session of the given length.
func (c *Client) SignInTicket(ctx context.Context, session time.Duration) (*heddlev1.Token, error) {
	return ask(ctx, c, heddlev1.ClientServiceClient.IssueToken, &heddlev1.IssueTokenRequest{Lifetime: durationpb.New(session), SignIn: true})
}
