package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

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

// CheckReplacing refuses the commit of a job that would replace data though it read no
// good record, or that would delete files which were added to its input after planning.
func CheckReplacing(ctx context.Context, stores *multistore.Stores, job *mrpb.Job, plan *mrpb.Plan, winners *mrpb.Winners) error {
	inputs := slices.Clone(job.InputPaths(""))
	for _, named := range job.GetNamedInputs() {
		inputs = append(inputs, named.GetPaths()...)
	}
	if len(inputs) == 0 {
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
		if err := refuseEmpty(ctx, stores, job, "the job read no good record"); err != nil {
			return err
		}
	}
	if !job.GetReplacePartitions() {
		return nil
	}
	read, err := readSetOf(stores, job, inputs, plan)
	for _, output := range winners.GetOutputs() {
		if err == nil {
			err = read.checkPartitions(ctx, stores, output)
		}
	}
	return err
}

// A readSet is what a job was to read, by canonical paths.
type readSet struct {
	inputs, files map[storage.Path]bool
	filter        hive.Filter
}

func readSetOf(stores *multistore.Stores, job *mrpb.Job, inputs []string, plan *mrpb.Plan) (r readSet, err error) {
	r = readSet{inputs: map[storage.Path]bool{}, files: map[storage.Path]bool{}}
	canonical := func(p storage.Path) storage.Path {
		if resolved, err := stores.Canonical(p); err == nil {
			return resolved
		}
		return p
	}
	for _, name := range inputs {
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

func (r readSet) checkPartitions(ctx context.Context, store storage.Store, output *mrpb.OutputFiles) error {
	table, err := storage.Parse(output.GetOutput())
	if err != nil {
		return err
	}
	var written []commit.File
	for _, file := range output.GetFiles() {
		written = append(written, commit.File{Name: string(file.GetName())})
	}
	for _, name := range commit.Partitions(written) {
		partition := table.Join(name)
		entries, err := store.List(ctx, partition)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return err
		}
		isInput := slices.ContainsFunc(entries, func(entry storage.Info) bool { return r.files[entry.Path] })
		for dir := partition; !isInput && dir != table.Dir(); dir = dir.Dir() {
			isInput = r.inputs[dir] && r.filter.Keeps(partition.Name()+"/")
		}
		for _, entry := range entries {
			if isInput && !entry.IsDir() && entry.Size > 0 && !input.IsHidden(entry) && !r.files[entry.Path] {
				return refusal{fmt.Errorf("the job reads and replaces %s, but has not read %s there, so the table is left as it is: "+
					"run the job again, on all of the partition", partition, entry.Path.Base())}
			}
		}
	}
	return nil
}
