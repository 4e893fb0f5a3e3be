package task

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

// checkNotEmpty keeps a job from replacing good results when one of its inputs
// has not been delivered.
func (p *Planning) checkNotEmpty(ctx context.Context, paths []string, files []storage.Info) error {
	empty := len(paths) > 0 && !slices.ContainsFunc(files, func(file storage.Info) bool { return file.Size > 0 })
	if !empty || !p.Job.GetOverwrite() && !p.Job.GetReplacePartitions() || p.Job.GetAllowEmptyInput() {
		return nil
	}
	output, err := storage.Parse(p.Job.GetOutput())
	if err != nil {
		return err
	}
	atRisk := commit.HasData
	if p.Job.GetReplacePartitions() {
		atRisk = storage.Exists
	}
	if hasData, err := atRisk(ctx, p.Stores, output); err != nil || !hasData {
		return err
	}
	return fmt.Errorf("the input %s has no data, so the output %s is left as it is: to replace it even so, add --allow-empty-input",
		strings.Join(paths, ", "), output)
}
