package embedded

import (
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

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/localcluster"
)

const (
	keysDir = "heddle-keys"
	// A file with this ending holds a succeeded Application as JSON.
	keyEnding = ".v1"
	// keyLifetime is that of a key on a cluster with default settings.
	keyLifetime  = 7 * 24 * time.Hour
	keyLockPause = 100 * time.Millisecond
)

// A Key is an embedded job's lock on its submit key. The key's record lies
// in the work folder, since the job's cluster ends with it.
type Key struct {
	path string
	lock *flock.Flock
}

// LockKey takes a submit key in a work folder. It first waits for a job that runs under the key.
func LockKey(ctx context.Context, workDir, submitKey string, console display.Display) (*Key, error) {
	workDir, err := localcluster.WorkDir(workDir)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(workDir, keysDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	removeExpiredKeys(dir)
	name := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(submitKey))))
	key := &Key{path: name + keyEnding, lock: flock.New(name + ".lock")}
	for {
		locked, err := key.lock.TryLock()
		if err == nil && !locked {
			console.Warn(fmt.Sprintf("waiting for the embedded job that runs under the submit key %q", submitKey))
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

// removeExpiredKeys removes the records that are older than keyLifetime. One that it misses only lasts longer.
func removeExpiredKeys(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && filepath.Ext(entry.Name()) == keyEnding && time.Since(info.ModTime()) > keyLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Holder returns the application that has succeeded under the key, or nil.
func (k *Key) Holder() (*heddlev1.Application, error) {
	data, err := os.ReadFile(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	app := new(heddlev1.Application)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, app); err != nil || !api.Succeeded(app) {
		return nil, fmt.Errorf("%s, the record of the submit key, is damaged; remove it to run the job again", k.path)
	}
	return app, nil
}

// Record stores the application that has succeeded under the key.
func (k *Key) Record(app *heddlev1.Application) error {
	data, err := protojson.Marshal(app)
	if err != nil {
		return err
	}
	return renameio.WriteFile(k.path, data, 0o600)
}

// Release unlocks the key. It does nothing for a nil one.
func (k *Key) Release() error {
	if k == nil || !k.lock.Locked() {
		return nil
	}
	return errors.Join(os.Remove(k.lock.Path()), k.lock.Unlock())
}
