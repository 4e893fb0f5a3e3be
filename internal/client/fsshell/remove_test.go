package fsshell

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// The server is a stand-in, since one that keeps real directories cannot hold
// both "data" and "data/part", as Amazon's can.
func TestRemovingAnObjectSparesThePrefixOfItsName(t *testing.T) {
	var removals atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodHead && strings.HasSuffix(r.URL.Path, "/"):
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodHead:
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Length", "0")
		case r.Method == http.MethodGet && r.URL.Query().Get("prefix") == "data/":
			fmt.Fprint(w, "<ListBucketResult><Contents><Key>data/part</Key></Contents></ListBucketResult>")
		case r.Method == http.MethodGet:
			fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
		default:
			removals.Add(1)
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	defer server.Close()
	env := map[string]string{"AWS_ENDPOINT_URL": server.URL, "HEDDLE_S3_CREDENTIALS": "anonymous"}
	stores := multistore.New(func(name string) string { return env[name] })
	defer stores.Close()

	var stderr strings.Builder
	shell := &Shell{Stores: stores, Parse: storage.Parse, Stdout: io.Discard, Stderr: &stderr}
	shell.Remove(t.Context(), []string{"s3://bucket/lone"}, RemoveOptions{})
	if n := removals.Swap(0); n != 1 || shell.Failed() {
		t.Errorf("a lone object: %d removals, and the errors %q", n, &stderr)
	}
	shell.Remove(t.Context(), []string{"s3://bucket/data"}, RemoveOptions{})
	if n := removals.Load(); n != 0 || !strings.Contains(stderr.String(), "both a file and a directory") {
		t.Errorf("an object beside a prefix: %d removals, and the errors %q", n, &stderr)
	}
}
