package task

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
)

// EngineGroup holds the engine's counters. It and they have Hadoop's names
// where Hadoop has one, since tools such as mrjob look for those.
const EngineGroup = "Map-Reduce Framework"

// A Program counts these itself, since only it knows what a record is.
const (
	MapInputRecords     = "Map input records"
	ReduceOutputRecords = "Reduce output records"
	// MapOutputRecords is the Program's to count only in a job with no reducers.
	MapOutputRecords = "Map output records"
)

// An Attempt counts these.
const (
	InputBytes           = "Input bytes"
	MapOutputBytes       = "Map output bytes"
	MapOutputStoredBytes = "Map output materialized bytes"
	CombineInputRecords  = "Combine input records"
	CombineOutputRecords = "Combine output records"
	SpilledRecords       = "Spilled Records"
	ShuffledMaps         = "Shuffled Maps"
	FailedShuffles       = "Failed Shuffles"
	ShuffleBytes         = "Reduce shuffle bytes"
	RemoteShuffleBytes   = "Remote shuffle bytes"
	ReduceInputGroups    = "Reduce input groups"
	ReduceInputRecords   = "Reduce input records"
	OutputBytes          = "Output bytes"
	BadRecords           = "Bad records"
)

const (
	// maxCounters keeps a job that names counters after its data from flooding
	// the ApplicationMaster. The engine's own do not count.
	maxCounters        = 500
	maxCounterNameSize = 128
)

type counterName struct{ group, name string }

// Counter returns the counter of that name, which starts at zero. One too many
// fails the attempt.
func (a *Attempt) Counter(group, name string) *atomic.Int64 {
	key := counterName{group, name}
	a.mu.Lock()
	defer a.mu.Unlock()
	if counter, known := a.counters[key]; known {
		return counter
	}
	if len(a.counters) >= maxCounters+len(engineCounters) {
		a.Fail(Permanent(fmt.Errorf("a task has more than %d counters: name them after kinds of record, not after the data", maxCounters)))
		return new(atomic.Int64)
	}
	a.counters[key] = new(atomic.Int64)
	return a.counters[key]
}

var engineCounters = [...]string{
	MapInputRecords, MapOutputRecords, ReduceOutputRecords, InputBytes, MapOutputBytes, MapOutputStoredBytes,
	CombineInputRecords, CombineOutputRecords, SpilledRecords, ShuffledMaps, FailedShuffles, ShuffleBytes,
	RemoteShuffleBytes, ReduceInputGroups, ReduceInputRecords, OutputBytes,
}

func newCounters() map[counterName]*atomic.Int64 {
	counters := make(map[counterName]*atomic.Int64, len(engineCounters))
	for _, name := range engineCounters {
		counters[counterName{EngineGroup, name}] = new(atomic.Int64)
	}
	return counters
}

// Count adds to a counter, and is a sign of progress.
func (a *Attempt) Count(group, name string, amount int64) {
	a.Counter(group, name).Add(amount)
	a.Progress()
}

func (a *Attempt) counterValues() []*heddlev1.Counter {
	a.mu.Lock()
	defer a.mu.Unlock()
	values := make([]*heddlev1.Counter, 0, len(a.counters))
	for key, counter := range a.counters {
		values = append(values, &heddlev1.Counter{
			Group: clip.Text(key.group, maxCounterNameSize), Name: clip.Text(key.name, maxCounterNameSize), Value: counter.Load(),
		})
	}
	slices.SortFunc(values, func(a, b *heddlev1.Counter) int {
		return cmp.Or(cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return values
}
