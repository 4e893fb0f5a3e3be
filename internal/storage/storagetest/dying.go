package storagetest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/heddle/heddle/internal/storage"
)

// ErrInjected is the failure that tests cause.
var ErrInjected = errors.New("injected failure")

// Dying returns store as a process sees it that dies after so many changes:
// the last takes effect but reports [ErrInjected], and later ones do nothing.
func Dying(store storage.Store, changes int) storage.Store {
	d := &dying{Store: store}
	d.left.Store(int64(changes))
	if uploader, ok := store.(storage.Uploader); ok {
		return dyingUploader{uploader, d}
	}
	return d
}

type dying struct {
	storage.Store
	left atomic.Int64
}

func (d *dying) change(do func() error) error {
	left := d.left.Add(-1)
	if left < 0 {
		return ErrInjected
	}
	if err := do(); left > 0 {
		return err
	}
	return ErrInjected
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
	dying *dying
}

func (d dyingUploader) RemoveAll(ctx context.Context, p storage.Path) error {
	return d.dying.RemoveAll(ctx, p)
}

func (d dyingUploader) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	return d.dying.Create(ctx, p)
}

func (d dyingUploader) CompleteUpload(ctx context.Context, upload storage.Upload, parts []string) error {
	return d.dying.change(func() error { return d.Uploader.CompleteUpload(ctx, upload, parts) })
}

func (d dyingUploader) AbortUpload(ctx context.Context, upload storage.Upload) error {
	return d.dying.change(func() error { return d.Uploader.AbortUpload(ctx, upload) })
}

func (d dyingUploader) PutLabelled(ctx context.Context, p storage.Path, label string, data []byte) error {
	return d.dying.change(func() error { return d.Uploader.PutLabelled(ctx, p, label, data) })
}
