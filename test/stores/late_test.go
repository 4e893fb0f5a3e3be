//go:build integration

package stores

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/peers"
)

// overwrite commits parts whose contents are their names.
func overwrite(p storagetest.Place, application string, parts ...string) error {
	output := must(commit.NewIn(p.Store, p.Dir.Join("out"), application, commit.Options{Mode: commit.Overwrite}))(p.T)
	if err := output.CheckVacant(p.Context()); err != nil {
		return err
	}
	p.Must(output.Begin(p.Context()))
	attempt := output.Attempt("a")
	for _, part := range parts {
		must(io.WriteString(must(attempt.Create(p.Context(), part))(p.T), part))(p.T)
	}
	return output.Publish(p.Context(), must(attempt.Finish())(p.T))
}

// changesOutput leaves out the start of an upload, which shows nothing.
func changesOutput(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead && strings.Contains(r.URL.Path, "/out/") && !r.URL.Query().Has("uploads")
}

// The second job's first try of each request is held back. All of them arrive before each
// request of the third job, which writes the first one's bytes again, and once more after it.
func TestS3RequestsThatArriveAfterTheNextJobHasCommitted(t *testing.T) {
	var mu sync.Mutex
	var holding atomic.Bool
	held := map[string]func() *httptest.ResponseRecorder{}
	deliverAll := func() {
		for _, deliver := range held {
			deliver()
		}
	}
	r := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if changesOutput(r) {
			mu.Lock()
			defer mu.Unlock()
			if request := r.Method + r.URL.String(); holding.Load() && held[request] == nil {
				held[request], _ = peers.HoldBack(r, server)
				panic(http.ErrAbortHandler)
			} else if !holding.Load() {
				deliverAll()
			}
		}
		server.ServeHTTP(w, r)
	})
	p, s := r.place(t), r.in(newSandbox(t))
	s.Write("in", "a b c d e f\n")
	run := func(reducers string) map[string]string {
		s.MustRun("mr", "wordcount", "--overwrite", "--reducers="+reducers, "in", p.Dir.Join("out").String())
		return p.Files()
	}
	first := run("3")
	holding.Store(true)
	second := run("1")
	holding.Store(false)
	removal := http.MethodDelete + "/" + peers.Bucket + p.Dir.Name() + "/out/part-00002?x-id=DeleteObject"
	if len(first) != 4 || len(second) != 2 || held[removal] == nil {
		t.Fatalf("the outputs were %q and %q, and %d requests were held back", first, second, len(held))
	}
	run("3")
	mu.Lock()
	deliverAll()
	mu.Unlock()
	p.WantFiles(first)
	wantNoUploads(t)
}

func TestS3ServerThatIgnoresConditions(t *testing.T) {
	var losing atomic.Bool
	p := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case r.Method == http.MethodDelete && r.Header.Get("If-Match") != "":
			peers.RefuseS3(w, r, http.StatusNotImplemented, "NotImplemented", "no conditions")
		case r.Method == http.MethodDelete && changesOutput(r) && !r.URL.Query().Has("uploadId") && losing.Swap(false):
			panic(http.ErrAbortHandler)
		default:
			server.ServeHTTP(w, r)
		}
	}).place(t)
	p.Must(overwrite(p, "first", "part-0", "part-1"))
	p.Must(overwrite(p, "second", "part-0"))
	p.WantFiles(map[string]string{"out/part-0": "part-0", "out/_SUCCESS": ""})
	losing.Store(true)
	p.Must(overwrite(p, "third", "part-1"))
	p.Want(overwrite(p, "fourth", "part-0"), commit.ErrInFlight)
}

func TestS3CommitIsFinishedOnceTheKeysWorkAgain(t *testing.T) {
	var completions, allowed atomic.Int32
	allowed.Store(1 << 20)
	r := s3Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") && strings.Contains(r.URL.Path, "part-") {
			completions.Add(1)
		}
		if completions.Load() > allowed.Load() {
			peers.RefuseS3(w, r, http.StatusForbidden, "InvalidAccessKeyId", "no such key")
			return
		}
		server.ServeHTTP(w, r)
	})
	p, s := r.place(t), r.in(newSandbox(t))
	out := p.Dir.Join("out").String()
	s.Write("old", "a b c d e f\n")
	s.Write("new", "a a b b c c d d e e f f\n")
	s.MustRun("mr", "wordcount", "--reducers=3", "new", out)
	want := p.Files()
	s.MustRun("mr", "wordcount", "--overwrite", "--reducers=3", "old", out)

	allowed.Store(completions.Load() + 1)
	if result := s.Run("mr", "wordcount", "--overwrite", "--reducers=3", "new", out); !strings.Contains(result.Stderr, "fs recover "+out) {
		t.Fatalf("the job ended with %v", result)
	}
	if result := s.Run("fs", "recover", out); result.Code == 0 || !strings.Contains(result.Stderr, "InvalidAccessKeyId") {
		t.Errorf("with the keys still refused, the recovery ended with %v", result)
	}
	allowed.Store(1 << 20)
	if result := s.MustRun("fs", "recover", out); !strings.Contains(result.Stdout, "finished") {
		t.Errorf("the recovery printed %q", result.Stdout)
	}
	p.WantFiles(want)
	wantNoUploads(t)
}
