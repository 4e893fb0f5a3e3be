package storage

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
)

const (
	s3Parallelism = 16
	// s3Page is the most keys that one request lists or removes.
	s3Page = 1000

	directoryType = "application/x-directory"
)

// s3Store is one bucket. A directory is a prefix that some key has; an empty
// one is kept alive, as in Hadoop, by an empty object whose key ends in a slash.
type s3Store struct {
	settings  s3Settings
	bucket    string
	client    *minio.Core
	transport *http.Transport
}

func newS3Store(settings s3Settings, bucket string) (*s3Store, error) {
	endpoint, err := settings.url()
	if err != nil {
		return nil, err
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.DialContext = dialImpatiently
	options := &minio.Options{
		Creds:     credentials.NewStaticV4(settings.Keys.Access, settings.Keys.Secret, settings.Keys.Token),
		Secure:    endpoint.Scheme == "https",
		Transport: wholeAnswers{conditional{transport}},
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
	return &s3Store{settings: settings, bucket: bucket, client: client, transport: transport}, err
}

// wholeAnswers reads every response but a download's at once. The library
// retries a request that fails, but not one whose answer breaks off.
type wholeAnswers struct{ http.RoundTripper }

func (t wholeAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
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

func (s *s3Store) close() { s.transport.CloseIdleConnections() }

func objectKey(p Path) string { return p.name[1:] }

func dirPrefix(p Path) string {
	if p.IsRoot() {
		return ""
	}
	return objectKey(p) + "/"
}

// s3Error keeps only the code and message of a response, whose other parts can
// name the access key.
func s3Error(op string, p Path, err error) error {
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
	return pathError(op, p, err)
}

func httpStatus(err error) int {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.StatusCode
}

func s3Info(p Path, object minio.ObjectInfo) Info {
	return Info{
		// Listings have milliseconds, and headers do not.
		Path: p, Size: object.Size, Mode: 0o666, ModTime: object.LastModified.Truncate(time.Second),
		Version: object.ETag, BlockSize: defaultBlockSize,
	}
}

func s3DirInfo(p Path) Info { return Info{Path: p, Mode: fs.ModeDir | 0o777} }

// objects lists what lies below dir.
func (s *s3Store) objects(ctx context.Context, dir Path, options minio.ListObjectsOptions) iter.Seq2[minio.ObjectInfo, error] {
	options.Prefix, options.FetchOwner = dirPrefix(dir), new(false)
	return func(yield func(minio.ObjectInfo, error) bool) {
		for object := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			if !yield(object, s3Error("list", dir, object.Err)) {
				return
			}
		}
		if err := ctx.Err(); err != nil { // the library ends a cancelled listing as if it were whole
			yield(minio.ObjectInfo{}, err)
		}
	}
}

func (s *s3Store) head(ctx context.Context, p Path) (minio.ObjectInfo, error) {
	if p.IsRoot() {
		return minio.ObjectInfo{}, pathError("stat", p, fs.ErrNotExist)
	}
	object, err := s.client.StatObject(ctx, s.bucket, objectKey(p), minio.StatObjectOptions{})
	return object, s3Error("stat", p, err)
}

// hasRealDir reports whether the server has a directory of its own at p. Those
// that do, such as SeaweedFS, list one for a while after its last key has gone.
func (s *s3Store) hasRealDir(ctx context.Context, p Path) bool {
	_, err := s.client.StatObject(ctx, s.bucket, dirPrefix(p), minio.StatObjectOptions{})
	return err == nil
}

func (s *s3Store) Stat(ctx context.Context, p Path) (Info, error) {
	object, headErr := s.head(ctx, p)
	if headErr == nil {
		return s3Info(p, object), nil
	}
	if !errors.Is(headErr, fs.ErrNotExist) && !errors.Is(headErr, fs.ErrPermission) {
		return Info{}, headErr
	}
	// Unlike the answer to HEAD, this one also says what is wrong with a request.
	for _, err := range s.objects(ctx, p, minio.ListObjectsOptions{Recursive: true, MaxKeys: 1}) {
		if err != nil {
			return Info{}, err
		}
		return s3DirInfo(p), nil
	}
	if p.IsRoot() {
		return s3DirInfo(p), nil
	}
	return Info{}, headErr
}

func (s *s3Store) List(ctx context.Context, dir Path) ([]Info, error) {
	var infos []Info
	found := dir.IsRoot()
	for object, err := range s.objects(ctx, dir, minio.ListObjectsOptions{}) {
		if err != nil {
			return nil, err
		}
		found = true
		switch name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, dirPrefix(dir)), "/"); {
		case object.Key == dirPrefix(dir):
		case name == "" || name == "." || name == "..":
			return nil, pathError("list", dir, fmt.Errorf("the key %q cannot be written as a path: rename it", object.Key))
		case isDir:
			infos = append(infos, s3DirInfo(dir.Join(name)))
		default:
			infos = append(infos, s3Info(dir.Join(name), object))
		}
	}
	if !found && !s.hasRealDir(ctx, dir) {
		info, err := s.Stat(ctx, dir)
		if err == nil && !info.IsDir() {
			err = pathError("list", dir, syscall.ENOTDIR)
		}
		return nil, err
	}
	slices.SortStableFunc(infos, func(a, b Info) int { return strings.Compare(a.Path.name, b.Path.name) })
	return infos, nil
}

func (s *s3Store) Open(ctx context.Context, p Path, offset int64) (io.ReadCloser, error) {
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
			return nil, s3Error("open", p, err)
		}
		if object.Size == 0 && object.ContentType == directoryType {
			return nil, errors.Join(pathError("open", p, syscall.EISDIR), body.Close())
		}
		etag = cmp.Or(etag, object.ETag)
		if etag != object.ETag {
			return nil, errors.Join(ErrChanged, body.Close())
		}
		return body, nil
	}
	body, err := open(offset)
	if err != nil {
		return nil, err
	}
	return &resumingReader{ctx: ctx, path: p, offset: offset, body: body, reopen: open}, nil
}

func (s *s3Store) Mkdir(ctx context.Context, dir Path) error {
	switch info, err := s.Stat(ctx, dir); {
	case err == nil && !info.IsDir():
		return pathError("mkdir", dir, fs.ErrExist)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return s3Error("mkdir", dir, s.putMarker(ctx, dirPrefix(dir)))
}

func (s *s3Store) putMarker(ctx context.Context, key string) error {
	_, err := s.client.PutObject(ctx, s.bucket, key, bytes.NewReader(nil), 0, "", "",
		minio.PutObjectOptions{ContentType: directoryType, DisableContentSha256: true})
	return err
}

// Rename copies on the server and then removes what it copied, so a failure
// loses nothing.
func (s *s3Store) Rename(ctx context.Context, from, to Path) error {
	source, err := s.Stat(ctx, from)
	if err != nil {
		return err
	}
	if exists, err := Exists(ctx, s, to); exists || err != nil {
		return cmp.Or(err, pathError("rename", to, fs.ErrExist))
	}
	if from.Contains(to) {
		return pathError("rename", from, syscall.EINVAL)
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
	group.SetLimit(s3Parallelism)
	for _, object := range objects {
		group.Go(func() error {
			return s.copy(groupCtx, object, objectKey(to)+strings.TrimPrefix(object.Key, objectKey(from)))
		})
	}
	if err := group.Wait(); err != nil {
		return s3Error("rename", from, err)
	}
	if err = s.remove(ctx, from, objects); err == nil && source.IsDir() {
		s.prune(ctx, from)
	}
	return err
}

func (s *s3Store) copy(ctx context.Context, object minio.ObjectInfo, key string) (err error) {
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

func (s *s3Store) checkWritable() error {
	if s.settings.Encryption != "" {
		return fmt.Errorf("fs.s3a.encryption.algorithm (%s) is not supported: unset it and give the bucket a default encryption",
			s.settings.Encryption)
	}
	return nil
}
