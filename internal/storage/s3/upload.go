package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	s3api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

const (
	// labelKey is the user metadata that holds an upload's label.
	labelKey = "heddle-label"
	// conflictTries is how often a conditional write is sent while another write of its key is under way.
	conflictTries = 4
)

// ifAbsent is the If-None-Match of a write that must replace nothing.
var ifAbsent = new("*")

// unsignedPayload saves hashing a body twice: its MD5 guards it, and is signed.
var unsignedPayload = s3api.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)

func contentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func labelled(label string) map[string]string {
	if label == "" {
		return nil
	}
	return map[string]string{labelKey: label}
}

// StartUpload implements [storage.Uploader].
func (s *Store) StartUpload(ctx context.Context, p storage.Path, label string) (storage.Upload, error) {
	started, err := call(ctx, s, s.client.CreateMultipartUpload,
		&s3api.CreateMultipartUploadInput{Bucket: &s.bucket, Key: new(objectKey(p)), Metadata: labelled(label)})
	if err != nil {
		return storage.Upload{}, wrapError("create", p, err)
	}
	return storage.Upload{Path: p, ID: aws.ToString(started.UploadId)}, nil
}

// WriteUpload implements [storage.Uploader].
func (s *Store) WriteUpload(ctx context.Context, upload storage.Upload) storage.PartWriter {
	return s.newPartWriter(ctx, upload)
}

func (s *Store) putPart(ctx context.Context, upload storage.Upload, number int, data []byte) (etag string, _ error) {
	input := s3api.UploadPartInput{
		Bucket: &s.bucket, Key: new(objectKey(upload.Path)), UploadId: &upload.ID, PartNumber: new(int32(number)),
		ContentMD5: new(contentMD5(data)),
	}
	err := s.send(ctx, func(signed option) error {
		input.Body = bytes.NewReader(data)
		part, err := s.client.UploadPart(ctx, &input, signed, unsignedPayload)
		if err == nil {
			etag = unquote(part.ETag)
		}
		return err
	})
	return etag, err
}

// CompleteUpload implements [storage.Uploader].
func (s *Store) CompleteUpload(ctx context.Context, upload storage.Upload, parts []string) (err error) {
	complete := func(c condition) error { return s.complete(ctx, objectKey(upload.Path), upload.ID, parts, c) }
	switch {
	case !upload.Replaces:
		err = s.writeIfAbsent(ctx, upload.Path, func(ifNoneMatch *string) error { return complete(condition{ifNoneMatch: ifNoneMatch}) })
	case upload.Version == "":
		err = complete(condition{})
	default:
		switch err = complete(condition{ifMatch: quote(upload.Version)}); httpStatus(err) {
		case http.StatusPreconditionFailed, http.StatusConflict:
			err = fs.ErrExist
		case http.StatusNotImplemented:
			err = complete(condition{})
		}
	}
	return wrapError("complete the upload of", upload.Path, err)
}

// writeIfAbsent has the server check that p is free, where it can.
//
// A 409 says that another write or removal of p got in the way. Once that is over,
// the answer is 412 or success. But AWS may go on refusing the condition for an
// upload that met a conflict, and the data is no longer at hand to start another.
func (s *Store) writeIfAbsent(ctx context.Context, p storage.Path, write func(ifNoneMatch *string) error) (err error) {
	retry.Until(ctx, retry.Doubling(100*time.Millisecond, time.Second), conflictTries, func() bool {
		err = write(ifAbsent)
		return httpStatus(err) != http.StatusConflict
	})
	switch httpStatus(err) {
	case http.StatusPreconditionFailed:
		return fs.ErrExist
	case http.StatusNotImplemented:
		return write(nil)
	case http.StatusConflict:
		if _, err = s.head(ctx, p); err == nil {
			return fs.ErrExist
		} else if errors.Is(err, fs.ErrNotExist) {
			return write(nil)
		}
	}
	return err
}

type condition struct{ ifMatch, ifNoneMatch *string }

func (s *Store) complete(ctx context.Context, key, id string, etags []string, c condition) error {
	parts := make([]types.CompletedPart, len(etags))
	for i, etag := range etags {
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: &etag}
	}
	_, err := call(ctx, s, s.client.CompleteMultipartUpload, &s3api.CompleteMultipartUploadInput{
		Bucket: &s.bucket, Key: &key, UploadId: &id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		IfMatch: c.ifMatch, IfNoneMatch: c.ifNoneMatch,
	})
	return err
}

// CheckUpload implements [storage.Uploader].
func (s *Store) CheckUpload(ctx context.Context, upload storage.Upload) error {
	listing, err := call(ctx, s, s.client.ListParts,
		&s3api.ListPartsInput{Bucket: &s.bucket, Key: new(objectKey(upload.Path)), UploadId: &upload.ID, MaxParts: new(int32(1))})
	if err == nil && len(listing.Parts) == 0 {
		err = fs.ErrNotExist // as SeaweedFS says it
	}
	return wrapError("find the upload of", upload.Path, err)
}

// AbortUpload implements [storage.Uploader].
func (s *Store) AbortUpload(ctx context.Context, upload storage.Upload) error {
	err := wrapError("abort the upload of", upload.Path, s.abort(ctx, objectKey(upload.Path), upload.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *Store) abort(ctx context.Context, key, id string) error {
	_, err := call(ctx, s, s.client.AbortMultipartUpload, &s3api.AbortMultipartUploadInput{Bucket: &s.bucket, Key: &key, UploadId: &id})
	return err
}

// abandon tries briefly to abort an upload, even if ctx has ended.
func (s *Store) abandon(ctx context.Context, key, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), remote.DialTimeout)
	defer cancel()
	_ = s.abort(ctx, key, id)
}

// Label implements [storage.Uploader].
func (s *Store) Label(ctx context.Context, p storage.Path) (string, error) {
	object, err := s.head(ctx, p)
	return object.label, err
}

func (s *Store) putFile(ctx context.Context, p storage.Path, data []byte) error {
	return wrapError("write", p, s.put(ctx, s3api.PutObjectInput{Key: new(objectKey(p))}, data))
}

// PutIfAbsent implements [storage.Uploader].
func (s *Store) PutIfAbsent(ctx context.Context, p storage.Path, label string) error {
	return wrapError("write", p, s.writeIfAbsent(ctx, p, func(ifNoneMatch *string) error {
		return s.put(ctx, s3api.PutObjectInput{Key: new(objectKey(p)), Metadata: labelled(label), IfNoneMatch: ifNoneMatch}, nil)
	}))
}

func (s *Store) put(ctx context.Context, input s3api.PutObjectInput, data []byte) error {
	input.Bucket, input.ContentMD5 = &s.bucket, new(contentMD5(data))
	return s.send(ctx, func(signed option) error {
		input.Body = bytes.NewReader(data)
		_, err := s.client.PutObject(ctx, &input, signed, unsignedPayload)
		return err
	})
}
