package state

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func reserved(user string, number uint64, spec string) string {
	return fmt.Sprintf(`submit {user: %q application: %d limit: 9 spec {max_attempts: 2 %s}}`, user, number, spec)
}

func TestReservedIDRunsOnceAndOnlyForItsUser(t *testing.T) {
	s := newScript(t)
	number := s.do(`reserve {user: "ada"}`).Reserved
	s.require(s.start("").Number == number+1 && s.FirstReserved() == number, "the number was not kept")
	s.want(codes.NotFound, "%s", reserved("bob", number, ""))
	s.want(codes.InvalidArgument, "%s", reserved("ada", number, `queue: "none"`))
	app := s.do("%s", reserved("ada", number, `tags: "night"`)).App
	again := s.do("%s", reserved("ada", number, ""))
	s.require(app.Number == number && again.App == app && len(again.Events) == 0, "a retry was not answered with the application")
	s.want(codes.NotFound, "%s", reserved("bob", number, ""))

	s.do(`abort {application: %d}`, number)
	s.require(len(app.Spec.GetTags()) == 1, "its tags went when it settled")
	s.do(`expire {}`)
	s.want(codes.NotFound, "%s", reserved("ada", number, ""))
}

func TestReservationsAreBounded(t *testing.T) {
	s := newScript(t)
	bobs := s.do(`reserve {user: "bob"}`).Reserved
	for range maxReservationsPerUser + 1 {
		s.reserve(&statepb.Reserve{User: "ada"})
	}
	s.want(codes.NotFound, "%s", reserved("ada", bobs+1, ""))
	s.do("%s", reserved("ada", bobs+2, ""))
	s.do("%s", reserved("bob", bobs, ""))
	s.now += int64(reservationLifetime)
	s.require(s.WouldExpire(new(statepb.Expire), s.now), "the leader would never expire them")
	s.do(`expire {}`)
	s.require(s.reservations.Len()+len(s.reservedBy) == 0, "reservations outlast their time")
}

// The lost end of the log may have used a reservation, or revoked a container.
func TestRecoveryVoidsReservationsAndKeptContainers(t *testing.T) {
	s := newScript(t)
	app := s.startKeeping()
	number := s.do(`reserve {user: "ada"}`).Reserved
	s.end(app.Master, "EXITED")
	s.Recover(time.Unix(0, s.now))
	s.want(codes.NotFound, "%s", reserved("ada", number, ""))
	s.require(InOrder(app.Containers)[0].Revoked, "a container is still kept")
}

// startKeeping starts an application that keeps its containers, and grants it one.
func (s *script) startKeeping() *Application {
	s.t.Helper()
	app := s.do("%s", reserved("ada", s.do(`reserve {user: "ada"}`).Reserved, `keep_containers: true tags: "kept"`)).App
	s.startMaster(app, codes.OK)
	s.do(`grants {%s grants {node: "a" incarnation: 1 request_id: 1 resources {memory_bytes: 1}}}`, live(app))
	return app
}

func TestKeptContainersGoWithTheirApplication(t *testing.T) {
	for name, end := range map[string]func(*script, *Application){
		"killed between attempts": func(s *script, app *Application) { s.do(`abort {application: %d killed: true}`, app.Number) },
		"taken between attempts": func(s *script, app *Application) {
			s.want(codes.Aborted, `release {%s containers: 2}`, live(app))
			s.do(`release {%s containers: 2 reason: "it waited"}`, live(app))
		},
		"out of attempts": func(s *script, app *Application) {
			s.startMaster(app, codes.OK)
			s.end(app.Master, "EXITED")
		},
		"finished": func(s *script, app *Application) {
			s.startMaster(app, codes.OK)
			s.do(`finish {%s succeeded: true}`, live(app))
		},
		"crashed after a commit": func(s *script, app *Application) {
			s.startMaster(app, codes.OK)
			s.do(`decide {%s decision {verdict: VERDICT_COMMIT}}`, live(app))
			s.end(app.Master, "LOST")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			app := s.startKeeping()
			s.do(`replace {%s blame: BLAME_MASTER}`, live(app))
			s.require(s.container(1).Revoked && !s.container(2).Revoked, "the wrong containers were kept")
			end(s, app)
			s.require(s.container(2).Revoked, "it is still kept")
		})
	}
}

func TestMasterMayEndItsApplicationAsKilled(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.do(`decide {%s decision {verdict: VERDICT_ABORT killed: true}}`, live(app))
	s.do(`finish {%s}`, live(app))
	s.require(app.State == killed && app.IsSettled(), "it has not ended as killed")
}

func TestNewFieldsNeedFormat2(t *testing.T) {
	for _, text := range []string{
		`reserve {}`, `submit {application: 1}`, `submit {spec {tags: "a"}}`, `submit {spec {largest_unknown: true}}`,
		`submit {spec {keep_containers: true}}`, `submit {spec {master {front: "a"}}}`, `decide {decision {killed: true}}`,
		`submit {spec {failure_window {seconds: 1}}}`,
	} {
		operation := new(statepb.Operation)
		check(t, prototext.Unmarshal([]byte(text), operation))
		if format := FormatOf(operation); format != 2 {
			t.Errorf("%s needs format %d", text, format)
		}
	}
	// A leader of release 0.1.0 passes on fields that it does not know.
	s := newScriptIn(t, 1)
	app := s.do(`submit {request_id: "a" request_expires: %d limit: 1 spec {max_attempts: 2 keep_containers: true}}`, s.now+9).App
	s.startMaster(app, codes.OK)
	s.do(`grants {%s %s}`, live(app), onB(1, 1))
	s.end(app.Master, "EXITED")
	s.require(s.container(2).Revoked, "format 1 has kept a container")
}
