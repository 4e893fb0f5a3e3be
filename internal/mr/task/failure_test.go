package task_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/mr/task/tasktest"
)

// failing is a program of one task, which does something and then fails.
type failing func(*task.Host) error

func (failing) Plan(_ context.Context, p *task.Planning) (*mrpb.Plan, error) {
	return tasktest.MapReduce(p, 1, 0)
}

func (f failing) Run(_ context.Context, a *task.Attempt) error {
	return errors.Join(f(a.Host), task.Own(errors.New("exit status 1")))
}

func TestAnyFailureOnABadDiskIsTheNodes(t *testing.T) {
	for name, test := range map[string]struct {
		program failing
		want    mrpb.Blame
	}{
		"good disk":        {func(*task.Host) error { return nil }, mrpb.Blame_BLAME_TASK},
		"no scratch":       {func(h *task.Host) error { return os.Remove(h.ScratchDir) }, mrpb.Blame_BLAME_NODE},
		"nowhere to serve": {func(h *task.Host) error { return os.Remove(h.ServedDir) }, mrpb.Blame_BLAME_NODE},
	} {
		job := &mrpb.Job{Output: filepath.Join(t.TempDir(), "out"), Container: units.Resources(64*units.MiB, units.CPU)}
		failure := tasktest.Run(t, job, test.program).Failure
		if failure.GetBlame() != test.want || !strings.Contains(failure.GetMessage(), "exit status 1") {
			t.Errorf("%s: the failure is %v, want %v", name, failure, test.want)
		}
	}
}
