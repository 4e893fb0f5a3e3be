package state

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// DefaultQueue takes the submissions that name none. A new cluster has no other.
const DefaultQueue = "default"

// Queues returns the queues, each after its parent.
func (s *State) Queues() []*heddlev1.QueueSpec {
	if len(s.cluster.Queues) == 0 {
		return []*heddlev1.QueueSpec{{Name: DefaultQueue}}
	}
	return s.cluster.Queues
}

// leaves returns the names of the queues that take applications.
func leaves(queues []*heddlev1.QueueSpec) (names []string) {
	parents := map[string]bool{}
	for _, queue := range slices.Backward(queues) {
		name := queue.GetName()
		parents[name[:max(strings.LastIndexByte(name, '.'), 0)]] = true
		if !parents[name] {
			names = append(names, name)
		}
	}
	slices.Reverse(names)
	return names
}

func queueOf(spec *heddlev1.ApplicationSpec) string { return cmp.Or(spec.GetQueue(), DefaultQueue) }

// checkLeaf is the gate on queues.
func (s *State) checkLeaf(name string) error {
	const shown = 20
	names := leaves(s.Queues())
	if slices.Contains(names, name) {
		return nil
	}
	if len(names) > shown {
		names = append(names[:shown], "and more")
	}
	if slices.ContainsFunc(s.Queues(), func(queue *heddlev1.QueueSpec) bool { return queue.GetName() == name }) {
		return status.Errorf(codes.InvalidArgument, "queue %s only holds other queues; applications go in: %s", name, strings.Join(names, ", "))
	}
	return status.Errorf(codes.InvalidArgument, "there is no queue %q; the queues are: %s", name, strings.Join(names, ", "))
}

// CheckStranded refuses queues that have no place for an unsettled application.
func (s *State) CheckStranded(queues []*heddlev1.QueueSpec) error {
	names := leaves(queues)
	slices.Sort(names)
	for app := range s.Applications(0) {
		if _, found := slices.BinarySearch(names, queueOf(app.Spec)); !found && !app.IsSettled() {
			return status.Errorf(codes.FailedPrecondition,
				"queue %s would take no applications, but has %s; move that to another queue, or let it end", queueOf(app.Spec), app.ID)
		}
	}
	return nil
}

func (s *State) setQueues(op *statepb.SetQueues) Outcome {
	if err := s.CheckStranded(op.GetQueues()); err != nil {
		return Outcome{Err: err}
	}
	previous := s.Queues()
	s.cluster.Queues = op.GetQueues()
	s.emit(QueuesChanged{})
	return Outcome{PreviousQueues: previous}
}

func (s *State) updateApplication(op *statepb.UpdateApplication) error {
	app := s.applications[op.GetApplication()]
	switch {
	case app == nil:
		return Unknown(s.ApplicationID(op.GetApplication()))
	case app.IsSettled():
		return status.Errorf(codes.FailedPrecondition, "%s has ended", app.ID)
	}
	if len(op.GetSealedSecret()) > 0 {
		app.SealedSecret = op.GetSealedSecret()
		return nil
	}
	spec := proto.CloneOf(app.Spec)
	if op.Queue != nil {
		if err := s.checkLeaf(op.GetQueue()); err != nil {
			return err
		}
		spec.Queue = op.GetQueue()
	}
	if op.Priority != nil {
		spec.Priority = op.GetPriority()
	}
	s.moveMeter(app, queueOf(spec))
	app.Spec = spec
	s.emit(ApplicationUpdated{app})
	return nil
}
