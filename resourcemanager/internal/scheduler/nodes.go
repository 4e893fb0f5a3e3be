package scheduler

import (
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/fitindex"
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
	// Fronts has the addresses of its fronts, by name.
	Fronts       map[string]string
	Availability Availability
	// Problem says why it is down, as in "is lost: it was silent for 10s".
	Problem string
	// ByMasters is the part of Used that ApplicationMasters hold.
	Capacity, Used, ByMasters resource.Amount
}

func (n Node) usable() bool          { return n.Availability != Down }
func (n Node) free() resource.Amount { return n.Capacity.Minus(n.Used) }

// room is what tasks can have of the node, once other tasks have ended.
func (n Node) room() resource.Amount { return n.Capacity.Minus(n.ByMasters) }

type nodeIndex = fitindex.Index[*node]

// A cluster is the nodes, indexed by their room, and the sums over them.
type cluster struct {
	nodes map[string]*node
	hosts map[string][]*node
	all   *pool
	pools map[Selector]*pool
	// These are sums over the usable nodes.
	usable                 int
	total, used, byMasters resource.Amount
	knownTotal             resource.Amount // The capacity of all nodes.
	// rates are those at which shares of different resources compare.
	rates resource.Rates
}

type node struct {
	Node
	// available is what is free and not reserved.
	reserved, available resource.Amount
	memberships         []poolMember
}

// A pool is the nodes of one selector.
type pool struct {
	selector Selector
	free     nodeIndex // Open nodes, by what they have available.
	room     nodeIndex // Usable nodes, by what ApplicationMasters leave of them.
	capacity nodeIndex // Usable nodes, by their capacity.
	down     nodeIndex // The others, likewise.
	known    nodeIndex // All nodes, by their capacity.
	racks    map[string]*rack
	// usable counts those nodes, and available sums their offers.
	usable    int
	available resource.Amount

	blockedOnFree classIndex
}

type rack struct {
	free  nodeIndex
	nodes []*node
}

// A poolMember is a node's place in one pool.
type poolMember struct {
	pool                                        *pool
	rack                                        *rack
	inFree, inRack, inRoom, inCapacity, inKnown fitindex.Entry[*node]
}

func newPool(nodes Selector) *pool { return &pool{selector: nodes, racks: map[string]*rack{}} }

// existingPool is nil if nothing has ever used the selector.
func (c *cluster) existingPool(nodes Selector) *pool {
	if nodes == "" {
		return c.all
	}
	return c.pools[nodes]
}

func (c *cluster) poolOf(nodes Selector) *pool {
	p := c.existingPool(nodes)
	if p == nil {
		p = newPool(nodes)
		c.pools[nodes] = p
	}
	return p
}

// offer is what the node could grant now.
func (n *node) offer() resource.Amount {
	if n.Availability != Open {
		return resource.Amount{}
	}
	return n.available.Max(resource.Amount{})
}

func (n *node) isIn(p *pool) bool {
	return slices.ContainsFunc(n.memberships, func(at poolMember) bool { return at.pool == p })
}

// SetNode adds a node or describes it anew.
func (s *Scheduler) SetNode(description Node) {
	n := s.cluster.nodes[description.Name]
	if n != nil && (n.Host != description.Host || n.Rack != description.Rack ||
		!slices.Equal(n.Labels, description.Labels) || !maps.Equal(n.Fronts, description.Fronts)) {
		s.RemoveNode(n.Name)
		n = nil
	}
	if n == nil {
		n = s.cluster.addNode(description)
	}
	s.updateNode(n, description)
}

func (c *cluster) addNode(description Node) *node {
	selectors := description.selectors()
	n := &node{Node: Node{Name: description.Name}, memberships: make([]poolMember, len(selectors))}
	blank := fitindex.Entry[*node]{Value: n}
	for i, selector := range selectors {
		p := c.poolOf(selector)
		if p.racks[description.Rack] == nil {
			p.racks[description.Rack] = new(rack)
		}
		r := p.racks[description.Rack]
		r.nodes = append(r.nodes, n)
		n.memberships[i] = poolMember{pool: p, rack: r, inFree: blank, inRack: blank, inRoom: blank, inCapacity: blank, inKnown: blank}
		n.memberships[i].indexSize(n)
	}
	c.nodes[n.Name] = n
	c.hosts[description.Host] = append(c.hosts[description.Host], n)
	return n
}

// RemoveNode forgets a node.
func (s *Scheduler) RemoveNode(name string) {
	n := s.cluster.nodes[name]
	if n == nil {
		return
	}
	s.updateNode(n, Node{Name: name, Host: n.Host, Rack: n.Rack})
	for i := range n.memberships {
		at := &n.memberships[i]
		at.inKnown.Leave()
		at.inCapacity.Leave()
		at.rack.nodes = slices.DeleteFunc(at.rack.nodes, func(other *node) bool { return other == n })
		if len(at.rack.nodes) == 0 {
			delete(at.pool.racks, n.Rack)
		}
	}
	delete(s.cluster.nodes, name)
	s.cluster.hosts[n.Host] = slices.DeleteFunc(s.cluster.hosts[n.Host], func(other *node) bool { return other == n })
	if len(s.cluster.hosts[n.Host]) == 0 {
		delete(s.cluster.hosts, n.Host)
	}
}

func (s *Scheduler) updateNode(n *node, description Node) {
	old, oldAvailable, oldOffer, oldUsable := n.Node, n.available, n.offer(), s.cluster.usable
	n.Node = description
	n.available = n.free().Min(n.free().Minus(n.reserved).Max(resource.Amount{}))
	s.cluster.addToTotals(old, -1)
	s.cluster.addToTotals(n.Node, 1)

	hasMore := n.Availability == Open && (old.Availability != Open || !n.available.Fits(oldAvailable))
	offered := n.offer().Minus(oldOffer)
	roomChanged := n.usable() != old.usable() || n.room() != old.room()
	for i := range n.memberships {
		at := &n.memberships[i]
		if roomChanged || n.Capacity != old.Capacity {
			at.indexSize(n)
		}
		at.indexAvailable(n)
		at.pool.available = at.pool.available.Plus(offered)
		at.pool.usable += s.cluster.usable - oldUsable
		if hasMore {
			unblock(&at.pool.blockedOnFree, n.available)
		}
	}
	if hasMore {
		s.locator.unparkAt(locality{onNode, n.Name}, locality{onNode, n.Host}, locality{inRack, n.Rack}, anywhere)
	}
	if roomChanged {
		s.backlog.unblockForRoom(n.room().Max(resource.Amount{}))
		s.locator.unparkAt(anywhere) // An avoided node may now be the only one that could do.
	}
	s.reservations.mayBeReady = s.reservations.mayBeReady || !n.reserved.IsZero()
}

func (at *poolMember) indexSize(n *node) {
	p := at.pool
	p.known.Put(&at.inKnown, n.Capacity)
	if n.usable() {
		p.capacity.Put(&at.inCapacity, n.Capacity)
		p.room.Put(&at.inRoom, n.room())
	} else {
		p.down.Put(&at.inCapacity, n.Capacity)
		at.inRoom.Leave()
	}
}

func (at *poolMember) indexAvailable(n *node) {
	if n.Availability == Open {
		at.pool.free.Put(&at.inFree, n.available)
		at.rack.free.Put(&at.inRack, n.available)
	} else {
		at.inFree.Leave()
		at.inRack.Leave()
	}
}

func (c *cluster) addToTotals(n Node, sign int) {
	c.knownTotal = c.knownTotal.Plus(n.Capacity.Times(sign))
	if n.usable() {
		c.usable += sign
		c.total = c.total.Plus(n.Capacity.Times(sign))
		c.used = c.used.Plus(n.Used.Times(sign))
		c.byMasters = c.byMasters.Plus(n.ByMasters.Times(sign))
	}
}
