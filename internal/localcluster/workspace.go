package localcluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/nodemanager"
)

const (
	lockFile = "lock"
	noteFile = "note"
	// lockTimeout outlasts another run's look at a workspace that it might remove, and
	// a child of a killed run, which shares its lock between fork and exec.
	lockTimeout = time.Second
)

var workspaceName = lazy.Regexp(`^heddle-run-[0-9a-f]{24}$`)

// ErrBusy means that another process holds the workspace.
var ErrBusy = errors.New("in use by another process")

// A Workspace is the folder of one embedded cluster. Its owner holds a lock on
// it, so one that is not locked was left by a crash.
type Workspace struct {
	dir  string
	lock *flock.Flock
}

// WorkDir returns dir, or if that is empty the default folder for workspaces.
func WorkDir(dir string) (string, error) {
	if dir != "" {
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("give --work-dir, since there is no cache folder: %w", err)
	}
	return filepath.Join(cache, "heddle"), nil
}

// OpenWorkspace takes the workspace for a job. If a run with the same
// fingerprint crashed, it is that run's, with all it had done.
func OpenWorkspace(ctx context.Context, workDir string, fingerprint [sha256.Size]byte) (*Workspace, error) {
	dir, err := filepath.Abs(filepath.Join(workDir, fmt.Sprintf("heddle-run-%x", fingerprint[:12])))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(workDir, 0o700); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// Not MkdirAll, which fails if the last owner removes the folder meanwhile.
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		workspace, err := takeWorkspace(dir)
		if !errors.Is(err, ErrBusy) || time.Now().After(deadline) {
			return workspace, err
		}
	}
}

func takeWorkspace(dir string) (*Workspace, error) {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := lock.TryLock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if locked {
		// The last owner may have removed the file between our open and our lock.
		held, heldErr := lock.Stat()
		named, namedErr := os.Stat(lock.Path())
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return &Workspace{dir: dir, lock: lock}, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("%s is %w", dir, ErrBusy), lock.Close())
}

// Abandoned takes every workspace in workDir whose owner is gone.
func Abandoned(workDir string) ([]*Workspace, error) {
	workDir, err := filepath.Abs(workDir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(workDir)
	var found []*Workspace
	for _, entry := range entries {
		if !entry.IsDir() || !workspaceName().MatchString(entry.Name()) {
			continue
		}
		// One that cannot be taken is a live run's, or another user's.
		if workspace, err := takeWorkspace(filepath.Join(workDir, entry.Name())); err == nil {
			found = append(found, workspace)
		}
	}
	return found, err
}

// SetNote stores a note for whoever finds the workspace after a crash.
func (w *Workspace) SetNote(note []byte) error { return w.write(noteFile, note) }

// write replaces a file atomically.
func (w *Workspace) write(name string, content []byte) error {
	draft := w.path(name + ".new")
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, w.path(name))
}

// Note returns what SetNote was given, or nothing.
func (w *Workspace) Note() []byte {
	note, _ := os.ReadFile(w.path(noteFile)) // Without one there is nothing to act on.
	return note
}

// Sync puts on the disk what a cluster needs to be resumed and writes unsynced as it starts: the note, the
// credentials and the services' identities. The node's folders, which it fills again, are left out.
func (w *Workspace) Sync() error {
	err := filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && filepath.Dir(path) == w.path(nodeDir) {
			return fs.SkipDir
		}
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			err = syncPath(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // It was one of the running cluster's temporary files.
			return nil
		}
		return err
	})
	return errors.Join(err, syncPath(filepath.Dir(w.dir)))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Some network file systems have nothing to sync for a folder.
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// StopContainers ends any container that outlived a crashed owner.
func (w *Workspace) StopContainers() error {
	if _, err := os.Stat(w.path(nodeDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Only the folders matter here, but the configuration must be whole.
	return nodemanager.StopContainers(w.nodeConfig(loopback + ":1"))
}

// Clear empties the workspace, and keeps its lock.
func (w *Workspace) Clear() error {
	// The note goes first, so that a half-cleared workspace is never resumed.
	noteErr := os.RemoveAll(w.path(noteFile))
	entries, err := os.ReadDir(w.dir)
	// Each folder and synced file may cost a wait for the disk.
	errs := make([]error, len(entries))
	var removing sync.WaitGroup
	for i, entry := range entries {
		if entry.Name() != lockFile {
			removing.Go(func() { errs[i] = os.RemoveAll(w.path(entry.Name())) })
		}
	}
	removing.Wait()
	return errors.Join(noteErr, errors.Join(errs...), err)
}

// Remove deletes the workspace and releases its lock.
func (w *Workspace) Remove() error {
	err := errors.Join(w.Clear(), os.Remove(w.lock.Path()))
	_ = os.Remove(w.dir) // It stays if a new owner has taken it meanwhile.
	return errors.Join(err, w.lock.Close())
}

func (w *Workspace) path(names ...string) string {
	return filepath.Join(w.dir, filepath.Join(names...))
}

// announcementFile has an application's id and its ResourceManager's address, each on a line.
const announcementFile = "announcement"

// Announce lets the user's other processes find the cluster's application with [LiveRuns].
func (e *Embedded) Announce(application string) error {
	return e.workspace.write(announcementFile, []byte(application+"\n"+e.address))
}

// A LiveRun is an embedded cluster that another process owns.
type LiveRun struct {
	// Application is empty while the cluster starts or stops.
	Application  string
	dir, address string
}

// LiveRuns lists the embedded clusters in workDir.
func LiveRuns(workDir string) (runs []LiveRun, _ error) {
	entries, err := os.ReadDir(workDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if run := (LiveRun{dir: filepath.Join(workDir, entry.Name())}); workspaceName().MatchString(entry.Name()) && run.isOwned() {
			run.Application, run.address, _ = strings.Cut(run.announcement(), "\n")
			runs = append(runs, run)
		}
	}
	return runs, err
}

func (r LiveRun) announcement() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, announcementFile)) // Without one there is nothing to reach.
	return string(text)
}

func (r LiveRun) isOwned() bool {
	lock := flock.New(filepath.Join(r.dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Ended reports whether the cluster is gone. Its folder may be another's by now.
func (r LiveRun) Ended() bool {
	return !r.isOwned() || r.announcement() != r.Application+"\n"+r.address
}

// Dial connects as the cluster's user.
func (r LiveRun) Dial() (*api.Client, error) {
	return api.Dial(api.ClientConfig{ResourceManagers: []string{r.address}, Credentials: filepath.Join(r.dir, "user.pem")})
}
