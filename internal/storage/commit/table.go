package commit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/storage"
)

// ErrNoPartition means that a job that replaces partitions has data for none.
var ErrNoPartition = errors.New("is in no key=value folder, and --replace-partitions replaces only those: " +
	"write by folder, or make one partition's folder the output and give --overwrite")

// A tag ends the stem of each file that a job adds to a table, so that no two jobs' files have one name.
type tag string

var (
	taggedName = lazy.Regexp(`-j[0-9a-f]{16}(\.|$)`)
	// tableFileName has the names that Heddle, Hadoop, Spark, Hive, DuckDB and pyarrow give a table's files.
	tableFileName = lazy.Regexp(`^(part-([mr]-)?\d|\d{6}_\d|data_\d+\.|[0-9a-f]{32}-\d+\.)|-j[0-9a-f]{16}(\.|$)`)
)

func tagOf(application string) tag {
	digest := sha256.Sum256([]byte(application))
	return tag(fmt.Sprintf("-j%x", digest[:8]))
}

// add turns "day=1/part-00000.csv.gz" into "day=1/part-00000-j0123456789abcdef.csv.gz".
func (t tag) add(name string) string {
	stem := len(name) - len(path.Base(name)) + 1
	if dot := strings.IndexByte(name[stem:], '.'); dot >= 0 {
		return name[:stem+dot] + string(t) + name[stem+dot:]
	}
	return name + string(t)
}

func (t tag) isOn(file File) bool { return strings.Contains(path.Base(file.Name), string(t)) }

// partitionOf returns a file's path up to its last key=value folder, or "" if it has none.
func partitionOf(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if keyOf(path.Base(dir)) != "" {
			return dir
		}
	}
	return ""
}

func keyOf(folder string) string {
	return folder[:max(0, strings.IndexByte(folder, '='))]
}

// A tableChange is what one job does to a table.
type tableChange struct {
	tag   tag
	files []File
	// partitions are the ones to replace, in order. Files outside them are added.
	partitions []string
	options    Options
}

func (c tableChange) replaces(partition string) bool {
	_, found := slices.BinarySearch(c.partitions, partition)
	return found
}

// partitionsOf returns the folders that [ReplacePartitions] replaces with these files, in order.
func partitionsOf(files []File) []string {
	written := map[string]bool{}
	for _, file := range files {
		written[partitionOf(file.Name)] = true
	}
	delete(written, "")
	return slices.Sorted(maps.Keys(written))
}

func (o *Output) changeTable(ctx context.Context, files []File) error {
	change := tableChange{tag: o.tag, files: files, options: o.options}
	if o.options.Mode == ReplacePartitions {
		change.partitions = partitionsOf(files)
	}
	if err := o.protocol.changeTable(ctx, change); err != nil {
		return err
	}
	return afterPublishing(o.cleanUp(ctx))
}

// undoable marks the failures that waiting does not cure, so that the change is
// undone and not left half made.
func undoable(err error) error {
	lasting := slices.ContainsFunc([]error{
		ErrNotReplaceable, ErrInFlight, fs.ErrPermission, fs.ErrExist,
		syscall.ENOTDIR, syscall.EXDEV, syscall.EROFS, syscall.ENOSPC, syscall.EDQUOT,
	}, func(kind error) bool { return errors.Is(err, kind) })
	if lasting && !errors.Is(err, storage.ErrCredentialsExpired) { // Without credentials nothing can be undone either.
		return alteredError{err}
	}
	return err
}

// checkTable refuses a table that is a file, or whose files a log lists.
func checkTable(ctx context.Context, store storage.Store, dir storage.Path) error {
	if err := storage.CheckNoTableLog(ctx, store, dir); err != nil {
		return notReplaceable(dir, err.Error())
	}
	info, err := store.Stat(ctx, dir)
	if err == nil && !info.IsDir() {
		return notReplaceable(dir, "it is a file")
	}
	return ignoreAbsence(err)
}

// filesIn returns the files below dir, without handles.
func filesIn(ctx context.Context, store storage.Store, dir storage.Path) (files []File, _ error) {
	root, err := store.Stat(ctx, dir)
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	if !root.IsDir() {
		return nil, notReplaceable(dir, "it is a file")
	}
	err = storage.Walk(ctx, store, root, func(entry storage.Info) error {
		if !entry.IsDir() {
			files = append(files, File{Name: strings.TrimPrefix(entry.Path.Name(), dir.Name()+"/"), Size: entry.Size})
		}
		return nil
	})
	return files, err
}

// replaceable returns the files of the partition dir, which are now in another directory or still there, if all may be deleted.
func (c tableChange) replaceable(ctx context.Context, store storage.Store, dir, now storage.Path) ([]File, error) {
	files, err := filesIn(ctx, store, now)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if inner := partitionOf(file.Name); inner != "" {
			return nil, notReplaceable(dir, fmt.Sprintf("it is partitioned further, as %q shows, and the job's output is not", inner))
		}
	}
	if reason := whyNotATables(files); reason != "" && whyNotAJobs(files) != "" {
		return nil, notReplaceable(dir, reason)
	}
	if c.options.CheckPartition != nil {
		return files, c.options.CheckPartition(ctx, dir, files)
	}
	return files, nil
}

// whyNotATables goes by names, since many jobs and programs write one table.
func whyNotATables(files []File) string {
	for _, file := range files {
		if base := path.Base(file.Name); !dispensable(file.Name) && !IsMarker(base) && !tableFileName().MatchString(base) {
			return fmt.Sprintf("%q is not named as a table's files are: move it away first", file.Name)
		}
	}
	return ""
}
