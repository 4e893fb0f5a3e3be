// Package input takes a job from the paths its user typed to the bytes that one
// map reads: it lists files, plans splits, and opens a split's chunks.
package input

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/hive"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/glob"
)

var (
	// ErrMissing marks an input path that does not exist or matches nothing.
	ErrMissing = errors.New("input path does not exist")
	// ErrNotAFile marks a directory, pipe or device where a file is needed.
	ErrNotAFile = errors.New("not a file")
)

// Resolve turns arguments, each a comma list of paths or globs, into absolute
// patterns that mean the same on any host. An argument that names something
// with its commas kept is not split.
func Resolve(ctx context.Context, store storage.Store, parse func(string) (storage.Path, error), args []string) ([]storage.Path, error) {
	var patterns []storage.Path
	for _, arg := range args {
		items := glob.SplitList(arg)
		if whole, err := parse(arg); err == nil && len(items) > 1 {
			if matches, _ := glob.Expand(ctx, store, whole); len(matches) > 0 {
				items = []string{arg}
			}
		}
		for _, item := range items {
			pattern, err := parse(item)
			if err != nil {
				return nil, fmt.Errorf("input %q: %w", arg, err)
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// ListOptions say what is taken from a directory.
type ListOptions struct {
	// Recursive reads sub-directories, and SkipDirs ignores them. With neither
	// they are an error, unless they are named key=value, and then read.
	Recursive, SkipDirs bool
	// Include, if not empty, keeps only files that match one of these globs. A
	// glob with slashes matches the end of the path, any other the base name.
	Include []string
	// Partitions are the conditions of a [hive.Filter]. Folders that fail one are not listed.
	Partitions []string
	// KeepRepeats lists a file as often as it is named, as Hadoop does, and not once.
	KeepRepeats bool
}

// A Listing is a job's input files, in the order in which they were named.
type Listing struct {
	Files    []storage.Info
	Warnings []string
	// EmptyFolders are the patterns that name folders with no data at all.
	EmptyFolders []string
}

// List finds the files that patterns name. Names that start with "_" or "." are
// left out unless a pattern spells them in full. All missing paths are reported
// together.
func List(ctx context.Context, store storage.Store, patterns []storage.Path, opts ListOptions) (Listing, error) {
	for _, include := range opts.Include {
		if !doublestar.ValidatePattern(include) {
			return Listing{}, fmt.Errorf("--include %q: %w", include, doublestar.ErrBadPattern)
		}
	}
	filter, err := hive.ParseFilter(opts.Partitions)
	if err != nil {
		return Listing{}, err
	}
	l := lister{store: store, opts: opts, filter: filter, times: map[storage.Path]int{}, checked: map[storage.Path]bool{}}
	var empty []string
	var missing []error
	for _, pattern := range patterns {
		matches, err := glob.Expand(ctx, store, pattern)
		if err != nil {
			return Listing{}, err
		}
		matches = slices.DeleteFunc(matches, func(m storage.Info) bool { return IsHidden(m.Path.Base()) && m.Path != pattern })
		if len(matches) == 0 {
			missing = append(missing, missingError(pattern))
		}
		l.sawData = false
		for _, match := range matches {
			if err := l.addMatch(ctx, match); err != nil {
				return Listing{}, err
			}
		}
		if !l.sawData && slices.ContainsFunc(matches, storage.Info.IsDir) {
			empty = append(empty, pattern.String())
		}
	}
	if err := filter.CheckPaths(l.seen); err != nil {
		return Listing{}, err
	}
	if len(missing) == 0 && len(l.files) == 0 && len(opts.Include) > 0 {
		return Listing{}, fmt.Errorf("no input file matches --include %q", opts.Include)
	}
	return Listing{Files: l.files, Warnings: l.warnings(), EmptyFolders: empty}, errors.Join(missing...)
}

func missingError(pattern storage.Path) error {
	if glob.IsPattern(pattern.Name()) {
		return fmt.Errorf("%w: the pattern %s matches 0 files", ErrMissing, pattern)
	}
	return fmt.Errorf("%w: %s", ErrMissing, pattern)
}

// IsHidden reports whether a listing leaves out a file or folder of that name.
func IsHidden(name string) bool { return strings.IndexAny(name, "_.") == 0 }

type lister struct {
	store  storage.Store
	opts   ListOptions
	filter hive.Filter
	files  []storage.Info
	// times counts how often each file has been listed.
	times map[storage.Path]int
	// checked has the folders that are known to be in no table with a log.
	checked map[storage.Path]bool
	// seen has, if there is a filter, the files with data and the folders that it passed over.
	seen []string
	// sawData says that the current pattern has data, even if the options leave it out.
	sawData bool
}

func (l *lister) addMatch(ctx context.Context, match storage.Info) error {
	dir := match.Path
	if !match.IsDir() {
		dir = dir.Dir()
	}
	for hive.IsFolder(dir.Base()) {
		dir = dir.Dir()
	}
	if !l.checked[dir] {
		if err := storage.CheckNoTableLog(ctx, l.store, dir); err != nil {
			return err
		}
		l.checked[dir] = true
	}
	return l.add(ctx, match)
}

func (l *lister) add(ctx context.Context, entry storage.Info) error {
	if !entry.IsDir() {
		return l.addFile(ctx, entry)
	}
	if !l.filter.Keeps(entry.Path.Name() + "/") {
		l.sawData, l.seen = true, append(l.seen, entry.Path.Name()+"/")
		return nil
	}
	children, err := l.store.List(ctx, entry.Path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(children, storage.MayBeTableLog) {
		if err := storage.CheckNoTableLog(ctx, l.store, entry.Path); err != nil {
			return err
		}
	}
	for _, child := range slices.DeleteFunc(children, func(c storage.Info) bool { return IsHidden(c.Path.Base()) }) {
		if !child.IsDir() || l.opts.Recursive || !l.opts.SkipDirs && hive.IsFolder(child.Path.Base()) {
			err = l.add(ctx, child)
		} else if !l.opts.SkipDirs {
			err = fmt.Errorf("%w: %s is a directory; add --recursive to read sub-directories", ErrNotAFile, child.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) addFile(ctx context.Context, file storage.Info) error {
	l.sawData = l.sawData || file.Size > 0
	if len(l.filter) > 0 && file.Size > 0 && (l.included(file) || !l.filter.Keeps(file.Path.Name())) {
		l.seen = append(l.seen, file.Path.Name())
	}
	switch {
	case file.Mode&fs.ModeSymlink != 0:
		// A loop is an error even if excluded: it has repeated the files above it.
		if _, err := l.store.Stat(ctx, file.Path); l.included(file) || !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: %s is a symbolic link that leads nowhere or loops", ErrNotAFile, file.Path)
		}
	case !l.included(file):
	case !file.Mode.IsRegular():
		return fmt.Errorf("%w: %s is a pipe, socket or device, which a retried task could not read again; save the data to a file first",
			ErrNotAFile, file.Path)
	case l.times[file.Path] == 0 || l.opts.KeepRepeats:
		l.times[file.Path]++
		l.files = append(l.files, file)
	}
	return nil
}

func (l *lister) included(file storage.Info) bool {
	if !l.filter.Keeps(file.Path.Name()) {
		return false
	}
	return len(l.opts.Include) == 0 || slices.ContainsFunc(l.opts.Include, func(include string) bool {
		return doublestar.MatchUnvalidated("**/"+strings.TrimPrefix(include, "/"), file.Path.Name()[1:])
	})
}

// warnings names each kind of doubtful file once.
func (l *lister) warnings() (all []string) {
	warn := func(problem string, doubtful func(storage.Info) bool) {
		found := map[storage.Path]bool{}
		for _, file := range l.files {
			if doubtful(file) {
				found[file.Path] = true
			}
		}
		switch first := slices.IndexFunc(l.files, doubtful); len(found) {
		case 0:
		case 1:
			all = append(all, fmt.Sprintf("%s: %s", l.files[first].Path, problem))
		default:
			all = append(all, fmt.Sprintf("%s and %d more: %s", l.files[first].Path, len(found)-1, problem))
		}
	}
	warn("the inputs name this file more than once, and it is read each time", func(f storage.Info) bool { return l.times[f.Path] > 1 })
	warn("a compressed file of zero bytes is read as empty", func(f storage.Info) bool {
		return f.Size == 0 && codec.ForPath(f.Path.Name()) != nil
	})
	return all
}
