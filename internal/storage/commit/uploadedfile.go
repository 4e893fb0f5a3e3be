package commit

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"

	"github.com/heddle/heddle/internal/storage"
)

// An uploadRecord is written before an upload's data, since servers differ in how
// they list uploads. Its name is the upload's label, by which any master knows the
// completed file for ours.
type uploadRecord struct {
	versioned
	Name   string `json:"name"`
	Upload string `json:"upload"`
	// Kept says that the file is not for the output. See [Output.Keep].
	Kept bool `json:"kept,omitempty"`
}

func (u *uploads) uploadOf(r *uploadRecord) storage.Upload {
	if r.Kept {
		return storage.Upload{Path: u.kept(r.Name), ID: r.Upload}
	}
	return storage.Upload{Path: u.dir.Join(r.Name), ID: r.Upload}
}

type uploadedFile struct {
	storage.PartWriter
	store  storage.Uploader
	upload storage.Upload
	record storage.Path
	name   string
	size   int64
}

func (u *uploads) create(ctx context.Context, _, name string) (pendingFile, error) {
	return u.start(ctx, u.records().Join(rand.Text()), &uploadRecord{Name: name})
}

// start writes the record and then looks for openMarker; discard removes that marker
// and then looks for records. So one of the two sees the other, and no upload can be
// completed once the application has cleaned up.
func (u *uploads) start(ctx context.Context, at storage.Path, r *uploadRecord) (*uploadedFile, error) {
	upload, err := u.store.StartUpload(ctx, u.uploadOf(r).Path, at.Base())
	if err != nil {
		return nil, err
	}
	r.Upload = upload.ID
	f := &uploadedFile{PartWriter: u.store.WriteUpload(ctx, upload), store: u.store, upload: upload, record: at, name: r.Name}
	open := false
	if err = storeRecord(ctx, u.store, at, r); err == nil {
		open, err = u.exists(ctx, u.openMarker())
	}
	if !open {
		f.abort(context.WithoutCancel(ctx))
		return nil, cmp.Or(err, outputError(u.dir, ErrNotBegun))
	}
	return f, nil
}

// upload returns a file with that content, for the caller to complete. Otherwise discard aborts it.
func (u *uploads) upload(ctx context.Context, at storage.Path, r *uploadRecord, content io.Reader) (File, error) {
	f, err := u.start(ctx, at, r)
	if err != nil {
		return File{}, err
	}
	defer f.Stop()
	if _, err := io.Copy(f, content); err != nil {
		return File{}, err
	}
	return f.finish(ctx)
}

func (f *uploadedFile) Write(data []byte) (int, error) {
	n, err := f.PartWriter.Write(data)
	f.size += int64(n)
	return n, err
}

func (f *uploadedFile) finish(context.Context) (File, error) {
	parts, err := f.Finish()
	if err != nil {
		return File{}, err
	}
	return newFile(f.name, f.size, handle{Staged: f.record.Base(), Upload: f.upload.ID, Parts: parts})
}

func (f *uploadedFile) abort(ctx context.Context) {
	f.Stop()
	if f.store.AbortUpload(ctx, f.upload) == nil {
		_ = f.store.RemoveFile(ctx, f.record)
	}
}
