package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	asZip     = heddlev1.Archive_ARCHIVE_ZIP
	asTar     = heddlev1.Archive_ARCHIVE_TAR
	asTarGzip = heddlev1.Archive_ARCHIVE_TAR_GZIP
	limit     = 1 << 20
)

var (
	kinds    = []heddlev1.Archive{asZip, asTar, asTarGzip}
	modified = time.Date(2020, 2, 2, 2, 2, 2, 0, time.UTC)
)

// An item's text is its content, or the target of a link.
type item struct {
	name string
	mode fs.FileMode
	text string
}

const (
	link = fs.ModeSymlink | 0o777
	// hardLink stands for what only tar can hold.
	hardLink = fs.ModeIrregular
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func pack(t *testing.T, kind heddlev1.Archive, items ...item) []byte {
	var packed bytes.Buffer
	switch kind {
	case asZip:
		w := zip.NewWriter(&packed)
		for _, it := range items {
			header := &zip.FileHeader{Name: it.name, Method: zip.Deflate, Modified: modified}
			if it.mode != 0 {
				header.SetMode(it.mode)
			}
			content, err := w.CreateHeader(header)
			must(t, err)
			_, err = io.WriteString(content, it.text)
			must(t, err)
		}
		must(t, w.Close())
	case asTar:
		w := tar.NewWriter(&packed)
		for _, it := range items {
			header := &tar.Header{Name: it.name, Mode: int64(it.mode.Perm()), ModTime: modified}
			if it.mode&fs.ModeSetuid != 0 {
				header.Mode |= 0o4000
			}
			header.Typeflag = map[fs.FileMode]byte{
				0: tar.TypeReg, fs.ModeDir: tar.TypeDir, fs.ModeSymlink: tar.TypeSymlink, hardLink: tar.TypeLink, fs.ModeNamedPipe: tar.TypeFifo,
			}[it.mode.Type()]
			if !it.mode.IsRegular() {
				header.Linkname, it.text = it.text, ""
			}
			header.Size = int64(len(it.text))
			must(t, w.WriteHeader(header))
			_, err := io.WriteString(w, it.text)
			must(t, err)
		}
		must(t, w.Close())
	default:
		return zipped(t, pack(t, asTar, items...))
	}
	return packed.Bytes()
}

func zipped(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(data)
	must(t, err, w.Close())
	return packed.Bytes()
}

// unpack fills parent/tree, and describes all that is in parent afterwards.
func unpack(t *testing.T, kind heddlev1.Archive, packed []byte, parent string) (found []item, _ error) {
	dir := filepath.Join(parent, "tree")
	must(t, os.Mkdir(dir, 0o755))
	_, failure := Unpack(t.Context(), kind, io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed))), dir, Options{Limit: limit})
	must(t, filepath.Walk(parent, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		if target, err := os.Readlink(path); err == nil {
			found = append(found, item{name, link, target})
			return nil
		}
		content, err := os.ReadFile(path)
		if failure == nil && !info.ModTime().Equal(modified) {
			t.Errorf("%s has the time %v", name, info.ModTime())
		}
		found = append(found, item{name, info.Mode(), string(content)})
		return err
	}))
	return found, failure
}

func wantTree(t *testing.T, kind heddlev1.Archive, packed []byte, want ...item) {
	t.Helper()
	got, err := unpack(t, kind, packed, t.TempDir())
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(item{})); err != nil || diff != "" {
		t.Errorf("%v: %v\n%s", kind, err, diff)
	}
}

func TestVirtualenvKeepsModesAndLinks(t *testing.T) {
	venv := []item{
		{"bin/pip", 0o755, "#!/usr/bin/env python"}, {"bin/python", link, "python3"}, {"bin/python3", link, "/usr/bin/python3"},
		{"lib/caf\u00e9 au lait.py", 0o644, "pass"}, {"lib/key", 0o600, ""}, {"lib64", link, "lib"},
	}
	for _, kind := range kinds {
		wantTree(t, kind, pack(t, kind, append([]item{{"./", fs.ModeDir | 0o755, ""}, {"lib/", fs.ModeDir | 0o555, ""}}, venv...)...), venv...)
	}
}

func TestArchivesAsToolsWriteThem(t *testing.T) {
	for _, kind := range kinds {
		wantTree(t, kind, pack(t, kind,
			item{"./a", 0o644, "old"}, item{"a", 0o644, "new"}, item{"/rooted/b", 0o666, "b"}, item{"setuid", fs.ModeSetuid | 0o755, ""}),
			item{"a", 0o644, "new"}, item{"rooted/b", 0o644, "b"}, item{"setuid", 0o755, ""})
	}
	wantTree(t, asZip, pack(t, asZip, item{name: `from\`}, item{name: `from\windows.txt`, text: "w"}), item{"from/windows.txt", 0o644, "w"})
	linked := pack(t, asTar, item{"a", 0o755, "same"}, item{"b", hardLink, "./a"})
	for _, packed := range [][]byte{
		append(zipped(t, linked), make([]byte, 512)...),
		append(zipped(t, linked[:700]), zipped(t, linked[700:])...),
	} {
		wantTree(t, asTarGzip, packed, item{"a", 0o755, "same"}, item{"b", 0o755, "same"})
	}
}

func TestNothingOutsideIsTouched(t *testing.T) {
	for _, kind := range kinds {
		for name, items := range map[string]func(parent string) []item{
			"dots":          func(string) []item { return []item{{"a/../../outside", 0o644, "changed"}} },
			"relative link": func(string) []item { return []item{{"up", link, ".."}, {"up/outside", 0o644, "changed"}} },
			"absolute link": func(parent string) []item { return []item{{"up", link, parent}, {"up/new/file", 0o644, "changed"}} },
			"chain": func(string) []item {
				return []item{{"a", link, "."}, {"b", link, "a/.."}, {"b/outside", 0o644, "changed"}}
			},
			"replaced link": func(string) []item {
				return []item{{"f", link, "../outside"}, {"f", 0o644, "changed"}, {"pipe", fs.ModeNamedPipe, ""}}
			},
			"hard link":        func(string) []item { return []item{{"f", hardLink, "../outside"}, {"pipe", fs.ModeNamedPipe, ""}} },
			"linked hard link": func(string) []item { return []item{{"up", link, ".."}, {"f", hardLink, "up/outside"}} },
		} {
			if kind == asZip && strings.Contains(name, "hard") {
				continue
			}
			parent := t.TempDir()
			must(t, os.WriteFile(filepath.Join(parent, "outside"), []byte("untouched"), 0o600))
			found, err := unpack(t, kind, pack(t, kind, items(parent)...), parent)
			if err == nil || found[0] != (item{"../outside", 0o600, "untouched"}) {
				t.Errorf("%v, %s: got %v and %v", kind, name, err, found)
			}
			for _, it := range found[1:] {
				if strings.HasPrefix(it.name, "..") || it.text == "untouched" {
					t.Errorf("%v, %s: there is %v", kind, name, it)
				}
			}
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	var many []item
	for i := range limit/entryCost + 1 {
		many = append(many, item{fmt.Sprint(i), 0o644, ""})
	}
	half := strings.Repeat("0", limit/2)
	for _, kind := range kinds {
		for _, items := range [][]item{many, {{"a", 0o644, half}, {"b", 0o644, half}}} {
			if found, err := unpack(t, kind, pack(t, kind, items...), t.TempDir()); !errors.Is(err, ErrTooLarge) || len(found) == len(items) {
				t.Errorf("%v: %d of %d files were unpacked, with %v", kind, len(found), len(items), err)
			}
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	file := item{"a", 0o644, strings.Repeat("content ", 1000)}
	refused := func(what string, kind heddlev1.Archive, packed []byte) {
		if _, err := unpack(t, kind, packed, t.TempDir()); err == nil {
			t.Errorf("%v: %s was unpacked", kind, what)
		}
	}
	for _, kind := range kinds {
		packed := pack(t, kind, file)
		refused("half an archive", kind, packed[:len(packed)/2])
		refused("text", kind, []byte(file.text))
	}
	packed := pack(t, asTarGzip, file)
	packed[len(packed)-5] ^= 1
	refused("an archive with a wrong checksum", asTarGzip, packed)
}
