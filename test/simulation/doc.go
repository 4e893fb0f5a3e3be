// Package simulation runs MapReduce jobs on a simulated cluster under random
// faults, in virtual time. The scheduler, the replicated state, the job logic,
// the journal and the commit protocol are the real ones; nodes, workers, links
// and storage are models. A seed decides everything, so a failure replays.
//
//	go test -tags simulation ./test/simulation -run TestSeeds -seeds 100000 -timeout 0
//	go test -tags simulation ./test/simulation -run TestSeeds -seed 17 -v
package simulation
