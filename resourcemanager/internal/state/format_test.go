package state

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

var record = flag.Bool("record", false, "write the fixture of the current format, which must have none yet")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixture(format int, name string) string {
	return filepath.Join("testdata", fmt.Sprintf("format-%d.%s", format, name))
}

// Fixtures are never rewritten: they stand for the data of clusters in service.
func TestEveryFormatsLogAndSnapshotGiveTheSameState(t *testing.T) {
	if *record {
		recordFixture(t)
	}
	for format := 1; format <= Format; format++ {
		stored, err := os.ReadFile(fixture(format, "snapshot"))
		check(t, err)
		restored, err := Restore(stored)
		check(t, err)
		replayed, kinds := replay(t, fixture(format, "log"))
		var fromSnapshot, fromLog statepb.Snapshot
		check(t, proto.Unmarshal(snapshotOf(t, restored), &fromSnapshot))
		check(t, proto.Unmarshal(snapshotOf(t, replayed), &fromLog))
		if diff := cmp.Diff(&fromSnapshot, &fromLog, protocmp.Transform()); diff != "" {
			t.Errorf("format %d: the log now replays differently:\n%s", format, diff)
		}
		// A renumbered field would be lost from both alike.
		app := restored.BySubmitKey("ada", "nightly")
		if app == nil || app.ID != "application_7_0001" || app.Decision.GetRecord() != "winners" ||
			app.Held.Memory != 40 || restored.claims["out"] != app {
			t.Errorf("format %d: the first application is %v", format, app)
		}
		if weekly := restored.BySubmitKey("ada", "weekly"); format >= 2 &&
			(weekly == nil || string(weekly.Spec.GetSubmitDigest()) != "one" || !restored.HasSessionEnded("ada", 12)) {
			t.Errorf("format %d: a submit key or an ended session is lost", format)
		}
		if format >= 2 && string(app.SealedSecret) != "sealed" {
			t.Errorf("format %d: an application's secret is lost", format)
		}
		if format >= 2 && (len(restored.reservedBy["bob"]) != 1 || restored.Node("d").Ref.GetFronts()["web"] != "host:2") {
			t.Errorf("format %d: a reservation or a node's front is lost", format)
		}
		if !restored.Node("b").Draining || !replayed.Node("b").Draining {
			t.Errorf("format %d: a late try of an earlier change has undone a drain", format)
		}
		all := new(statepb.Operation).ProtoReflect().Descriptor().Oneofs().Get(0).Fields().Len()
		for _, since := range introduced {
			if int(since) > format {
				all--
			}
		}
		if kinds != all {
			t.Errorf("format %d has %d kinds of operation, and its fixture %d; a new kind needs a new format, and its line in introduced",
				format, all, kinds)
		}
	}
}

func replay(t *testing.T, path string) (_ *State, kinds int) {
	data, err := os.ReadFile(path)
	check(t, err)
	s, seen := New(), map[string]bool{}
	for log := bufio.NewReader(bytes.NewReader(data)); ; {
		command := new(statepb.Command)
		err := protodelim.UnmarshalFrom(log, command)
		if errors.Is(err, io.EOF) {
			return s, len(seen)
		}
		check(t, err)
		s.Apply(command.GetTerm(), command, nil)
		seen[fmt.Sprintf("%T", command.GetOperations()[0].GetKind())] = true
	}
}

func recordFixture(t *testing.T) {
	s := newScript(t)
	committed := s.start("nightly")
	s.do(`replace {%s reason: "was silent" blame: BLAME_CLUSTER}`, live(committed))
	s.endAll(committed)
	s.startMaster(committed, codes.OK)
	s.do(`connect {application: 1 number: 2}`)
	s.do(`claim {%s name: "out"}`, live(committed))
	s.do(`grants {%s %s %s}`, live(committed), onB(10, 10), onB(20, 20))
	s.do(`release {%s containers: 4}`, live(committed))
	s.do(`decide {%s decision {verdict: VERDICT_COMMIT record: "winners"}}`, live(committed))
	for range 2 {
		done := s.start("")
		s.do(`finish {%s succeeded: true summary {progress: 1 counters {group: "g" name: "n" value: 3}}}`, live(done))
		s.endAll(done)
	}
	crashed := s.start("")
	s.end(crashed.Master, "EXITED")
	s.startMaster(crashed, codes.OK)
	s.end(crashed.Master, "OUT_OF_MEMORY")
	stopped := s.start("")
	s.do(`claim {%s name: "other"}`, live(stopped))
	s.do(`abort {application: %d killed: true diagnostics: "killed by ada"}`, stopped.Number)
	s.join("c", "first", 100)
	s.do(`lose {node: "c" incarnation: 3 reason: "it was silent"}`)
	s.do(`expire {keep_settled: 2}`)
	s.do(`set_queues {queues {name: "default" guarantee: 0.5} queues {name: "night" order: "fifo" grace {seconds: 3}}}`)
	s.do(`update_application {application: %d queue: "night" priority: 2}`, committed.Number)
	s.do(`update_application {application: %d sealed_secret: "sealed"}`, committed.Number)
	s.do(`update_node {name: "b" drain: true capacity {memory_bytes: 20} labels {names: "gpu"}}`)
	s.do(`release {%s containers: 3 reason: "it was preempted"}`, live(committed))
	s.do(`revoke {user: "mallory"}`)
	s.do(`revoke {node: "c"}`)
	s.do(`allow_proxies {user: "mallory"}`)
	for _, change := range []string{`drain: false} change_id: "back"`, `drain: true} change_id: "again"`, `drain: false} change_id: "back"`} {
		s.do(`update_node {name: "b" %s`, change)
	}
	s.do(`end_session {user: "ada" id: 12}`)
	s.do(`update_node {name: "b" drain: true drain_timeout {seconds: 60}}`)
	s.want(codes.FailedPrecondition, `remove_node {name: "b"}`)
	s.do(`remove_node {name: "c"}`)
	s.endAll(stopped)
	s.startMaster(stopped, codes.OK)
	s.end(stopped.Master, "OUT_OF_DISK")
	weekly := s.do("%s", s.keyed("weekly", "one")).App
	s.startMaster(weekly, codes.OK)
	s.do(`finish {%s succeeded: true}`, live(weekly))
	s.endAll(weekly)
	s.do(`archive {applications: %d}`, weekly.Number)
	s.do(`expire {only_archived: true}`)
	s.do(`expire {}`)
	s.want(codes.FailedPrecondition, "%s", s.keyed("weekly", "two"))
	s.want(codes.ResourceExhausted, "%s", strings.Replace(s.submission("over", ""), "limit: 3", "limit: 3 user_limit: 2", 1))
	s.do(`join {node: "d" hello {state_id: "first" address: "host:1" fronts {key: "web" value: "host:2"}}}`)
	kept := s.startKeeping()
	s.end(kept.Master, "EXITED")
	s.startMaster(kept, codes.OK)
	s.do(`decide {%s decision {verdict: VERDICT_ABORT killed: true}}`, live(kept))
	s.do(`reserve {user: "bob"}`)

	var log bytes.Buffer
	for _, command := range s.log {
		_, err := protodelim.MarshalTo(&log, command)
		check(t, err)
	}
	for name, data := range map[string][]byte{"log": log.Bytes(), "snapshot": snapshotOf(t, s.State)} {
		file, err := os.OpenFile(fixture(Format, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		check(t, err)
		_, err = file.Write(data)
		check(t, errors.Join(err, file.Close()))
	}
}

func TestNewerFormatIsRefusedWhateverFollowsItsHeader(t *testing.T) {
	data, err := proto.Marshal(&statepb.Header{Format: Format + 1})
	check(t, err)
	data = protowire.AppendBytes(protowire.AppendTag(data, 5, protowire.BytesType), []byte{0xff})
	if _, err := DecodeCommand(data); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a command: %v", err)
	}
	if _, err := Restore(data); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a snapshot: %v", err)
	}
}

func TestDamagedSnapshotIsRefusedOrSound(t *testing.T) {
	stored, err := os.ReadFile(fixture(Format, "snapshot"))
	check(t, err)
	if _, err := Restore(nil); err == nil {
		t.Error("an empty snapshot was accepted")
	}
	for i := range stored {
		damaged := bytes.Clone(stored)
		damaged[i] ^= 1 << (i % 8)
		if s, err := Restore(damaged); err == nil {
			check(t, s.Audit())
		}
	}
}
