package s3

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	s3api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/storage"
)

// maxSingleCopy is the most that S3 copies in one request.
const maxSingleCopy = 5 << 30

// Rename copies on the server and then removes what it copied, so a failure
// loses nothing.
func (s *Store) Rename(ctx context.Context, from, to storage.Path) error {
	source, err := s.Stat(ctx, from)
	if err != nil {
		return err
	}
	if exists, err := storage.Exists(ctx, s, to); exists || err != nil {
		return cmp.Or(err, storage.PathError("rename", to, fs.ErrExist))
	}
	if from.Contains(to) {
		return storage.PathError("rename", from, syscall.EINVAL)
	}
	objects := []object{{key: objectKey(from), size: source.Size, etag: source.Version}}
	if source.IsDir() {
		objects = nil
		for object, err := range s.objects(ctx, from, listing{recursive: true}) {
			if err != nil {
				return err
			}
			objects = append(objects, object)
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, object := range objects {
		group.Go(func() error {
			return s.copy(groupCtx, from.Root(), object, objectKey(to)+strings.TrimPrefix(object.key, objectKey(from)))
		})
	}
	if err := group.Wait(); err != nil {
		return wrapError("rename", from, err)
	}
	if err = s.remove(ctx, from, objects); err == nil && source.IsDir() {
		s.prune(ctx, from)
	}
	return err
}

func (s *Store) copy(ctx context.Context, root storage.Path, from object, key string) error {
	if strings.HasSuffix(key, "/") {
		return s.putMarker(ctx, key)
	}
	if s.settings.Algorithm == customerKey {
		return s.copyThroughClient(ctx, root, from.key, key)
	}
	source := httpbinding.EscapePath(s.bucket+"/"+from.key, false)
	if from.size <= maxSingleCopy {
		_, err := call(ctx, s, s.client.CopyObject, &s3api.CopyObjectInput{Bucket: &s.bucket, Key: &key, CopySource: &source})
		return err
	}
	upload, err := call(ctx, s, s.client.CreateMultipartUpload, &s3api.CreateMultipartUploadInput{Bucket: &s.bucket, Key: &key})
	if err != nil {
		return err
	}
	etags, err := s.copyParts(ctx, from, s3api.UploadPartCopyInput{
		Bucket: &s.bucket, Key: &key, UploadId: upload.UploadId, CopySource: &source, CopySourceIfMatch: quote(from.etag),
	})
	if err == nil {
		err = s.complete(ctx, key, *upload.UploadId, etags, condition{})
	}
	if err != nil {
		s.abandon(ctx, key, *upload.UploadId)
	}
	return err
}

// copyThroughClient is for objects under a customer's key. SeaweedFS answers a
// request to copy one with success and other bytes, after which the original would be removed.
func (s *Store) copyThroughClient(ctx context.Context, root storage.Path, from, to string) error {
	if objectKey(root.Join(from)) != from {
		return fmt.Errorf("the key %q cannot be written as a path: rename it", from)
	}
	r, err := s.Open(ctx, root.Join(from), 0)
	if err != nil {
		return err
	}
	defer r.Close()
	return storage.WriteFrom(ctx, s, root.Join(to), r)
}

func (s *Store) copyParts(ctx context.Context, from object, input s3api.UploadPartCopyInput) (etags []string, _ error) {
	size := max(1<<30, from.size/maxParts+1)
	for start := int64(0); start < from.size; start += size {
		input.PartNumber = new(int32(len(etags) + 1))
		input.CopySourceRange = new(fmt.Sprintf("bytes=%d-%d", start, min(start+size, from.size)-1))
		part, err := call(ctx, s, s.client.UploadPartCopy, &input)
		if err != nil {
			return nil, err
		}
		if part.CopyPartResult == nil {
			return nil, fmt.Errorf("the server gave no ETag for part %d", *input.PartNumber)
		}
		etags = append(etags, unquote(part.CopyPartResult.ETag))
	}
	return etags, nil
}
