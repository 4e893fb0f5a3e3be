package storage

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

// StartUpload implements [Uploader].
func (s *s3Store) StartUpload(ctx context.Context, p Path, label string) (Upload, error) {
	if err := s.checkWritable(); err != nil {
		return Upload{}, pathError("create", p, err)
	}
	id, err := s.client.NewMultipartUpload(ctx, s.bucket, objectKey(p), putOptions(label))
	return Upload{Path: p, ID: id}, s3Error("create", p, err)
}

// WriteUpload implements [Uploader].
func (s *s3Store) WriteUpload(ctx context.Context, upload Upload) PartWriter {
	return s.newPartWriter(ctx, upload)
}

// CompleteUpload implements [Uploader].
func (s *s3Store) CompleteUpload(ctx context.Context, upload Upload, parts []string) error {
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
	return s3Error("complete the upload of", upload.Path, err)
}

func (s *s3Store) complete(ctx context.Context, upload Upload, etags []string, options minio.PutObjectOptions) error {
	parts := make([]minio.CompletePart, len(etags))
	for i, etag := range etags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	_, err := s.client.CompleteMultipartUpload(ctx, s.bucket, objectKey(upload.Path), upload.ID, parts, options)
	return err
}

// CheckUpload implements [Uploader].
func (s *s3Store) CheckUpload(ctx context.Context, upload Upload) error {
	listing, err := s.client.ListObjectParts(ctx, s.bucket, objectKey(upload.Path), upload.ID, 0, 1)
	if err == nil && len(listing.ObjectParts) == 0 {
		err = fs.ErrNotExist // as SeaweedFS says it
	}
	return s3Error("find the upload of", upload.Path, err)
}

// AbortUpload implements [Uploader].
func (s *s3Store) AbortUpload(ctx context.Context, upload Upload) error {
	err := s3Error("abort the upload of", upload.Path, s.client.AbortMultipartUpload(ctx, s.bucket, objectKey(upload.Path), upload.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Label implements [Uploader].
func (s *s3Store) Label(ctx context.Context, p Path) (string, error) {
	object, err := s.head(ctx, p)
	return object.UserMetadata[labelKey], err
}

// PutLabelled implements [Uploader].
func (s *s3Store) PutLabelled(ctx context.Context, p Path, label string, data []byte) error {
	err := s.checkWritable()
	if err == nil {
		_, err = s.client.PutObject(ctx, s.bucket, objectKey(p), bytes.NewReader(data), int64(len(data)), contentMD5(data), "", putOptions(label))
	}
	return s3Error("write", p, err)
}

// A partWriter fills one part while the one before is on its way.
type partWriter struct {
	ctx    context.Context
	cancel context.CancelFunc
	store  *s3Store
	upload Upload // has no ID until one is needed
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

func (s *s3Store) newPartWriter(ctx context.Context, upload Upload) *partWriter {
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
		return pathError("write", w.upload.Path, fmt.Errorf("larger than %d parts: use more reducers", maxParts))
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
	return s3Error("write", w.upload.Path, part.err)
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
		w.err = pathError("write", w.upload.Path, fs.ErrClosed)
	}
}

// Create implements [Store]. A file of one part takes one request.
func (s *s3Store) Create(ctx context.Context, p Path) (Writer, error) {
	if err := errors.Join(checkRemoteName(p), s.checkWritable(), ctx.Err()); err != nil {
		return nil, pathError("create", p, err)
	}
	w := &s3Writer{ctx: ctx, parts: s.newPartWriter(ctx, Upload{Path: p})}
	w.parts.label = rand.Text()
	return w, nil
}

type s3Writer struct {
	ctx    context.Context
	parts  *partWriter
	done   bool
	result error
}

func (w *s3Writer) Write(data []byte) (int, error) { return w.parts.Write(data) }

func (w *s3Writer) Close() error {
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

func (w *s3Writer) publish() error {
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
	return s3Error("write", upload.Path, err)
}

func (w *s3Writer) Abort() {
	if w.done {
		return
	}
	w.parts.Stop()
	w.done, w.result = true, pathError("write", w.parts.upload.Path, errAborted)
	if w.parts.upload.ID != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), dialTimeout)
		defer cancel()
		_ = w.parts.store.AbortUpload(ctx, w.parts.upload)
	}
}
