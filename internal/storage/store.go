// Package storage reads and writes files on local or shared disks, HDFS and S3
// through one interface.
//
// A [Path] names a file in any of them, and a [Store] holds it. [Local] is here,
// packages hdfs and s3 have the others, and package multistore finds the store
// of a path. Errors match [fs.ErrNotExist] and [fs.ErrExist] on every store.
package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// Errors that several stores return.
var (
	ErrChanged    = errors.New("the file changed while it was being read")
	ErrAborted    = errors.New("the file was aborted")
	ErrRemoveRoot = errors.New("the top of a store cannot be removed")
	// ErrCredentialsExpired lasts until new credentials arrive.
	ErrCredentialsExpired = errors.New("the credentials expired")
)

// A Store holds files. It is safe for concurrent use.
//
// Nothing here creates missing parents, so a late writer cannot bring back a
// tree that was removed; [MkdirAll] is the explicit way. S3 has no directories
// to miss, and there a parent is never required.
type Store interface {
	// Stat describes p, following symbolic links.
	Stat(ctx context.Context, p Path) (Info, error)
	// List describes the entries of a directory, in name order.
	List(ctx context.Context, dir Path) ([]Info, error)
	// Open reads p from offset to its end.
	Open(ctx context.Context, p Path, offset int64) (io.ReadCloser, error)
	// Create starts a file that replaces any file at p when it is closed.
	Create(ctx context.Context, p Path) (Writer, error)
	// Mkdir makes a directory. One that exists already is no error.
	Mkdir(ctx context.Context, dir Path) error
	// RemoveAll removes p and all below it. A missing p is no error.
	RemoveAll(ctx context.Context, p Path) error
	// Rename moves a file or directory, and fails with fs.ErrExist rather than
	// replace anything. It is atomic except on S3.
	Rename(ctx context.Context, from, to Path) error
}

// A Writer is a file that nobody sees until it is closed.
type Writer interface {
	io.Writer
	// Close makes the file appear, whole and durable.
	Close() error
	// Abort drops what was written. After Close it does nothing, so it can be
	// deferred.
	Abort()
}

// Info describes a file or directory.
type Info struct {
	Path    Path
	Size    int64
	Mode    fs.FileMode
	ModTime time.Time
	// Version changes when a file is rewritten. It is opaque, valid UTF-8, and
	// the same on every host.
	Version string
	// BlockSize is the store's natural unit for splitting the file.
	BlockSize int64
	// Owner, Group and Replication are known on HDFS only.
	Owner, Group string
	Replication  int
}

// IsDir reports whether the entry is a directory.
func (i Info) IsDir() bool { return i.Mode.IsDir() }

// DefaultBlockSize is what Hadoop reports for stores that have no blocks.
const DefaultBlockSize = 32 << 20

// A Block is a stretch of a file and the machines that hold it.
type Block struct {
	Offset, Length int64
	Replicas       []Replica
}

// A Replica is one machine's copy of a block.
type Replica struct {
	Host    string // the name that the machine gave itself
	Address string // its IP address
	Rack    string
}

// A Locator is a store that knows which machines hold a file.
type Locator interface {
	Blocks(ctx context.Context, p Path) ([]Block, error)
}

// A RangeReader is a store that gains by knowing where a read will end.
type RangeReader interface {
	// ReadAt is [io.ReaderAt] for the file at p.
	ReadAt(ctx context.Context, p Path, data []byte, offset int64) (int, error)
}

// A DirSyncer is a store whose renames are durable only once the directories
// they touched are synced.
type DirSyncer interface {
	SyncDir(ctx context.Context, dir Path) error
}

// A ModeSetter is a store with permission bits.
type ModeSetter interface {
	Chmod(ctx context.Context, p Path, mode fs.FileMode) error
}

// An Uploader is a store that cannot rename, but can hold back a file's data
// until told to show it. A label says later who made a file.
type Uploader interface {
	Store
	StartUpload(ctx context.Context, p Path, label string) (Upload, error)
	WriteUpload(ctx context.Context, upload Upload) PartWriter
	// CompleteUpload makes the file appear. It fails with fs.ErrNotExist if the
	// upload has ended either way, and, on servers that can tell, with
	// fs.ErrExist rather than replace a file, unless the upload says so.
	CompleteUpload(ctx context.Context, upload Upload, parts []string) error
	// CheckUpload fails with fs.ErrNotExist if the upload has ended either way.
	CheckUpload(ctx context.Context, upload Upload) error
	// AbortUpload drops the data. An upload that has ended is no error.
	AbortUpload(ctx context.Context, upload Upload) error
	// PutIfAbsent writes an empty file. On servers that can tell, it fails with
	// fs.ErrExist rather than replace one.
	PutIfAbsent(ctx context.Context, p Path, label string) error
	// Folders returns the names of the directories in dir that start with prefix, without listing the rest.
	Folders(ctx context.Context, dir Path, prefix string) ([]string, error)
	// Label returns the label of the file at p, which may be empty.
	Label(ctx context.Context, p Path) (string, error)
	// RemoveFile removes the file at p, if there is one, and nothing below p.
	RemoveFile(ctx context.Context, p Path) error
	// RemoveVersion is RemoveFile for the file whose [Info] had this version. It
	// spares what has taken the name since.
	RemoveVersion(ctx context.Context, p Path, version string) error
	// ChecksVersions reports whether the server does that sparing itself, and so also when the
	// request arrives late. To find out, it may write and remove a file in scratch.
	ChecksVersions(ctx context.Context, scratch Path) (bool, error)
	// RemoveNoted is RemoveVersion for a server that does not. It writes the file note
	// first, and removes it only if every request has been answered.
	RemoveNoted(ctx context.Context, p Path, version string, note Path) error
}

// InFlightFor is how long after its note a removal may take effect. A signature is valid
// for 15 minutes, by a clock that may be 15 minutes ahead.
const InFlightFor = 35 * time.Minute

// An Upload is a file that has not appeared yet.
type Upload struct {
	Path Path
	ID   string
	// Replaces lets it be completed over a file.
	Replaces bool
	// Version, if set, is that of the only file that it may replace.
	Version string
}

// A PartWriter sends the data of an [Upload].
type PartWriter interface {
	io.Writer
	// Finish sends the rest, and returns the parts to complete the upload with.
	Finish() (parts []string, err error)
	// Stop gives up, and leaves the upload to be aborted.
	Stop()
}

// PathError says that op failed on p. It returns nil if err is nil.
func PathError(op string, p Path, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: p.String(), Err: err}
}

// SettingsError marks a failure to get a store's settings or credentials. It hides its causes,
// so that a missing keytab is not taken for a missing file in the store. It returns nil if err is nil.
func SettingsError(err error) error {
	if err == nil {
		return nil
	}
	return settingsError{err}
}

type settingsError struct{ cause error }

func (e settingsError) Error() string { return e.cause.Error() }

func (e settingsError) Is(target error) bool {
	return target == ErrCredentialsExpired && errors.Is(e.cause, target)
}
