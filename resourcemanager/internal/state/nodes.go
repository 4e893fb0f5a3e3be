package state

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const maxLostContainers = 128

func (s *State) join(op *statepb.Join) error {
	hello := op.GetHello()
	if id := hello.GetClusterId(); id != 0 && id != s.cluster.Id {
		return status.Errorf(codes.FailedPrecondition,
			"node %s belongs to cluster %d, but this is cluster %d; empty the node's state to move it here", op.GetNode(), id, s.cluster.Id)
	}
	node := s.nodes[op.GetNode()]
	// The state id decides, not the incarnation: a node that missed its welcome
	// still states the one before.
	sameLife := node != nil && !node.IsLost() && node.StateId == hello.GetStateId()
	switch {
	case node == nil:
		node = s.addNode(&statepb.Node{Ref: &heddlev1.NodeRef{Name: op.GetNode()}})
	case !sameLife && !node.IsLost():
		s.void(node, "it came back without its state")
	}
	ref := &heddlev1.NodeRef{Name: op.GetNode(), Incarnation: node.Ref.Incarnation, Address: hello.GetAddress(), Rack: hello.GetRack()}
	if s.follows(nodeFronts) {
		ref.Fronts = hello.GetFronts()
	}
	if !sameLife {
		s.cluster.LastIncarnation++
		ref.Incarnation = s.cluster.LastIncarnation
	}
	moved := sameLife && (node.Ref.Address != ref.Address || !maps.Equal(node.Ref.Fronts, ref.Fronts))
	capacity := hello.GetCapacity()
	if node.Resized {
		capacity = node.Capacity
	}
	node.Node = &statepb.Node{
		Ref: ref, StateId: hello.GetStateId(), HttpUrl: hello.GetHttpUrl(), Isolation: hello.GetIsolation(), Platform: hello.GetPlatform(),
		StatedCapacity: hello.GetCapacity(), Resized: node.Resized, Draining: node.Draining, Labels: node.Labels,
		DrainDeadline: node.DrainDeadline,
	}
	node.setCapacity(capacity)
	s.emit(NodeJoined{Node: node, Moved: moved})
	return nil
}

func (n *Node) setCapacity(capacity *heddlev1.Resources) {
	n.Capacity = capacity
	n.Shrunk = !n.Used.Fits(n.Offered())
}

// Offered is what the node's containers may hold. Resizing leaves its GPUs alone. They
// are not copied into Capacity, where release 0.1.0 would then store something else.
func (n *Node) Offered() resource.Amount {
	return resource.Of(n.Capacity).WithGPUs(n.StatedCapacity.GetGpus())
}

func (s *State) updateNode(op *heddlev1.UpdateNodeRequest) error {
	node := s.nodes[op.GetName()]
	if node == nil {
		return UnknownNode(op.GetName())
	}
	if op.Drain != nil {
		node.Draining = op.GetDrain()
	}
	if !node.Draining {
		node.DrainDeadline = 0
	} else if timeout := op.GetDrainTimeout(); timeout != nil {
		node.DrainDeadline = s.now + int64(timeout.AsDuration())
	}
	if op.GetLabels() != nil {
		node.Labels = op.GetLabels().GetNames()
	}
	if capacity := op.GetCapacity(); capacity != nil {
		node.Resized = !resource.Of(capacity).WithGPUs(0).IsZero()
		if !node.Resized {
			capacity = node.StatedCapacity
		}
		node.setCapacity(capacity)
	}
	s.emit(NodeUpdated{node})
	return nil
}

// UnknownNode is the error for a name that is no node's.
func UnknownNode(name string) error {
	return status.Errorf(codes.NotFound, "the cluster knows no node %.300q", name)
}

// removeNode refuses a node that is connected, since that would join again at once, with its drain undone.
func (s *State) removeNode(name string) error {
	switch node := s.nodes[name]; {
	case node == nil:
		return UnknownNode(name)
	case node.IsLost():
		s.forgetNode(node)
		return nil
	case node.Draining:
		return status.Errorf(codes.FailedPrecondition, "node %s is still up: stop its NodeManager once it has drained", name)
	default:
		return status.Errorf(codes.FailedPrecondition, "node %s is in service: drain it, and then stop its NodeManager", name)
	}
}

func (s *State) forgetNode(node *Node) {
	s.nodesByName.Delete(node)
	delete(s.nodes, node.Name())
	s.emit(NodeForgotten{node.Name()})
}

// hasSettings keeps a lost node from being forgotten, which would undo them.
func (n *Node) hasSettings() bool { return n.Draining || n.Resized || len(n.Labels) > 0 }

func (s *State) addNode(record *statepb.Node) *Node {
	node := &Node{Node: record, Containers: map[uint64]*Container{}}
	s.nodes[node.Name()] = node
	s.nodesByName.ReplaceOrInsert(node)
	return node
}

// liveNode is the gate on node incarnations.
func (s *State) liveNode(name string, incarnation uint64) (*Node, error) {
	node := s.nodes[name]
	if node == nil || node.IsLost() || node.Ref.Incarnation != incarnation {
		return nil, status.Errorf(codes.FailedPrecondition, "incarnation %d of node %s is over", incarnation, name)
	}
	return node, nil
}

func (s *State) lose(op *statepb.Lose) error {
	node, err := s.liveNode(op.GetNode(), op.GetIncarnation())
	if err != nil {
		return err
	}
	node.Lost, node.LostReason = s.now, op.GetReason()
	s.void(node, op.GetReason())
	return nil
}

// void ends a node's incarnation, and with it its containers and files.
func (s *State) void(node *Node, reason string) {
	s.emit(NodeVoided{Ref: node.Ref, Reason: reason, Applications: s.unlinkApplications(node)})
	diagnostics := fmt.Sprintf("node %s was lost: %s", node.Name(), reason)
	for _, c := range InOrder(node.Containers) {
		kept := c.App.LostContainers[max(len(c.App.LostContainers)+1-maxLostContainers, 0):]
		c.App.LostContainers = slices.Concat(kept, []*statepb.LostContainer{{Id: c.Id, Node: c.Node}})
		s.endContainer(c, &heddlev1.Exit{ContainerId: c.Id, Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, NodeLost: true, Diagnostics: diagnostics})
	}
}
