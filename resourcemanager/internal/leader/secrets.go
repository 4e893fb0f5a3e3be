package leader

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// SetSecret replaces an application's secret. Not even an admin may do that for
// another user, whose job would then act with keys that the admin chose.
func (l *Leader) SetSecret(user, id, changeID string, sealed []byte, reply func(*heddlev1.SetSecretResponse, error)) {
	var refusal error
	app := l.state.ByID(id)
	switch {
	case app == nil:
		refusal = state.Unknown(id)
	case app.User != user:
		refusal = status.Errorf(codes.PermissionDenied, "%s belongs to %s, and only that user may set its secret", id, app.User)
	}
	if refusal != nil {
		l.Confirm(func(err error) { reply(nil, cmp.Or(err, refusal)) })
		return
	}
	op := &statepb.UpdateApplication{Application: app.Number, SealedSecret: sealed}
	change := &statepb.Operation{Kind: &statepb.Operation_UpdateApplication{UpdateApplication: op}}
	l.proposeOnce(changeID, change, answer(reply, emptyResponse))
}

// SealedSecret returns the secret of the caller's application, unless the containers of the caller's attempt are revoked.
func (l *Leader) SealedSecret(caller identity.Identity) ([]byte, error) {
	attempt := l.attemptOf(caller)
	app := l.state.Application(attempt.Application)
	if app == nil || !l.state.Keeps(app, attempt.Number) {
		return nil, l.state.Replaced(attempt)
	}
	return app.SealedSecret, nil
}
