package storage

import (
	"context"
	"io"
	"time"
)

// This file has what only some stores can do, and only the file commands ask for.

// An Appender is a store whose files can grow.
type Appender interface {
	// Append adds data to a file that exists. After a failure a part of it may remain.
	Append(ctx context.Context, p Path, data io.Reader) error
}

// An ExclusiveWriter can spare a file that has appeared at its path since it was started.
type ExclusiveWriter interface {
	// CloseExclusive is Close, but fails with fs.ErrExist rather than replace anything.
	CloseExclusive() error
}

// An OwnerSetter is a store whose files belong to users and groups.
type OwnerSetter interface {
	// Chown leaves what is given as empty alone.
	Chown(ctx context.Context, p Path, owner, group string) error
}

// A TimeKeeper is a store that knows when a file was read, and lets its times be set.
type TimeKeeper interface {
	AccessTime(ctx context.Context, p Path) (time.Time, error)
	// Chtimes leaves what is given as the zero time alone.
	Chtimes(ctx context.Context, p Path, accessed, modified time.Time) error
}

// A Right is what a user may do with a file, as its bit in a mode.
type Right uint32

// The rights that can be checked.
const (
	MayRead  Right = 4
	MayWrite Right = 2
)

// An AccessChecker is a store that can tell beforehand what the user may do.
type AccessChecker interface {
	// CheckAccess fails with fs.ErrPermission if the user lacks the right.
	CheckAccess(ctx context.Context, p Path, right Right) error
}

// A Replicator is a store that keeps a chosen number of replicas of each file.
type Replicator interface {
	Locator
	// SetReplication returns before the replicas are made or removed.
	SetReplication(ctx context.Context, p Path, replicas uint16) error
}

// A DirRemover is a store that can remove a directory only if it is empty, in one step.
type DirRemover interface {
	// RemoveDir fails with syscall.ENOTEMPTY rather than remove any file.
	RemoveDir(ctx context.Context, dir Path) error
}

// A Trasher is a store whose trash is emptied with more rights than the user's.
type Trasher interface {
	// RenameToTrash is Rename for a user who could also have removed all of from.
	RenameToTrash(ctx context.Context, from, to Path) error
}

// Space is the room in a store, in bytes.
type Space struct {
	Size, Used, Available int64
}

// A SpaceReporter is a store of limited size.
type SpaceReporter interface {
	// Space describes the part of the store that holds p.
	Space(ctx context.Context, p Path) (Space, error)
}

// Usage is what a tree holds.
type Usage struct {
	Directories, Files int64
	// Stored counts every replica.
	Bytes, Stored int64
}

// Quotas limit a tree's number of files and directories, and its stored bytes. A
// negative one is no limit.
type Quotas struct {
	Names, Stored int64
}

// A Summarizer is a store that adds up a tree by itself, snapshots included.
type Summarizer interface {
	Summarize(ctx context.Context, root Path) (Usage, Quotas, error)
}

// A Syncer is a [Writer] that can put what it has so far on the disk, which shortens its Close.
type Syncer interface {
	// Sync may run beside Write. After an error the file must be aborted.
	Sync() error
}
