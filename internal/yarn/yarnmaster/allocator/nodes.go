package allocator

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch/nodetoken"
)

// A grant comes with a new node token once the last is this old, since the cluster's keys may
// have been replaced. Java dials the node again for every new token.
const freshToken = time.Minute

// placesOf returns the names by which an ask or a blacklist may refer to a node.
func placesOf(ref *heddlev1.NodeRef) []string {
	host, _, _ := net.SplitHostPort(ref.GetAddress()) // The ResourceManager has checked it.
	places := []string{anywhere, ref.GetName(), host, ref.GetRack()}
	slices.Sort(places)
	return slices.Compact(places)
}

// frontOf is where a node serves the container protocol. Java knows the node by this alone.
func frontOf(ref *heddlev1.NodeRef) string { return ref.GetFronts()[yarn.Front] }

// NodeName returns Heddle's name for the node that Java knows by an address, or else that address.
func (a *Allocator) NodeName(address string) string { return cmp.Or(a.nodes.names[address], address) }

// nodes are those of which Java has heard.
type nodes struct {
	attempt uint32
	usable  map[string]*node // By name.
	// lost has the addresses that Java has been told are of no use.
	lost map[string]bool
	// names has every node's name, by the address that Java was given.
	names   map[string]string
	updates []*yarnpb.NodeReport
}

type node struct {
	// grant is its latest. Node tokens are made from it.
	grant *heddlev1.Grant
	// minted is when its token was made, or zero if one is due.
	minted time.Time
}

func (n *node) ref() *heddlev1.NodeRef { return n.grant.GetContainer().GetNode() }

func newNodes(attempt uint32) nodes {
	return nodes{attempt: attempt, usable: map[string]*node{}, lost: map[string]bool{}, names: map[string]string{}}
}

// use notes that Java is given a grant, and returns the address of its node.
func (t *nodes) use(grant *heddlev1.Grant, now time.Time) string {
	ref := grant.GetContainer().GetNode()
	t.move(ref)
	n := t.usable[ref.GetName()]
	if n == nil || now.Sub(n.minted) >= freshToken {
		n = new(node)
		t.usable[ref.GetName()] = n
	}
	n.grant, t.names[frontOf(ref)] = grant, ref.GetName()
	if t.lost[frontOf(ref)] {
		delete(t.lost, frontOf(ref))
		t.report(ref, yarnpb.NodeState_NS_RUNNING, yarnpb.NodeUpdateType_NODE_USABLE)
	}
	return frontOf(ref)
}

// lose has Java run again what it had left on a node. That may be the output of maps that it has recovered from an earlier attempt.
func (t *nodes) lose(ref *heddlev1.NodeRef) {
	if n := t.usable[ref.GetName()]; n != nil {
		ref = n.ref() // It has the address that Java knows.
		delete(t.usable, ref.GetName())
	}
	if address := frontOf(ref); address != "" && !t.lost[address] {
		t.lost[address] = true
		t.report(ref, yarnpb.NodeState_NS_LOST, yarnpb.NodeUpdateType_NODE_UNUSABLE)
	}
}

// move takes in a node's present addresses. To Java, a node at another address is another node.
func (t *nodes) move(ref *heddlev1.NodeRef) {
	if n := t.usable[ref.GetName()]; n != nil && frontOf(n.ref()) != frontOf(ref) {
		t.lose(ref)
	}
}

func (t *nodes) report(ref *heddlev1.NodeRef, state yarnpb.NodeState, update yarnpb.NodeUpdateType) {
	t.updates = append(t.updates, &yarnpb.NodeReport{
		NodeId: yarn.NodeProto(frontOf(ref)), HttpAddress: new(frontOf(ref)), RackName: new(ref.GetRack()),
		NodeState: &state, NodeUpdateType: &update,
	})
}

func (t *nodes) takeUpdates() (updates []*yarnpb.NodeReport) {
	updates, t.updates = t.updates, nil
	return updates
}

// tokens returns a new token for each node whose last is missing or half spent.
func (t *nodes) tokens(now time.Time) (tokens []*yarnpb.NMToken) {
	for _, name := range slices.Sorted(maps.Keys(t.usable)) {
		if n := t.usable[name]; now.Sub(n.minted) >= nodetoken.Lifetime/2 {
			n.minted = now
			tokens = append(tokens, &yarnpb.NMToken{
				NodeId: yarn.NodeProto(frontOf(n.ref())), Token: nodetoken.ForNode(n.grant, t.attempt, now.Add(nodetoken.Lifetime)).Proto(),
			})
		}
	}
	return tokens
}
