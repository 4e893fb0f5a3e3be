package storagetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/storage"
)

// ErrInjected is the failure that tests cause.
var ErrInjected = errors.New("injected failure")

// Dying returns store as a process sees it that dies after so many changes:
// the last takes effect but reports [ErrInjected], and later ones do nothing.
func Dying(store storage.Store, changes int) storage.Store {
	return intercept(store, func(n int, do func() error) error {
		if n > changes {
			return ErrInjected
		}
		if err := do(); n < changes {
			return err
		}
		return ErrInjected
	})
}

// Overtaken returns store as a process sees it that stands still, for as long as
// meanwhile takes, before it makes the change of that number.
func Overtaken(store storage.Store, change int, meanwhile func()) storage.Store {
	return intercept(store, func(n int, do func() error) error {
		if n == change {
			meanwhile()
		}
		return do()
	})
}

// Failing returns a store in which only the change of that number fails, with err and no effect.
func Failing(store storage.Store, change int, err error) storage.Store {
	return intercept(store, func(n int, do func() error) error {
		if n == change {
			return err
		}
		return do()
	})
}

// Delayed returns store as a process sees it that dies as it makes the change of that number.
// That change takes effect when arrive is called, which reports whether the process got so far.
func Delayed(store storage.Store, change int) (_ storage.Store, arrive func() bool) {
	late := make(chan func() error, 1)
	return intercept(store, func(n int, do func() error) error {
			switch {
			case n < change:
				return do()
			case n == change:
				late <- do
			}
			return ErrInjected
		}), func() bool {
			select {
			case do := <-late:
				_ = do()
				return true
			default:
				return false
			}
		}
}

// intercept has change make each change of store, given its number from 1.
func intercept(store storage.Store, change func(n int, do func() error) error) storage.Store {
	var made atomic.Int64
	d := &dying{store, func(do func() error) error { return change(int(made.Add(1)), do) }}
	if uploader, ok := store.(storage.Uploader); ok {
		return dyingUploader{uploader, d, new(sync.Map)}
	}
	return d
}

type dying struct {
	storage.Store
	change func(do func() error) error
}

func (d *dying) Mkdir(ctx context.Context, dir storage.Path) error {
	return d.change(func() error { return d.Store.Mkdir(ctx, dir) })
}

func (d *dying) RemoveAll(ctx context.Context, p storage.Path) error {
	return d.change(func() error { return d.Store.RemoveAll(ctx, p) })
}

func (d *dying) Rename(ctx context.Context, from, to storage.Path) error {
	return d.change(func() error { return d.Store.Rename(ctx, from, to) })
}

func (d *dying) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	w, err := d.Store.Create(ctx, p)
	return dyingWriter{w, d}, err
}

type dyingWriter struct {
	storage.Writer
	store *dying
}

func (w dyingWriter) Close() error { return w.store.change(w.Writer.Close) }

type dyingUploader struct {
	storage.Uploader
	dying   *dying
	started *sync.Map // the ids of this process's uploads
}

func (d dyingUploader) StartUpload(ctx context.Context, p storage.Path, label string) (storage.Upload, error) {
	upload, err := d.Uploader.StartUpload(ctx, p, label)
	d.started.Store(upload.ID, true)
	return upload, err
}

func (d dyingUploader) RemoveAll(ctx context.Context, p storage.Path) error {
	return d.dying.RemoveAll(ctx, p)
}

func (d dyingUploader) RemoveFile(ctx context.Context, p storage.Path) error {
	return d.dying.change(func() error { return d.Uploader.RemoveFile(ctx, p) })
}

func (d dyingUploader) RemoveVersion(ctx context.Context, p storage.Path, version string) error {
	return d.dying.change(func() error { return d.Uploader.RemoveVersion(ctx, p, version) })
}

func (d dyingUploader) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	return d.dying.Create(ctx, p)
}

func (d dyingUploader) CompleteUpload(ctx context.Context, upload storage.Upload, parts []string) error {
	return d.dying.change(func() error { return d.Uploader.CompleteUpload(ctx, upload, parts) })
}

// AbortUpload always ends an upload of the process's own. If it died before recording the id,
// only a lifecycle rule could, and the tests could not tell that upload from a leak.
func (d dyingUploader) AbortUpload(ctx context.Context, upload storage.Upload) error {
	if _, own := d.started.Load(upload.ID); own {
		return d.Uploader.AbortUpload(ctx, upload)
	}
	return d.dying.change(func() error { return d.Uploader.AbortUpload(ctx, upload) })
}

func (d dyingUploader) PutIfAbsent(ctx context.Context, p storage.Path, label string) error {
	return d.dying.change(func() error { return d.Uploader.PutIfAbsent(ctx, p, label) })
}
