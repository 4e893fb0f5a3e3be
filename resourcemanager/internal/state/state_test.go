package state

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func TestCommandIsVoidOutsideItsTerm(t *testing.T) {
	s := New()
	found := &statepb.Operation{Kind: &statepb.Operation_Found{Found: &statepb.Found{ClusterId: 7}}}
	s.Apply(2, &statepb.Command{Term: 1, Operations: []*statepb.Operation{found}}, nil)
	if s.ClusterID() != 0 {
		t.Error("it took effect")
	}
}

func TestGrantsMustFitAndAreTakenWhole(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.want(codes.ResourceExhausted, `grants {%s %s}`, live(app), onB(101, 1))
	s.want(codes.ResourceExhausted, `grants {%s %s}`, live(app), onB(1, 101))
	s.want(codes.ResourceExhausted, `grants {%s %s %s}`, live(app), onB(60, 1), onB(60, 1))
	s.do(`grants {%s %s}`, live(app), onB(100, 100))

	s.do(`release {%s containers: [1, 2, 99]}`, live(app))
	s.require(s.container(2).Revoked && !s.container(1).Revoked, "a release must revoke a task's container, and never the master's")
	s.do(`exit {node: "a" exit {container_id: 2}}`)
	s.want(codes.ResourceExhausted, `grants {%s %s}`, live(app), onB(1, 1))
	s.end(2, "REVOKED")
	s.do(`grants {%s %s}`, live(app), onB(100, 100))
}

func TestIncarnationEndsWithLossOrWipeButNotRestart(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.do(`grants {%s %s}`, live(app), onB(80, 1))
	s.join("b", "first", 50)
	s.require(s.container(2) != nil && s.Node("b").Shrunk, "a restart, even a smaller one, keeps the containers")
	s.join("b", "second", 100)
	s.require(s.container(2) == nil && len(app.Nodes()) == 1, "a wipe voids containers and files")
	s.want(codes.FailedPrecondition, `grants {%s %s}`, live(app), onB(1, 1))
	s.want(codes.FailedPrecondition, `lose {node: "b" incarnation: 2}`)

	s.do(`lose {node: "a" incarnation: 1}`)
	s.require(app.NeedsMaster() && app.Failures == 0, "a lost node costs an attempt, but not one of its own")
	s.startMaster(app, codes.FailedPrecondition)
	s.join("a", "first", 100)
	s.require(s.Node("a").Ref.Incarnation == 4, "a lost node comes back as a new incarnation")
	s.want(codes.FailedPrecondition, `join {node: "c" hello {cluster_id: 8}}`)
}

func TestReplacedAttemptCanDoNothing(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	old := live(app)
	s.do(`grants {%s %s}`, old, onB(1, 1))
	s.startMaster(app, codes.FailedPrecondition)
	s.do(`replace {%s}`, old)
	s.require(s.container(1).Revoked && s.container(2).Revoked && len(app.Nodes()) == 2, "its containers go, and its files stay")
	for range 2 {
		s.want(codes.Aborted, `grants {%s %s}`, old, onB(1, 1))
		s.want(codes.Aborted, `claim {%s name: "out"}`, old)
		s.want(codes.Aborted, `decide {%s decision {verdict: VERDICT_COMMIT}}`, old)
		s.want(codes.Aborted, `finish {%s succeeded: true}`, old)
		s.want(codes.Aborted, `replace {%s}`, old)
		if app.NeedsMaster() {
			s.startMaster(app, codes.OK)
		}
	}
}

func TestFailuresFarApartDoNotAddUp(t *testing.T) {
	s := newScript(t)
	const submit = `submit {request_id: "a" request_expires: %d limit: 1 spec {max_attempts: 2 failure_window {seconds: 10}}}`
	app := s.do(submit, s.now+9).App
	for _, lasts := range []time.Duration{time.Second, 10 * time.Second, time.Hour, 9 * time.Second} {
		s.require(app.NeedsMaster(), "failures that were a window apart have ended it")
		s.startMaster(app, codes.OK)
		s.now += int64(lasts)
		s.end(app.Master, "EXITED")
	}
	s.require(app.State == failed, "two failures within the window have not ended it")
}

func TestRetriedSubmissionNeverRunsTwice(t *testing.T) {
	s := newScript(t)
	first := s.submission("r", "")
	app := s.do("%s", first).App
	s.require(s.do("%s", strings.Replace(first, "limit: 3", `impossible: "no node"`, 1)).App == app, "a retry gets the first answer")
	s.require(s.do("%s", strings.Replace(first, "ada", "grace", 1)).App != app, "request ids are each user's own")

	s.do(`abort {application: 1}`)
	s.do(`expire {}`)
	s.want(codes.NotFound, "%s", first)
	s.now += int64(time.Minute)
	s.do(`expire {}`)
	s.require(len(s.requests) == 0, "expired requests are forgotten")
	s.want(codes.FailedPrecondition, "%s", first)
	s.now -= int64(time.Minute) // The next leader's clock is behind.
	s.want(codes.FailedPrecondition, "%s", first)
	s.want(codes.InvalidArgument, `submit {request_id: "far" request_expires: %d}`, s.now+int64(2*time.Hour))
}

func TestSubmitKeyHoldsUnlessItsApplicationFailed(t *testing.T) {
	s := newScript(t)
	first := s.start("key")
	retry := s.submission("retry", "key")
	s.require(s.do("%s", retry).Attached, "a running application holds its key")
	s.do(`abort {application: 1 killed: true}`)
	s.require(s.do("%s", retry).App == first, "a retry of an attachment stays attached")
	second := s.start("key")
	s.do(`finish {%s succeeded: true}`, live(second))
	s.require(second != first && s.do("%s", s.submission("later", "key")).App == second, "a succeeded application holds its key")
}

func TestUnsettledApplicationsAreLimited(t *testing.T) {
	s := newScript(t)
	for range 3 {
		s.start("")
	}
	s.want(codes.ResourceExhausted, "%s", s.submission("fourth", ""))
	s.do(`abort {application: 1}`)
	s.do("%s", s.submission("fourth", ""))
}

func TestCommitOutlastsKillsAndTheAttemptLimit(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.do(`decide {%s decision {verdict: VERDICT_COMMIT record: "winners"}}`, live(app))
	s.want(codes.FailedPrecondition, `abort {application: 1 killed: true}`)
	for range 5 {
		s.end(app.Master, "EXITED")
		s.startMaster(app, codes.OK)
	}
	s.do(`decide {%s decision {verdict: VERDICT_ABORT}}`, live(app))
	s.require(app.Decision.GetRecord() == "winners", "the first decision stands")
	s.do(`finish {%s succeeded: true}`, live(app))
	s.do(`finish {%s succeeded: true}`, live(app))
	s.require(app.State == succeeded && app.Spec.GetMaster() == nil, "it succeeds, and its launch is dropped")
}

func TestOnlyAMastersOwnFaultsUseUpItsAttempts(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	for _, cause := range []string{"LOST", "OUT_OF_MEMORY", "LOST", "REVOKED"} {
		s.end(app.Master, cause)
		s.startMaster(app, codes.OK)
	}
	s.end(app.Master, "BAD_LAUNCH")
	s.require(app.State == failed && app.IsSettled(), "the second fault ends it")

	doomed := s.start("")
	for s.end(doomed.Master, "LOST"); doomed.NeedsMaster(); s.end(doomed.Master, "LOST") {
		s.startMaster(doomed, codes.OK)
	}
	s.require(doomed.Attempt == maxLosses, "losses have a limit of their own")
}

func TestEveryWayOfFailingLeadsToOneCleanup(t *testing.T) {
	for name, fail := range map[string]func(*script, *Application){
		"kill":   func(s *script, _ *Application) { s.do(`abort {application: 1 killed: true diagnostics: "why"}`) },
		"finish": func(s *script, app *Application) { s.do(`finish {%s diagnostics: "why"}`, live(app)) },
		"crash while cleaning up": func(s *script, app *Application) {
			s.do(`decide {%s decision {verdict: VERDICT_ABORT diagnostics: "why"}}`, live(app))
			s.end(app.Master, "EXITED")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			app, rival := s.start(""), s.start("")
			s.do(`claim {%s name: "out"}`, live(app))
			s.do(`grants {%s %s}`, live(app), onB(1, 1))
			fail(s, app)
			s.startMaster(app, codes.FailedPrecondition) // A task could still write.
			s.endAll(app)
			s.startMaster(app, codes.OK)
			s.want(codes.AlreadyExists, `claim {%s name: "out"}`, live(rival))
			s.want(codes.FailedPrecondition, `finish {%s succeeded: true}`, live(app))
			s.do(`finish {%s diagnostics: "cleaned"}`, live(app))
			s.require(app.IsSettled() && app.Diagnostics == "why", "it settles with its first cause")
			s.do(`claim {%s name: "out"}`, live(rival))
		})
	}
}

func TestCleanupIsGivenUpAndSaysSo(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.do(`claim {%s name: "out"}`, live(app))
	s.do(`abort {application: 1}`)
	s.endAll(app)
	for range maxCleanupFailures {
		s.startMaster(app, codes.OK)
		s.end(app.Master, "EXITED")
	}
	s.require(app.IsSettled() && strings.Contains(app.Diagnostics, "Partial output may remain"), app.Diagnostics)
}

func TestStateLevelsOff(t *testing.T) {
	s := newScript(t)
	var sizes []int
	for range 200 {
		app := s.start("")
		s.do(`claim {%s name: %q}`, live(app), app.ID)
		s.do(`finish {%s succeeded: true}`, live(app))
		s.endAll(app)
		s.now += int64(10 * time.Second)
		s.do(`expire {keep_settled: 5}`)
		// Accounts take years to level off, and have a test of their own.
		sizes = append(sizes, len(snapshotOf(t, s.State))-proto.Size(s.Accounts()[0]))
	}
	if early, late := sizes[50], sizes[199]; late > early*11/10 {
		t.Errorf("the snapshot grew from %d to %d bytes", early, late)
	}
	s.do(`lose {node: "b" incarnation: 2}`)
	s.do(`expire {keep_settled: 5 settled_before: %d lost_before: %[1]d}`, s.now+1)
	s.require(len(s.applications) == 0 && len(s.nodes) == 1, "age takes the rest")
}

func TestApplicationNumberReadsOnlyThisClustersIDs(t *testing.T) {
	s := newScript(t)
	for id, want := range map[string]uint64{
		"application_7_0012": 12, "application_7_12345": 12345,
		"application_8_0012": 0, "application_7_12": 0, "../application_7_0012": 0, "12": 0, "": 0,
	} {
		if got := s.ApplicationNumber(id); got != want {
			t.Errorf("%q gave %d", id, got)
		}
	}
}

func TestAuditFindsDamage(t *testing.T) {
	for want, damage := range map[string]func(*script, *Application){
		"past its capacity":     func(s *script, _ *Application) { s.Node("a").Capacity = nil },
		"totals that differ":    func(s *script, _ *Application) { s.Node("a").Used.CPU++ },
		"outlives its attempt":  func(_ *script, app *Application) { app.Attempt++ },
		"shares a claim":        func(_ *script, app *Application) { app.Claims = []string{"out"} },
		"without a commit":      func(_ *script, app *Application) { app.State = succeeded },
		"lost but still in use": func(s *script, _ *Application) { s.Node("a").Lost = 1 },
	} {
		s := newScript(t)
		damage(s, s.start(""))
		if err := s.Audit(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASurvivorSkipsTheIDsOfAllTheTimeThatItMissed(t *testing.T) {
	const missed, perSecond = 24 * time.Hour, 10
	s := newScript(t)
	s.Recover(time.Unix(0, s.now).Add(missed))
	s.require(s.LastApplication() > uint64(missed.Seconds())*perSecond, "a day's ids are given out again")
}
