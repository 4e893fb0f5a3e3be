// Package history keeps ended applications in the cluster store, so that the
// ResourceManagers can forget them.
//
// Applications are grouped by number into segments of a thousand. For cluster 7:
//
//	history/7/0/1            the record of application 1
//	history/7/0/2
//	history/7/0/index        a row for each record of the segment
//	history/7/1/1000
//	history/7/1/index
//	logs/application_7_0001  its logs and reports, which go when its record does
//
// The records are the truth, and an index only spares reading them. Memory has one
// summary for each segment, which lets a listing pass over those that cannot match
// and tells what each user's applications take.
//
// A summary also has the hash of the index that it was made from. An index with
// another hash is checked against the records before it is used. That one rule
// covers a new leader, a crash between a record and its index, a late write by a
// deposed leader, and damage.
package history
