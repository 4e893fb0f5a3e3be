package state

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// A script applies operations, written as protobuf text, to a founded cluster
// with the nodes a and b, which have 100 bytes and 100 thousandths of a CPU each.
type script struct {
	*State
	t   *testing.T
	now int64
	log []*statepb.Command
	// writes is the format of its commands.
	writes uint32
}

func newScript(t *testing.T) *script { return newScriptIn(t, Format) }

func newScriptIn(t *testing.T, format uint32) *script {
	s := &script{State: New(), t: t, now: int64(time.Hour), writes: format}
	s.do(`found {cluster_id: 7}`)
	s.join("a", "first", 100)
	s.join("b", "first", 100)
	return s
}

// try also checks that a refusal changes nothing, and that every state is sound
// and survives a snapshot.
func (s *script) try(format string, args ...any) (outcome Outcome) {
	s.t.Helper()
	operation := new(statepb.Operation)
	if err := prototext.Unmarshal(fmt.Appendf(nil, format, args...), operation); err != nil {
		s.t.Fatal(err)
	}
	s.now++
	// Even a refused operation's command would raise the format, and so begin the accounts.
	s.format, s.State.now = s.writes, s.now
	s.startMeters()
	before := snapshotOf(s.t, s.State)
	command := &statepb.Command{Format: s.writes, Term: 1, Sequence: uint64(len(s.log) + 1), Time: s.now}
	command.Operations = []*statepb.Operation{operation}
	s.log = append(s.log, command)
	s.Apply(1, command, func(_ int, o Outcome) { outcome = o })
	after := snapshotOf(s.t, s.State)
	if outcome.Err != nil && !bytes.Equal(before, after) {
		s.t.Fatalf("%v was refused but changed the state", operation)
	}
	if err := s.Audit(); err != nil {
		s.t.Fatal(err)
	}
	if restored, err := Restore(after); err != nil || !bytes.Equal(snapshotOf(s.t, restored), after) {
		s.t.Fatalf("the state after %v does not survive a snapshot: %v", operation, err)
	}
	return outcome
}

func snapshotOf(t *testing.T, s *State) []byte {
	t.Helper()
	data, err := s.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (s *script) want(code codes.Code, format string, args ...any) Outcome {
	s.t.Helper()
	outcome := s.try(format, args...)
	if status.Code(outcome.Err) != code {
		s.t.Fatalf("%s: got %v, want %v", fmt.Sprintf(format, args...), outcome.Err, code)
	}
	return outcome
}

func (s *script) do(format string, args ...any) Outcome {
	s.t.Helper()
	return s.want(codes.OK, format, args...)
}

// container returns the one with this id, or nil.
func (s *script) container(id uint64) *Container {
	for _, node := range s.nodes {
		if c := node.Containers[id]; c != nil {
			return c
		}
	}
	return nil
}

func (s *script) join(node, stateID string, capacity int) {
	s.t.Helper()
	s.do(`join {node: %q hello {state_id: %q address: "host:1" capacity {memory_bytes: %d milli_cpus: 100}}}`, node, stateID, capacity)
}

func (s *script) submission(requestID, key string) string {
	return fmt.Sprintf(
		`submit {user: "ada" request_id: %q request_expires: %d limit: 3 spec {max_attempts: 2 submit_key: %q master {command: "run"}}}`,
		requestID, s.now+int64(time.Minute), key)
}

// start submits an application and starts its first attempt on node a.
func (s *script) start(key string) *Application {
	s.t.Helper()
	app := s.do("%s", s.submission(fmt.Sprint(s.now), key)).App
	s.startMaster(app, codes.OK)
	return app
}

func (s *script) startMaster(app *Application, code codes.Code) {
	s.t.Helper()
	s.want(code, `grants {attempt {application: %d number: %d} grants {node: "a" incarnation: %d resources {memory_bytes: 10}}}`,
		app.Number, app.Attempt+1, s.Node("a").Ref.Incarnation)
}

func live(app *Application) string {
	return fmt.Sprintf(`attempt {application: %d number: %d}`, app.Number, app.Attempt)
}

func onB(memory, cpu int) string {
	return fmt.Sprintf(`grants {node: "b" incarnation: 2 request_id: 1 resources {memory_bytes: %d milli_cpus: %d}}`, memory, cpu)
}

func (s *script) end(container uint64, cause string) {
	s.t.Helper()
	s.do(`exit {node: %q exit {container_id: %d cause: EXIT_CAUSE_%s}}`, s.container(container).Node, container, cause)
}

func (s *script) endAll(app *Application) {
	s.t.Helper()
	for _, c := range InOrder(app.Containers) {
		s.end(c.Id, "REVOKED")
	}
}

func (s *script) require(holds bool, otherwise string) {
	s.t.Helper()
	if !holds {
		s.t.Fatal(otherwise)
	}
}
