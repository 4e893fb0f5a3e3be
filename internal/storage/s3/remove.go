package s3

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"

	"github.com/minio/minio-go/v7"

	"github.com/heddle/heddle/internal/storage"
)

// RemoveAll implements [storage.Store].
func (s *Store) RemoveAll(ctx context.Context, p storage.Path) error {
	if p.IsRoot() {
		return storage.PathError("remove", p, storage.ErrRemoveRoot)
	}
	var page []minio.ObjectInfo
	for object, err := range s.objects(ctx, p, minio.ListObjectsOptions{Recursive: true}) {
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
	return wrapError("remove", p, s.removeKey(ctx, objectKey(p)))
}

// RemoveVersion implements [storage.Uploader]. The server is asked to check the version
// too, since the request may arrive late. SeaweedFS would otherwise remove even a
// directory that has just taken the name, and lose the file on its way in.
func (s *Store) RemoveVersion(ctx context.Context, p storage.Path, version string) error {
	if present, err := s.hasVersion(ctx, p, version); !present {
		return err
	}
	err := s.removeKey(context.WithValue(ctx, ifMatch{}, version), objectKey(p))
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
	return err == nil && object.ETag == version, err
}

func (s *Store) removeKey(ctx context.Context, key string) error {
	return s.client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{})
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
	_ = s.removeKey(ctx, dirPrefix(dir))
}

func (s *Store) remove(ctx context.Context, p storage.Path, objects []minio.ObjectInfo) error {
	if len(objects) == 0 {
		return nil
	}
	results, err := s.client.RemoveObjectsWithIter(ctx, s.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return wrapError("remove", p, err)
	}
	for result := range results {
		if result.Err != nil {
			return wrapError("remove", p, result.Err)
		}
	}
	return ctx.Err()
}

// ifMatch is the context key of the ETag that a request's object must have.
type ifMatch struct{}

// conditional sends that ETag, for which the library's removal has no option.
type conditional struct{ http.RoundTripper }

func (t conditional) RoundTrip(request *http.Request) (*http.Response, error) {
	if etag, ok := request.Context().Value(ifMatch{}).(string); ok && request.Method == http.MethodDelete {
		request = request.Clone(request.Context())
		request.Header.Set("If-Match", `"`+etag+`"`)
	}
	return t.RoundTripper.RoundTrip(request)
}
