package job

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// counterBudget is the counters' share of a summary, in bytes.
	counterBudget   = 32 << 10
	counterOverhead = 20

	jobGroup = "Job Counters"
)

// counters sums the counters of the tasks' winning attempts.
type counters struct {
	index      map[counterName]int
	totals     []total
	bytes      int
	overflowed bool
}

type counterName struct{ group, name string }

type total struct {
	counterName
	value int64
}

// A count is one result's share of a total, kept so that it can be taken back.
type count struct {
	total int
	value int64
}

func (c *counters) add(reported []*heddlev1.Counter) []count {
	counts := make([]count, 0, len(reported))
	for _, counter := range reported {
		if i, ok := c.find(counterName{counter.GetGroup(), counter.GetName()}); ok {
			c.totals[i].value += counter.GetValue()
			counts = append(counts, count{i, counter.GetValue()})
		}
	}
	return counts
}

func (c *counters) subtract(counts []count) {
	for _, n := range counts {
		c.totals[n.total].value -= n.value
	}
}

func (c *counters) find(name counterName) (int, bool) {
	if i, ok := c.index[name]; ok {
		return i, true
	}
	size := len(name.group) + len(name.name) + counterOverhead
	if c.bytes+size > counterBudget {
		c.overflowed = true
		return 0, false
	}
	if c.index == nil {
		c.index = map[counterName]int{}
	}
	c.bytes += size
	c.index[name] = len(c.totals)
	c.totals = append(c.totals, total{counterName: name})
	return c.index[name], true
}

// all returns the tasks' counters and the job's own, by group.
func (c *counters) all(stages stageGraph) []*heddlev1.Counter {
	var own counters
	note := func(name string, value int64) {
		if value != 0 {
			own.add([]*heddlev1.Counter{{Group: jobGroup, Name: name, Value: value}})
		}
	}
	for _, s := range stages {
		kind := "map"
		if len(s.sources) > 0 {
			kind = "reduce"
		}
		note("Launched "+kind+" tasks", int64(s.stats.launched))
		note("Failed "+kind+" tasks", int64(s.stats.failed))
		note("Killed "+kind+" tasks", int64(s.stats.stopped))
		note("Data-local map tasks", int64(s.stats.byLocality[nodeLocal]))
		note("Rack-local map tasks", int64(s.stats.byLocality[rackLocal]))
		note("Other local map tasks", int64(s.stats.byLocality[remote]))
		note("Total time spent by all "+kind+" tasks (ms)", s.stats.spent.Milliseconds())
	}
	var all []*heddlev1.Counter
	for _, t := range slices.Concat(own.totals, c.totals) {
		all = append(all, &heddlev1.Counter{Group: t.group, Name: t.name, Value: t.value})
	}
	slices.SortStableFunc(all, func(a, b *heddlev1.Counter) int { return cmp.Compare(a.GetGroup(), b.GetGroup()) })
	return all
}
