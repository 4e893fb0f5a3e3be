package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	engine "github.com/heddle/heddle/internal/mr/task"
)

const (
	maxDiagnoses    = 8
	maxEvidenceSize = 600
	// minWaste is the least waste of time that a diagnosis is made for.
	minWaste = 30 * time.Second

	// A task is heavy if it reads heavyRecords, and heavyFactor times as many as
	// the others do on average.
	heavyRecords = 10_000
	heavyFactor  = 4

	// A node is slow if slowSample tasks took it slowNodeFactor times as long a byte.
	slowSample     = 3
	slowNodeFactor = 2

	// Map output reaches the disk once, and may again when it is fetched.
	spillFactor  = 2.5
	spillRecords = 1_000_000

	// A container is oversized if its peak leaves oversizedMemory free and fits oversizedFactor times.
	oversizedMemory = units.GiB
	oversizedFactor = 4
)

// A throughput is what some successful attempts read, and how long they took.
type throughput struct {
	tasks int
	bytes int64
	spent time.Duration
}

func (p throughput) plus(q throughput) throughput {
	return throughput{p.tasks + q.tasks, p.bytes + q.bytes, p.spent + q.spent}
}

func (p throughput) perSecond() float64 { return float64(p.bytes) / p.spent.Seconds() }

// measure notes what a successful attempt says of its node, and returns its input's size.
func (s *stage) measure(a *attempt, success *mrpb.Success, h *history, now time.Duration) int64 {
	if len(s.sources) > 0 {
		for _, c := range success.GetCounters() {
			if c.GetGroup() == engine.EngineGroup && c.GetName() == engine.ShuffleBytes {
				return c.GetValue()
			}
		}
		return 0
	}
	bytes := input.Bytes(a.task.split())
	place := int(h.place(a.worker.node.ref.GetName()))
	s.throughputs = append(s.throughputs, make([]throughput, max(place+1-len(s.throughputs), 0))...)
	s.throughputs[place] = s.throughputs[place].plus(throughput{1, bytes, now - a.started})
	return bytes
}

func (j *Job) diagnoses() []*heddlev1.Diagnosis {
	var found []*heddlev1.Diagnosis
	for _, s := range j.stages {
		found = append(found, s.skew(), s.slowNode(&j.history))
	}
	found = append(found, j.counters.spilling(), j.usage.oversized(j.stages, j.sizes.usual, j.now), j.usage.starvation(j.now))
	found = slices.DeleteFunc(found, func(d *heddlev1.Diagnosis) bool { return d == nil })
	for _, d := range found {
		d.Evidence = clip.Text(d.GetEvidence(), maxEvidenceSize)
	}
	return found[:min(len(found), maxDiagnoses)]
}

// skew names a task that had far more than its share of a finished stage.
func (s *stage) skew() *heddlev1.Diagnosis {
	if len(s.sources) == 0 || len(s.tasks) == 0 || s.unfinished() {
		return nil
	}
	var all int64
	t := s.tasks[0]
	for _, other := range s.tasks {
		all += other.result.inputRecords
		if other.result.inputRecords > t.result.inputRecords {
			t = other
		}
	}
	r, others := t.result, int64(len(s.tasks)-1)
	heavy := r.inputRecords*others > heavyFactor*(all-r.inputRecords)
	if others == 0 {
		// One key for everything is a way to compute a total, not an accident.
		heavy = 2*r.heaviestKeyRecords > r.inputRecords && r.heaviestKeyRecords < all
	}
	if !heavy || r.inputRecords < heavyRecords {
		return nil
	}
	evidence := fmt.Sprintf("%s read %d of %d records", t, r.inputRecords, all)
	if r.heaviestKeyRecords*heavyFactor < r.inputRecords {
		return &heddlev1.Diagnosis{Title: "Skewed partitions", Evidence: evidence, Advice: "partition by more of the key, or change --reducers"}
	}
	return &heddlev1.Diagnosis{
		Title: "Skewed key", Evidence: fmt.Sprintf("%s, and %d of them had the key %q", evidence, r.heaviestKeyRecords, r.heaviestKey),
		Advice: "add a combiner, or split that key in the mapper; more reducers will not help",
	}
}

func (s *stage) slowNode(h *history) *heddlev1.Diagnosis {
	var all throughput
	slowest := -1
	for place, p := range s.throughputs {
		all = all.plus(p)
		if p.tasks >= slowSample && p.spent >= minWaste && (slowest < 0 || cmp.Less(p.perSecond(), s.throughputs[slowest].perSecond())) {
			slowest = place
		}
	}
	if slowest < 0 {
		return nil
	}
	own := s.throughputs[slowest]
	rest := all.plus(throughput{-own.tasks, -own.bytes, -own.spent})
	if rest.tasks < slowSample || rest.spent == 0 || own.bytes == 0 || slowNodeFactor*own.perSecond() > rest.perSecond() {
		return nil
	}
	return &heddlev1.Diagnosis{
		Title: "Slow node",
		Evidence: fmt.Sprintf("the %d %s tasks on %s took %.1f times as long for their size as the %d on other nodes",
			own.tasks, s.spec.GetName(), h.nodes[slowest], rest.perSecond()/own.perSecond(), rest.tasks),
		Advice: "have its disks and load checked, or lower cpus in its configuration",
	}
}

func (c *counters) spilling() *heddlev1.Diagnosis {
	count := func(name string) int64 {
		if i, ok := c.index[counterName{engine.EngineGroup, name}]; ok {
			return c.totals[i].value
		}
		return 0
	}
	spilled, emitted := count(engine.SpilledRecords), count(engine.MapOutputRecords)
	if emitted < spillRecords || float64(spilled) < spillFactor*float64(emitted) {
		return nil
	}
	return &heddlev1.Diagnosis{
		Title: "Heavy spilling",
		Evidence: fmt.Sprintf("each of %d records was written to scratch files %.1f times on average",
			emitted, float64(spilled)/float64(emitted)),
		Advice: "raise --memory or --sort-buffer, or add a combiner",
	}
}

// usage is how the job has used its containers.
type usage struct {
	peakMemory int64
	// starved is the time for which the job had work and no container.
	starved time.Duration
}

// oversized waits for the last task, which may be the one that needs the room.
func (u usage) oversized(stages stageGraph, container *heddlev1.Resources, now time.Duration) *heddlev1.Diagnosis {
	peak, size := units.Bytes(u.peakMemory), units.Bytes(container.GetMemoryBytes())
	if slices.ContainsFunc(stages, (*stage).unfinished) || now < minWaste ||
		peak == 0 || size-peak < oversizedMemory || size < oversizedFactor*peak {
		return nil
	}
	const step = 256 * units.MiB
	return &heddlev1.Diagnosis{
		Title:    "Oversized containers",
		Evidence: fmt.Sprintf("no worker used more than %v of its %v", peak, size),
		Advice:   fmt.Sprintf("pass --memory %dMiB, so that more tasks can run at once", (2*peak/step+1)*step/units.MiB),
	}
}

func (u usage) starvation(now time.Duration) *heddlev1.Diagnosis {
	if u.starved < minWaste || 4*u.starved < now {
		return nil
	}
	return &heddlev1.Diagnosis{
		Title:    "Long wait for containers",
		Evidence: fmt.Sprintf("it had tasks to run and no container for %v", u.starved.Truncate(time.Second)),
		Advice:   "raise --priority, lower --memory or --cpus, or choose another --queue",
	}
}
