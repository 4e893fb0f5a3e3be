// Package shuffle is the reduce side of the engine. It gathers one partition of
// every map's output, as the maps finish, and merges them within a fixed amount
// of memory.
//
// # Data model
//
//	Output   the file of one map on one node: sorted segments, and an index of them
//	segment  the part of an output for one partition, with checksums
//	fetch    the getting of one output's segment; a newer output of the map replaces it
//	host     a node's queue of fetches, served by one goroutine
//	store    the segments that have arrived, in memory or in files
//
// A host asks for the index entries of many outputs in one request and for their
// segments in the next. Segments are checked on arrival and kept in memory, which
// is merged to disk when it is full. A large segment goes straight to disk unless
// the free memory holds it, and one on this node stays where it is.
//
// The shuffle does not give up on an output that is missing, damaged or out of
// reach. It reports the [Failure] and tries again after a pause, until that
// succeeds or [Shuffle.Add] names another output of the map.
//
// # Example
//
// A reducer has 64 MiB for the shuffle. Segments may fill seven eighths of that,
// 56 MiB, and one that needs over a quarter of those, 14 MiB, is large. It reads
// three maps, without compression.
//
//  1. Add names maps 0 and 1, both on node A. One request reads the two index
//     entries, which show segments of 10 MiB and 50 MiB. The first is fetched into
//     memory. The second does not fit the 46 MiB that are left, and goes to a file.
//  2. Add names map 2 on node B, which is down. From the third failure in a row,
//     OnFailure is called. The ApplicationMaster runs the map again on node C.
//  3. Add names the new output, which replaces the fetch from B. Its segment of
//     5 MiB is fetched into memory.
//  4. [Shuffle.Wait] returns one merge of the two segments in memory and the file,
//     which is read through the memory that is left.
package shuffle
