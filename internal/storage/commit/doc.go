// Package commit makes a job's output appear whole or not at all.
//
// The ApplicationMaster claims the output's canonical path, then calls
// [Output.CheckVacant] and [Output.Begin]. Each task attempt writes through its
// own [Attempt], which ends in a list of pending files. The master picks one
// attempt a task, calls [Check] on the winners' files, stores that list, and
// has the decision recorded. Only then does it call [Output.Publish] or
// [Output.Discard]; either may be repeated, by any number of masters at once.
//
// # Data model
//
//	Output    one application's view of one output directory, with its Mode
//	staging   a hidden sibling of that directory, with the state of the commit
//	File      a pending file: its name in the output, its size, and a handle
//	protocol  how one kind of store keeps pending files out of sight
//
// There are two protocols. With renames, for local disks and HDFS, a pending file
// lies in staging, and its handle has its name there and its version. With
// uploads, for S3, it is an unfinished multipart upload under its final name, and
// its handle has the upload's id and parts. S3 cannot show many files in one step,
// so there the output is whole once [SuccessMarker] exists.
//
//	Mode                       renames          uploads
//	Create                     renames.go       publishuploads.go
//	Overwrite                  replace.go       publishuploads.go
//	Append, ReplacePartitions  tablerenames.go  tableuploads.go
//
// A replaced master's request may arrive after the job has ended. With renames it
// fails, since one of its paths is in staging, which is gone. With uploads it either
// completes an upload, which has been aborted, or removes a file by an ETag or a name
// that no other file ever has: see tombstone.go.
//
// # Tables
//
// A table is an output that many jobs add to, often with key=value folders, its
// partitions. Each file's name gets a tag of its application, so no two jobs use
// one name. A table cannot be changed in one step, so a record of the change is
// stored first. From it, Discard undoes a change that broke off, or finishes one
// whose files are all in place.
//
// # Example
//
// A job with two tasks writes /data/out on HDFS. S is its staging directory.
//
//  1. Begin makes S and S/ready.
//  2. Task 0 has two attempts, and task 1 has one. Each writes a file of its own
//     in S. The master lists one file for each task, and the commit is decided.
//  3. Publish renames the first to S/ready/part-00000, and the master dies.
//  4. Its successor calls Publish with the same list. The first file is no longer
//     in S, but S/ready has it with the version in its handle. It moves the second,
//     adds a fingerprint of the list and _SUCCESS, and renames S/ready to /data/out.
//     Readers see nothing before that rename, and everything after it.
//  5. It removes S, with the file of the attempt that lost. An attempt that still
//     runs can create no more files, since only Begin makes S.
//
// Had the job replaced the partition day=1 of a table, step 4 would store the list
// of moves, rename S/ready to S/moving, move /data/out/day=1 into S/moving and the
// new day=1 into the table, and rename S/moving to S/done.
package commit
