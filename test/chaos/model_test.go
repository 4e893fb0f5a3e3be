//go:build integration

package chaos

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/heddle/heddle/api/heddlev1"
)

type verb string

const (
	submit      verb = "submit"
	kill        verb = "kill"
	statusByID  verb = "status"
	statusByKey verb = "status by key"

	pending = heddlev1.ApplicationState_APPLICATION_STATE_PENDING
	running = heddlev1.ApplicationState_APPLICATION_STATE_RUNNING
	killed  = heddlev1.ApplicationState_APPLICATION_STATE_KILLED
)

// A call concerns one submit key, and calls for different keys are independent.
type call struct {
	Key  string
	Verb verb
	// Target is the id of a submission's request, or else of an application.
	Target string
}

// An answer with no ID says that there is no such application.
type answer struct {
	ID       string
	State    heddlev1.ApplicationState
	Attached bool
}

// A keyState is what a single, faultless ResourceManager would know of one key.
// Its applications start by themselves, and end only when they are killed.
type keyState struct {
	holder   string
	states   map[string]heddlev1.ApplicationState
	requests map[string]answer
}

var model = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(call).Key
			byKey[key] = append(byKey[key], atomicParts(operation)...)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any {
		return keyState{states: map[string]heddlev1.ApplicationState{}, requests: map[string]answer{}}
	},
	Step: func(state, input, output any) (bool, any) {
		before := state.(keyState)
		after := keyState{before.holder, maps.Clone(before.states), maps.Clone(before.requests)}
		allowed := after.apply(input.(call), output.(answer))
		return allowed, after
	},
	Equal:             reflect.DeepEqual,
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%v: %v", input, output) },
}

// atomicParts splits a submission from the status in its answer. If a first answer
// was lost, that status is read later than the submission took effect.
func atomicParts(operation porcupine.Operation) []porcupine.Operation {
	c, got := operation.Input.(call), operation.Output.(answer)
	if c.Verb != submit {
		return []porcupine.Operation{operation}
	}
	read := operation
	read.Input, read.Output = call{c.Key, statusByID, got.ID}, answer{ID: got.ID, State: got.State}
	operation.Output = answer{ID: got.ID, Attached: got.Attached}
	return []porcupine.Operation{operation, read}
}

// apply reports whether a call may get that answer now.
func (s *keyState) apply(c call, got answer) bool {
	want := answer{ID: c.Target}
	switch c.Verb {
	case submit:
		if _, retried := s.requests[c.Target]; !retried {
			s.requests[c.Target] = s.accept(got.ID)
		}
		return got == s.requests[c.Target]
	case kill:
		s.states[c.Target] = killed
		if s.holder == c.Target {
			s.holder = ""
		}
	case statusByKey:
		want.ID = s.holder
	case statusByID:
	}
	if s.states[want.ID] == pending && got.State == running {
		s.states[want.ID] = running
	}
	want.State = s.states[want.ID]
	return got == want
}

// accept takes a submission that is not a retry. Any unused id will do.
func (s *keyState) accept(id string) answer {
	if _, used := s.states[id]; s.holder != "" || used {
		return answer{ID: s.holder, Attached: true}
	}
	s.holder, s.states[id] = id, pending
	return answer{ID: id}
}

func TestTheModelTellsRightFromWrong(t *testing.T) {
	type step struct {
		call
		answer
	}
	made := step{call{Verb: submit, Target: "r1"}, answer{ID: "a", State: running}}
	ended := step{call{Verb: kill, Target: "a"}, answer{ID: "a", State: killed}}
	for name, test := range map[string]struct {
		steps []step
		legal bool
	}{
		"a retry":               {[]step{made, made}, true},
		"a rerun after a kill":  {[]step{made, ended, {call{Verb: submit, Target: "r2"}, answer{ID: "b", State: pending}}}, true},
		"a retry that ran anew": {[]step{made, ended, {made.call, answer{ID: "b", State: pending}}}, false},
		"two holders of a key":  {[]step{made, {call{Verb: submit, Target: "r2"}, answer{ID: "b", State: pending}}}, false},
		"attaching to the dead": {[]step{made, ended, {call{Verb: submit, Target: "r2"}, answer{ID: "a", State: killed, Attached: true}}}, false},
		"a lost submission":     {[]step{made, {call{Verb: statusByKey}, answer{}}}, false},
		"a stale status":        {[]step{made, ended, {call{Verb: statusByID, Target: "a"}, made.answer}}, false},
		"a start that is undone": {
			[]step{made, {call{Verb: statusByID, Target: "a"}, answer{ID: "a", State: pending}}}, false,
		},
	} {
		var history []porcupine.Operation
		for i, s := range test.steps {
			history = append(history, porcupine.Operation{Input: s.call, Output: s.answer, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		if legal := porcupine.CheckOperations(model, history); legal != test.legal {
			t.Errorf("%s: legal is %v", name, legal)
		}
	}
}
