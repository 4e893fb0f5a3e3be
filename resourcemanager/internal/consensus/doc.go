// Package consensus runs hashicorp/raft for a ResourceManager, over mutual TLS.
// It knows nothing of what the entries mean.
//
// Raft assumes that a member never forgets an entry or a vote. This package keeps
// that true when a disk is lost, by treating a member without its data as a new
// one. Say that A leads B and C, and B starts with an empty folder:
//
//  1. B waits. It answers greetings, with a random ticket, and no call of Raft's.
//  2. A sees the ticket, and commits an entry that takes away B's vote: entry 900,
//     in term 7. That needs C, so C now has all that B ever acknowledged.
//  3. A sends B an admission: the ticket, term 7, entry 900. B stores the term, so
//     that no earlier leader can feed it, and begins to copy the log.
//  4. B casts no vote, not even for itself, until it holds entry 900. It may still
//     be asked for one, by a member that has not heard of step 2.
//  5. A sees that B has caught up, and commits an entry that gives it a vote.
//
// [Standing] is the rule of steps 1 and 4. A member that is added for the first
// time takes the same steps, since it looks no different.
package consensus
