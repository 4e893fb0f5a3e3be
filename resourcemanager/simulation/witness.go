//go:build simulation

package simulation

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// The witness applies each entry the moment it is committed, and holds all that
// anyone is told against that. It keeps records of its own, so that a broken check
// in the state is noticed.
type witness struct {
	world       *World
	state       *state.State
	accountant  *accountant
	submissions map[string]*Submission // By request id.
	granted     map[uint64]*heddlev1.Container
	started     map[uint64]bool
	live        map[string]uint32 // Each application's live attempt.
	decisions   map[string]*heddlev1.Decision
	claims      map[string]string
	settled     map[string]bool
	repeats     int
	preempted   int
	// adopted counts the running containers that a later attempt has taken over.
	adopted int
	gangs   map[request]bool
	// gpuHolders has the last container to be given each device, and gpusGiven counts those.
	gpuHolders map[device]*container
	gpusGiven  int
}

type device struct{ node, name string }

type request struct {
	application uint64
	attempt, id uint32
}

func newWitness(w *World) *witness {
	return &witness{
		world: w, state: state.New(), accountant: newAccountant(w), submissions: map[string]*Submission{},
		granted: map[uint64]*heddlev1.Container{}, started: map[uint64]bool{},
		live: map[string]uint32{}, decisions: map[string]*heddlev1.Decision{}, claims: map[string]string{}, settled: map[string]bool{},
		gangs: map[request]bool{}, gpuHolders: map[device]*container{},
	}
}

func (v *witness) see(e entry) {
	command, err := state.DecodeCommand(e.data)
	if err != nil {
		v.world.Failf("%w", err)
		return
	}
	v.state.Apply(e.term, command, func(i int, outcome state.Outcome) {
		if command.GetTerm() != e.term {
			v.world.Failf("a command of term %d took effect in term %d", command.GetTerm(), e.term)
		}
		if outcome.Err == nil {
			v.accepted(command.GetOperations()[i], outcome)
		} else if len(outcome.Events) > 0 {
			v.world.Failf("a refused operation changed the state: %w", outcome.Err)
		}
		for _, event := range outcome.Events {
			v.note(event)
			v.accountant.note(command, event)
		}
	})
	if err := v.state.Audit(); err != nil {
		v.world.Failf("%w", err)
	}
}

func (v *witness) accepted(operation *statepb.Operation, outcome state.Outcome) {
	switch op := operation.GetKind().(type) {
	case *statepb.Operation_Submit:
		s := v.submissions[op.Submit.GetRequestId()]
		if s.record != nil && s.record.ID != outcome.App.ID {
			v.world.Failf("%s ran twice, as %s and %s", op.Submit.GetRequestId(), s.record.ID, outcome.App.ID)
		}
		if id := s.request.GetApplicationId(); id != "" && id != outcome.App.ID {
			v.world.Failf("%s reserved %s, but ran as %s", op.Submit.GetRequestId(), id, outcome.App.ID)
		}
		s.record = outcome.App
	case *statepb.Operation_Grants:
		v.requireWhole(op.Grants)
	case *statepb.Operation_Release:
		if op.Release.GetReason() != "" {
			v.preempted += len(outcome.Events)
		}
	case *statepb.Operation_Decide:
		v.requireLive(op.Decide.GetAttempt(), "decide")
	case *statepb.Operation_Claim:
		id := v.requireLive(op.Claim.GetAttempt(), "claim")
		if holder := v.claims[op.Claim.GetName()]; holder != "" && holder != id && !v.settled[holder] {
			v.world.Failf("%s and %s both hold %s", holder, id, op.Claim.GetName())
		}
		v.claims[op.Claim.GetName()] = id
	case *statepb.Operation_Finish:
		if len(outcome.Events) > 0 {
			v.requireLive(op.Finish.GetAttempt(), "finish")
		}
	case *statepb.Operation_Replace:
		if v.world.options.SpareNodes && op.Replace.GetBlame() != statepb.Blame_BLAME_UNSPECIFIED {
			v.world.Failf("a sound attempt %s", op.Replace.GetReason())
		}
	}
}

// requireWhole checks the first answer to each request of an application that
// asks only for gangs. Later ones replace members that ended unseen.
func (v *witness) requireWhole(op *statepb.Grants) {
	app, id := v.state.Application(op.GetAttempt().GetApplication()), op.GetGrants()[0].GetRequestId()
	key, size := request{app.Number, app.Attempt, id}, int(app.Spec.GetGangSize())
	if size == 0 || id == 0 || v.gangs[key] {
		return
	}
	v.gangs[key] = true
	if len(op.GetGrants()) != size {
		v.world.Failf("%s was granted %d of a gang of %d", app.ID, len(op.GetGrants()), size)
	}
}

func (v *witness) requireLive(attempt *statepb.Attempt, act string) (id string) {
	id = v.state.ApplicationID(attempt.GetApplication())
	if v.live[id] != attempt.GetNumber() {
		v.world.Failf("the replaced attempt %d of %s was allowed to %s", attempt.GetNumber(), id, act)
	}
	return id
}

func (v *witness) note(event state.Event) {
	w := v.world
	switch e := event.(type) {
	case state.NodeVoided:
		w.Logf("%s is void: %s", e.Ref.GetName(), e.Reason)
		if w.options.SpareNodes {
			w.Failf("%s was given up although it is sound: %s", e.Ref.GetName(), e.Reason)
		}
	case state.Granted:
		v.noteGrant(e.Container)
	case state.Exited:
		w.Logf("container %d has ended: %v", e.Container.Id, e.Exit.GetCause())
	case state.AttemptEnded:
		w.Logf("attempt %d of %s %s", e.App.Attempt, e.App.ID, e.Reason)
		delete(v.live, e.App.ID)
	case state.Decided:
		w.Logf("%s has %v", e.App.ID, e.App.Decision.GetVerdict())
		if v.decisions[e.App.ID] != nil {
			w.Failf("%s was decided twice", e.App.ID)
		}
		v.decisions[e.App.ID] = e.App.Decision
	case state.Settled:
		w.Logf("%s has settled as %v", e.App.ID, e.App.State)
		v.settled[e.App.ID] = true
	}
}

func (v *witness) noteGrant(c *state.Container) {
	v.world.Logf("container %d on %s goes to attempt %d of %s for request %d", c.Id, c.Node, c.Attempt, c.App.ID, c.RequestId)
	v.granted[c.Id] = c.Public()
	if c.On.Draining {
		v.world.Failf("container %d went to %s, which is being drained", c.Id, c.Node)
	}
	if c.App.Spec.GetMaster().GetFront() != "" && !v.world.nodeOf(c.On.Ref).hasFront {
		v.world.Failf("container %d went to %s, which lacks its front", c.Id, c.Node)
	}
	if live := v.live[c.App.ID]; c.IsMaster() && live != 0 || !c.IsMaster() && live != c.Attempt {
		v.world.Failf("container %d went to attempt %d of %s while attempt %d was live", c.Id, c.Attempt, c.App.ID, live)
	}
	v.live[c.App.ID] = c.Attempt
}

func (v *witness) told(whom string, c *heddlev1.Container) {
	if committed := v.granted[c.GetId()]; committed == nil || !tokenKey(whom).Verify(tokenKey(whom).Sign(c), committed) {
		v.world.Failf("%s was told of container %d, which is not committed so", whom, c.GetId())
	}
}

func (v *witness) toldDecision(id string, decision *heddlev1.Decision) {
	if !proto.Equal(decision, v.decisions[id]) {
		v.world.Failf("%s was told %v, but the decision is %v", id, decision.GetVerdict(), v.decisions[id].GetVerdict())
	}
}

func (v *witness) toldEnded(node, id string, attempt uint32) {
	if live := v.live[id]; live != 0 && live <= attempt {
		v.world.Failf("%s was told that attempt %d of %s is over, but attempt %d is live", node, attempt, id, live)
	}
}

func (v *witness) refused(master identity.Identity, err error) {
	if status.Code(err) != codes.Aborted || v.live[master.Name] == master.Attempt {
		v.world.Failf("attempt %d of %s was wrongly sent away: %w", master.Attempt, master.Name, err)
	}
}

func (v *witness) starts(container uint64) {
	if v.started[container] {
		v.world.Failf("container %d was started twice", container)
	}
	v.started[container] = true
}

// givesGPUs checks that a container has all the devices that were committed, and that no running one has any of them.
func (v *witness) givesGPUs(n *node, c *container) {
	if want := v.granted[c.GetId()].GetResources().GetGpus(); int64(len(c.gpus)) != want {
		v.world.Failf("container %d was granted %d GPUs, but %s gave it %q", c.GetId(), want, n.name, c.gpus)
	}
	for _, name := range c.gpus {
		if holder := v.gpuHolders[device{n.name, name}]; holder != nil && holder.exit == nil {
			v.world.Failf("GPU %s of %s went to container %d while container %d had it", name, n.name, c.GetId(), holder.GetId())
		}
		v.gpuHolders[device{n.name, name}] = c
		v.gpusGiven++
	}
}

func (v *witness) acknowledged(node string, container uint64) {
	if record := v.state.Node(node); record != nil && record.Containers[container] != nil {
		v.world.Failf("%s may forget container %d, whose exit is not committed", node, container)
	}
}

func (v *witness) dropsFiles(n *node, application string) {
	decision := v.decisions[application]
	if aborted := decision != nil && decision.GetVerdict() != heddlev1.Verdict_VERDICT_COMMIT; !aborted && !v.settled[application] {
		v.world.Failf("%s was told to remove the files of %s, which may still need them", n.name, application)
	}
}
