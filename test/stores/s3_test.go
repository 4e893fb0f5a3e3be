//go:build integration

package stores

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/peers"
)

func wantNoUploads(t *testing.T) {
	t.Helper()
	for _, key := range must(must(startS3())(t).AbortUploads(t.Context()))(t) {
		t.Errorf("an upload of %s was left behind", key)
	}
}

// s3Behind returns the S3 server as seen through a handler.
func s3Behind(t *testing.T, hook peers.S3Hook) remote {
	front := must(startS3())(t).Proxy(hook)
	t.Cleanup(front.Close)
	return s3(t).with("AWS_ENDPOINT_URL_S3", front.URL)
}

// answerHalf passes on a response's headers and half its body, and hangs up.
func answerHalf(w http.ResponseWriter, r *http.Request, server http.Handler) {
	whole := httptest.NewRecorder()
	server.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func isDownload(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Query().Get("x-id") == "GetObject"
}

func TestS3ConformanceOnABadNetwork(t *testing.T) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		mu.Lock()
		fault := random.IntN(20)
		mu.Unlock()
		switch {
		case fault == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case fault == 1 && !r.URL.Query().Has("uploads"): // nobody would know that upload's id
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case fault < 4 && isDownload(r):
			answerHalf(w, r, server)
		default:
			server.ServeHTTP(w, r)
		}
	}).place(t)
	storagetest.Run(t, p.Store, p.Dir)
	wantNoUploads(t)
}

func TestS3ReadDoesNotMixVersions(t *testing.T) {
	var broken atomic.Bool
	p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isDownload(r) && !broken.Swap(true) {
			answerHalf(w, r, server)
		}
		server.ServeHTTP(w, r)
	}).place(t)
	r := must(p.Store.Open(t.Context(), p.Write("file", []byte("old old")), 0))(t)
	defer r.Close()
	p.Write("file", []byte("new new"))
	_, err := io.ReadAll(iotest.OneByteReader(r))
	p.Want(err, storage.ErrChanged)
}

// An overwrite falls back on this where a server takes no condition.
func TestS3RemovingAFileLeavesAFolderOfItsName(t *testing.T) {
	p := s3(t).place(t)
	p.Write("side/file", []byte("new"))
	p.Must(p.Store.(storage.Uploader).RemoveFile(t.Context(), p.Dir.Join("side")))
	p.WantFiles(map[string]string{"side/file": "new"})
}

// removalOf writes a file, and returns what removes that version of it.
func removalOf(p storagetest.Place, name, content string) (remove func() error) {
	p.Write(name, []byte(content))
	info := must(p.Store.Stat(p.Context(), p.Dir.Join(name)))(p.T)
	return func() error { return p.Store.(storage.Uploader).RemoveVersion(p.Context(), info.Path, info.Version) }
}

// If a removal took the folder while it is empty, the file on its way in would go too.
func TestS3RemovalLeavesTheEmptyFolderThatTookAFilesName(t *testing.T) {
	direct := s3(t).place(t).Store
	succeed := func(side storage.Path) error {
		return errors.Join(direct.RemoveAll(t.Context(), side), direct.Mkdir(t.Context(), side))
	}
	wantFolder := func(side storage.Path) {
		t.Helper()
		if info, err := direct.Stat(t.Context(), side); err != nil || !info.IsDir() {
			t.Errorf("in the place of the folder is %+v, %v", info, err)
		}
	}

	// The folder comes first. SeaweedFS gives it the ETag of an empty file.
	p := s3(t).place(t)
	remove := removalOf(p, "side", "")
	p.Must(errors.Join(succeed(p.Dir.Join("side")), remove()))
	wantFolder(p.Dir.Join("side"))

	// The folder comes while the request is under way.
	late := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete {
			if err := succeed(p.Dir.Join("late")); err != nil {
				t.Error(err)
			}
		}
		server.ServeHTTP(w, r)
	}).place(t)
	late.Dir = p.Dir
	p.Must(removalOf(late, "late", "earlier")())
	wantFolder(p.Dir.Join("late"))
}

func TestS3RemovalOnAServerThatRefusesTheCondition(t *testing.T) {
	for status, left := range map[int]map[string]string{http.StatusNotImplemented: nil, http.StatusConflict: {"file": "earlier"}} {
		p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Header.Get("If-Match") != "" {
				w.WriteHeader(status)
				return
			}
			server.ServeHTTP(w, r)
		}).place(t)
		if err := removalOf(p, "file", "earlier")(); (err == nil) != (left == nil) {
			t.Errorf("after status %d the removal gave %v", status, err)
		}
		p.WantFiles(left)
	}
}

// A part is a multipart upload, whose ETag is not its MD5.
func TestS3OverwriteRemovesAnEarlierJobsPart(t *testing.T) {
	p := s3(t).place(t)
	for _, part := range []string{"part-1", "part-0"} {
		p.Must(overwrite(p, "application-"+part, part))
		p.WantFiles(map[string]string{"out/" + part: part, "out/_SUCCESS": ""})
	}
}

func TestS3CommitCopiesNothingAndSurvivesLostAnswers(t *testing.T) {
	var completions atomic.Int32
	p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("X-Amz-Copy-Source") != "" {
			t.Errorf("copied to %s", r.URL)
		}
		if r.Method == http.MethodDelete && r.URL.Query().Has("uploadId") {
			t.Errorf("aborted the upload of a published file: %s", r.URL)
		}
		if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") && completions.Add(1) == 1 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}).place(t)
	data := storagetest.Noise(17 << 20)
	output := must(commit.NewIn(p.Store, p.Dir.Join("out"), "application", commit.Options{}))(t)
	p.Must(output.Begin(t.Context()))
	attempt := output.Attempt("a")
	must(io.Copy(must(attempt.Create(t.Context(), "part"))(t), bytes.NewReader(data)))(t)
	p.Must(output.Publish(t.Context(), must(attempt.Finish())(t)))
	p.WantFiles(map[string]string{"out/part": string(data), "out/_SUCCESS": ""})
	wantNoUploads(t)
}

func TestS3ErrorsNameTheCauseAndNoSecret(t *testing.T) {
	path := s3(t).place(t).Write("file", nil)
	_, err := s3(t).with("AWS_SECRET_ACCESS_KEY", "mistyped").stores(t, nil).Stat(t.Context(), path)
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "SignatureDoesNotMatch") ||
		strings.Contains(err.Error(), "mistyped") {
		t.Errorf("with a wrong secret: %v", err)
	}
	_, err = s3(t).stores(t, nil).Stat(t.Context(), must(storage.Parse("s3://absent/file"))(t))
	if err == nil || !strings.Contains(err.Error(), "NoSuchBucket") {
		t.Errorf("with a wrong bucket: %v", err)
	}
}
