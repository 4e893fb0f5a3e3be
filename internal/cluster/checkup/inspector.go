package checkup

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// An Inspector answers the leader's questions about one service.
type Inspector struct {
	heddlev1.UnsafeInspectionServiceServer
	Credentials *identity.Credentials
	Store       ClusterStore
	// KeyFiles must be closed to other accounts.
	KeyFiles []string
	// Shared, if set, returns the settings that others of its kind must have too.
	Shared func() map[string]string
	// Own makes the checks that only this kind of service has.
	Own func(ctx context.Context, subject string) []*heddlev1.Finding
}

// Inspect implements [heddlev1.InspectionServiceServer].
func (i Inspector) Inspect(ctx context.Context, request *heddlev1.InspectRequest) (*heddlev1.Inspection, error) {
	subject, now := i.Credentials.String(), time.Now()
	inspection := &heddlev1.Inspection{
		Name: i.Credentials.Name, Release: version.Release(), Clock: timestamppb.New(now),
		Findings: append(i.Own(ctx, subject), Expiry(subject, i.Credentials.Holder().Expires, now)),
	}
	for _, path := range i.KeyFiles {
		if open := Secret(subject, path); open != nil {
			inspection.Findings = append(inspection.Findings, open)
		}
	}
	if i.Shared != nil {
		inspection.SharedSettings = i.Shared()
	}
	if request.GetProbe() != "" {
		inspection.Findings = append(inspection.Findings, i.Store.answerProbe(ctx, subject, request.GetProbe()))
	}
	return inspection, nil
}
