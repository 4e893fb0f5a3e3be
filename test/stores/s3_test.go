//go:build integration

package stores

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/peers"
)

func wantNoUploads(t *testing.T) {
	t.Helper()
	client := must(startS3())(t).Client
	for _, upload := range must(client.ListMultipartUploads(t.Context(), peers.Bucket, "", "", "", "", 1000))(t).Uploads {
		t.Errorf("an upload of %s was left behind", upload.Key)
		_ = client.AbortMultipartUpload(t.Context(), peers.Bucket, upload.Key, upload.UploadID)
	}
}

// s3Behind returns the S3 server as seen through a handler.
func s3Behind(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) remote {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(must(startS3())(t).Endpoint))(t))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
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

func isDownload(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.RawQuery == "" }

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

// A master that repeats an overwrite removes the names of earlier files again.
func TestS3RemovingAFileLeavesAFolderOfItsName(t *testing.T) {
	p := s3(t).place(t)
	p.Write("side/file", []byte("new"))
	p.Must(p.Store.(storage.Uploader).RemoveFile(t.Context(), p.Dir.Join("side")))
	p.WantFiles(map[string]string{"side/file": "new"})
}

// The request of a master that has died may arrive just as its successor fills
// the folder. If it took the empty folder, the file on its way would go too.
func TestS3ALateRemovalLeavesTheEmptyFolderThatTookAFilesName(t *testing.T) {
	p := s3(t).place(t)
	side := p.Dir.Join("side")
	p.Write("side", []byte("earlier"))
	succeed := sync.OnceValue(func() error {
		return errors.Join(p.Store.(storage.Uploader).RemoveFile(t.Context(), side), p.Store.Mkdir(t.Context(), side))
	})
	late := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete {
			_ = succeed()
		}
		server.ServeHTTP(w, r)
	}).place(t).Store.(storage.Uploader)

	for range 2 { // The second begins once the folder is there.
		p.Must(errors.Join(late.RemoveFile(t.Context(), side), succeed()))
		if info, err := p.Store.Stat(t.Context(), side); err != nil || !info.IsDir() {
			t.Fatalf("in the place of the folder is %+v, %v", info, err)
		}
	}
}

func TestS3RemovesAFileOnAServerWithoutConditions(t *testing.T) {
	p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("If-Match") != "" {
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
		server.ServeHTTP(w, r)
	}).place(t)
	p.Write("file", []byte("earlier"))
	p.Must(p.Store.(storage.Uploader).RemoveFile(t.Context(), p.Dir.Join("file")))
	p.WantFiles(nil)
}

func TestS3CommitCopiesNothingAndSurvivesLostAnswers(t *testing.T) {
	var completions atomic.Int32
	p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("X-Amz-Copy-Source") != "" {
			t.Errorf("copied to %s", r.URL)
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
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "SignatureDoesNotMatch") || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("with a wrong secret: %v", err)
	}
	_, err = s3(t).stores(t, nil).Stat(t.Context(), must(storage.Parse("s3://absent/file"))(t))
	if err == nil || !strings.Contains(err.Error(), "NoSuchBucket") {
		t.Errorf("with a wrong bucket: %v", err)
	}
}
