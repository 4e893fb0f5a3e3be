// Package job decides what a MapReduce job does next: which containers it
// requests, what runs in them, and what a failure costs.
//
// It does no I/O and reads no clock. Its owner calls [Job.Tick] with the time,
// passes in whatever has happened, and carries out what [Job.Decide] returns. Map
// order never decides, so the same calls always give the same effects.
//
// # Data model
//
//	stage    tasks that run the same code; it reads splits, or the shuffle outputs of its sources
//	task     one split or partition; it is queued, running or finished
//	attempt  one run of a task; the first to succeed wins, and the others are cancelled
//	result   what is kept of the winner: output files, counters, and the node with its shuffle output
//	worker   a container, which runs one attempt at a time and is then used again
//
// An attempt that does not succeed is counted against its task in one of three
// ways, each with its own limit. One that the job itself cancels is not counted.
//
//	failures    the task's code failed or timed out    the policy's attempts, by default 4
//	nodeFaults  the node's disk or network failed      maxNodeFaults
//	losses      its container or its output was lost   maxLosses
//
// A task that runs again may give different output. So each reducing attempt
// reports a digest of the outputs that it read, and only a result whose digest is
// the current one is accepted. See [result].
//
// # Parts
//
// [Job] handles the events that change several parts. Each part has its own state.
//
//	stageGraph   stage.go, results.go    stages and tasks, and which outputs exist
//	queue        queue.go                a stage's waiting tasks, by where their data is
//	speculation  speculate.go            which of a stage's tasks get a second attempt
//	probe        failures.go             runs one task alone when all fail in the same way
//	pool         workers.go              the workers, and launches that failed
//	nodeSet      nodes.go                known nodes, and which of them are avoided
//	demand       demand.go               the container requests that were last sent
//	sizes        memory.go               the usual container, and the larger one for a retry
//	counters     counters.go             the sums over the winning attempts
//	notices      notices.go              warnings for the user, each given once
//	history      history.go              the ended attempts, for the report
//
// # Example
//
// A job has two maps and one reducer, which starts once both have finished.
//
//  1. The first Decide returns a demand for two containers. They are granted on
//     nodes A and B, and Decide returns them in Start.
//  2. Each worker connects, and is sent the plan and a map. Both maps succeed, and
//     Decide returns their results in Finished, for the journal.
//  3. The worker on A is sent the reducer, and the addresses of both outputs. The
//     one on B has nothing to run, and is released.
//  4. B is lost before the reducer has fetched from it. Map 1 keeps its result but
//     loses its output. The reducer still needs that, so map 1 is queued again, and
//     Decide returns a demand for one container.
//  5. None comes within preemptAfter. The job cancels the waiting reducer, which
//     does not count against it, and runs map 1 in its worker.
//  6. The reducer runs again and succeeds. Decide releases the worker, and returns
//     the Outcome with the files to commit.
package job
