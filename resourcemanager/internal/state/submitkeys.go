package state

import (
	"bytes"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// No key is dropped before its time, so these bound the state by refusing new ones.
const (
	maxSubmitKeysPerUser = 50_000
	maxSubmitKeys        = 500_000
)

// BySubmitKey returns the user's pending, running or succeeded application with
// this key, or nil.
func (s *State) BySubmitKey(user, key string) *Application { return s.submitKeys[userKey{user, key}] }

// checkSubmitKey refuses a key that is held for other work, or is one too many.
func (s *State) checkSubmitKey(op *statepb.Submit) error {
	user, key, digest := op.GetUser(), op.GetSpec().GetSubmitKey(), op.GetSpec().GetSubmitDigest()
	if key == "" || !s.follows(lastingSubmitKeys) {
		return nil
	}
	if holder := s.BySubmitKey(user, key); holder != nil {
		if held := holder.Spec.GetSubmitDigest(); len(held) > 0 && len(digest) > 0 && !bytes.Equal(held, digest) {
			return status.Errorf(codes.FailedPrecondition,
				"the submit key %q belongs to %s (%s), which is another job; give this one a key of its own",
				key, holder.ID, holder.Spec.GetName())
		}
		return nil
	}
	const advice = "submit keys, which is the limit; each is freed keepEndedFor after its application has ended"
	switch {
	case s.keysByUser[user] >= maxSubmitKeysPerUser:
		return status.Errorf(codes.ResourceExhausted, "%s holds %d %s", user, s.keysByUser[user], advice)
	case len(s.submitKeys) >= maxSubmitKeys:
		return status.Errorf(codes.ResourceExhausted, "the cluster holds %d %s", len(s.submitKeys), advice)
	default:
		return nil
	}
}

func (a *Application) submitKey() userKey { return userKey{a.User, a.Spec.GetSubmitKey()} }

func (a *Application) holdsSubmitKey() bool {
	return a.Spec.GetSubmitKey() != "" && (a.Ended == 0 || a.State == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED)
}

func (s *State) takeSubmitKey(app *Application) {
	s.submitKeys[app.submitKey()] = app
	tally.Add(s.keysByUser, app.User, 1)
}

func (s *State) dropSubmitKey(app *Application) {
	if s.submitKeys[app.submitKey()] == app {
		delete(s.submitKeys, app.submitKey())
		tally.Add(s.keysByUser, app.User, -1)
	}
}

// keepSubmitKey keeps as much of a forgotten application as a retry needs.
func (s *State) keepSubmitKey(app *Application) {
	s.addKeyHolder(&statepb.Application{
		Number: app.Number, User: app.User, Spec: app.Spec, State: app.State, Attempt: app.Attempt,
		Submitted: app.Submitted, Started: app.Started, Ended: app.Ended, Settled: app.Settled,
		Decision: &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT},
	})
}

func (s *State) addKeyHolder(record *statepb.Application) {
	app := &Application{Application: record, ID: s.ApplicationID(record.Number), OnlyHoldsKey: true}
	s.applications[app.Number] = app
	s.keyHolders.ReplaceOrInsert(app)
	s.takeSubmitKey(app)
}

// agedKeyHolder returns one whose key has had its time, or nil.
func (s *State) agedKeyHolder(op *statepb.Expire) *Application {
	if app, ok := s.keyHolders.Min(); ok && app.Settled < op.GetSettledBefore() {
		return app
	}
	return nil
}
