package mrjob

import (
	"context"
	"fmt"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/mr/format/hive"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// jobPaths are a job's paths in the form that means the same on every host.
type jobPaths struct {
	inputs []storage.Path
	output storage.Path
}

// resolvePaths rewrites the paths in job, which are as the user typed them.
func resolvePaths(ctx context.Context, stores *multistore.Stores, job *mrpb.Job, asHadoop bool) (jobPaths, error) {
	parse := pathParser(stores, job, asHadoop)
	lists := []*[]string{&job.Inputs}
	for _, named := range job.GetNamedInputs() {
		lists = append(lists, &named.Paths)
	}
	var inputs []storage.Path
	for _, list := range lists {
		patterns, err := input.Resolve(ctx, stores, parse, *list)
		if err != nil {
			return jobPaths{}, cli.WithCode(cli.ExitUsage, err)
		}
		inputs, *list = append(inputs, patterns...), nil
		for _, pattern := range patterns {
			*list = append(*list, pattern.String())
		}
	}
	output, err := parse(job.GetOutput())
	if err != nil {
		return jobPaths{}, cli.Usagef("output: %w", err)
	}
	if output, err = stores.Canonical(output); err != nil {
		return jobPaths{}, fmt.Errorf("output: %w", err)
	}
	job.Output = output.String()
	return jobPaths{inputs, output}, nil
}

func pathParser(stores *multistore.Stores, job *mrpb.Job, asHadoop bool) func(string) (storage.Path, error) {
	if asHadoop || job.GetProperties()["fs.defaultFS"] != "" {
		return stores.ParseHadoop
	}
	return storage.Parse
}

// list returns the input files. The ApplicationMaster lists them again: this is
// to refuse a mistake before any work starts.
func (p jobPaths) list(ctx context.Context, stores *multistore.Stores, options input.ListOptions) ([]storage.Info, error) {
	if len(p.inputs) == 0 {
		return nil, nil
	}
	listing, err := input.List(ctx, stores, p.inputs, options)
	if err != nil || len(options.Partitions) == 0 {
		return listing.Files, err
	}
	filter, err := hive.ParseFilter(options.Partitions)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(listing.Files))
	for i, file := range listing.Files {
		names[i] = file.Path.Name()
	}
	return listing.Files, filter.CheckUsed(names)
}
