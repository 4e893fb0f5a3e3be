package scheduler

import (
	"slices"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// Availability is how far a node can be counted on.
type Availability int

const (
	// Down is for a lost or unhealthy node. It only shows what the cluster might
	// hold again.
	Down Availability = iota
	// Away is for a node that is out of touch, but expected back in seconds. It
	// is usable, so it counts toward shares and admission.
	Away
	// Open is for a usable node that can take containers now.
	Open
)

// Node describes a node.
type Node struct {
	Name, Host, Rack string
	Availability     Availability
	// Problem says why it is down, as in "is lost: it was silent for 10s".
	Problem string
	// ByMasters is the part of Used that ApplicationMasters hold.
	Capacity, Used, ByMasters resource.Amount
}

func (n Node) usable() bool          { return n.Availability != Down }
func (n Node) free() resource.Amount { return n.Capacity.Minus(n.Used) }

// room is what tasks can have of the node, once other tasks have ended.
func (n Node) room() resource.Amount { return n.Capacity.Minus(n.ByMasters) }

type node struct {
	Node
	inFree, inRack, inRoom, inCapacity, inKnown entry[*node]
}

type rack struct {
	free  index[*node]
	nodes int
}

// SetNode adds a node or describes it anew.
func (s *Scheduler) SetNode(description Node) {
	n := s.nodes[description.Name]
	if n != nil && (n.Host != description.Host || n.Rack != description.Rack) {
		s.RemoveNode(n.Name)
		n = nil
	}
	if n == nil {
		n = s.addNode(description.Name, description.Host, description.Rack)
	}
	s.updateNode(n, description)
}

func (s *Scheduler) addNode(name, host, rackName string) *node {
	n := &node{Node: Node{Name: name, Host: host, Rack: rackName}}
	blank := entry[*node]{value: n}
	n.inFree, n.inRack, n.inRoom, n.inCapacity, n.inKnown = blank, blank, blank, blank, blank
	s.nodes[name] = n
	s.hosts[host] = append(s.hosts[host], n)
	if s.racks[rackName] == nil {
		s.racks[rackName] = new(rack)
	}
	s.racks[rackName].nodes++
	return n
}

// RemoveNode forgets a node.
func (s *Scheduler) RemoveNode(name string) {
	n := s.nodes[name]
	if n == nil {
		return
	}
	s.updateNode(n, Node{Name: name, Host: n.Host, Rack: n.Rack})
	n.inKnown.leave()
	n.inCapacity.leave()
	delete(s.nodes, name)
	if s.hosts[n.Host] = slices.DeleteFunc(s.hosts[n.Host], func(other *node) bool { return other == n }); len(s.hosts[n.Host]) == 0 {
		delete(s.hosts, n.Host)
	}
	if s.racks[n.Rack].nodes--; s.racks[n.Rack].nodes == 0 {
		delete(s.racks, n.Rack)
	}
}

func (s *Scheduler) updateNode(n *node, description Node) {
	old := n.Node
	n.Node = description
	s.count(old, -1)
	s.count(n.Node, 1)

	s.known.put(&n.inKnown, n.Capacity)
	if n.usable() {
		s.capacity.put(&n.inCapacity, n.Capacity)
		s.room.put(&n.inRoom, n.room())
	} else {
		s.down.put(&n.inCapacity, n.Capacity)
		n.inRoom.leave()
	}
	if n.Availability == Open {
		s.free.put(&n.inFree, n.free())
		s.racks[n.Rack].free.put(&n.inRack, n.free())
	} else {
		n.inFree.leave()
		n.inRack.leave()
	}

	if n.Availability == Open && (old.Availability != Open || !n.free().Fits(old.free())) {
		s.queue.offerFree(n.free())
		s.unparkAt(place{onNode, n.Name}, place{inRack, n.Rack}, anywhere)
	}
	if n.usable() != old.usable() || n.room() != old.room() {
		s.queue.offerRoom(n.room())
		s.unparkAt(anywhere) // An avoided node may now be the only one that could do.
	}
}

func (s *Scheduler) count(n Node, sign int) {
	if n.usable() {
		s.usable += sign
		s.total = s.total.Plus(n.Capacity.Times(sign))
		s.used = s.used.Plus(n.Used.Times(sign))
		s.byMasters = s.byMasters.Plus(n.ByMasters.Times(sign))
	}
}
