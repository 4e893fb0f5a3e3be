package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func (s *script) keyed(key, digest string) string {
	return strings.Replace(s.submission(fmt.Sprint(s.now), key), "spec {", fmt.Sprintf("spec {submit_digest: %q ", digest), 1)
}

func (s *script) succeed(submission string) *Application {
	app := s.do("%s", submission).App
	s.startMaster(app, codes.OK)
	s.do(`finish {%s succeeded: true summary {progress: 1}}`, live(app))
	s.endAll(app)
	return app
}

func TestSubmitKeyIsRefusedForOtherWorkAndLastsItsTime(t *testing.T) {
	s := newScript(t)
	first := s.succeed(s.keyed("key", "one"))
	for range 2 {
		refusal := s.want(codes.FailedPrecondition, "%s", s.keyed("key", "two")).Err
		s.require(strings.Contains(refusal.Error(), first.ID), "the refusal names the earlier job")
		for _, digest := range []string{"one", ""} {
			retry := s.do("%s", s.keyed("key", digest))
			s.require(retry.Attached && retry.App.ID == first.ID && retry.App.State == succeeded, "a retry attaches")
		}
		s.do(`expire {keep_settled: 0 settled_before: %d}`, first.Settled)
	}
	s.require(len(slices.Collect(s.Applications(0))) == 0 && s.Application(first.Number).Summary == nil, "only the key's record is left")
	s.want(codes.FailedPrecondition, `abort {application: %d killed: true}`, first.Number)

	late := &statepb.Expire{SettledBefore: first.Settled + 1}
	s.require(s.WouldExpire(late, 0), "the key has had its time")
	s.do(`expire {%v}`, late)
	s.require(len(s.applications) == 0 && !s.do("%s", s.keyed("key", "two")).Attached, "the key is free again")
}

func TestSubmitKeysOfOneUserAreLimited(t *testing.T) {
	s := newScript(t)
	submit := func(user string, n int) error {
		return s.submit(&statepb.Submit{
			User: user, RequestId: fmt.Sprint(s.cluster.LastApplication, n), RequestExpires: s.now + int64(time.Minute),
			Limit: maxSubmitKeys, Spec: &heddlev1.ApplicationSpec{SubmitKey: fmt.Sprint(n)},
		}).Err
	}
	for n := range maxSubmitKeysPerUser {
		check(t, submit("ada", n))
	}
	s.require(status.Code(submit("ada", -1)) == codes.ResourceExhausted, "one more key is refused")
	s.require(submit("ada", 0) == nil && submit("grace", -1) == nil, "retries and other users are not")
}

func TestUnsettledApplicationsOfOneUserAreLimited(t *testing.T) {
	s := newScript(t)
	limited := func(user string) string {
		return strings.NewReplacer("ada", user, "limit: 3", "limit: 3 user_limit: 1").Replace(s.submission(fmt.Sprint(s.now), ""))
	}
	s.do("%s", limited("ada"))
	s.want(codes.ResourceExhausted, "%s", limited("ada"))
	s.do("%s", limited("grace"))
	s.do(`abort {application: 1}`)
	s.do("%s", limited("ada"))
}

func TestMasterThatPassesItsScratchLimitIsToBlame(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.end(app.Master, "OUT_OF_DISK")
	s.startMaster(app, codes.OK)
	s.end(app.Master, "OUT_OF_DISK")
	s.require(app.State == failed && strings.Contains(app.Diagnostics, "ran out of scratch space"), app.Diagnostics)
}

// A leader of the first release passes on fields that it does not know, and its
// fellow replicas ignore them.
func TestFirstFormatKeepsItsRules(t *testing.T) {
	s := newScriptIn(t, 1)
	running := s.do("%s", s.keyed("running", "one")).App
	s.require(s.do("%s", s.keyed("running", "two")).Attached, "only keys are compared")
	s.startMaster(running, codes.OK)
	s.end(running.Master, "OUT_OF_DISK")
	s.require(running.Failures == 0 && running.Losses == 1, "the master counts as lost")

	done := s.succeed(strings.Replace(s.keyed("done", "one"), "limit: 3", "limit: 3 user_limit: 1", 1))
	s.require(done.Spec.GetSubmitDigest() == nil, "a settled application has no digest")
	s.do(`expire {}`)
	s.require(s.BySubmitKey("ada", "done") == nil, "a key goes with its application")

	s.writes = 2
	s.want(codes.FailedPrecondition, "%s", s.keyed("running", "two"))
}

func TestEndedSessionsStayEndedInBoundedSpace(t *testing.T) {
	s := newScript(t)
	const last = 2 * (maxEndedSessions + 5)
	for id := 2; id <= last; id += 2 {
		s.do(`end_session {user: "ada" id: %d}`, id)
	}
	for id := int64(2); id <= last; id += 2 {
		s.require(s.HasSessionEnded("ada", id) && !s.HasSessionEnded("grace", id), "a session ends for its own user")
	}
	s.require(!s.HasSessionEnded("ada", 11) && !s.HasSessionEnded("ada", last+1), "the other recent sessions go on")
	s.require(len(s.cluster.EndedSessions["ada"].GetIds()) == maxEndedSessions, "the list is bounded")
}

func TestProxiesAreAllowedUntilTheNextRevocation(t *testing.T) {
	s := newScript(t)
	s.want(codes.NotFound, `allow_proxies {user: "ada"}`)
	for range 2 {
		s.do(`revoke {user: "ada"}`)
		revoked := s.Revocations().GetUsers()[0]
		s.do(`allow_proxies {user: "ada"}`)
		allowed := s.Revocations().GetUsers()[0]
		s.require(!revoked.GetProxiesAllowed() && allowed.GetProxiesAllowed(), "a revocation bars proxies until they are allowed")
		s.require(allowed.GetTime() == revoked.GetTime(), "the credentials stay void")
	}
}
