// Package datadir is a ResourceManager's dataDir: the Raft log, the vote and the
// snapshots. It checks all of them before it hands out any, and tells a folder
// that has lost data from a new one.
//
// The folder holds:
//
//	label       the layout's version and the owner's name; written last when the folder is made
//	raft.db     a Bolt file with the log, Raft's term and vote, and a checksum of its whole content
//	snapshots/  Raft's snapshots; raft.db has the name and checksum of the newest
//	progress    the number of the last transaction in raft.db, which exposes an older raft.db
//	lost-*/     files that were set aside
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	logFile      = "raft.db"
	snapshotsDir = "snapshots"
	asidePrefix  = "lost-"

	keptSnapshots = 2
	lockTimeout   = time.Second
)

// ErrInUse means that a running ResourceManager has the folder.
var ErrInUse = errors.New("in use by another ResourceManager")

// A lossError says that the folder no longer has all that was stored in it.
type lossError struct{ error }

// lossf takes the path of the file that is missing, damaged or out of date.
func lossf(path, format string, args ...any) error {
	return lossError{errors.New(path + " " + fmt.Sprintf(format, args...))}
}

// IsLoss reports whether err says that the folder has lost data.
func IsLoss(err error) bool {
	_, ok := errors.AsType[lossError](err)
	return ok
}

// A Dir is an open dataDir. It is Raft's log store and stable store, and is safe
// for concurrent use.
type Dir struct {
	// SkipSync, if set before any concurrent use, says when a transaction need not be
	// synced. The next one that is takes the earlier ones to the disk too.
	SkipSync func() bool

	path      string
	db        *bbolt.DB
	file      *os.File // Bolt's own.
	pageSize  int64
	hadData   bool
	progress  *progressFile
	snapshots *raft.FileSnapshotStore

	// committed is the last transaction.
	committed atomic.Uint64
	lastIndex atomic.Uint64
	newest    atomic.Pointer[snapshot]
	// These order the updates of the two above.
	changingLog, adopting sync.Mutex
}

// Open checks a folder as [Check] does, and opens it. It makes one that is missing.
// After an error the folder is as it was.
func Open(path, owner string, logger hclog.Logger) (_ *Dir, err error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make dataDir: %w", err)
	}
	found, err := inspect(path, owner, func(*raft.Log) {})
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path, hadData: found.hasData()}
	d.lastIndex.Store(found.lastIndex)
	d.newest.Store(found.newest)
	d.db, err = bbolt.Open(d.join(logFile), 0o600, &bbolt.Options{
		Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			d.file, err = os.OpenFile(name, flag, mode)
			return d.file, err
		},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is %w", path, ErrInUse)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", d.join(logFile), err)
	}
	if err := d.complete(found, owner, logger); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), d.Close())
	}
	return d, nil
}

// complete adds what a new folder, or one from a release without checksums, lacks.
func (d *Dir) complete(found *contents, owner string, logger hclog.Logger) (err error) {
	d.pageSize = int64(d.db.Info().PageSize)
	if d.progress, err = openProgress(d.join(progressName), found.progress); err != nil {
		return err
	}
	if !found.checksummed {
		if err := d.update(func(t *transaction) error { return t.adopt(found.checksum) }); err != nil {
			return err
		}
	}
	if d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(d.path, keptSnapshots, logger); err != nil {
		return err
	}
	if found.newest != nil && found.newest.note != found.noted {
		if err := d.noteSnapshot(found.newest); err != nil {
			return err
		}
	}
	if !found.labelled {
		return writeLabel(d.path, owner)
	}
	return nil
}

func (d *Dir) join(names ...string) string { return filepath.Join(d.path, filepath.Join(names...)) }

// Close closes the folder.
func (d *Dir) Close() error { return errors.Join(d.db.Close(), d.progress.close()) }

// HasData reports whether the folder held anything of a cluster when it was opened.
func (d *Dir) HasData() bool { return d.hadData }

// Position is the last entry that the log or the newest snapshot holds.
func (d *Dir) Position() uint64 {
	if newest := d.newest.Load(); newest != nil {
		return max(d.lastIndex.Load(), newest.meta.Index)
	}
	return d.lastIndex.Load()
}

// Probe finds out whether the folder can still take data, without waiting for a
// write to the log to fail.
func (d *Dir) Probe() error {
	const size = 256 << 10
	opened, err := d.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(d.join(logFile)); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(named, opened) {
		return lossf(d.join(logFile), "was removed or replaced while in use")
	}
	if _, err := d.FirstIndex(); err != nil {
		return err
	}
	probe := d.join("probe")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, size), 0o600)
}

// SetAside moves the data of a closed folder into a folder within it, and returns that.
func SetAside(path string, now time.Time) (aside string, _ error) {
	aside = filepath.Join(path, asidePrefix+now.UTC().Format("20060102T150405.000Z"))
	if err := os.MkdirAll(aside, 0o700); err != nil {
		return "", err
	}
	// The log goes first and the label last, so that a crash in between leaves a loss.
	for _, name := range []string{logFile, progressName, snapshotsDir, labelFile} {
		if err := os.Rename(filepath.Join(path, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return aside, nil
}

// IsNew reports whether the folder is missing or empty.
func IsNew(path string) bool {
	entries, _ := os.ReadDir(path) // Open names any other failure.
	return len(entries) == 0
}

// HasSetAside reports whether data was ever set aside in the folder.
func HasSetAside(path string) bool {
	matches, _ := fs.Glob(os.DirFS(path), asidePrefix+"*") // The pattern is sound.
	return len(matches) > 0
}
