// Package s3 is the store for one bucket of Amazon S3 or a compatible server.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

const (
	parallelism = 16
	// pageSize is the most keys that one request lists or removes.
	pageSize = 1000

	directoryType = "application/x-directory"
)

// Store is one bucket. A directory is a prefix that some key has; an empty
// one is kept alive, as in Hadoop, by an empty object whose key ends in a slash.
type Store struct {
	settings  Settings
	bucket    string
	client    *minio.Core
	transport *http.Transport
}

// New returns the store of a bucket. It contacts nothing.
func New(settings Settings, bucket string) (*Store, error) {
	endpoint, err := settings.url()
	if err != nil {
		return nil, err
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.DialContext = remote.Dial
	options := &minio.Options{
		Creds:     credentials.NewStaticV4(settings.Keys.Access, settings.Keys.Secret, settings.Keys.Token),
		Secure:    endpoint.Scheme == "https",
		Transport: bufferedResponses{conditional{transport}},
		Region:    settings.Region,
	}
	if settings.Source == fromInstance {
		options.Creds = credentials.NewIAM("")
	}
	if !strings.HasSuffix(endpoint.Hostname(), ".amazonaws.com") {
		options.Region = cmp.Or(options.Region, "us-east-1") // saves each process asking
	}
	if settings.PathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	client, err := minio.NewCore(endpoint.Host, options)
	return &Store{settings: settings, bucket: bucket, client: client, transport: transport}, err
}

// bufferedResponses reads every response but a download's at once. The library
// retries a request that fails, but not one whose answer breaks off.
type bufferedResponses struct{ http.RoundTripper }

func (t bufferedResponses) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || request.Method == http.MethodGet && request.URL.RawQuery == "" && response.StatusCode < 300 {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// Close ends the connections.
func (s *Store) Close() { s.transport.CloseIdleConnections() }

func objectKey(p storage.Path) string { return p.Name()[1:] }

func dirPrefix(p storage.Path) string {
	if p.IsRoot() {
		return ""
	}
	return objectKey(p) + "/"
}

// wrapError keeps only the code and message of a response, whose other parts can
// name the access key.
func wrapError(op string, p storage.Path, err error) error {
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch {
		case response.Code == minio.NoSuchKey || response.Code == minio.NoSuchUpload:
			err = fs.ErrNotExist
		case response.StatusCode == http.StatusForbidden:
			err = fmt.Errorf("%w: %s: %s", fs.ErrPermission, response.Code, response.Message)
		default:
			err = fmt.Errorf("%s: %s", response.Code, response.Message)
		}
	}
	return storage.PathError(op, p, err)
}

func httpStatus(err error) int {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.StatusCode
}

func infoOf(p storage.Path, object minio.ObjectInfo) storage.Info {
	return storage.Info{
		// Listings have milliseconds, and headers do not.
		Path: p, Size: object.Size, Mode: 0o666, ModTime: object.LastModified.Truncate(time.Second),
		Version: object.ETag, BlockSize: storage.DefaultBlockSize,
	}
}

func dirInfo(p storage.Path) storage.Info { return storage.Info{Path: p, Mode: fs.ModeDir | 0o777} }

// objects lists what lies below dir.
func (s *Store) objects(ctx context.Context, dir storage.Path, options minio.ListObjectsOptions) iter.Seq2[minio.ObjectInfo, error] {
	options.Prefix, options.FetchOwner = dirPrefix(dir), new(false)
	return func(yield func(minio.ObjectInfo, error) bool) {
		for object := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			if !yield(object, wrapError("list", dir, object.Err)) {
				return
			}
		}
		if err := ctx.Err(); err != nil { // the library ends a cancelled listing as if it were whole
			yield(minio.ObjectInfo{}, err)
		}
	}
}

func (s *Store) head(ctx context.Context, p storage.Path) (minio.ObjectInfo, error) {
	if p.IsRoot() {
		return minio.ObjectInfo{}, storage.PathError("stat", p, fs.ErrNotExist)
	}
	object, err := s.client.StatObject(ctx, s.bucket, objectKey(p), minio.StatObjectOptions{})
	return object, wrapError("stat", p, err)
}

// hasRealDir reports whether the server has a directory of its own at p. Those
// that do, such as SeaweedFS, list one for a while after its last key has gone.
func (s *Store) hasRealDir(ctx context.Context, p storage.Path) bool {
	_, err := s.client.StatObject(ctx, s.bucket, dirPrefix(p), minio.StatObjectOptions{})
	return err == nil
}

// Stat implements [storage.Store].
func (s *Store) Stat(ctx context.Context, p storage.Path) (storage.Info, error) {
	object, headErr := s.head(ctx, p)
	if headErr == nil {
		return infoOf(p, object), nil
	}
	if !errors.Is(headErr, fs.ErrNotExist) && !errors.Is(headErr, fs.ErrPermission) {
		return storage.Info{}, headErr
	}
	// Unlike the answer to HEAD, this one also says what is wrong with a request.
	for _, err := range s.objects(ctx, p, minio.ListObjectsOptions{Recursive: true, MaxKeys: 1}) {
		if err != nil {
			return storage.Info{}, err
		}
		return dirInfo(p), nil
	}
	if p.IsRoot() {
		return dirInfo(p), nil
	}
	return storage.Info{}, headErr
}

// List implements [storage.Store].
func (s *Store) List(ctx context.Context, dir storage.Path) ([]storage.Info, error) {
	var infos []storage.Info
	found := dir.IsRoot()
	for object, err := range s.objects(ctx, dir, minio.ListObjectsOptions{}) {
		if err != nil {
			return nil, err
		}
		found = true
		switch name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, dirPrefix(dir)), "/"); {
		case object.Key == dirPrefix(dir):
		case name == "" || name == "." || name == "..":
			return nil, storage.PathError("list", dir, fmt.Errorf("the key %q cannot be written as a path: rename it", object.Key))
		case isDir:
			infos = append(infos, dirInfo(dir.Join(name)))
		default:
			infos = append(infos, infoOf(dir.Join(name), object))
		}
	}
	if !found && !s.hasRealDir(ctx, dir) {
		info, err := s.Stat(ctx, dir)
		if err == nil && !info.IsDir() {
			err = storage.PathError("list", dir, syscall.ENOTDIR)
		}
		return nil, err
	}
	slices.SortStableFunc(infos, func(a, b storage.Info) int { return strings.Compare(a.Path.Name(), b.Path.Name()) })
	return infos, nil
}

// Open implements [storage.Store].
func (s *Store) Open(ctx context.Context, p storage.Path, offset int64) (io.ReadCloser, error) {
	var etag string
	open := func(offset int64) (io.ReadCloser, error) {
		var options minio.GetObjectOptions
		if offset > 0 {
			options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		}
		body, object, _, err := s.client.GetObject(ctx, s.bucket, objectKey(p), options)
		if httpStatus(err) == http.StatusRequestedRangeNotSatisfiable && etag == "" {
			return http.NoBody, nil
		}
		if err != nil {
			return nil, wrapError("open", p, err)
		}
		if object.Size == 0 && object.ContentType == directoryType {
			return nil, errors.Join(storage.PathError("open", p, syscall.EISDIR), body.Close())
		}
		etag = cmp.Or(etag, object.ETag)
		if etag != object.ETag {
			return nil, errors.Join(storage.ErrChanged, body.Close())
		}
		return body, nil
	}
	return remote.NewReader(ctx, p, offset, open)
}

// Mkdir implements [storage.Store].
func (s *Store) Mkdir(ctx context.Context, dir storage.Path) error {
	switch info, err := s.Stat(ctx, dir); {
	case err == nil && !info.IsDir():
		return storage.PathError("mkdir", dir, fs.ErrExist)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return wrapError("mkdir", dir, s.putMarker(ctx, dirPrefix(dir)))
}

func (s *Store) putMarker(ctx context.Context, key string) error {
	_, err := s.client.PutObject(ctx, s.bucket, key, bytes.NewReader(nil), 0, "", "",
		minio.PutObjectOptions{ContentType: directoryType, DisableContentSha256: true})
	return err
}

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
	objects := []minio.ObjectInfo{{Key: objectKey(from), Size: source.Size}}
	if source.IsDir() {
		objects = nil
		for object, err := range s.objects(ctx, from, minio.ListObjectsOptions{Recursive: true}) {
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
			return s.copy(groupCtx, object, objectKey(to)+strings.TrimPrefix(object.Key, objectKey(from)))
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

func (s *Store) copy(ctx context.Context, object minio.ObjectInfo, key string) (err error) {
	const maxSingleCopy = 5 << 30
	if err := s.checkWritable(); err != nil {
		return err
	}
	source := minio.CopySrcOptions{Bucket: s.bucket, Object: object.Key}
	target := minio.CopyDestOptions{Bucket: s.bucket, Object: key}
	switch {
	case strings.HasSuffix(key, "/"):
		err = s.putMarker(ctx, key)
	case object.Size > maxSingleCopy:
		_, err = s.client.ComposeObject(ctx, target, source)
	default:
		_, err = s.client.Client.CopyObject(ctx, target, source)
	}
	return err
}

func (s *Store) checkWritable() error {
	if s.settings.Encryption != "" {
		return fmt.Errorf("fs.s3a.encryption.algorithm (%s) is not supported: unset it and give the bucket a default encryption",
			s.settings.Encryption)
	}
	return nil
}
