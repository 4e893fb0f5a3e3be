// Package mapreduce runs MapReduce jobs that are written in Go.
//
// A job is an ordinary program. Its executable is shipped to the cluster, where
// it also acts as the job's ApplicationMaster and as each of its workers.
//
//	func main() {
//		mapreduce.Main(mapreduce.Job[[]byte, int64]{
//			Name: "wordcount",
//			Map: func(t *mapreduce.Task, line []byte, emit func([]byte, int64)) error {
//				for word := range bytes.FieldsSeq(line) {
//					emit(word, 1)
//				}
//				return nil
//			},
//			Combine: mapreduce.Sum[int64],
//		})
//	}
//
// [Job] describes the work. [Main] gives it a command line, and [Register] lets
// a program submit it and follow it. A job may read other jobs, each a [Stage],
// and all of them then run as one pipeline.
//
// [SideInput] gives every task a small table, and [NamedOutput] gives a job a
// further output. Package mapreducetest runs a job inside "go test".
//
// # Rules for a job's functions
//
// A byte slice that a function is given, alone or within a record, is on loan:
// it lasts until the next record, and must not be changed. The key of a group
// lasts until the next group. In turn, emit is done with its arguments when it
// returns, so they may be reused.
//
// A task calls its functions from one goroutine, and no emit is safe for
// concurrent use. Only Order, Group and a [Codec] are called from several at
// once. A process runs task after task, one at a time.
//
// A task may run more than once, and only one run's output and counters are
// kept. An error or a panic fails the run, and a few failed runs fail the job.
package mapreduce
