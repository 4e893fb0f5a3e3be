package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

// labelKey is the user metadata that holds an upload's label.
const labelKey = "Heddle-Label"

const maxParts = 10000

// partSize grows with the part's index, so that small files need little memory
// and large ones fit in S3's 10,000 parts: about 490 GiB in all.
func partSize(index int) int { return 8 << 20 << min(index/1000, 3) }

func contentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func putOptions(label string) minio.PutObjectOptions {
	options := minio.PutObjectOptions{DisableContentSha256: true} // the MD5 guards the data
	if label != "" {
		options.UserMetadata = map[string]string{labelKey: label}
	}
	return options
}

// StartUpload implements [storage.Uploader].
func (s *Store) StartUpload(ctx context.Context, p storage.Path, label string) (storage.Upload, error) {
	if err := s.checkWritable(); err != nil {
		return storage.Upload{}, storage.PathError("create", p, err)
	}
	id, err := s.client.NewMultipartUpload(ctx, s.bucket, objectKey(p), putOptions(label))
	return storage.Upload{Path: p, ID: id}, wrapError("create", p, err)
}

// WriteUpload implements [storage.Uploader].
func (s *Store) WriteUpload(ctx context.Context, upload storage.Upload) storage.PartWriter {
	return s.newPartWriter(ctx, upload)
}

// CompleteUpload implements [storage.Uploader].
func (s *Store) CompleteUpload(ctx context.Context, upload storage.Upload, parts []string) error {
	var exclusive minio.PutObjectOptions
	if !upload.Replaces {
		exclusive.SetMatchETagExcept("*")
	}
	err := s.complete(ctx, upload, parts, exclusive)
	switch httpStatus(err) {
	case http.StatusPreconditionFailed:
		err = fs.ErrExist
	case http.StatusNotImplemented:
		err = s.complete(ctx, upload, parts, minio.PutObjectOptions{})
	}
	return wrapError("complete the upload of", upload.Path, err)
}

func (s *Store) complete(ctx context.Context, upload storage.Upload, etags []string, options minio.PutObjectOptions) error {
	parts := make([]minio.CompletePart, len(etags))
	for i, etag := range etags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	_, err := s.client.CompleteMultipartUpload(ctx, s.bucket, objectKey(upload.Path), upload.ID, parts, options)
	return err
}

// CheckUpload implements [storage.Uploader].
func (s *Store) CheckUpload(ctx context.Context, upload storage.Upload) error {
	listing, err := s.client.ListObjectParts(ctx, s.bucket, objectKey(upload.Path), upload.ID, 0, 1)
	if err == nil && len(listing.ObjectParts) == 0 {
		err = fs.ErrNotExist // as SeaweedFS says it
	}
	return wrapError("find the upload of", upload.Path, err)
}

// AbortUpload implements [storage.Uploader].
func (s *Store) AbortUpload(ctx context.Context, upload storage.Upload) error {
	err := wrapError("abort the upload of", upload.Path, s.client.AbortMultipartUpload(ctx, s.bucket, objectKey(upload.Path), upload.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Label implements [storage.Uploader].
func (s *Store) Label(ctx context.Context, p storage.Path) (string, error) {
	object, err := s.head(ctx, p)
	return object.UserMetadata[labelKey], err
}

// PutLabelled implements [storage.Uploader].
func (s *Store) PutLabelled(ctx context.Context, p storage.Path, label string, data []byte) error {
	err := s.checkWritable()
	if err == nil {
		_, err = s.client.PutObject(ctx, s.bucket, objectKey(p), bytes.NewReader(data), int64(len(data)), contentMD5(data), "", putOptions(label))
	}
	return wrapError("write", p, err)
}

// PutIfAbsent implements [storage.Uploader].
func (s *Store) PutIfAbsent(ctx context.Context, p storage.Path, label string) error {
	exclusive := putOptions(label)
	exclusive.SetMatchETagExcept("*")
	err := s.checkWritable()
	if err == nil {
		_, err = s.client.PutObject(ctx, s.bucket, objectKey(p), bytes.NewReader(nil), 0, contentMD5(nil), "", exclusive)
	}
	switch httpStatus(err) {
	case http.StatusPreconditionFailed:
		err = fs.ErrExist
	case http.StatusNotImplemented:
		return s.PutLabelled(ctx, p, label, nil)
	}
	return wrapError("write", p, err)
}

// A partWriter fills one part while the one before is on its way.
type partWriter struct {
	ctx    context.Context
	cancel context.CancelFunc
	store  *Store
	upload storage.Upload // has no ID until one is needed
	label  string

	filling, spare []byte
	etags          []string
	inFlight       chan sentPart
	started        int
	err            error
}

type sentPart struct {
	etag string
	err  error
}

func (s *Store) newPartWriter(ctx context.Context, upload storage.Upload) *partWriter {
	ctx, cancel := context.WithCancel(ctx)
	return &partWriter{ctx: ctx, cancel: cancel, store: s, upload: upload}
}

func (w *partWriter) Write(data []byte) (n int, _ error) {
	for n < len(data) && w.err == nil {
		size := partSize(w.started)
		if len(w.filling) == size {
			w.err = w.send()
			continue
		}
		piece := data[n:][:min(len(data)-n, size-len(w.filling))]
		if needed := len(w.filling) + len(piece); needed > cap(w.filling) && needed > 256<<10 {
			w.filling = append(make([]byte, 0, size), w.filling...)
		}
		w.filling = append(w.filling, piece...)
		n += len(piece)
	}
	return n, w.err
}

func (w *partWriter) send() error {
	if err := w.await(); err != nil {
		return err
	}
	if w.started == maxParts {
		return storage.PathError("write", w.upload.Path, fmt.Errorf("larger than %d parts: use more reducers", maxParts))
	}
	if w.upload.ID == "" {
		upload, err := w.store.StartUpload(w.ctx, w.upload.Path, w.label)
		if err != nil {
			return err
		}
		w.upload = upload
	}
	w.started++
	data, number, done := w.filling, w.started, make(chan sentPart, 1)
	w.filling, w.spare, w.inFlight = w.spare[:0], data, done
	go func() {
		part, err := w.store.client.PutObjectPart(w.ctx, w.store.bucket, objectKey(w.upload.Path), w.upload.ID, number,
			bytes.NewReader(data), int64(len(data)), minio.PutObjectPartOptions{Md5Base64: contentMD5(data), DisableContentSha256: true})
		done <- sentPart{part.ETag, err}
	}()
	return nil
}

func (w *partWriter) await() error {
	if w.inFlight == nil {
		return nil
	}
	part := <-w.inFlight
	w.inFlight = nil
	w.etags = append(w.etags, part.etag)
	return wrapError("write", w.upload.Path, part.err)
}

// Finish sends the last part, which is empty only in an empty file.
func (w *partWriter) Finish() ([]string, error) {
	defer w.Stop()
	if w.err != nil {
		return nil, w.err
	}
	if err := w.send(); err != nil {
		return nil, err
	}
	if err := w.await(); err != nil {
		return nil, err
	}
	return w.etags, nil
}

func (w *partWriter) Stop() {
	w.cancel()
	_ = w.await()
	w.filling, w.spare = nil, nil
	if w.err == nil {
		w.err = storage.PathError("write", w.upload.Path, fs.ErrClosed)
	}
}

// Create implements [storage.Store]. A file of one part takes one request.
func (s *Store) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	if err := errors.Join(remote.CheckName(p), s.checkWritable(), ctx.Err()); err != nil {
		return nil, storage.PathError("create", p, err)
	}
	w := &writer{ctx: ctx, parts: s.newPartWriter(ctx, storage.Upload{Path: p})}
	w.parts.label = rand.Text()
	return w, nil
}

type writer struct {
	ctx    context.Context
	parts  *partWriter
	done   bool
	result error
}

func (w *writer) Write(data []byte) (int, error) { return w.parts.Write(data) }

func (w *writer) Close() error {
	if !w.done {
		err := w.publish()
		if err != nil {
			w.Abort()
		}
		w.parts.Stop()
		w.done, w.result = true, err
	}
	return w.result
}

func (w *writer) publish() error {
	store, upload := w.parts.store, w.parts.upload
	if w.parts.err == nil && upload.ID == "" {
		return store.PutLabelled(w.ctx, upload.Path, "", w.parts.filling)
	}
	etags, err := w.parts.Finish()
	if err != nil {
		return err
	}
	if err = store.complete(w.ctx, upload, etags, minio.PutObjectOptions{}); err != nil {
		// A repeat of a completion whose answer was lost is refused.
		if label, _ := store.Label(w.ctx, upload.Path); label == w.parts.label {
			return nil
		}
	}
	return wrapError("write", upload.Path, err)
}

func (w *writer) Abort() {
	if w.done {
		return
	}
	w.parts.Stop()
	w.done, w.result = true, storage.PathError("write", w.parts.upload.Path, storage.ErrAborted)
	if w.parts.upload.ID != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), remote.DialTimeout)
		defer cancel()
		_ = w.parts.store.AbortUpload(ctx, w.parts.upload)
	}
}
