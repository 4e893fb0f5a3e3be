package submit

import (
	"context"
	"fmt"
	"slices"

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
