package cache

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

var ada = Recipient{User: "ada"}

type fixture struct {
	*testing.T
	*Cache
	disk workdir.Dir
}

func newFixture(t *testing.T, limit int64) *fixture {
	f := &fixture{T: t, disk: workdir.Dir(t.TempDir())}
	files, err := storage.Parse(t.TempDir())
	f.must(err)
	f.Cache = New(Config{Store: storage.Local{}, Files: files, Limit: limit, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) stored(file *heddlev1.File) string {
	return f.storedPath(ada.User, file.GetDigest()).Name()
}

func (f *fixture) ship(name, content string) *heddlev1.File {
	sum := sha256.Sum256([]byte(content))
	file := &heddlev1.File{Name: name, Digest: hex.EncodeToString(sum[:]), Size: int64(len(content))}
	f.must(os.WriteFile(f.stored(file), []byte(content), 0o600))
	return file
}

func (f *fixture) provide(files ...*heddlev1.File) (string, *Lease) {
	f.Helper()
	dir := f.TempDir()
	lease, err := f.Provide(f.Context(), files, ada, f.disk, dir)
	f.must(err)
	return dir, lease
}

func (f *fixture) wantContent(path, want string) {
	f.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		f.Errorf("%s holds %.40q (%v), want %.40q", path, got, err, want)
	}
}

func (f *fixture) wantState(want Stats, items int) {
	f.Helper()
	f.Close()
	if names, _ := os.ReadDir(f.disk.Cache()); f.Stats() != want || len(names) != items {
		f.Fatalf("got %+v and %d items, want %+v and %d", f.Stats(), len(names), want, items)
	}
}

func TestFileIsFetchedOnceForAll(t *testing.T) {
	f := newFixture(t, 1<<30)
	content := strings.Repeat("x", 2*smallFile)
	file := f.ship("sub/dir/f", content)
	var containers sync.WaitGroup
	for range 8 {
		containers.Go(func() {
			dir := t.TempDir()
			if _, err := f.Provide(t.Context(), []*heddlev1.File{file}, ada, f.disk, dir); err != nil {
				t.Error(err)
			}
			f.wantContent(filepath.Join(dir, file.GetName()), content)
		})
	}
	containers.Wait()
	f.wantState(Stats{Bytes: 2 * smallFile, Hits: 7, Misses: 1}, 1)
}

func TestLeastRecentlyUsedGoesAndUsedStays(t *testing.T) {
	f := newFixture(t, 25)
	a, b, c := f.ship("a", "aaaaaaaaaa"), f.ship("b", "bbbbbbbbbb"), f.ship("c", "cccccccccc")
	for _, file := range []*heddlev1.File{a, b, a, c, a} {
		_, lease := f.provide(file)
		lease.Release()
	}
	f.wantState(Stats{Bytes: 20, Hits: 2, Misses: 3}, 2)
	_, first := f.provide(a, c)
	_, second := f.provide(b)
	f.Shed()
	f.wantState(Stats{Bytes: 30, Hits: 4, Misses: 4}, 3)
	first.Release()
	f.wantState(Stats{Bytes: 20, Hits: 4, Misses: 4}, 2)
	second.Release()
	f.Shed()
	f.wantState(Stats{Hits: 4, Misses: 4}, 0)
}

func TestOneContainersChangesDoNotReachTheNext(t *testing.T) {
	for _, size := range []int{10, smallFile} {
		f := newFixture(t, 1<<30)
		content := strings.Repeat("x", size)
		file := f.ship("f", content)
		dir, lease := f.provide(file)
		f.must(os.Chmod(filepath.Join(dir, "f"), 0o600))
		f.must(os.WriteFile(filepath.Join(dir, "f"), []byte("changed"), 0o600))
		dir, _ = f.provide(file)
		f.wantContent(filepath.Join(dir, "f"), content)
		lease.Release()
		f.Close()
		if f.Stats().Bytes != int64(size) {
			t.Errorf("the cache counts %d bytes, want %d", f.Stats().Bytes, size)
		}
	}
}

func (f *fixture) shipZip(content string) *heddlev1.File {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	member, err := w.Create("lib/a.py")
	f.must(err)
	_, err = member.Write([]byte(content))
	f.must(errors.Join(err, w.Close()))
	file := f.ship("env", packed.String())
	file.Archive = heddlev1.Archive_ARCHIVE_ZIP
	return file
}

func TestOneContentInThreeForms(t *testing.T) {
	f := newFixture(t, 1<<30)
	tree := f.shipZip("pass")
	dir, _ := f.provide(tree,
		&heddlev1.File{Name: "plain", Digest: tree.GetDigest(), Size: tree.GetSize()},
		&heddlev1.File{Name: "program", Digest: tree.GetDigest(), Size: tree.GetSize(), Executable: true})
	f.wantContent(filepath.Join(dir, "env/lib/a.py"), "pass")
	for name, executable := range map[string]bool{"plain": false, "program": true} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err != nil || !info.Mode().IsRegular() || (info.Mode()&0o100 != 0) != executable {
			t.Errorf("%s is %v, %v", name, info, err)
		}
	}
}

func TestBadFilesAreNamedAndLeaveNothing(t *testing.T) {
	f := newFixture(t, 1<<20)
	damaged, notZip := f.ship("damaged", "right"), f.ship("not.zip", "text")
	f.must(os.WriteFile(f.stored(damaged), []byte("wrong"), 0o600))
	notZip.Archive = heddlev1.Archive_ARCHIVE_ZIP
	for want, files := range map[string][]*heddlev1.File{
		"size and checksum":    {damaged},
		"not a whole zip":      {notZip},
		"is not a SHA-256":     {{Name: "f", Digest: "../" + strings.Repeat("a", 61)}},
		"unpacks to more than": {f.shipZip(strings.Repeat("0", 2<<20))},
		"cacheLimit of 1MiB":   {f.ship("large", strings.Repeat("0", 2<<20))},
		"must lie inside":      {f.ship("/f", "")},
		"two shipped files":    {f.ship("f", ""), f.ship("./f", "")},
		"would lie inside":     {f.ship("env/f", ""), f.shipZip("")},
	} {
		_, err := f.Provide(t.Context(), files, ada, f.disk, t.TempDir())
		if _, bad := errors.AsType[BadFileError](err); !bad ||
			!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), files[0].GetName()) {
			t.Errorf("got %v, want a bad file and %q", err, want)
		}
	}
	f.wantState(Stats{Misses: 3}, 0)
	dir, _ := f.provide(f.ship("damaged", "right"))
	f.wantContent(filepath.Join(dir, "damaged"), "right")
}

func TestContainerNeedNotWaitOutASlowStore(t *testing.T) {
	f := newFixture(t, 1<<20)
	file := f.ship("f", "content")
	f.must(errors.Join(os.Remove(f.stored(file)), syscall.Mkfifo(f.stored(file), 0o600)))
	ctx, cancel := context.WithCancel(t.Context())
	opened := make(chan *os.File, 1)
	go func() {
		pipe, _ := os.OpenFile(f.stored(file), os.O_WRONLY, 0) // It returns once the fetch has begun.
		opened <- pipe
		cancel()
	}()
	if _, err := f.Provide(ctx, []*heddlev1.File{file}, ada, f.disk, t.TempDir()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.must((<-opened).Close())
	f.wantState(Stats{Misses: 1}, 0)
}

func TestRestartKeepsOnlyWhatIsInUse(t *testing.T) {
	f := newFixture(t, 1<<30)
	_, running := f.provide(f.ship("used", "used"))
	f.provide(f.ship("idle", "no longer used"))
	f.Cache = New(f.config)
	first, second := f.Inherit(running.Items()), f.Inherit(running.Items())
	f.Sweep([]workdir.Dir{f.disk})
	first.Release()
	f.wantState(Stats{Bytes: 4}, 1)
	second.Release()
	f.wantState(Stats{}, 0)
}

func TestLargeFileIsUsedInPlace(t *testing.T) {
	f := newFixture(t, 1)
	f.config.InPlace = true
	file := &heddlev1.File{Name: "job", Digest: strings.Repeat("a", 64), Size: smallFile, Executable: true}
	content := strings.Repeat("x", smallFile)
	f.must(os.WriteFile(f.stored(file), []byte(content), 0o700))
	dir, _ := f.provide(file)
	f.wantContent(filepath.Join(dir, "job"), content)
	f.wantState(Stats{}, 0)
}

func TestSmallFilesAreBoundedInNumber(t *testing.T) {
	f := newFixture(t, 1<<30)
	var files []*heddlev1.File
	for i := range maxIdle + 20 {
		name := fmt.Sprintf("%04d", i)
		files = append(files, f.ship(name, name))
	}
	_, lease := f.provide(files...)
	f.wantState(Stats{Bytes: 4 * (maxIdle + 20), Misses: maxIdle + 20}, maxIdle+20)
	lease.Release()
	f.wantState(Stats{Bytes: 4 * maxIdle, Misses: maxIdle + 20}, maxIdle)
}
