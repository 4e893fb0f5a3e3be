// Package leader is what a ResourceManager does while it leads: it hears from
// clients, nodes and ApplicationMasters, proposes commands, and tells each party
// what has been committed. It does no I/O, reads no clock and starts no goroutine.
//
// Its owner calls [Leader.Advance] with the time, then a method for each message
// that has arrived, then [Leader.Flush]. It proposes the commands that Flush
// returns, in order, and gives every committed command to [Leader.Apply]. Errors
// are the gRPC statuses that the contract promises.
//
// # Data model
//
// The replicated state is what must survive a failover. All else belongs to one
// leader, and its successor learns it again from the peers that reconnect:
//
//	peers     each node's and application's stream, last heartbeat, demand and unsent messages
//	liveness  the clock of all timeouts, and whether the leader suspects its own network
//	planner   grants that are proposed and not yet committed; it feeds the scheduler
//	throttle  the rounds in which the busy leader of a large cluster schedules and sends
//	pipeline  commands on their way through Raft, and who waits for each operation
//
// Nobody is told of a grant before it is committed.
//
// # Example
//
// An ApplicationMaster asks for two containers, and node n has room for both.
//
//  1. [Leader.MasterUpdate] stores the demand, and marks the application stale.
//  2. [Leader.Flush] describes it to the scheduler, which places both on n. The
//     planner counts them as planned, so that the room is not given out twice, and
//     Flush returns one command with two grants.
//  3. Before that, a command that drains n was proposed, and Raft commits it first.
//  4. [Leader.Apply] gives the grants to the state, which checks them again and
//     refuses them. The planner takes them out of its plan, and the next Flush
//     places the two containers elsewhere.
//  5. This time the state accepts them and emits two Granted events. Each adds an
//     assignment to the node's next message, and a token to the ApplicationMaster's.
//     The next Flush sends both.
package leader
