// Package state is what the ResourceManagers replicate, and the only code that
// changes it. It is the gate on every leader's plans: an operation that no longer
// makes sense when it is committed is refused, the same way on every replica.
//
// It does no I/O and reads no clock. Its rules are part of the stored format,
// since a log is replayed through them: a change to one needs a new [Format].
package state

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/btree"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// State is one replica. Callers may read what it returns, but not change it. The
// heddlev1 messages in it are replaced, never changed, so they can be shared with
// other goroutines. Only those within a [statepb.Reading] change in place.
type State struct {
	format       uint32
	cluster      *statepb.Cluster
	nodes        map[string]*Node
	applications map[uint64]*Application
	requests     map[userKey]*statepb.Request

	nodesByName      *btree.BTreeG[*Node]
	applicationOrder *btree.BTreeG[*Application]
	settled          *btree.BTreeG[*Application]
	requestsByExpiry *btree.BTreeG[*statepb.Request]
	submitKeys       map[userKey]*Application
	claims           map[string]*Application
	// keyHolders are the forgotten applications whose submit keys still hold. They
	// are found by key and by number, and are in no listing.
	keyHolders *btree.BTreeG[*Application]

	// reservations are by number, and so are each user's.
	reservations *btree.BTreeG[*statepb.Reservation]
	reservedBy   map[string][]*statepb.Reservation

	// unarchived are the settled applications that are not in the history yet.
	unarchived *btree.BTreeG[*Application]
	// accounts are by user and queue.
	accounts map[userKey]*statepb.Account

	unsettledByUser, keysByUser map[string]int
	containerCount              int

	// These belong to the operation being applied.
	now    int64
	events []Event
}

// A userKey is a name that each user has a space of their own for.
type userKey struct{ user, name string }

// Node is a node's record with what follows from other records.
type Node struct {
	*statepb.Node
	// Used is what its containers hold, and ByMasters the part of that which
	// will stay with ApplicationMasters, since they have not been revoked.
	Used, ByMasters resource.Amount
	Containers      map[uint64]*Container
	applications    []uint64 // The numbers, in order, of those that have used it.
}

// Application is an application's record with what follows from other records.
type Application struct {
	*statepb.Application
	ID string
	// Containers includes the revoked and the kept ones of earlier attempts. Held is their sum.
	Containers map[uint64]*Container
	Held       resource.Amount
	// UsedNodes are those whose present incarnation has run its containers, in no order.
	UsedNodes []*Node
	// OnlyHoldsKey means that it has been forgotten but for its submit key. The history may have the rest.
	OnlyHoldsKey bool
}

// Container is a grant whose end no node has confirmed.
type Container struct {
	*statepb.Container
	App *Application
	On  *Node
}

const btreeDegree = 16

// New returns the state of a cluster that has yet to be founded.
func New() *State {
	return &State{
		cluster:      new(statepb.Cluster),
		nodes:        map[string]*Node{},
		applications: map[uint64]*Application{},
		requests:     map[userKey]*statepb.Request{},
		submitKeys:   map[userKey]*Application{},
		claims:       map[string]*Application{},
		accounts:     map[userKey]*statepb.Account{},
		reservedBy:   map[string][]*statepb.Reservation{},

		unsettledByUser: map[string]int{},
		keysByUser:      map[string]int{},

		nodesByName:      btree.NewG(btreeDegree, func(a, b *Node) bool { return a.Name() < b.Name() }),
		applicationOrder: btree.NewG(btreeDegree, func(a, b *Application) bool { return a.Number < b.Number }),
		settled:          btree.NewG(btreeDegree, settledEarlier),
		unarchived:       btree.NewG(btreeDegree, settledEarlier),
		keyHolders:       btree.NewG(btreeDegree, settledEarlier),
		reservations:     btree.NewG(btreeDegree, func(a, b *statepb.Reservation) bool { return a.Application < b.Application }),
		requestsByExpiry: btree.NewG(btreeDegree, func(a, b *statepb.Request) bool {
			return cmp.Or(cmp.Compare(a.Expires, b.Expires), cmp.Compare(a.User, b.User), cmp.Compare(a.Id, b.Id)) < 0
		}),
	}
}

func settledEarlier(a, b *Application) bool {
	return cmp.Or(cmp.Compare(a.Settled, b.Settled), cmp.Compare(a.Number, b.Number)) < 0
}

// ClusterID is zero until the cluster is founded.
func (s *State) ClusterID() int64 { return s.cluster.Id }

// Node returns the node of this name, or nil.
func (s *State) Node(name string) *Node { return s.nodes[name] }

// Nodes yields the nodes in name order, from the given name on.
func (s *State) Nodes(from string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		s.nodesByName.AscendGreaterOrEqual(&Node{Node: &statepb.Node{Ref: &heddlev1.NodeRef{Name: from}}}, yield)
	}
}

// Application returns the application of this number, or nil.
func (s *State) Application(number uint64) *Application { return s.applications[number] }

// ByID returns the application with an id, or nil.
func (s *State) ByID(id string) *Application { return s.applications[s.ApplicationNumber(id)] }

// Applications yields the applications, oldest first, from the given number on.
func (s *State) Applications(from uint64) iter.Seq[*Application] {
	return func(yield func(*Application) bool) {
		s.applicationOrder.AscendGreaterOrEqual(&Application{Application: &statepb.Application{Number: from}}, yield)
	}
}

// ApplicationsBackward yields the applications, newest first, from the given number down.
func (s *State) ApplicationsBackward(from uint64) iter.Seq[*Application] {
	return func(yield func(*Application) bool) {
		s.applicationOrder.DescendLessOrEqual(&Application{Application: &statepb.Application{Number: from}}, yield)
	}
}

// LastApplication is the latest number to be given to a submission or a reservation.
func (s *State) LastApplication() uint64 { return s.cluster.LastApplication }

// ContainerCount is how many containers hold room on a node.
func (s *State) ContainerCount() int { return s.containerCount }

// ApplicationID is the id that users see for an application of this cluster.
func (s *State) ApplicationID(number uint64) string { return ApplicationID(s.cluster.Id, number) }

// ApplicationID is the id that users see for an application of any cluster.
func ApplicationID(cluster int64, number uint64) string {
	return fmt.Sprintf("application_%d_%04d", cluster, number)
}

// ApplicationNumber undoes [State.ApplicationID]. It gives zero for any other text.
func (s *State) ApplicationNumber(id string) uint64 {
	number, err := strconv.ParseUint(id[strings.LastIndexByte(id, '_')+1:], 10, 64)
	if err != nil || s.ApplicationID(number) != id {
		return 0
	}
	return number
}

// Name is the node's name.
func (n *Node) Name() string { return n.Ref.Name }

// IsLost reports whether the node's containers and files are void.
func (n *Node) IsLost() bool { return n.Lost != 0 }

// IsSettled reports whether the application has ended and cleaned up.
func (a *Application) IsSettled() bool { return a.Settled != 0 }

// IsCleaningUp reports whether the application has ended but not settled.
func (a *Application) IsCleaningUp() bool { return a.Ended != 0 && !a.IsSettled() }

// IsCommitted reports whether the application has decided to publish its output.
func (a *Application) IsCommitted() bool {
	return a.Decision.GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT
}

// IsLive reports whether attempt is the one that may act for the application.
func (a *Application) IsLive(attempt uint32) bool { return a.Master != 0 && a.Attempt == attempt }

// NeedsMaster reports whether an attempt may start. Cleaning up waits until
// nothing of the application runs that could write again.
func (a *Application) NeedsMaster() bool {
	return a.Master == 0 && !a.IsSettled() && (a.Ended == 0 || len(a.Containers) == 0)
}

// IsMaster reports whether the container is an ApplicationMaster's own.
func (c *Container) IsMaster() bool { return c.RequestId == 0 }

// Size is what the container holds.
func (c *Container) Size() resource.Amount { return resource.Of(c.Resources) }

// Public returns the container as nodes and ApplicationMasters see it.
func (c *Container) Public() *heddlev1.Container {
	return &heddlev1.Container{
		Id: c.Id, ApplicationId: c.App.ID, Attempt: c.Attempt, User: c.App.User,
		Node: c.On.Ref, Resources: c.Resources, RequestId: c.RequestId,
	}
}

// InOrder returns a map's values in the order of their keys.
func InOrder[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func ascending[T any](tree *btree.BTreeG[T]) iter.Seq[T] {
	return func(yield func(T) bool) { tree.Ascend(yield) }
}
