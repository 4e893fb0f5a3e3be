// Package storagetest holds what every [storage.Store] must pass.
package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/heddle/heddle/internal/storage"
)

// largeSize spans several HDFS blocks of the test cluster, and two S3 parts.
const largeSize = 9<<20 + 12345

// A Place is a directory that one test has to itself. Its methods end the test
// on any error.
type Place struct {
	*testing.T
	Store storage.Store
	Dir   storage.Path
}

// NewPlace makes a directory for t below root.
func NewPlace(t *testing.T, store storage.Store, root storage.Path) Place {
	t.Helper()
	p := Place{t, store, root.Join(fmt.Sprintf("%016x", rand.Uint64()))}
	p.Must(storage.MkdirAll(t.Context(), store, p.Dir))
	return p
}

// Must ends the test if err is not nil.
func (p Place) Must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// Want ends the test unless err matches want.
func (p Place) Want(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Fatalf("got error %v, want %v", err, want)
	}
}

// Write puts a file, and any missing parents, below the place.
func (p Place) Write(name string, data []byte) storage.Path {
	p.Helper()
	path := p.Dir.Join(name)
	p.Must(storage.MkdirAll(p.Context(), p.Store, path.Dir()))
	p.Must(storage.WriteFile(p.Context(), p.Store, path, data))
	return path
}

// Files returns the contents of all files below the place, by relative name.
func (p Place) Files() map[string]string {
	p.Helper()
	files := map[string]string{}
	p.addFiles(files, p.Dir)
	return files
}

func (p Place) addFiles(files map[string]string, dir storage.Path) {
	p.Helper()
	entries, err := p.Store.List(p.Context(), dir)
	// A missing folder has no files. SeaweedFS lists an emptied one until it removes that, some time later.
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	p.Must(err)
	for _, info := range entries {
		if info.IsDir() {
			p.addFiles(files, info.Path)
		} else if !strings.HasPrefix(info.Path.Base(), ".files-") { // The name of a fingerprint differs with each output.
			data, err := storage.ReadFile(p.Context(), p.Store, info.Path)
			p.Must(err)
			files[strings.TrimPrefix(info.Path.Name(), p.Dir.Name()+"/")] = string(data)
		}
	}
}

// WantFiles ends the test unless the place holds exactly these files.
func (p Place) WantFiles(want map[string]string) {
	p.Helper()
	if got := p.Files(); !maps.Equal(got, want) {
		p.Fatalf("the files are %.40q, want %.40q", got, want)
	}
}

// Noise returns the same incompressible bytes each time.
func Noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// Run tests store in directories that it makes below root.
func Run(t *testing.T, store storage.Store, root storage.Path) {
	for _, test := range []struct {
		name string
		run  func(Place)
	}{
		{"reads from any offset", readsFromAnyOffset},
		{"missing paths", missingPaths},
		{"listing", listing},
		{"odd names", oddNames},
		{"a file appears on close", appearsOnClose},
		{"a failed write changes nothing", failedWrite},
		{"directories", directories},
		{"rename", rename},
		{"remove", remove},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(NewPlace(t, store, root)) })
	}
}

func readsFromAnyOffset(p Place) {
	for _, size := range []int{0, 1, 513, 1 << 20, largeSize} {
		data := Noise(size)
		path := p.Write("file", data)
		for _, offset := range []int{0, 1, size / 2, max(size-1, 0), size, size + 10} {
			r, err := p.Store.Open(p.Context(), path, int64(offset))
			p.Must(err)
			got, err := io.ReadAll(r)
			p.Must(errors.Join(err, r.Close()))
			if !bytes.Equal(got, data[min(offset, size):]) {
				p.Errorf("from offset %d of %d: read %d bytes, or the wrong ones", offset, size, len(got))
			}
		}
	}
}

func missingPaths(p Place) {
	p.Write("absent-not", nil)
	for _, name := range []string{"absent", "absent/below"} {
		path := p.Dir.Join(name)
		_, err := p.Store.Stat(p.Context(), path)
		p.Want(err, fs.ErrNotExist)
		if !strings.Contains(err.Error(), path.Name()) {
			p.Errorf("%q does not name the path", err)
		}
		_, err = p.Store.List(p.Context(), path)
		p.Want(err, fs.ErrNotExist)
		_, err = p.Store.Open(p.Context(), path, 0)
		p.Want(err, fs.ErrNotExist)
		p.Want(p.Store.Rename(p.Context(), path, p.Dir.Join("new")), fs.ErrNotExist)
		p.Must(p.Store.RemoveAll(p.Context(), path))
	}
}

func listing(p Place) {
	// As keys, "a/x" sorts after "a-b" and "a.b".
	for _, name := range []string{"b", "a/x", "a.b", "a-b", "_c"} {
		p.Write(name, []byte(name))
	}
	infos, err := p.Store.List(p.Context(), p.Dir)
	p.Must(err)
	var names []string
	for _, info := range infos {
		names = append(names, info.Path.Base())
		stat, err := p.Store.Stat(p.Context(), info.Path)
		p.Must(err)
		if info.IsDir() != (info.Path.Base() == "a") || stat != info {
			p.Errorf("listed as %+v, but Stat gives %+v", info, stat)
		}
		if !info.IsDir() && (info.Size != int64(len(info.Path.Base())) || info.Version == "" || info.BlockSize <= 0) {
			p.Errorf("listed as %+v", info)
		}
	}
	if want := []string{"_c", "a", "a-b", "a.b", "b"}; !slices.Equal(names, want) {
		p.Errorf("listed %q, want %q", names, want)
	}
	if _, err := p.Store.List(p.Context(), p.Dir.Join("b")); err == nil {
		p.Error("listed a file")
	}
}

func oddNames(p Place) {
	want := map[string]string{}
	for _, name := range []string{"a b", "100%", "%41", "a+b", "day=1/x", "q?x#y", "日本語", "[*]{,}", "<&>'\""} {
		p.Write(name, []byte(name))
		want[name] = name
	}
	p.WantFiles(want)
}

func appearsOnClose(p Place) {
	path := p.Write("file", []byte("old"))
	before, err := p.Store.Stat(p.Context(), path)
	p.Must(err)
	w, err := p.Store.Create(p.Context(), path)
	p.Must(err)
	_, err = w.Write([]byte("new"))
	p.Must(err)
	if data, err := storage.ReadFile(p.Context(), p.Store, path); err != nil || string(data) != "old" {
		p.Fatalf("before Close the file holds %q, %v", data, err)
	}
	p.Must(w.Close())
	w.Abort()
	p.Must(w.Close())
	p.WantFiles(map[string]string{"file": "new"})
	after, err := p.Store.Stat(p.Context(), path)
	p.Must(err)
	if after.Version == before.Version {
		p.Errorf("the version stayed %q", after.Version)
	}
}

func failedWrite(p Place) {
	path := p.Write("file", []byte("old"))
	for _, size := range []int{0, 100, largeSize} {
		source := io.MultiReader(bytes.NewReader(Noise(size)), iotest.ErrReader(ErrInjected))
		p.Want(storage.WriteFrom(p.Context(), p.Store, path, source), ErrInjected)

		ctx, cancel := context.WithCancel(p.Context())
		w, err := p.Store.Create(ctx, path)
		p.Must(err)
		_, err = w.Write(Noise(size))
		cancel()
		p.Must(err)
		p.Want(w.Close(), context.Canceled)

		w, err = p.Store.Create(p.Context(), path)
		p.Must(err)
		w.Abort()
		if _, err := w.Write([]byte("late")); err == nil || w.Close() == nil {
			p.Error("an aborted file could be written or closed")
		}
		p.WantFiles(map[string]string{"file": "old"})
	}
}

func directories(p Place) {
	dir := p.Dir.Join("a/b")
	if _, flat := p.Store.(storage.Uploader); !flat {
		p.Want(p.Store.Mkdir(p.Context(), dir), fs.ErrNotExist)
		p.Want(storage.WriteFile(p.Context(), p.Store, dir, nil), fs.ErrNotExist)
	}
	p.Must(storage.MkdirAll(p.Context(), p.Store, dir))
	p.Must(p.Store.Mkdir(p.Context(), dir))
	if info, err := p.Store.Stat(p.Context(), dir); err != nil || !info.IsDir() {
		p.Errorf("a new directory is %+v, %v", info, err)
	}
	if infos, err := p.Store.List(p.Context(), dir); err != nil || len(infos) > 0 {
		p.Errorf("a new directory holds %+v, %v", infos, err)
	}
	if _, err := storage.ReadFile(p.Context(), p.Store, dir); err == nil {
		p.Error("read a directory")
	}
	p.Want(p.Store.Mkdir(p.Context(), p.Write("file", nil)), fs.ErrExist)
}

func rename(p Place) {
	file, other := p.Write("file", []byte("1")), p.Write("other", []byte("2"))
	dir, empty := p.Write("dir/sub/x", []byte("3")).Dir().Dir(), p.Dir.Join("empty")
	p.Must(p.Store.Mkdir(p.Context(), empty))
	for _, pair := range [][2]storage.Path{{file, other}, {file, dir}, {dir, file}, {dir, empty}} {
		p.Want(p.Store.Rename(p.Context(), pair[0], pair[1]), fs.ErrExist)
	}
	if p.Store.Rename(p.Context(), dir, dir.Join("sub/inside")) == nil {
		p.Error("moved a directory into itself")
	}
	p.Must(p.Store.Rename(p.Context(), file, dir.Join("moved")))
	p.Must(p.Store.Rename(p.Context(), dir, p.Dir.Join("new")))
	p.WantFiles(map[string]string{"other": "2", "new/moved": "1", "new/sub/x": "3"})
	_, err := p.Store.Stat(p.Context(), dir)
	p.Want(err, fs.ErrNotExist)
}

func remove(p Place) {
	for _, name := range []string{"dir/a", "dir/sub/b", "dir2/a", "dir.txt", "file", "file2"} {
		p.Write(name, nil)
	}
	for _, name := range []string{"dir", "file"} {
		p.Must(p.Store.RemoveAll(p.Context(), p.Dir.Join(name)))
		_, err := p.Store.Stat(p.Context(), p.Dir.Join(name))
		p.Want(err, fs.ErrNotExist)
	}
	if infos, err := p.Store.List(p.Context(), p.Dir); err != nil || len(infos) != 3 {
		p.Errorf("what is left is listed as %+v, %v", infos, err)
	}
	p.WantFiles(map[string]string{"dir2/a": "", "dir.txt": "", "file2": ""})
}
