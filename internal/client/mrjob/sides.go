package mrjob

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const (
	// maxSideBytes bounds all of a job's side inputs, which every worker reads whole.
	maxSideBytes = 256 * units.MiB
	sideDir      = ".heddle-sides"
)

// listSides adds the side inputs that --side names to job, and returns their files.
func listSides(ctx context.Context, stores *multistore.Stores, job *mrpb.Job, sides []string) (files []storage.Info, _ error) {
	var size units.Bytes
	for _, side := range sides {
		name, path, _ := strings.Cut(side, "=")
		if name == "" || path == "" {
			return nil, cli.Usagef("--side %q: want NAME=PATH", side)
		}
		patterns, err := input.Resolve(ctx, stores, pathParser(stores, job, false), []string{path})
		if err != nil {
			return nil, cli.Usagef("--side %s: %w", name, err)
		}
		listing, err := input.List(ctx, stores, patterns, input.ListOptions{Recursive: true})
		if err != nil {
			return nil, fmt.Errorf("--side %s: %w", name, err)
		}
		listed := &mrpb.SideInput{Name: name}
		for _, file := range listing.Files {
			listed.Origins = append(listed.Origins, file.Path.String())
			size += units.Bytes(file.Size)
		}
		if size > maxSideBytes {
			return nil, fmt.Errorf("--side %s brings the side inputs to %s, and the most is %s: make it an input of a join",
				name, size, maxSideBytes)
		}
		job.SideInputs, files = append(job.SideInputs, listed), append(files, listing.Files...)
	}
	return files, nil
}

// packSides adds an archive of the side inputs to the files to ship. So each
// node fetches them once, and every task sees them as they are now.
func (s *submission) packSides(ctx context.Context, to *submit.Submission) (remove func(), err error) {
	if s.sideFiles, err = listSides(ctx, s.stores, s.job, s.Options.Sides); len(s.sideFiles) == 0 {
		return func() {}, err
	}
	archive, err := os.CreateTemp("", "heddle-sides-")
	if err != nil {
		return nil, err
	}
	remove = func() { _ = os.Remove(archive.Name()) }
	if err := errors.Join(s.writeSides(ctx, tar.NewWriter(archive)), archive.Close()); err != nil {
		remove()
		return nil, fmt.Errorf("pack the side inputs: %w", err)
	}
	s.job.SideDir = sideDir
	to.AddFile(submit.File{Name: sideDir, Path: archive.Name(), Archive: heddlev1.Archive_ARCHIVE_TAR})
	return remove, nil
}

func (s *submission) writeSides(ctx context.Context, archive *tar.Writer) error {
	for i, file := range s.sideFiles {
		if err := archive.WriteHeader(&tar.Header{Name: mrpb.SideFile(i, file.Path.Base()), Size: file.Size, Mode: 0o444}); err != nil {
			return err
		}
		content, err := s.stores.Open(ctx, file.Path, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(archive, content)
		if err := errors.Join(err, content.Close(), archive.Flush()); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return archive.Close()
}
