package submit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/localcluster"
)

const (
	keysDir = "heddle-keys"
	// A file with this ending holds a succeeded Application as JSON.
	keyEnding = ".v1"
	// localKeyLifetime is that of a key on a cluster with default settings.
	localKeyLifetime = 7 * 24 * time.Hour
	keyLockPause     = 100 * time.Millisecond
)

// A localKey is an embedded job's hold on its submit key. The key's record lies
// in the work folder, since the job's cluster ends with it.
type localKey struct {
	path string
	lock *flock.Flock
}

// withLocalKey calls start, unless an embedded job has succeeded under the
// submit key. It first waits for one that is running under it.
func (s *submission) withLocalKey(ctx context.Context, start func(context.Context) (*Handle, error)) (_ *Handle, err error) {
	if s.Options.SubmitKey == "" {
		return start(ctx)
	}
	key, err := s.lockLocalKey(ctx)
	if err != nil {
		return nil, fmt.Errorf("take the submit key (see --work-dir): %w", err)
	}
	earlier, err := key.holder()
	if err != nil {
		return nil, errors.Join(err, key.release())
	}
	if earlier != nil {
		id, err := s.attach(ctx, earlier)
		if err := errors.Join(err, key.release()); err != nil {
			return nil, err
		}
		return &Handle{id: id, display: s.Display, earlier: earlier}, nil
	}
	handle, err := start(ctx)
	if err != nil {
		return nil, errors.Join(err, key.release())
	}
	handle.key = key
	return handle, nil
}

func (s *submission) lockLocalKey(ctx context.Context) (_ *localKey, err error) {
	workDir := s.Options.WorkDir
	if workDir == "" {
		if workDir, err = localcluster.DefaultWorkDir(); err != nil {
			return nil, err
		}
	}
	dir := filepath.Join(workDir, keysDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	sweepKeys(dir)
	name := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(s.Options.SubmitKey))))
	key := &localKey{path: name + keyEnding, lock: flock.New(name + ".lock")}
	for {
		locked, err := key.lock.TryLock()
		if err == nil && !locked {
			s.Display.Warn(fmt.Sprintf("waiting for the embedded job that runs under the submit key %q", s.Options.SubmitKey))
			_, err = key.lock.TryLockContext(ctx, keyLockPause)
		}
		if err != nil {
			return nil, err
		}
		// The last holder removes the file, and a lock on that one keeps nobody out.
		held, err := key.lock.Stat()
		if named, _ := os.Stat(key.lock.Path()); err == nil && os.SameFile(held, named) {
			return key, nil
		}
		if err := errors.Join(err, key.lock.Unlock()); err != nil {
			return nil, err
		}
	}
}

// printKept prints the output of an embedded run that has ended.
func (p *printer) printKept(ctx context.Context, workDir, id string) error {
	history, err := HistoryIn(workDir)
	if err != nil {
		return err
	}
	for chunk, err := range history.Chunks(ctx, LogQuery{Application: id}) {
		if err != nil {
			return fmt.Errorf("%s has succeeded, but its output cannot be printed again: %w", id, err)
		}
		p.print(chunk)
	}
	p.flush()
	if err := cmp.Or(p.err, p.gap); err != nil {
		return fmt.Errorf("the output is not whole: %w", err)
	}
	return nil
}

// sweepKeys removes the records that have had their time. One that it misses only lasts longer.
func sweepKeys(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && filepath.Ext(entry.Name()) == keyEnding && time.Since(info.ModTime()) > localKeyLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// holder returns the application that has succeeded under the key, or nil.
func (k *localKey) holder() (*heddlev1.Application, error) {
	data, err := os.ReadFile(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	app := new(heddlev1.Application)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, app); err != nil || !succeeded(app) {
		return nil, fmt.Errorf("%s, the record of the submit key, is damaged; remove it to run the job again", k.path)
	}
	return app, nil
}

func (k *localKey) record(app *heddlev1.Application) error {
	data, err := protojson.Marshal(app)
	if err != nil {
		return err
	}
	return renameio.WriteFile(k.path, data, 0o600)
}

func (k *localKey) release() error {
	if k == nil || !k.lock.Locked() {
		return nil
	}
	return errors.Join(os.Remove(k.lock.Path()), k.lock.Unlock())
}
