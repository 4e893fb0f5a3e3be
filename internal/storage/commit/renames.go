package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/storage"
)

// renames commits on stores with an atomic rename. Attempts write into a hidden
// sibling of the output, the winners move to its "ready" directory, and that
// becomes the output.
//
// Only begin makes these two directories. So once either is gone, whatever a
// straggling task or a replaced master tries in it fails.
type renames struct {
	store   storage.Store
	dir     storage.Path
	staging storage.Path
}

func (r *renames) ready() storage.Path { return r.staging.Join("ready") }

func (r *renames) begin(ctx context.Context) error {
	return storage.MkdirAll(ctx, r.store, r.ready())
}

func (r *renames) create(ctx context.Context, attempt, name string) (pendingFile, error) {
	if err := r.checkStorable(name); err != nil {
		return nil, err
	}
	p := r.staging.Join(attempt + "-" + rand.Text())
	w, err := r.store.Create(ctx, p)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, outputError(r.dir, ErrNotBegun)
	}
	if err != nil {
		return nil, err
	}
	return &stagedFile{Writer: w, store: r.store, path: p, name: name}, nil
}

// checkStorable speaks for the store, which sees a file's name only once all the
// job's work is done.
func (r *renames) checkStorable(name string) error {
	const maxElementBytes = 255
	if r.dir.Scheme() == storage.HDFS && (strings.Contains(name, ":") || !utf8.ValidString(name)) {
		return fmt.Errorf("output file name %q must be UTF-8 with no ':', as HDFS demands", name)
	}
	for element := range strings.SplitSeq(name, "/") {
		if len(element) > maxElementBytes {
			return fmt.Errorf("the output name %.80q... has %d bytes, and the most is %d", element, len(element), maxElementBytes)
		}
	}
	return nil
}

type stagedFile struct {
	storage.Writer
	store storage.Store
	path  storage.Path
	name  string
}

func (f *stagedFile) finish(ctx context.Context) (File, error) {
	if err := f.Close(); err != nil {
		return File{}, err
	}
	info, err := f.store.Stat(ctx, f.path)
	if err != nil {
		return File{}, err
	}
	return newFile(f.name, info.Size, handle{Staged: f.path.Base(), Version: info.Version})
}

func (f *stagedFile) abort(ctx context.Context) {
	f.Abort()
	_ = f.store.RemoveAll(ctx, f.path)
}

func (r *renames) publish(ctx context.Context, files []File) error {
	exists, err := storage.Exists(ctx, r.store, r.dir)
	if err != nil {
		return err
	}
	if exists {
		return r.adopt(ctx, files)
	}
	return r.install(ctx, files, r.assemble(ctx, files))
}

// install makes ready the output, unless preparing for that has failed with err.
func (r *renames) install(ctx context.Context, files []File, err error) error {
	if err == nil {
		err = r.store.Rename(ctx, r.ready(), r.dir)
	}
	if err == nil {
		return r.sync(ctx, r.dir.Dir())
	}
	// Another master may have got there first and moved the files.
	switch exists, statErr := storage.Exists(ctx, r.store, r.dir); {
	case statErr != nil:
		return statErr
	case exists:
		return r.adopt(ctx, files)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w (%w)", outputError(r.dir, ErrLost), err)
	}
	return err
}

// adopt accepts an existing output if it holds our very files. A file's version
// survives renames, so the output needs no mark of its maker.
func (r *renames) adopt(ctx context.Context, files []File) error {
	if info, err := r.store.Stat(ctx, r.dir); err != nil {
		return err
	} else if !info.IsDir() {
		return outputError(r.dir, ErrForeign)
	}
	entries, err := r.store.List(ctx, r.dir)
	if err != nil {
		return err
	}
	marked := slices.ContainsFunc(entries, func(e storage.Info) bool { return e.Path.Base() == SuccessMarker })
	hasData := slices.ContainsFunc(entries, func(e storage.Info) bool { return !IsMarker(e.Path.Base()) })
	if !marked || len(files) == 0 && hasData {
		return outputError(r.dir, ErrForeign)
	}
	err = r.verify(ctx, r.dir, files)
	if errors.Is(err, ErrLost) {
		return outputError(r.dir, ErrForeign)
	}
	if err != nil {
		return err
	}
	return r.sync(ctx, r.dir.Dir())
}

// assemble brings the ready directory to its final, durable state.
func (r *renames) assemble(ctx context.Context, files []File) error {
	return r.gather(ctx, files, fingerprintOf(files...).fileName(), SuccessMarker)
}

// gather is assemble with a choice of markers.
func (r *renames) gather(ctx context.Context, files []File, markers ...string) error {
	dirs := directories(files)
	for _, dir := range dirs {
		if err := r.store.Mkdir(ctx, r.ready().Join(dir)); err != nil {
			return err
		}
	}
	for _, file := range files {
		h, err := parseHandle(file)
		if err != nil {
			return err
		}
		// A file that seems to have moved already is held to that by verify.
		err = r.store.Rename(ctx, r.staging.Join(h.Staged), r.ready().Join(file.Name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := r.verify(ctx, r.ready(), files); err != nil {
		return err
	}
	for _, name := range markers {
		if err := r.mark(ctx, r.ready().Join(name)); err != nil {
			return err
		}
	}
	for _, dir := range append(dirs, ".") {
		if err := r.sync(ctx, r.ready().Join(dir)); err != nil {
			return err
		}
	}
	return nil
}

// mark writes a marker outside the ready directory, where another master's
// rename would carry our temporary file into the output.
func (r *renames) mark(ctx context.Context, target storage.Path) error {
	marker := r.staging.Join(target.Base() + "-" + rand.Text())
	if err := storage.WriteFile(ctx, r.store, marker, nil); err != nil {
		return err
	}
	if err := r.store.Rename(ctx, marker, target); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (r *renames) verify(ctx context.Context, dir storage.Path, files []File) error {
	for _, file := range files {
		h, err := parseHandle(file)
		if err != nil {
			return err
		}
		info, err := r.store.Stat(ctx, dir.Join(file.Name))
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.Version != h.Version {
			return outputError(r.dir.Join(file.Name), ErrLost)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// directories returns those that files lie in, parents first.
func directories(files []File) []string {
	dirs := map[string]bool{}
	for _, file := range files {
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

func (r *renames) sync(ctx context.Context, dir storage.Path) error {
	if syncer, ok := r.store.(storage.DirSyncer); ok {
		return syncer.SyncDir(ctx, dir)
	}
	return nil
}

// discard moves the sibling away before emptying it, or a busy straggler could
// refill it for ever.
func (r *renames) discard(ctx context.Context) error {
	discarded := r.staging.Dir().Join(r.staging.Base() + "-discarded")
	var err error
	for range 3 { // a create that had already found the directory may still land in it
		err = r.store.Rename(ctx, r.staging, discarded)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err = errors.Join(err, r.store.RemoveAll(ctx, discarded)); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}
