package commit

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// An Attempt collects the files of one task attempt. Different files may be
// written at the same time.
type Attempt struct {
	protocol protocol
	name     string
	mode     Mode
	tag      tag

	mu      sync.Mutex
	writers []*fileWriter
	names   map[string]bool
}

// Attempt starts a task attempt's output. The name must be unique in the
// application, so it holds the master's attempt number.
func (o *Output) Attempt(name string) *Attempt {
	return &Attempt{protocol: o.protocol, name: name, mode: o.options.Mode, tag: o.tag, names: map[string]bool{}}
}

// Create starts the file that will be called name in the output. Closing it
// early frees its buffers; [Attempt.Finish] closes the rest. Writes are not
// buffered. In a table, the name also gets the application's tag.
func (a *Attempt) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	if !validElement(a.name) {
		return nil, fmt.Errorf("invalid attempt name %q", a.name)
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	if a.mode == ReplacePartitions && partitionOf(name) == "" && !rejectedName().MatchString(name) {
		return unpartitionedFile(name), nil
	}
	if a.mode.ChangesTable() {
		name = a.tag.add(name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names[name] {
		return nil, fmt.Errorf("create output file %q: %w", name, fs.ErrExist)
	}
	pending, err := a.protocol.create(ctx, a.name, name)
	if err != nil {
		return nil, err
	}
	w := &fileWriter{pendingFile: pending}
	w.result = sync.OnceValues(func() (File, error) { return pending.finish(ctx) })
	a.names[name] = true
	a.writers = append(a.writers, w)
	return w, nil
}

// AddTree copies in the side files that a task left below a local directory.
// That directory belongs in the container's scratch space: were it beside the
// output, a straggling script could make it anew after the job's end.
func (a *Attempt) AddTree(ctx context.Context, dir string) error {
	return filepath.WalkDir(dir, func(source string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, err := filepath.Rel(dir, source)
		if err != nil {
			return err
		}
		return a.addFile(ctx, name, source)
	})
}

func (a *Attempt) addFile(ctx context.Context, name, source string) error {
	stat, err := os.Stat(source)
	if err != nil {
		return err
	}
	if !stat.Mode().IsRegular() {
		return fmt.Errorf("side file %q is not a regular file", name)
	}
	r, err := os.Open(source)
	if err != nil {
		return err
	}
	defer r.Close()
	w, err := a.Create(ctx, name)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, r); err != nil {
		return err
	}
	return w.Close()
}

// Finish closes the attempt's files and returns them, durable.
func (a *Attempt) Finish() ([]File, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	files := make([]File, len(a.writers))
	for i, w := range a.writers {
		var err error
		if files[i], err = w.result(); err != nil {
			return nil, err
		}
	}
	a.writers = nil
	return files, nil
}

// Abort frees the room that a failed attempt took, as far as it can; the job's
// end removes the rest. After a successful Finish it does nothing, so it can
// be deferred.
func (a *Attempt) Abort(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range a.writers {
		w.abort(context.WithoutCancel(ctx))
	}
	a.writers = nil
}

// An unpartitionedFile is left out if it stays empty, as the part of a task that writes only side files does.
type unpartitionedFile string

func (f unpartitionedFile) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	return 0, fmt.Errorf("the output file %q %w", string(f), ErrNoPartition)
}

func (unpartitionedFile) Close() error { return nil }

type fileWriter struct {
	pendingFile
	result func() (File, error)
}

func (w *fileWriter) Close() error {
	_, err := w.result()
	return err
}
