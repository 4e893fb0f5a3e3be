package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"

	"github.com/heddle/heddle/internal/storage"
)

// Keep stores a file for the application's own use. It is never published, and
// goes with all else at the application's end. The name must be unique in the
// application.
func (o *Output) Keep(ctx context.Context, name string, content io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	return o.protocol.keep(ctx, name, content)
}

// OpenKept reads a file of [Output.Keep] from an offset.
func (o *Output) OpenKept(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return o.store.Open(ctx, o.protocol.kept(name), offset)
}

const keptPrefix = "kept-"

func (r *renames) kept(name string) storage.Path { return r.staging.Join(keptPrefix + name) }

func (r *renames) keep(ctx context.Context, name string, content io.Reader) error {
	err := storage.WriteFrom(ctx, r.store, r.kept(name), content)
	if errors.Is(err, fs.ErrNotExist) {
		return outputError(r.dir, ErrNotBegun)
	}
	return err
}

func (u *uploads) kept(name string) storage.Path { return u.staging.Join(keptPrefix + name) }

// keep records its upload as create does. discard ends all uploads before it
// removes the sibling, so the file either goes with that or never appears.
func (u *uploads) keep(ctx context.Context, name string, content io.Reader) error {
	r := &uploadRecord{Name: name, Kept: true}
	file, err := u.upload(ctx, u.records().Join(rand.Text()), r, content)
	if err != nil {
		return err
	}
	h, err := parseHandle(file)
	if err != nil {
		return err
	}
	return u.store.CompleteUpload(ctx, u.uploadOf(r), h.Parts)
}
