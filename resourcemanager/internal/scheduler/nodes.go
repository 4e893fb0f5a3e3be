package scheduler

import (
	"slices"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// Availability is how far a node can be counted on.
type Availability int

const (
	// Down is for a lost, unhealthy or draining node. It only shows what the
	// cluster might hold again.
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
	Labels           []string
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
	// available is what is free and not reserved.
	reserved, available resource.Amount
	memberships         []poolMember
}

// A pool is all the nodes, or those with one label.
type pool struct {
	free     index[*node] // Open nodes, by what they have spare.
	room     index[*node] // Usable nodes, by what ApplicationMasters leave of them.
	capacity index[*node] // Usable nodes, by their capacity.
	down     index[*node] // The others, likewise.
	known    index[*node] // All nodes, by their capacity.
	racks    map[string]*rack

	blockedOnFree index[*requestClass]
}

type rack struct {
	free  index[*node]
	nodes int
}

// A poolMember is a node's place in one pool.
type poolMember struct {
	pool                                        *pool
	rack                                        *rack
	inFree, inRack, inRoom, inCapacity, inKnown entry[*node]
}

func newPool() *pool { return &pool{racks: map[string]*rack{}} }

func (s *Scheduler) poolOf(label string) *pool {
	if label == "" {
		return s.all
	}
	if s.pools[label] == nil {
		s.pools[label] = newPool()
	}
	return s.pools[label]
}

func (n *node) isIn(p *pool) bool {
	return slices.ContainsFunc(n.memberships, func(at poolMember) bool { return at.pool == p })
}

// SetNode adds a node or describes it anew.
func (s *Scheduler) SetNode(description Node) {
	n := s.nodes[description.Name]
	if n != nil && (n.Host != description.Host || n.Rack != description.Rack || !slices.Equal(n.Labels, description.Labels)) {
		s.RemoveNode(n.Name)
		n = nil
	}
	if n == nil {
		n = s.addNode(description)
	}
	s.updateNode(n, description)
}

func (s *Scheduler) addNode(description Node) *node {
	n := &node{Node: Node{Name: description.Name}, memberships: make([]poolMember, 1+len(description.Labels))}
	blank := entry[*node]{value: n}
	for i, label := range append([]string{""}, description.Labels...) {
		p := s.poolOf(label)
		if p.racks[description.Rack] == nil {
			p.racks[description.Rack] = new(rack)
		}
		r := p.racks[description.Rack]
		r.nodes++
		n.memberships[i] = poolMember{pool: p, rack: r, inFree: blank, inRack: blank, inRoom: blank, inCapacity: blank, inKnown: blank}
		n.memberships[i].indexSize(n)
	}
	s.nodes[n.Name] = n
	s.hosts[description.Host] = append(s.hosts[description.Host], n)
	return n
}

// RemoveNode forgets a node.
func (s *Scheduler) RemoveNode(name string) {
	n := s.nodes[name]
	if n == nil {
		return
	}
	s.updateNode(n, Node{Name: name, Host: n.Host, Rack: n.Rack})
	for i := range n.memberships {
		at := &n.memberships[i]
		at.inKnown.leave()
		at.inCapacity.leave()
		if at.rack.nodes--; at.rack.nodes == 0 {
			delete(at.pool.racks, n.Rack)
		}
	}
	delete(s.nodes, name)
	if s.hosts[n.Host] = slices.DeleteFunc(s.hosts[n.Host], func(other *node) bool { return other == n }); len(s.hosts[n.Host]) == 0 {
		delete(s.hosts, n.Host)
	}
}

func (s *Scheduler) updateNode(n *node, description Node) {
	old, oldAvailable := n.Node, n.available
	n.Node = description
	n.available = n.free().Min(n.free().Minus(n.reserved).Max(resource.Amount{}))
	s.addToTotals(old, -1)
	s.addToTotals(n.Node, 1)

	hasMore := n.Availability == Open && (old.Availability != Open || !n.available.Fits(oldAvailable))
	roomChanged := n.usable() != old.usable() || n.room() != old.room()
	for i := range n.memberships {
		at := &n.memberships[i]
		if roomChanged || n.Capacity != old.Capacity {
			at.indexSize(n)
		}
		if at.indexAvailable(n); hasMore {
			unblock(&at.pool.blockedOnFree, n.available)
		}
	}
	if hasMore {
		s.unparkAt(locality{onNode, n.Name}, locality{inRack, n.Rack}, anywhere)
	}
	if roomChanged {
		s.backlog.unblockForRoom(n.room().Max(resource.Amount{}))
		s.unparkAt(anywhere) // An avoided node may now be the only one that could do.
	}
	s.mayBeReady = s.mayBeReady || !n.reserved.IsZero()
}

func (at *poolMember) indexSize(n *node) {
	p := at.pool
	p.known.put(&at.inKnown, n.Capacity)
	if n.usable() {
		p.capacity.put(&at.inCapacity, n.Capacity)
		p.room.put(&at.inRoom, n.room())
	} else {
		p.down.put(&at.inCapacity, n.Capacity)
		at.inRoom.leave()
	}
}

func (at *poolMember) indexAvailable(n *node) {
	if n.Availability == Open {
		at.pool.free.put(&at.inFree, n.available)
		at.rack.free.put(&at.inRack, n.available)
	} else {
		at.inFree.leave()
		at.inRack.leave()
	}
}

func (s *Scheduler) addToTotals(n Node, sign int) {
	s.knownTotal = s.knownTotal.Plus(n.Capacity.Times(sign))
	if n.usable() {
		s.usable += sign
		s.total = s.total.Plus(n.Capacity.Times(sign))
		s.used = s.used.Plus(n.Used.Times(sign))
		s.byMasters = s.byMasters.Plus(n.ByMasters.Times(sign))
	}
}
