package submit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestADigestIsRecalledOnlyForTheSameContent(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "job"))
	must(err)
	defer file.Close()
	const size = int64(largeFile)
	must(file.Truncate(size))
	digest, later := strings.Repeat("a", 64), time.Now().Add(time.Hour)

	memoFor(file, size, time.Now().Add(-time.Hour)).store(digest)
	if got := memoFor(file, size, later).load(); got != "" {
		t.Errorf("a file that had only just changed was noted as %s", got)
	}
	noted := memoFor(file, size, later)
	noted.store(digest)
	if got := memoFor(file, size, later).load(); got != digest {
		t.Errorf("recalled %q, want %s", got, digest)
	}
	if got := memoFor(file, size-1, later).load(); got != "" {
		t.Errorf("a part of the file was recalled as %s", got)
	}

	// This is what cp -p does. It is repeated until the file system's clock has ticked.
	before, err := file.Stat()
	must(err)
	for deadline := time.Now().Add(2 * settleTime); memoFor(file, size, later) == noted && time.Now().Before(deadline); {
		_, err = file.WriteAt([]byte("new"), 0)
		must(err)
		must(os.Chtimes(file.Name(), before.ModTime(), before.ModTime()))
	}
	if got := memoFor(file, size, later).load(); got != "" {
		t.Errorf("a file that changed and kept its size and time was recalled as %s", got)
	}
}
