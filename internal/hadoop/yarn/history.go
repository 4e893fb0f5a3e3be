package yarn

// CountersLeftOut is the notice in the summary of a MapReduce job that lacks some of its counters.
// The history protocol then gives none, since a client would take each missing one for zero.
const CountersLeftOut = "the job has more counters than Heddle keeps, so some are left out"
