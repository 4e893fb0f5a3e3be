package sharedcache

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCache(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func writeData(folder string) error { return os.WriteFile(filepath.Join(folder, "data"), nil, 0o600) }

func TestManyHoldersShareOneFill(t *testing.T) {
	dir := newCache(t).Name()
	failure := errors.New("cut short")
	fail := func(folder string) error { return errors.Join(writeData(folder), failure) }
	if _, err := Get(t.Context(), dir, "key", 1, fail); !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	var fills atomic.Int32
	var holders sync.WaitGroup
	for holder := range uint64(8) {
		holders.Go(func() {
			_, err := Get(t.Context(), dir, "key", holder, func(folder string) error {
				fills.Add(1)
				return os.Mkdir(filepath.Join(folder, "data"), 0o700) // This fails if the first fill has left anything.
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	if holders.Wait(); fills.Load() != 1 {
		t.Errorf("it was filled %d times", fills.Load())
	}
}

func TestEvictionSparesWhatIsHeld(t *testing.T) {
	root := newCache(t)
	var current atomic.Uint64
	alive := func(holder uint64) bool { return holder == current.Load() }
	var evicting sync.WaitGroup
	var done atomic.Bool
	evicting.Go(func() {
		for !done.Load() {
			_, _ = Evict(root, "key", alive) // It fails while there is no entry.
		}
	})
	defer evicting.Wait()
	defer done.Store(true)
	for range 50 {
		folder, err := Get(t.Context(), root.Name(), "key", current.Add(1), writeData)
		must(t, err)
		if evicted, _ := Evict(root, "key", alive); evicted {
			t.Fatal("a held entry was evicted")
		}
		_, err = os.Stat(filepath.Join(folder, "data"))
		must(t, err)
	}
}

func TestEvictionRemovesAnythingAndFollowsNoLink(t *testing.T) {
	root, outside := newCache(t), t.TempDir()
	_, err := Get(t.Context(), root.Name(), "entry", 1, writeData)
	must(t, errors.Join(err, writeData(outside), root.Symlink(outside, "link"), syscall.Mkfifo(filepath.Join(root.Name(), "fifo"), 0o600)))
	for _, key := range []string{"entry", "link", "fifo"} {
		if evicted, err := Evict(root, key, func(uint64) bool { return false }); !evicted || err != nil {
			t.Errorf("%s: got %v, %v", key, evicted, err)
		}
	}
	if left, _ := os.ReadDir(root.Name()); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
	_, err = os.Stat(filepath.Join(outside, "data"))
	must(t, err)
}
