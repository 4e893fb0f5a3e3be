package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	s3api "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

// Open implements [storage.Store].
func (s *Store) Open(ctx context.Context, p storage.Path, offset int64) (io.ReadCloser, error) {
	return s.open(ctx, p, offset, "")
}

// ReadAt implements [storage.RangeReader]. A download that is read to its end leaves its connection for the next.
func (s *Store) ReadAt(ctx context.Context, p storage.Path, data []byte, offset int64) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	r, err := s.open(ctx, p, offset, fmt.Sprint(offset+int64(len(data))-1))
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return storage.Fill(r, data)
}

// open reads up to and including the byte at last, or to the end if that is empty.
func (s *Store) open(ctx context.Context, p storage.Path, offset int64, last string) (io.ReadCloser, error) {
	if p.IsRoot() {
		return nil, storage.PathError("open", p, syscall.EISDIR)
	}
	if offset < 0 { // a server would ignore the range, and send the start
		return nil, storage.PathError("open", p, syscall.EINVAL)
	}
	var etag string
	open := func(offset int64) (io.ReadCloser, error) {
		input := &s3api.GetObjectInput{Bucket: &s.bucket, Key: new(objectKey(p))}
		if offset > 0 || last != "" {
			input.Range = new(fmt.Sprintf("bytes=%d-%s", offset, last))
		}
		object, err := call(ctx, s, s.client.GetObject, input)
		if httpStatus(err) == http.StatusRequestedRangeNotSatisfiable && etag == "" {
			return http.NoBody, nil
		}
		if err != nil {
			return nil, wrapError("open", p, err)
		}
		if aws.ToInt64(object.ContentLength) == 0 && aws.ToString(object.ContentType) == directoryType {
			return nil, errors.Join(storage.PathError("open", p, syscall.EISDIR), object.Body.Close())
		}
		if offset > 0 && object.ContentRange == nil {
			return nil, errors.Join(storage.PathError("open", p, errors.New("the server ignored the range to read")), object.Body.Close())
		}
		etag = cmp.Or(etag, unquote(object.ETag))
		if etag != unquote(object.ETag) {
			return nil, errors.Join(storage.ErrChanged, object.Body.Close())
		}
		return object.Body, nil
	}
	return remote.NewReader(ctx, p, offset, open)
}
