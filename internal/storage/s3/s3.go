// Package s3 is the store for one bucket of Amazon S3 or a compatible server.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	s3api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/heddle/heddle/internal/storage"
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
	keys      *KeyCache
	client    *s3api.Client
	transport *transport
	// route is the last that a redirect has given.
	route atomic.Pointer[route]
	// checksVersions is nil until that has been tried.
	checksVersions atomic.Pointer[bool]
}

// New returns the store of a bucket. It contacts nothing. Without keys, its requests are anonymous.
func New(settings Settings, keys *KeyCache, bucket string) (*Store, error) {
	route, err := settings.route()
	if err != nil {
		return nil, err
	}
	s := &Store{settings: settings, bucket: bucket, keys: keys, transport: newTransport(settings.Network)}
	s.route.Store(&route)
	s.client = s3api.New(s3api.Options{
		HTTPClient: s.transport,
		Retryer:    aws.NopRetryer{},
		APIOptions: []func(*middleware.Stack) error{settings.addMiddleware},
		// Many compatible servers know neither the newer checksums nor "Expect: 100-continue".
		RequestChecksumCalculation:   aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation:   aws.ResponseChecksumValidationWhenRequired,
		ContinueHeaderThresholdBytes: -1,
	})
	return s, nil
}

// Export returns the settings with which another machine reaches the bucket. They
// have the present keys, and nothing that gets new ones.
func (s *Store) Export(ctx context.Context) (Settings, error) {
	out := s.settings
	if out.ownAuthorities && !strings.HasPrefix(out.Endpoint, "http:") {
		// Whatever the server answers, the handshake shows which authority it needs.
		if _, err := call(ctx, s, s.client.HeadBucket, &s3api.HeadBucketInput{Bucket: &s.bucket}); err != nil && httpStatus(err) == 0 {
			return out, err
		}
	}
	out.Network, out.Region = s.transport.export(out.Network), s.route.Load().region
	if s.ShippedKeys() == nil {
		return out, nil
	}
	keys, err := s.keys.Get(ctx)
	if keys.ExpiredAt(time.Now()) {
		return out, errors.Join(expiredError(keys), err)
	} else if keys.Access == "" {
		return out, err
	}
	out.Source, out.Keys = fromChain, keys
	return out, nil
}

// ShippedKeys returns where [Store.Export] takes its keys from, or nil if it gives none.
func (s *Store) ShippedKeys() *KeyCache {
	if s.settings.Source == fromInstance {
		return nil
	}
	return s.keys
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

// An object is what a listing or HEAD says of a key.
type object struct {
	key, etag string
	size      int64
	modified  time.Time
	// label is not in listings.
	label string
}

func quote(etag string) *string   { return new(`"` + etag + `"`) }
func unquote(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func infoOf(p storage.Path, object object) storage.Info {
	return storage.Info{
		// Listings have milliseconds, and headers do not.
		Path: p, Size: object.size, Mode: 0o666, ModTime: object.modified.Truncate(time.Second),
		Version: object.etag, BlockSize: storage.DefaultBlockSize,
	}
}

func dirInfo(p storage.Path) storage.Info { return storage.Info{Path: p, Mode: fs.ModeDir | 0o777} }

type listing struct {
	recursive bool
	prefix    string
	pageSize  *int32
}

// objects lists what lies below dir. Unless the listing is recursive, a directory is one key that ends in a slash.
func (s *Store) objects(ctx context.Context, dir storage.Path, how listing) iter.Seq2[object, error] {
	return func(yield func(object, error) bool) {
		// XML cannot hold every character of a key.
		input := &s3api.ListObjectsV2Input{
			Bucket: &s.bucket, Prefix: new(dirPrefix(dir) + how.prefix), MaxKeys: how.pageSize, EncodingType: types.EncodingTypeUrl,
		}
		if !how.recursive {
			input.Delimiter = new("/")
		}
		for more := true; more; {
			page, err := call(ctx, s, s.client.ListObjectsV2, input)
			var objects []object
			if err == nil {
				objects, err = objectsIn(page)
			}
			if err != nil {
				// A proxy's 404, or any after the first page, must not pass for an empty folder.
				if refusalIn(err).code == "NoSuchKey" && input.ContinuationToken == nil {
					err = fs.ErrNotExist
				}
				yield(object{}, storage.PathError("list", dir, err))
				return
			}
			for _, object := range objects {
				if !yield(object, nil) {
					return
				}
			}
			more, input.ContinuationToken = aws.ToBool(page.IsTruncated), page.NextContinuationToken
		}
	}
}

func objectsIn(page *s3api.ListObjectsV2Output) (objects []object, err error) {
	if aws.ToBool(page.IsTruncated) && aws.ToString(page.NextContinuationToken) == "" {
		return nil, errors.New("the server cut the listing short, and gave no way to continue it")
	}
	for _, o := range page.Contents {
		objects = append(objects,
			object{key: aws.ToString(o.Key), etag: unquote(o.ETag), size: aws.ToInt64(o.Size), modified: aws.ToTime(o.LastModified)})
	}
	for _, prefix := range page.CommonPrefixes {
		objects = append(objects, object{key: aws.ToString(prefix.Prefix)})
	}
	if page.EncodingType == types.EncodingTypeUrl {
		for i := range objects {
			if objects[i].key, err = url.QueryUnescape(objects[i].key); err != nil {
				return nil, err
			}
		}
	}
	return objects, nil
}

func (s *Store) head(ctx context.Context, p storage.Path) (object, error) {
	if p.IsRoot() {
		return object{}, storage.PathError("stat", p, fs.ErrNotExist)
	}
	key := objectKey(p)
	head, err := call(ctx, s, s.client.HeadObject, &s3api.HeadObjectInput{Bucket: &s.bucket, Key: &key})
	if status := httpStatus(err); status == http.StatusBadRequest || status == http.StatusMovedPermanently {
		// The answer to HEAD has no body. A listing is told of expired keys or another region, and acts on it.
		for _, err := range s.objects(ctx, p, listing{pageSize: new(int32(1))}) {
			if err != nil {
				return object{}, err
			}
			break
		}
		head, err = call(ctx, s, s.client.HeadObject, &s3api.HeadObjectInput{Bucket: &s.bucket, Key: &key})
	}
	if err != nil {
		return object{}, wrapError("stat", p, err)
	}
	return object{key, unquote(head.ETag), aws.ToInt64(head.ContentLength), aws.ToTime(head.LastModified), head.Metadata[labelKey]}, nil
}

// hasRealDir reports whether the server has a directory of its own at p. Those
// that do, such as SeaweedFS, list one for a while after its last key has gone.
func (s *Store) hasRealDir(ctx context.Context, p storage.Path) bool {
	_, err := call(ctx, s, s.client.HeadObject, &s3api.HeadObjectInput{Bucket: &s.bucket, Key: new(dirPrefix(p))})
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
	for _, err := range s.objects(ctx, p, listing{recursive: true, pageSize: new(int32(1))}) {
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
	for object, err := range s.objects(ctx, dir, listing{}) {
		if err != nil {
			return nil, err
		}
		found = true
		switch name, isDir := strings.CutSuffix(strings.TrimPrefix(object.key, dirPrefix(dir)), "/"); {
		case object.key == dirPrefix(dir):
		case name == "" || name == "." || name == "..":
			return nil, storage.PathError("list", dir, fmt.Errorf("the key %q cannot be written as a path: rename it", object.key))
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

// Folders implements [storage.Uploader].
func (s *Store) Folders(ctx context.Context, dir storage.Path, prefix string) (names []string, _ error) {
	for object, err := range s.objects(ctx, dir, listing{prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		if name, isDir := strings.CutSuffix(strings.TrimPrefix(object.key, dirPrefix(dir)), "/"); isDir {
			names = append(names, name)
		}
	}
	return names, nil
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
	return s.put(ctx, s3api.PutObjectInput{Key: &key, ContentType: new(directoryType)}, nil)
}
