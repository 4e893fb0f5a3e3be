//go:build integration

// Package aws tests Heddle against S3 as AWS runs it: with keys that expire,
// regions, throttling and private networks. A proxy plays that part before a real
// S3 server, and the services that hand out keys are mocks on loopback.
package aws

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

var server *peers.S3

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "heddle-aws-")
	if err == nil {
		server, err = peers.StartS3(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	defer server.Close()
	harness.Main(m)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// An env is a user's variables.
type env map[string]string

// with takes names and values in turn.
func (e env) with(pairs ...string) env {
	e = maps.Clone(e)
	for pair := range slices.Chunk(pairs, 2) {
		e[pair[0]] = pair[1]
	}
	return e
}

func (e env) in(s *harness.Sandbox) *harness.Sandbox {
	for name, value := range e {
		s = s.WithEnv(name + "=" + value)
	}
	return s
}

func (e env) stores(t *testing.T, properties map[string]string) *multistore.Stores {
	stores := multistore.New(func(name string) string { return e[name] }).WithProperties(properties)
	t.Cleanup(func() { _ = stores.Close() })
	return stores
}

// newPlace returns an empty folder, reached with no proxy between.
func newPlace(t *testing.T) storagetest.Place {
	root := must(storage.Parse("s3://" + peers.Bucket + "/tests"))(t)
	return storagetest.NewPlace(t, env(server.Environment()).stores(t, nil), root)
}

// view returns the same folder as a user with these settings reaches it.
func (e env) view(p storagetest.Place, properties map[string]string) storagetest.Place {
	p.Store = must(e.stores(p.T, properties).For(p.Dir))(p.T)
	return p
}

const (
	words  = "to be or\nnot to be\n"
	counts = "be\t2\nnot\t1\nor\t1\nto\t2\n"
)

// wordCount writes an input, and returns the arguments of a job that counts its words.
func wordCount(p storagetest.Place, flags ...string) []string {
	return slices.Concat([]string{"mr", "wordcount", "--reducers", "1", "--memory", "256MiB"}, flags,
		[]string{p.Write("in", []byte(words)).String(), p.Dir.Join("out").String()})
}

func wantOutput(p storagetest.Place, part string) {
	p.Helper()
	files := p.Files()
	_, marked := files["out/_SUCCESS"]
	delete(files, "out/_SUCCESS")
	if want := map[string]string{"in": words, "out/part-00000": part}; !marked || !maps.Equal(files, want) {
		p.Errorf("the files are %q, want %q and _SUCCESS", files, want)
	}
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

// startCluster starts nodes that have none of the submitter's settings.
func startCluster(s *harness.Sandbox, nodeSettings string) *harness.Cluster {
	return s.StartDev(harness.DevOptions{NodeMemory: "16GiB", NodeCPUs: "16", NodeSettings: nodeSettings})
}

// newSandbox has a binary with crash points, so that one build serves all tests.
func newSandbox(t *testing.T) *harness.Sandbox { return harness.New(t, "faults") }
