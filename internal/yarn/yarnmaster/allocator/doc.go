// Package allocator is YARN's side of the master protocol for one attempt. It turns a Java
// master's asks into a demand, and the ResourceManager's events into replies. It does no
// I/O and reads no clock.
//
// # Asks
//
// A Java master files counts under a key (priority, request id and size) and a place (a host, a
// rack or "*"). It sends only the counts that have changed, and each replaces the one before.
// The count at "*" is the number of containers wanted. The others say where, and are hints unless
// "*" has relaxLocality=false. Each key becomes one request of the demand, and a grant finds its
// key by that request's id.
//
// Java polls, so a grant is pending until the next reply. A count that arrives meanwhile was made
// without knowing of it. So counts are kept as Java knows them, pending grants are subtracted
// for the demand, and counts are lowered for good only in the reply that delivers the grants:
//
//	                             counts           pending  demand
//	Java asks for three maps     a:2 b:1 *:3               3, on a or b
//	7 is granted on b            a:2 b:1 *:3      7        2, on a
//	8 is granted on c            a:2 b:1 *:3      7 8      1, on a
//	Java now wants one           a:1 b:0 *:1      7        none; 8 is released
//	the reply delivers 7         a:1                       none
//
// Java never hears of 8, nor of its exit. The hint for a stays until Java withdraws it.
//
// # Replies
//
// A call names the last reply that Java has seen. If that is the one before the last, the
// last was lost, and is sent again. So every grant and every exit reaches Java once.
package allocator
