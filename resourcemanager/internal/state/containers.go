package state

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func (s *State) grant(op *statepb.Grants) error {
	grants := op.GetGrants()
	starts := slices.ContainsFunc(grants, func(g *statepb.Grant) bool { return g.GetRequestId() == 0 })
	gate := s.liveAttempt
	if starts {
		gate = s.nextAttempt
	}
	app, err := gate(op.GetAttempt())
	if err != nil {
		return err
	}
	if starts && len(grants) > 1 {
		return status.Error(codes.Internal, "an ApplicationMaster's grant must stand alone")
	}
	if err := s.checkFit(grants); err != nil {
		return err
	}
	for _, grant := range grants {
		s.cluster.LastContainer++
		c := s.addContainer(&statepb.Container{
			Id: s.cluster.LastContainer, Application: app.Number, Attempt: op.GetAttempt().GetNumber(),
			Node: grant.GetNode(), Resources: grant.GetResources(), RequestId: grant.GetRequestId(),
		})
		s.meter(app, c.Size(), nil)
		app.use(c.On)
		if starts {
			s.startAttempt(c)
		}
		s.emit(Granted{c})
	}
	return nil
}

// checkFit is the gate on capacity.
func (s *State) checkFit(grants []*statepb.Grant) error {
	added := map[*Node]resource.Amount{}
	for _, grant := range grants {
		node, err := s.liveNode(grant.GetNode(), grant.GetIncarnation())
		if err != nil {
			return err
		}
		if node.Draining {
			return status.Errorf(codes.FailedPrecondition, "node %s is being drained", node.Name())
		}
		added[node] = added[node].Plus(resource.Of(grant.GetResources()))
		if !node.Used.Plus(added[node]).Fits(node.Offered()) {
			return status.Errorf(codes.ResourceExhausted, "node %s has no room for %s", node.Name(), added[node])
		}
	}
	return nil
}

func (s *State) addContainer(record *statepb.Container) *Container {
	c := &Container{Container: record, App: s.applications[record.Application], On: s.nodes[record.Node]}
	c.Node = c.On.Name() // One copy of the name will do.
	c.App.Containers[c.Id], c.On.Containers[c.Id] = c, c
	s.containerCount++
	c.account(1)
	return c
}

func (c *Container) account(sign int) {
	change := c.Size().Times(sign)
	c.App.Held, c.On.Used = c.App.Held.Plus(change), c.On.Used.Plus(change)
	if c.IsMaster() && !c.Revoked {
		c.On.ByMasters = c.On.ByMasters.Plus(change)
	}
}

// release also lets the leader take kept containers between two attempts.
func (s *State) release(op *statepb.Release) error {
	app, attempt := s.applications[op.GetAttempt().GetApplication()], op.GetAttempt().GetNumber()
	if app == nil || app.Attempt != attempt || !s.Keeps(app, attempt) || app.Master == 0 && op.GetReason() == "" {
		return s.Replaced(op.GetAttempt())
	}
	for _, id := range op.GetContainers() {
		if c := app.Containers[id]; c != nil && !c.IsMaster() && !c.Revoked {
			c.RevokedBecause = op.GetReason()
			s.revoke(c)
		}
	}
	return nil
}

func (s *State) revoke(c *Container) {
	if !c.Revoked {
		c.account(-1)
		c.Revoked = true
		c.account(1)
		s.emit(Revoked{c})
	}
}

// exit ignores an unknown container, since nodes repeat what is unacknowledged.
func (s *State) exit(op *statepb.Exit) {
	if node := s.nodes[op.GetNode()]; node != nil {
		if c := node.Containers[op.GetExit().GetContainerId()]; c != nil {
			s.endContainer(c, op.GetExit())
		}
	}
}

func (s *State) endContainer(c *Container, exit *heddlev1.Exit) {
	if c.RevokedBecause != "" && exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED {
		exit = proto.CloneOf(exit)
		exit.Diagnostics, exit.Preempted = c.RevokedBecause, true
	}
	s.containerCount--
	delete(c.App.Containers, c.Id)
	delete(c.On.Containers, c.Id)
	c.account(-1)
	c.On.Shrunk = c.On.Shrunk && !c.On.Used.Fits(c.On.Offered())
	s.meter(c.App, c.Size().Times(-1), exit)
	s.emit(Exited{Container: c, Exit: exit})
	if c.App.Master == c.Id {
		reason, blame := s.judgeExit(exit)
		s.failAttempt(c.App, reason, blame)
	}
	s.trimNodes(c.App)
}

// judgeExit words the end of an ApplicationMaster that had not finished.
func (s *State) judgeExit(exit *heddlev1.Exit) (reason string, blame statepb.Blame) {
	blame = statepb.Blame_BLAME_MASTER
	switch cause := exit.GetCause(); {
	case cause == heddlev1.ExitCause_EXIT_CAUSE_EXITED:
		reason = fmt.Sprintf("exited with status %d before it had finished", exit.GetCode())
	case cause == heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH:
		reason = "could not be started"
	case cause == heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY:
		reason = "ran out of memory"
	case cause == heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK && s.follows(scratchIsMastersFault):
		reason = "ran out of scratch space"
	default:
		reason, blame = "was lost", statepb.Blame_BLAME_CLUSTER
	}
	if exit.GetDiagnostics() != "" {
		reason += ": " + exit.GetDiagnostics()
	}
	return reason, blame
}
