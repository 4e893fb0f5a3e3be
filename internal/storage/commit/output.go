package commit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// SuccessMarker is the empty file that says an output is whole.
const SuccessMarker = "_SUCCESS"

// Retrying cures none of these.
var (
	// ErrExists means that the output is there before the job has run.
	ErrExists = errors.New("already exists: remove it, choose another output, or give --overwrite")
	// ErrNotReplaceable means that it is neither empty nor an earlier job's.
	ErrNotReplaceable = errors.New("cannot be overwritten")
	// ErrForeign means that somebody else made the output while the job ran.
	ErrForeign = errors.New("was created by something else while the job ran, and is left as it is")
	// ErrLost means that a pending file is gone or was altered.
	ErrLost = errors.New("was removed or changed before it could be published")
	// ErrHalfReplaced means that S3 lost an upload after overwriting had begun.
	ErrHalfReplaced = errors.New("has lost its " + SuccessMarker + " and perhaps other files, and the new output cannot be finished: " +
		"copy out what you need, remove the folder, and run the job again")
	// ErrInFlight means that an earlier job's request or unfinished commit could harm the output.
	ErrInFlight = errors.New("is not safe to write yet")
	// ErrNotBegun means that an attempt found no place to write: the job has
	// ended, or this machine does not share the output's disk.
	ErrNotBegun = errors.New("is not open for writing here: the job has ended, or this node does not share that file system")
)

// ErrPublished marks a failure that came after the output was whole, and so is no failure of the job.
var ErrPublished = errors.New("the output is whole")

func afterPublishing(err error) error {
	if err == nil || errors.Is(err, ErrPublished) {
		return err
	}
	return fmt.Errorf("%w, but: %w", ErrPublished, err)
}

// A File is written and durable, but not yet part of the output.
type File struct {
	// Name is relative to the output. It may hold slashes, and bytes that are
	// not UTF-8.
	Name string
	Size int64
	// Handle is what the store needs to publish the file.
	Handle []byte
}

// Options adjust an [Output].
type Options struct {
	// SkipSync leaves local output in the page cache. It is for benchmarks.
	SkipSync bool
	Mode     Mode
	// OthersTimeout is how long an append waits for another job's commit to the same partitions.
	OthersTimeout time.Duration
	// CheckPartition, if set, may keep a partition from being replaced, by an error that matches
	// [ErrNotReplaceable]. It gets exactly the files that would be deleted, named from the partition.
	CheckPartition func(ctx context.Context, partition storage.Path, files []File) error
}

// A Mode says what becomes of an output that is there already.
type Mode int

const (
	// Create refuses it.
	Create Mode = iota
	// Overwrite replaces an empty directory or an earlier job's output, which
	// stays as it is until Publish has found the new one whole.
	Overwrite
	// Append adds files to a table.
	Append
	// ReplacePartitions replaces the key=value folders of a table that the job has files for.
	ReplacePartitions
)

// ChangesTable reports whether other jobs may write the same output meanwhile.
func (m Mode) ChangesTable() bool { return m == Append || m == ReplacePartitions }

// An Output is one application's view of one output directory.
type Output struct {
	store    storage.Store
	dir      storage.Path
	protocol protocol
	options  Options
	tag      tag
}

// A protocol is the way one kind of store holds files back and releases them.
type protocol interface {
	begin(ctx context.Context) error
	create(ctx context.Context, attempt, name string) (pendingFile, error)
	keep(ctx context.Context, name string, content io.Reader) error
	kept(name string) storage.Path
	publish(ctx context.Context, files []File) error
	// replace is publish for an output that may be there already.
	replace(ctx context.Context, files []File) error
	// restore leaves one whole output where replace broke off, and reports whether that is the new one.
	restore(ctx context.Context) (published bool, _ error)
	// changeTable is publish for the modes that change a table.
	changeTable(ctx context.Context, change tableChange) error
	// restoreTable leaves all of the change or none where changeTable broke off.
	restoreTable(ctx context.Context) (published bool, _ error)
	// discard removes all that is not published.
	discard(ctx context.Context) error
}

type pendingFile interface {
	io.Writer
	finish(ctx context.Context) (File, error)
	abort(ctx context.Context)
}

// New returns the output dir of an application. It does no I/O. The id must
// differ between any two applications that could name dir, across clusters too.
func New(stores *multistore.Stores, dir storage.Path, application string, options Options) (*Output, error) {
	store, err := stores.For(dir)
	if err != nil {
		return nil, err
	}
	if _, ok := store.(storage.Local); ok {
		store = storage.Local{SkipSync: options.SkipSync}
	}
	return NewIn(store, dir, application, options)
}

// NewIn is [New] for a caller that has the store of dir.
func NewIn(store storage.Store, dir storage.Path, application string, options Options) (*Output, error) {
	if dir.IsRoot() {
		return nil, fmt.Errorf("output %s is the top of its store: name a directory in it", dir)
	}
	if !validElement(application) {
		return nil, fmt.Errorf("invalid application id %q", application)
	}
	staging := hiddenSibling(dir, application)
	output := &Output{
		store: store, dir: dir, protocol: &renames{store: store, dir: dir, staging: staging}, options: options, tag: tagOf(application),
	}
	if uploader, ok := store.(storage.Uploader); ok {
		output.protocol = &uploads{store: uploader, dir: dir, staging: staging}
	}
	return output, nil
}

// hiddenSibling holds a digest of dir's name, which may be as long as a name can be.
func hiddenSibling(dir storage.Path, label string) storage.Path {
	digest := sha256.Sum256([]byte(dir.Base()))
	return dir.Dir().Join(fmt.Sprintf(".heddle-%s-%x", label, digest[:6]))
}

// CheckVacant is [CheckVacant] for this output.
// On S3 it also fails with [ErrInFlight] while an earlier job could still change the output.
func (o *Output) CheckVacant(ctx context.Context) error {
	if u, ok := o.protocol.(*uploads); ok {
		if err := u.checkUndisturbed(ctx, o.options.Mode); err != nil {
			return err
		}
	}
	return CheckVacant(ctx, o.store, o.dir, o.options.Mode)
}

// Begin lets attempts write, and makes the output's missing parents. Each
// master calls it while the job is undecided; earlier attempts' files stay.
func (o *Output) Begin(ctx context.Context) error {
	if err := o.protocol.begin(ctx); err != nil {
		return fmt.Errorf("prepare output %s: %w", o.dir, err)
	}
	return nil
}

// Publish makes files and the success marker the output, and removes all else
// that the application wrote. It finishes what an earlier call left undone, and
// succeeds if there is nothing left to do. After [ErrForeign] or [ErrLost],
// call [Output.Discard].
func (o *Output) Publish(ctx context.Context, files []File) error {
	if err := Check(files); err != nil {
		return err
	}
	if o.options.Mode.ChangesTable() {
		return o.changeTable(ctx, files)
	}
	publish := o.protocol.publish
	if o.options.Mode == Overwrite {
		publish = o.protocol.replace
	}
	switch err := publish(ctx, files); {
	case errors.Is(err, ErrNotReplaceable):
		return alteredError{fmt.Errorf("something else wrote there while the job ran, so %w", err)}
	case err != nil:
		return err
	}
	return afterPublishing(o.cleanUp(ctx))
}

// An alteredError is [ErrForeign] for an output that was there from the start.
type alteredError struct{ error }

func (e alteredError) Unwrap() []error { return []error{ErrForeign, e.error} }

// Discard removes all that the application wrote and did not publish. Attempts
// that still run can write no more. If overwriting or a table's change broke off,
// it leaves either the earlier output or the new one, whatever its own mode.
func (o *Output) Discard(ctx context.Context) error {
	_, err := o.End(ctx)
	return err
}

// End is [Output.Discard], and also reports whether it found or made the application's files the output.
func (o *Output) End(ctx context.Context) (published bool, err error) {
	if published, err = o.protocol.restore(ctx); err == nil && !published {
		published, err = o.protocol.restoreTable(ctx)
	}
	if err != nil {
		return published, fmt.Errorf("end the commit to %s: %w", o.dir, err)
	}
	return published, o.cleanUp(ctx)
}

func (o *Output) cleanUp(ctx context.Context) error {
	if err := o.protocol.discard(ctx); err != nil {
		return fmt.Errorf("clean up beside output %s: %w", o.dir, err)
	}
	return nil
}

// Check reports whether files can form one output. Two tasks may have chosen
// the same name, which is best found before the commit is decided.
func Check(files []File) error {
	names := make(map[string]bool, len(files))
	for _, file := range files {
		if err := checkName(file.Name); err != nil {
			return err
		}
		if names[file.Name] {
			return fmt.Errorf("two tasks wrote the output file %q: put the task's number in the name", file.Name)
		}
		names[file.Name] = true
	}
	for _, file := range files {
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			if names[dir] {
				return fmt.Errorf("the output name %q is both a file and a directory", dir)
			}
		}
	}
	return checkUnmixed(files)
}

func checkName(name string) error {
	if first, _, _ := strings.Cut(name, "/"); IsMarker(first) {
		return fmt.Errorf("output file name %q is reserved", name)
	}
	return checkInside(name)
}

func checkInside(name string) error {
	for element := range strings.SplitSeq(name, "/") {
		if !validElement(element) {
			return fmt.Errorf("output file name %q must be a clean path inside the output", name)
		}
	}
	return nil
}

func validElement(s string) bool {
	return s != "" && s != "." && s != ".." && !strings.ContainsAny(s, "/\x00")
}

func outputError(p storage.Path, err error) error { return fmt.Errorf("output %s %w", p, err) }
