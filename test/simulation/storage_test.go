//go:build simulation

package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage/commit"
)

type taskKey struct{ stage, task uint32 }

// data stands for what a task wrote: the runs that went into it, directly or not.
// An output is exact if all its files agree on one run of every task.
type data struct {
	plan    int64
	stage   uint32
	lineage map[taskKey]uint64
	mixed   bool
}

func (d *data) absorb(other *data) {
	if other.plan != 0 {
		d.mixed = d.mixed || d.plan != 0 && d.plan != other.plan
		d.plan = other.plan
	}
	d.mixed = d.mixed || other.mixed
	for task, value := range other.lineage {
		if known, ok := d.lineage[task]; ok && known != value {
			d.mixed = true
		}
		d.lineage[task] = value
	}
}

type shuffleFile struct {
	*data
	node *heddlev1.NodeRef
	// damage is that of the node's copy, and then that of the checkpoint.
	damage [2]mrpb.FetchProblem
}

// staging is a job's hidden directory.
type staging struct {
	files map[string]*data
	// late says that a replaced master made it anew after the cleaning up, which
	// nothing can prevent.
	late bool
}

type publication struct {
	by    *modelJob
	files []commit.File
}

var errStorage = errors.New("the store is busy")

// atOnce marks a write from outside the lifecycle, which cannot wait.
var atOnce = context.WithValue(context.Background(), atOnceKey{}, true)

type atOnceKey struct{}

// access takes the time of one storage operation. Like a real one, it may take
// effect though it fails.
func (m *modelMaster) access(ctx context.Context, operation func() error) error {
	if ctx == atOnce {
		return operation()
	}
	latency := m.job.upTo(20 * time.Millisecond)
	if m.job.fault(4) {
		latency = m.job.upTo(15 * time.Second)
	}
	if err := m.sleep(ctx, latency); err != nil {
		return err
	}
	m.stumbled = !m.stumbled && m.job.fault(4)
	if !m.stumbled {
		return operation()
	}
	if m.job.chance(50) {
		_ = operation()
	}
	return errStorage
}

func (m *modelMaster) PutRecord(ctx context.Context, name string, record []byte) error {
	return m.access(ctx, func() error {
		m.job.records[name] = record
		return nil
	})
}

func (m *modelMaster) Record(ctx context.Context, name string) (record []byte, err error) {
	err = m.access(ctx, func() error {
		record = m.job.records[name]
		return nil
	})
	return record, err
}

func (m *modelMaster) Records(ctx context.Context) (names []string, err error) {
	err = m.access(ctx, func() error {
		names = slices.Sorted(maps.Keys(m.job.records))
		return nil
	})
	return names, err
}

// A modelOutput keeps the promises of [commit.Output] on a store that renames.
type modelOutput struct{ *modelMaster }

func (o modelOutput) CheckVacant(ctx context.Context) error {
	return o.access(ctx, func() error {
		if o.job.published[o.job.output] != nil {
			return commit.ErrExists
		}
		return nil
	})
}

func (o modelOutput) Begin(ctx context.Context) error {
	return o.access(ctx, func() error {
		if j := o.job; j.staging == nil {
			j.staging = &staging{files: map[string]*data{}, late: j.discarded}
		}
		return nil
	})
}

func (o modelOutput) Publish(ctx context.Context, files []commit.File) error {
	err := o.access(ctx, func() error {
		j := o.job
		if existing := j.published[j.output]; existing != nil {
			if existing.by != j ||
				!slices.EqualFunc(existing.files, files, func(a, b commit.File) bool { return string(a.Handle) == string(b.Handle) }) {
				return commit.ErrForeign
			}
			j.seen["publication adopted"]++
			return nil
		}
		if j.staging == nil || slices.ContainsFunc(files, func(f commit.File) bool { return j.staging.files[string(f.Handle)] == nil }) {
			return commit.ErrLost
		}
		if err := o.checkExact(files); err != nil {
			j.Failf("%s published a wrong output: %v", j.name, err)
		}
		j.published[j.output] = &publication{by: j, files: files}
		return nil
	})
	if err != nil {
		return err
	}
	_, err = o.End(ctx)
	return err
}

func (o modelOutput) End(ctx context.Context) (bool, error) {
	return false, o.access(ctx, func() error {
		o.job.staging, o.job.discarded = nil, true
		return nil
	})
}

// checkExact holds files against what some run without failures would give.
func (o modelOutput) checkExact(files []commit.File) error {
	j, all := o.job, &data{lineage: map[taskKey]uint64{}}
	for _, file := range files {
		all.absorb(j.staging.files[string(file.Handle)])
	}
	if all.mixed || all.plan == 0 {
		return errors.New("its files come from different runs of one task, or different plans")
	}
	plan, want := j.plans[all.plan-1], 0
	for _, file := range files {
		content := j.staging.files[string(file.Handle)]
		for _, key := range behind(plan, content.stage) {
			if content.lineage[key] == 0 && !j.dooms(key) {
				return fmt.Errorf("%s lacks the records of task %d of stage %d", file.Name, key.task, key.stage)
			}
		}
	}
	for stage, form := range j.shape {
		for task := range plan.GetStages()[stage].GetTasks() {
			if form.saved && !j.dooms(taskKey{uint32(stage), task}) {
				want++
			}
		}
	}
	if len(files) != want {
		return fmt.Errorf("it has %d files, not %d", len(files), want)
	}
	if len(j.shape) > 6 {
		j.seen["a deep graph was published"]++
	}
	return nil
}
