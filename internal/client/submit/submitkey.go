package submit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

// SetDigest says what the submit key stands for: this description of the work, and the request's files.
func (s *Submission) SetDigest(work string) error {
	if s.Options.SubmitKey == "" {
		return nil
	}
	hash := sha256.New()
	fmt.Fprintln(hash, work)
	for _, file := range s.Files {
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
	file, err := openHashed(path, false)
	if err != nil {
		return "", err
	}
	return file.digest, file.Close()
}

// findByKey returns the application that has the submit key, if any.
func (s *Submission) findByKey(ctx context.Context, client *api.Client) (id string, _ error) {
	if s.Options.SubmitKey == "" {
		return "", nil
	}
	switch app, err := AskWith(ctx, s.Display, s.Options.LeaderTimeout, client.ApplicationByKey, s.Options.SubmitKey); {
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
func (s *Submission) attach(ctx context.Context, app *heddlev1.Application) (id string, _ error) {
	earlier := fmt.Sprintf("the submit key %q belongs to %s (%s)", s.Options.SubmitKey, app.GetId(), app.GetName())
	// An application from release 0.1.0 has no digest.
	if digest := app.GetSubmitDigest(); len(digest) > 0 && !bytes.Equal(digest, s.digest) {
		return "", fmt.Errorf("%s, which has another command, other files or another output; give this job a key of its own", earlier)
	}
	if publisher, ok := s.app.(Publisher); ok && api.Succeeded(app) {
		stores, output := publisher.Output()
		marker := output.Join(commit.SuccessMarker)
		switch exists, err := storage.Exists(ctx, stores, marker); {
		case err != nil:
			return "", fmt.Errorf("%s, whose output cannot be checked: %w", earlier, err)
		case !exists:
			return "", fmt.Errorf("%s, which has succeeded, but %s does not exist; to make the output again, give a new key",
				earlier, marker)
		}
		if err := checkUnchanged(ctx, publisher, app); err != nil {
			return "", fmt.Errorf("%s, which has succeeded, but %w; to make the output again, give a new key", earlier, err)
		}
	}
	s.Display.Warn(fmt.Sprintf("Attached to %s (%s), which has the submit key %q; nothing new is run",
		app.GetId(), app.GetName(), s.Options.SubmitKey))
	return app.GetId(), nil
}

// checkUnchanged refuses an output that is no longer the application's. Other jobs may rightly change a table.
func checkUnchanged(ctx context.Context, publisher Publisher, app *heddlev1.Application) error {
	if publisher.ChangesTable() {
		return nil
	}
	stores, output := publisher.Output()
	store, err := stores.For(output)
	if err != nil {
		return err
	}
	return commit.CheckUnchanged(ctx, store, output, app.GetId(), app.GetEnded().AsTime())
}
