package submit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

// digestJob notes what a job's submit key stands for. It leaves out what a retry
// may change and still mean the same job: the executable, the data, and the
// options that only say where and how to run.
func (s *submission) digestJob() error {
	job := s.job
	work := fmt.Appendf(nil, "%q %q %q %q %q %t %q %q %q %d",
		s.Job.GetName(), job.GetProgram(), job.GetArguments(), job.GetProperties(), job.GetInputs(), job.GetRecursive(), job.GetInclude(),
		job.GetOutput(), s.Options.Sides, job.GetMaxBadRecords())
	if job.Reducers != nil {
		work = fmt.Appendf(work, " reducers %d", job.GetReducers())
	}
	if job.GetAppend() || job.GetReplacePartitions() {
		work = fmt.Appendf(work, " table, appending %t", job.GetAppend())
	}
	if len(job.GetPartitions()) > 0 {
		work = fmt.Appendf(work, " partitions %q", job.GetPartitions())
	}
	for _, named := range job.GetNamedInputs() {
		work = fmt.Appendf(work, " input %q %q", named.GetName(), named.GetPaths())
	}
	return s.setDigest(fmt.Sprintf("%s %q", work, s.Environment), s.Files)
}

// digestCommand is digestJob for "heddle run".
func (s *submission) digestCommand(c Command) error {
	return s.setDigest(fmt.Sprintf("%q %q %d", c.Plan.Command, c.Plan.Environment, c.Plan.Containers), c.Files)
}

func (s *submission) setDigest(work string, files []File) error {
	if s.Options.SubmitKey == "" {
		return nil
	}
	hash := sha256.New()
	fmt.Fprintln(hash, work)
	for _, file := range files {
		content, err := contentDigest(file.Path)
		if err != nil {
			return err
		}
		fmt.Fprintf(hash, "%q %d %s\n", file.Name, file.Archive, content)
	}
	s.digest = hash.Sum(nil)
	return nil
}

func contentDigest(path string) (string, error) {
	if _, err := statShipped(path); err != nil {
		return "", err
	}
	content, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("ship a file: %w", err)
	}
	defer content.Close()
	memo := memoFor(content, time.Now())
	if digest := memo.recall(); digest != "" {
		return digest, nil
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return "", fmt.Errorf("ship a file: %w", err)
	}
	digest := fmt.Sprintf("%x", hash.Sum(nil))
	memo.note(digest)
	return digest, nil
}

// approach says where the job runs, and returns the application that has its
// submit key, if any. It comes before the checks, which one that has succeeded would fail.
func (s *submission) approach(ctx context.Context, client *api.Client, clientFile string) (id string, _ error) {
	s.Display.Note("Running on the cluster of " + clientFile)
	if s.Options.SubmitKey == "" {
		return "", nil
	}
	app, err := Ask(ctx, s.Display, s.Options.Patience, func(ctx context.Context) (*heddlev1.Application, error) {
		return client.ApplicationByKey(ctx, s.Options.SubmitKey)
	})
	switch {
	case err == nil:
		return s.attach(ctx, app)
	case errors.Is(err, api.ErrNotFound):
		return "", nil
	default:
		return "", err
	}
}

// attach lets the application that has the submit key stand for this
// submission, unless it is other work or its output is gone.
func (s *submission) attach(ctx context.Context, app *heddlev1.Application) (id string, _ error) {
	earlier := fmt.Sprintf("the submit key %q belongs to %s (%s)", s.Options.SubmitKey, app.GetId(), app.GetName())
	// An application from release 0.1.0 has no digest.
	if digest := app.GetSubmitDigest(); len(digest) > 0 && !bytes.Equal(digest, s.digest) {
		return "", fmt.Errorf("%s, which has another command, other files or another output; give this job a key of its own", earlier)
	}
	if s.job != nil && succeeded(app) {
		marker := s.paths.output.Join(commit.SuccessMarker)
		switch exists, err := storage.Exists(ctx, s.stores, marker); {
		case err != nil:
			return "", fmt.Errorf("%s, whose output cannot be checked: %w", earlier, err)
		case !exists:
			return "", fmt.Errorf("%s, which has succeeded, but %s does not exist; to make the output again, give a new key",
				earlier, marker)
		}
	}
	s.Display.Warn(fmt.Sprintf("Attached to %s (%s), which has the submit key %q; nothing new is run",
		app.GetId(), app.GetName(), s.Options.SubmitKey))
	return app.GetId(), nil
}
