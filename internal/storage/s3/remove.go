package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	s3api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/heddle/heddle/internal/storage"
)

// RemoveAll implements [storage.Store].
func (s *Store) RemoveAll(ctx context.Context, p storage.Path) error {
	if p.IsRoot() {
		return storage.PathError("remove", p, storage.ErrRemoveRoot)
	}
	var page []object
	for object, err := range s.objects(ctx, p, listing{recursive: true}) {
		if err != nil {
			return err
		}
		page = append(page, object)
		if len(page) == pageSize {
			if err := s.remove(ctx, p, page); err != nil {
				return err
			}
			page = nil
		}
	}
	if err := s.remove(ctx, p, page); err != nil {
		return err
	}
	if len(page) > 0 {
		s.prune(ctx, p)
	}
	return s.RemoveFile(ctx, p)
}

// RemoveFile implements [storage.Uploader].
func (s *Store) RemoveFile(ctx context.Context, p storage.Path) error {
	return wrapError("remove", p, s.removeKey(ctx, objectKey(p), nil))
}

// RemoveVersion implements [storage.Uploader]. The server is asked to check the version
// too, since the request may arrive late. SeaweedFS would otherwise remove even a
// directory that has just taken the name, and lose the file on its way in.
func (s *Store) RemoveVersion(ctx context.Context, p storage.Path, version string) error {
	if present, err := s.hasVersion(ctx, p, version); !present {
		return err
	}
	err := s.removeKey(ctx, objectKey(p), quote(version))
	if err == nil {
		return nil
	}
	if httpStatus(err) == http.StatusNotImplemented {
		return s.RemoveFile(ctx, p)
	}
	// Servers refuse in several ways, so look whether that file has gone.
	if present, err := s.hasVersion(ctx, p, version); !present {
		return err
	}
	return wrapError("remove", p, err)
}

func (s *Store) hasVersion(ctx context.Context, p storage.Path, version string) (bool, error) {
	object, err := s.head(ctx, p)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && object.etag == version, err
}

func (s *Store) removeKey(ctx context.Context, key string, ifMatch *string) error {
	_, err := call(ctx, s, s.client.DeleteObject, &s3api.DeleteObjectInput{Bucket: &s.bucket, Key: &key, IfMatch: ifMatch})
	return err
}

// prune removes the emptied directories that a server still lists. It would in
// time do so itself, so a failure does not matter.
func (s *Store) prune(ctx context.Context, dir storage.Path) {
	if !s.hasRealDir(ctx, dir) {
		return
	}
	entries, _ := s.List(ctx, dir)
	for _, entry := range entries {
		if entry.IsDir() {
			s.prune(ctx, entry.Path)
		}
	}
	_ = s.removeKey(ctx, dirPrefix(dir), nil)
}

func (s *Store) remove(ctx context.Context, p storage.Path, objects []object) error {
	var batched []types.ObjectIdentifier
	for _, object := range objects {
		if fitsXML(object.key) {
			batched = append(batched, types.ObjectIdentifier{Key: &object.key})
		} else if err := s.removeKey(ctx, object.key, nil); err != nil {
			return wrapError("remove", p, err)
		}
	}
	for batch := range slices.Chunk(batched, pageSize) {
		if err := s.send(ctx, func(signed option) error { return s.removeBatch(ctx, batch, signed) }); err != nil {
			return wrapError("remove", p, err)
		}
	}
	return nil
}

func fitsXML(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF })
}

// removeBatch fails with the first key's error, as S3 throttles single keys of a batch too.
func (s *Store) removeBatch(ctx context.Context, batch []types.ObjectIdentifier, signed option) error {
	input := &s3api.DeleteObjectsInput{Bucket: &s.bucket, Delete: &types.Delete{Objects: batch, Quiet: new(true)}}
	result, err := s.client.DeleteObjects(ctx, input, signed, s3api.WithAPIOptions(checksumWithMD5))
	if err != nil {
		return err
	}
	for _, failed := range result.Errors {
		r := &refusal{code: aws.ToString(failed.Code), message: fmt.Sprintf("%s (%s)", aws.ToString(failed.Message), aws.ToString(failed.Key))}
		if r.code == "AccessDenied" {
			r.status = http.StatusForbidden
		}
		if r.code != "NoSuchKey" {
			return r
		}
	}
	return nil
}

// checksumWithMD5 replaces the SDK's CRC32, which many compatible servers do not know.
func checksumWithMD5(stack *middleware.Stack) error {
	_, err := stack.Finalize.Remove("AWSChecksum:ComputeInputPayloadChecksum")
	return errors.Join(err, smithyhttp.AddContentChecksumMiddleware(stack))
}
