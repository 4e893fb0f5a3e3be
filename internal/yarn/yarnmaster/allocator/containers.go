package allocator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch/nodetoken"
)

// StartTimeout is how long Java has to start a container, as on YARN.
const StartTimeout = 10 * time.Minute

// A container is a grant that has not ended.
type container struct {
	grant *heddlev1.Grant
	// kept is set if it comes from an earlier attempt, and ask if not.
	kept bool
	ask  *ask

	delivered   bool
	deliveredAt time.Time
	started     bool // As far as is known.

	released bool
	reason   string
}

func (c *container) id() *yarnpb.ContainerId {
	granted := c.grant.GetContainer()
	return yarn.ContainerProto(granted.GetApplicationId(), granted.GetAttempt(), granted.GetId())
}

func (c *container) priority() *yarnpb.Priority {
	if c.kept {
		return &yarnpb.Priority{Priority: new(int32(0))} // Only the earlier attempt knew.
	}
	return &yarnpb.Priority{Priority: new(c.ask.priority)}
}

func (a *Allocator) granted(grant *heddlev1.Grant) {
	id := grant.GetContainer().GetId()
	if a.containers[id] != nil {
		return // A kept container is in the welcome, and comes as an event too.
	}
	a.containers[id], a.changed = &container{grant: grant}, true
	a.match(a.containers[id])
}

// match makes a container pending if its ask still has a use for it, and otherwise releases it.
func (a *Allocator) match(c *container) {
	granted := c.grant.GetContainer()
	c.ask = a.asks.byID[granted.GetRequestId()]
	places := placesOf(granted.GetNode())
	if c.ask != nil && !slices.ContainsFunc(places, func(name string) bool { return a.excluded[name] }) && c.ask.take(places) {
		a.pending = append(a.pending, c)
	} else {
		a.release(c, "")
	}
}

// rematch follows a change to the counts or to the pending containers.
func (a *Allocator) rematch() {
	pending := a.pending
	a.pending, a.changed = nil, true
	for _, c := range pending {
		clear(c.ask.taken)
	}
	for _, c := range pending {
		if a.containers[c.grant.GetContainer().GetId()] != nil {
			a.match(c)
		}
	}
}

func (a *Allocator) release(c *container, reason string) {
	if !c.released {
		c.released, c.reason = true, reason
		a.releases = append(a.releases, c.grant.GetContainer().GetId())
	}
}

func (a *Allocator) deliver(c *container, now time.Time) *yarnpb.Container {
	c.delivered, c.deliveredAt = true, now
	address := a.nodes.use(c.grant, now)
	delivered := &yarnpb.Container{
		Id: c.id(), NodeId: yarn.NodeProto(address), NodeHttpAddress: &address, Priority: c.priority(),
		Resource: yarn.ResourceProto(c.grant.GetContainer().GetResources()), ContainerToken: nodetoken.ForContainer(c.grant).Proto(),
	}
	if !c.kept {
		delivered.AllocationRequestId = new(c.ask.requestID)
	}
	return delivered
}

func (a *Allocator) ended(exit *heddlev1.Exit) {
	c := a.containers[exit.GetContainerId()]
	delete(a.containers, exit.GetContainerId())
	switch {
	case c == nil:
	case c.delivered:
		diagnostics := exit.GetDiagnostics()
		if exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED {
			diagnostics = cmp.Or(c.reason, diagnostics)
		} else if yarn.ExitStatus(exit) == 0 {
			diagnostics = "" // A MapReduce task that throws exits with 0, and these would follow its exception.
		}
		a.exits = append(a.exits, &yarnpb.ContainerStatus{
			ContainerId: c.id(), State: yarnpb.ContainerState_C_COMPLETE.Enum(), ExitStatus: new(yarn.ExitStatus(exit)),
			Diagnostics: &diagnostics, Capability: yarn.ResourceProto(c.grant.GetContainer().GetResources()),
		})
	case !c.kept && !c.released:
		a.rematch()
	}
}

// preemption lists the containers that will be taken back unless as much is released.
func (a *Allocator) preemption() *yarnpb.PreemptionMessage {
	contract := new(yarnpb.PreemptionContract)
	for _, id := range a.marked {
		if c := a.containers[id]; c != nil && c.delivered && !c.released {
			contract.Container = append(contract.Container, &yarnpb.PreemptionContainer{Id: c.id()})
			contract.Resource = append(contract.Resource, &yarnpb.PreemptionResourceRequest{Resource: &yarnpb.ResourceRequest{
				Priority: c.priority(), ResourceName: new(anywhere), NumContainers: new(int32(1)),
				Capability: yarn.ResourceProto(c.grant.GetContainer().GetResources()),
			}})
		}
	}
	if len(contract.Container) == 0 {
		return nil
	}
	// Some of MapReduce's policies read both contracts without looking for null.
	return &yarnpb.PreemptionMessage{Contract: contract, StrictContract: new(yarnpb.StrictPreemptionContract)}
}

// Overdue returns the containers that should have been started by now, but are not known to be. Java
// starts them at their nodes, so the caller must ask there, and tell [Allocator.SetStarted].
func (a *Allocator) Overdue(now time.Time) (overdue []*heddlev1.Container) {
	for _, id := range slices.Sorted(maps.Keys(a.containers)) {
		if c := a.containers[id]; !c.started && !c.released && (c.kept || c.delivered && now.Sub(c.deliveredAt) >= StartTimeout) {
			overdue = append(overdue, c.grant.GetContainer())
		}
	}
	return overdue
}

// SetStarted records whether an overdue container has been started, and releases it if not.
func (a *Allocator) SetStarted(id uint64, started bool) {
	switch c := a.containers[id]; {
	case c == nil:
	case started:
		c.started = true
	case c.kept:
		a.release(c, "released, since the attempt that it was granted to never started it")
	default:
		a.release(c, fmt.Sprintf("released, since its ApplicationMaster had not started it after %v", StartTimeout))
	}
}
