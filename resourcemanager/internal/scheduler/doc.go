// Package scheduler decides which application gets the next container, and on
// which node. It does no I/O and reads no clock.
//
// Its caller describes nodes and applications whenever they change, and asks for
// placements. A placement counts as made until the caller describes its node or
// application otherwise, which is how one that Raft refuses is undone.
//
// # Data model
//
// A request asks for some containers of one size. Its kind is all that decides
// whether there is room for it: the size, the gang size, the selector of nodes,
// whether it is strict, and whether it is for an ApplicationMaster.
//
//	request       Count containers of one Size, with preferred nodes
//	requestGroup  the requests of one application that are of one kind, by priority
//	requestClass  the groups of one kind that are charged to one account
//	account       the cluster, a queue, or one user within a queue
//
// The backlog holds the classes. A class keeps its groups in the order in which its
// queue serves applications, and shows the first, its head, to that queue. If the
// head finds no room then no other group of the class would, so the whole class is
// blocked: it is indexed under what it lacks, and is not looked at again until a
// node or a ceiling offers that much. Nodes are indexed by their room. So no
// placement looks at all nodes or all applications.
//
// # Parts
//
//	queueTree     queues.go, order.go         which queue is next, and who in it
//	admission     admission.go                whether an ApplicationMaster may start
//	locator       locality.go, strict.go      which node, and how long to wait for a preferred one
//	allowances    allowance.go, rebalance.go  who is asked to give containers back, for fairness
//	preemption    preemption.go, victims.go   whose containers are killed, for a guarantee
//	reservations  reservations.go             for whom room is kept as it comes free
//
// [Scheduler.Schedule] uses the first three, after every event. [Scheduler.Rebalance]
// and [Scheduler.Review] run the others on a timer, on a what-if copy of the usage.
//
// # Example
//
// One node has 3 GiB free, and one queue has three applications. A holds nothing
// and asks for 4 GiB. B holds 1 GiB and C holds 2 GiB, and each asks for more
// containers of 1 GiB. That makes two classes: {A} and {B, C}.
//
//  1. The heads are A and B. A has the smaller share, and goes first. No node has
//     4 GiB free, so its class is blocked on that.
//  2. B is the only head, and gets a container. B and C now have equal shares, so
//     the one that has held containers for less time is the head, and gets the next.
//     The other gets the third. Then their class is blocked on 1 GiB.
//  3. A container of B ends. The node offers 1 GiB, which unblocks {B, C} only. Left
//     at that, A would never start, so the next Review reserves the node for A: room
//     that comes free is no longer offered, and A is placed once there are 4 GiB.
//
// # Strict requests and excluded nodes
//
// Room that suits a class may not suit one group in it. That group is parked, and
// the class goes on without it. A strict group waits under the names of its own nodes
// and racks, so room elsewhere costs it nothing. No room is made or kept for a group
// that its nodes could not hold, and no allowance is set for a strict one, since an
// application that obeys it chooses the nodes to leave.
//
// # GPUs
//
// GPUs are few, and useless without memory and CPU on the same node. Two rules keep
// other work from leaving them idle.
//
// The indexes yield the nodes with the fewest free GPUs first. So work that needs
// none goes to their nodes last, and work that needs few leaves whole nodes to others.
//
// GPUs count in a share only against others who want GPUs. Say that A holds 2 of a
// cluster's 4 GPUs and 1% of its memory, and B holds the rest of the memory with two
// others. A's dominant share of 50% would put it behind B's 33% for all memory that
// comes free, and two GPUs would stay idle for the sake of another 1%. So each queue
// has two lists of heads. Those that want GPUs are ordered by all three resources, and
// the first of them is compared with the first of the others by memory and CPU alone.
// Allowances, guarantees and ceilings follow the same rule: see gpus.go.
package scheduler
