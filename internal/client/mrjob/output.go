package mrjob

import (
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

// checkOutput refuses an output that the job could not or must not publish.
func (s *submission) checkOutput(ctx context.Context, inputs []storage.Info) error {
	if s.job.GetOverwrite() {
		read := slices.Clone(s.Sources)
		for _, file := range slices.Concat(inputs, s.sideFiles) {
			read = append(read, file.Path)
		}
		for _, path := range read {
			if err := s.checkOutside(path); err != nil {
				return err
			}
		}
	}
	return commit.CheckVacant(ctx, s.stores, s.paths.output, task.CommitOptions(s.job).Mode)
}

// checkOutside also looks at each directory on the way to the input, since a
// link in the output may lead out of it.
func (s *submission) checkOutside(input storage.Path) error {
	for p := input; !p.IsRoot(); p = p.Dir() {
		canonical, err := s.stores.Canonical(p)
		if err != nil {
			return err
		}
		if s.paths.output.Contains(canonical) {
			return fmt.Errorf("output %s %w: it holds the input %s", s.paths.output, commit.ErrNotReplaceable, input)
		}
	}
	return nil
}

// scratchWarning is empty unless the job's map output may outgrow the nodes' disks.
func scratchWarning(job *mrpb.Job, files []storage.Info, nodes []*heddlev1.Node) string {
	var need, free units.Bytes
	for _, file := range files {
		need += units.Bytes(file.Size)
	}
	usable := false
	for _, node := range nodes {
		if node.GetState() == heddlev1.NodeState_NODE_STATE_RUNNING {
			free, usable = free+units.Bytes(node.GetScratchFreeBytes()), true
		}
	}
	mapOnly := job.Reducers != nil && job.GetReducers() == 0
	if mapOnly || !usable || need <= free {
		return ""
	}
	return fmt.Sprintf("the input is %s, but only %s of scratch space is free: unless the map output is much "+
		"smaller than the input, the job will run out of it", need, free)
}
