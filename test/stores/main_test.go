//go:build integration

// Package stores tests Heddle against real HDFS daemons and a real S3 server.
// The tests share one of each, started on first use.
package stores

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

const dataNodes = 3

var (
	serverDir string
	closers   []func()

	startHDFS = sync.OnceValues(func() (*peers.HDFS, error) {
		h, err := peers.StartHDFS(context.Background(), filepath.Join(serverDir, "hdfs"), dataNodes)
		if err == nil {
			closers = append(closers, h.Close)
		}
		return h, err
	})
	startS3 = sync.OnceValues(func() (*peers.S3, error) {
		s, err := peers.StartS3(context.Background(), filepath.Join(serverDir, "s3"))
		if err == nil {
			closers = append(closers, s.Close)
		}
		return s, err
	})
)

func TestMain(m *testing.M) {
	var err error
	if serverDir, err = os.MkdirTemp("", "heddle-stores-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(serverDir)
	harness.Main(m)
	for _, closer := range closers {
		closer()
	}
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

// A remote is a store as a user reaches it.
type remote struct {
	root string
	env  map[string]string
}

func hdfs(t *testing.T) remote {
	h := must(startHDFS())(t)
	return remote{"hdfs://" + peers.NameService + "/tests", map[string]string{"HADOOP_CONF_DIR": h.Hadoop.ConfDir}}
}

func s3(t *testing.T) remote {
	return remote{"s3://" + peers.Bucket + "/tests", must(startS3())(t).Environment()}
}

func (r remote) with(name, value string) remote {
	r.env = maps.Clone(r.env)
	r.env[name] = value
	return r
}

func (r remote) stores(t *testing.T, properties map[string]string) *multistore.Stores {
	stores := multistore.New(func(name string) string { return r.env[name] }).WithProperties(properties)
	t.Cleanup(func() { _ = stores.Close() })
	return stores
}

func (r remote) place(t *testing.T) storagetest.Place { return r.placeWith(t, nil) }

func (r remote) placeWith(t *testing.T, properties map[string]string) storagetest.Place {
	root := must(storage.Parse(r.root))(t)
	return storagetest.NewPlace(t, must(r.stores(t, properties).For(root))(t), root)
}

// in returns s with the variables that lead to the store.
func (r remote) in(s *harness.Sandbox) *harness.Sandbox {
	for name, value := range r.env {
		s = s.WithEnv(name + "=" + value)
	}
	return s
}

// newSandbox has a binary with crash points, so that one build serves all tests.
func newSandbox(t *testing.T) *harness.Sandbox { return harness.New(t, "faults") }

// asHadoop installs the drop-in commands, and returns s with "hadoop" as its binary.
func asHadoop(s *harness.Sandbox) *harness.Sandbox {
	s.MustRun("hadoop", "install", "dropin")
	return s.WithBinary(s.Path("dropin/bin/hadoop")).WithEnv("PATH=" + s.Path("dropin/bin") + ":" + os.Getenv("PATH"))
}

func onBoth(t *testing.T, test func(*testing.T, remote)) {
	t.Run("hdfs", func(t *testing.T) { test(t, hdfs(t)) })
	t.Run("s3", func(t *testing.T) {
		r := s3(t)
		test(t, r)
		wantNoUploads(t)
	})
}
