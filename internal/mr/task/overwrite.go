package task

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/format/hive"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// A refusal is a [commit.ErrNotReplaceable] in words of its own.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == commit.ErrNotReplaceable }

// checkNotEmpty keeps a job from replacing good results when one of its inputs
// has not been delivered.
func (p *Planning) checkNotEmpty(ctx context.Context, paths []string, listing input.Listing) error {
	if slices.ContainsFunc(listing.Files, func(file storage.Info) bool { return file.Size > 0 }) {
		paths = listing.EmptyFolders
	}
	if len(paths) == 0 {
		return nil
	}
	return refuseEmpty(ctx, p.Stores, p.Job, fmt.Sprintf("the input %s has no data", strings.Join(paths, ", ")))
}

// refuseEmpty fails for that reason if the job would replace any data.
func refuseEmpty(ctx context.Context, stores *multistore.Stores, job *mrpb.Job, reason string) error {
	if !job.GetOverwrite() && !job.GetReplacePartitions() || job.GetAllowEmptyInput() {
		return nil
	}
	output, err := storage.Parse(job.GetOutput())
	if err != nil {
		return err
	}
	atRisk := commit.HasData
	if job.GetReplacePartitions() {
		atRisk = storage.Exists
	}
	if hasData, err := atRisk(ctx, stores, output); err != nil || !hasData {
		return err
	}
	return refusal{fmt.Errorf("%s, so the output %s is left as it is: to replace it even so, add --allow-empty-input", reason, output)}
}

func allInputs(job *mrpb.Job) []string {
	inputs := slices.Clone(job.InputPaths(""))
	for _, named := range job.GetNamedInputs() {
		inputs = append(inputs, named.GetPaths()...)
	}
	return inputs
}

// CheckReplacing refuses the commit of a job that would replace data though it read no good record.
func CheckReplacing(ctx context.Context, stores *multistore.Stores, job *mrpb.Job, winners *mrpb.Winners) error {
	if len(allInputs(job)) == 0 {
		return nil
	}
	counts := map[string]int64{}
	for _, counter := range winners.GetSummary().GetCounters() {
		if counter.GetGroup() == EngineGroup {
			counts[counter.GetName()] = counter.GetValue()
		}
	}
	// A record that a mapper rejects counts as read, and one that its input rejects does not.
	if read := counts[MapInputRecords]; read == 0 || counts[BadRecords] >= read && counts[MapOutputRecords] == 0 {
		return refuseEmpty(ctx, stores, job, "the job read no good record")
	}
	return nil
}

// A ReadSet is what a job was to read, by canonical paths.
type ReadSet struct {
	inputs, files map[storage.Path]bool
	filter        hive.Filter
}

// ReadSetOf returns the inputs and files in a job's plan.
func ReadSetOf(stores *multistore.Stores, job *mrpb.Job, plan *mrpb.Plan) (r *ReadSet, err error) {
	r = &ReadSet{inputs: map[storage.Path]bool{}, files: map[storage.Path]bool{}}
	canonical := func(p storage.Path) storage.Path {
		if resolved, err := stores.Canonical(p); err == nil {
			return resolved
		}
		return p
	}
	for _, name := range allInputs(job) {
		if p, err := storage.Parse(name); err == nil {
			r.inputs[canonical(p)] = true
		}
	}
	for _, stage := range plan.GetStages() {
		for _, split := range stage.GetSplits() {
			for _, chunk := range split.GetChunks() {
				if p, err := storage.Parse(chunk.GetPath()); err == nil {
					r.files[canonical(p.Dir()).Join(p.Base())] = true
				}
			}
		}
	}
	r.filter, err = hive.ParseFilter(job.GetPartitions())
	return r, err
}

// CheckPartition refuses to replace a partition that the job reads, if it has a file that was added after planning.
func (r *ReadSet) CheckPartition(table, partition storage.Path, files []commit.File) error {
	isInput := slices.ContainsFunc(files, func(file commit.File) bool { return r.files[partition.Join(file.Name)] })
	for dir := partition; !isInput && dir != table.Dir(); dir = dir.Dir() {
		isInput = r.inputs[dir] && r.filter.Keeps(partition.Name()+"/")
	}
	for _, file := range files {
		hidden := slices.ContainsFunc(strings.Split(file.Name, "/"), input.IsHidden)
		if isInput && file.Size > 0 && !hidden && !r.files[partition.Join(file.Name)] {
			return refusal{fmt.Errorf("the job reads and replaces %s, but has not read %s there, so the table is left as it is: "+
				"run the job again, on all of the partition", partition, file.Name)}
		}
	}
	return nil
}
