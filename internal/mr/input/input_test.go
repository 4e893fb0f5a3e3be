package input

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

var disk = multistore.New(func(string) string { return "" })

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes the files in a new working directory.
func tree(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		check(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func list(t *testing.T, opts ListOptions, args ...string) (Listing, error) {
	patterns, err := Resolve(t.Context(), disk, storage.Parse, args)
	check(t, err)
	return List(t.Context(), disk, patterns, opts)
}

func locate(t *testing.T, args ...string) []File {
	listing, err := list(t, ListOptions{}, args...)
	check(t, err)
	files, err := Locate(t.Context(), disk, listing.Files)
	check(t, err)
	return files
}

func read(t *testing.T, splits ...*mrpb.Split) (lines []string, err error) {
	for _, split := range splits {
		for _, chunk := range split.GetChunks() {
			source, err := Open(t.Context(), disk, chunk)
			if err != nil {
				return nil, err
			}
			text, err := source.Text(format.TextOptions{})
			for err == nil && text.Next() {
				lines = append(lines, string(text.Bytes()))
			}
			if err == nil {
				err = text.Err()
			}
			if err := source.Finish(err); err != nil {
				return nil, err
			}
		}
	}
	return lines, nil
}

func gzipped(t *testing.T, text string) string { return compressed(t, ".gz", text) }

func compressed(t *testing.T, suffix, text string) string {
	var b bytes.Buffer
	w, err := codec.ForPath(suffix).NewWriter(&b)
	check(t, err)
	_, err = w.Write([]byte(text))
	check(t, errors.Join(err, w.Close()))
	return b.String()
}

func TestList(t *testing.T) {
	tree(t, map[string]string{"d/a.txt": "", "d/b.log": "", "d/_SUCCESS": "", "d/.x/y": "", "d/s/c.txt": "", "x,y": "", "z[1]": ""})
	for _, c := range []struct {
		arg  string
		opts ListOptions
		want string
	}{
		{"d", ListOptions{Recursive: true}, "a.txt b.log c.txt"},
		{"d", ListOptions{SkipDirs: true}, "a.txt b.log"},
		{"d", ListOptions{Recursive: true, Include: []string{"*.txt"}}, "a.txt c.txt"},
		{"d", ListOptions{Recursive: true, Include: []string{"s/*"}}, "c.txt"},
		{"d/*", ListOptions{}, "a.txt b.log c.txt"},
		{"d/b.log,d/{a,b}.*", ListOptions{}, "b.log a.txt"},
		{"d/_SUCCESS", ListOptions{}, "_SUCCESS"},
		{"x,y", ListOptions{}, "x,y"},
		{"z[1]", ListOptions{}, "z[1]"},
	} {
		listing, err := list(t, c.opts, c.arg)
		var got []string
		for _, f := range listing.Files {
			got = append(got, f.Path.Base())
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s %+v: got %q, %v", c.arg, c.opts, got, err)
		}
	}
}

func TestListRefusals(t *testing.T) {
	tree(t, map[string]string{"d/s/f": "", "loop/f": ""})
	check(t, syscall.Mkfifo("pipe", 0o600))
	check(t, os.Symlink(".", "loop/again"))
	for arg, opts := range map[string]ListOptions{"d": {}, "pipe": {}, "loop": {Recursive: true, Include: []string{"f"}}} {
		if _, err := list(t, opts, arg); !errors.Is(err, ErrNotAFile) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
	_, err := list(t, ListOptions{}, "one", "d/s", "two*")
	if !errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), "/one") || !strings.Contains(err.Error(), "/two*") {
		t.Errorf("missing paths: got %v", err)
	}
}

func TestZeroByteCompressedFileIsEmptyWithAWarning(t *testing.T) {
	tree(t, map[string]string{"e.gz": ""})
	listing, err := list(t, ListOptions{}, "e.gz")
	check(t, err)
	splits, _ := Hadoop(locate(t, "e.gz"), 2, 0)
	if lines, err := read(t, splits...); err != nil || len(lines) > 0 || len(splits) != 1 || len(listing.Warnings) != 1 {
		t.Errorf("got %q, %v, warnings %q", lines, err, listing.Warnings)
	}
}

func TestRecordsDoNotDependOnThePlan(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	want := []string{"é", "ü", "packed", "", ""}
	contents := map[string]string{"utf16": "\xff\xfe\xe9\x00\n\x00\xfc\x00", "z.GZ": gzipped(t, "packed\n"), "empty": "", "blank": "\n\n"}
	for i := range 60 {
		want = append(want, strings.Repeat(fmt.Sprint(i), 1+rng.IntN(4)))
		contents[fmt.Sprint("f", rng.IntN(4))] += want[len(want)-1] + []string{"\n", "\r\n", "\r"}[rng.IntN(3)]
	}
	slices.Sort(want)
	tree(t, contents)
	files := locate(t, ".")
	for _, size := range []int64{1, 2, 7, 1 + rng.Int64N(100), 1 << 20} {
		hadoop, err1 := Hadoop(files, 1000, size)
		combined, err2 := Combine(files, size)
		byLines, err3 := NLines(t.Context(), disk, files[:len(files)-1], int(size))
		check(t, errors.Join(err1, err2, err3))
		byLines = append(byLines, newSplit(files[len(files)-1].all()))
		for name, splits := range map[string][]*mrpb.Split{"pack": Pack(files, size), "hadoop": hadoop, "combine": combined, "lines": byLines} {
			got, err := read(t, splits...)
			check(t, err)
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Errorf("%s by %d:\n%s", name, size, cmp.Diff(want, got))
			}
		}
	}
}

func TestBzip2IsReadInParts(t *testing.T) {
	// Each piece becomes a block, so edges fall within, before and after terminators.
	var file string
	for _, piece := range []string{"", "\xef\xbb\xbfa\nb", "b", "b\r", "\nc\n", "\nd", "\ne\r", "f"} {
		file += compressed(t, ".bz2", piece)
	}
	tree(t, map[string]string{"f.bz2": file, "u.bz2": compressed(t, ".bz2", "\xff\xfeg\x00\n\x00") + compressed(t, ".bz2", "h\x00")})
	want := []string{"a", "bbb", "c", "", "d", "e", "f", "g", "h"}
	for _, target := range []int64{20, 100, 170, 400, 1 << 20} {
		splits := Pack(locate(t, "."), target)
		if got, err := read(t, splits...); err != nil || !slices.Equal(got, want) {
			t.Errorf("by %d: got %q, %v", target, got, err)
		}
		if got, _ := read(t, splits[0]); target <= 400 && len(got) > 4 {
			t.Errorf("by %d: the first split has %q", target, got)
		}
	}
}

func describe(splits []*mrpb.Split) string {
	var all []string
	for _, split := range splits {
		var parts []string
		for _, c := range split.GetChunks() {
			parts = append(parts, fmt.Sprintf("%s:%d+%d", filepath.Base(c.GetPath()), c.GetOffset(), c.GetLength()))
		}
		all = append(all, strings.Join(append(parts, split.GetHosts()...), " "))
	}
	return strings.Join(all, " | ")
}

// file has blocks of 100 bytes, each on one of the hosts in turn.
func file(name string, size int64, hosts ...string) File {
	path, _ := storage.Parse("/" + name)
	f := File{Info: storage.Info{Path: path, Size: size, BlockSize: 100}, Whole: codec.ForPath(name) != nil}
	for i, host := range hosts {
		offset := int64(i) * 100
		f.Blocks = append(f.Blocks, storage.Block{Offset: offset, Length: min(100, size-offset), Replicas: []storage.Replica{{Host: host}}})
	}
	return f
}

func TestPlans(t *testing.T) {
	must := func(splits []*mrpb.Split, err error) []*mrpb.Split { check(t, err); return splits }
	for want, splits := range map[string][]*mrpb.Split{
		"z.gz:0+90 | a:0+10 b:0+20 | c:0+75 | c:75+75": Pack(
			[]File{file("a", 10), file("e", 0), file("b", 20), file("c", 150), file("z.gz", 90)}, 100),
		"a:0+100 a:200+30 h1 | a:100+100 b:0+5 h2": Pack([]File{file("a", 230, "h1", "h2", "h1"), file("b", 5, "h2")}, 150),
		"a:0+1 | a:1+1 | a:2+1":                    must(Hadoop([]File{file("a", 3)}, 2, 0)),
		"z.gz:0+500 | a:100+110 h2 | a:0+100 h1":   must(Hadoop([]File{file("a", 210, "h1", "h2", "h3"), file("z.gz", 500)}, 2, 0)),
		"a:0+30 b:0+60 c:0+60 | c:60+60":           must(Combine([]File{file("a", 30), file("b", 60), file("c", 120)}, 100)),
	} {
		if got := describe(splits); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if _, err := Hadoop([]File{file("a", 1<<40)}, 2, 0); !errors.Is(err, ErrTooManySplits) {
		t.Errorf("a terabyte in 100-byte blocks: %v", err)
	}
}

func TestFaultsNameTheFileAndArePermanent(t *testing.T) {
	whole := gzipped(t, "some text\n")
	for name, damage := range map[string]func() error{
		"grown":  func() error { return os.WriteFile("grown", []byte(whole+"x"), 0o644) },
		"gone":   func() error { return os.Remove("gone") },
		"cut.gz": func() error { return nil },
	} {
		tree(t, map[string]string{name: whole[:len(whole)-1]})
		splits := Pack(locate(t, name), 1000)
		check(t, damage())
		if _, err := read(t, splits...); !IsPermanent(err) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestChangeWhileReadingIsCaught(t *testing.T) {
	tree(t, map[string]string{"f": "a\n"})
	source, err := Open(t.Context(), disk, Pack(locate(t, "f"), 10)[0].GetChunks()[0])
	check(t, err)
	check(t, os.WriteFile("f", []byte("a\nb\n"), 0o644))
	if err := source.Finish(nil); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestCombinedSplitsOfTinyFilesStaySmall(t *testing.T) {
	files := slices.Repeat([]File{file("tiny", 1)}, 2*maxCombinedChunks+1)
	for _, maxSize := range []int64{0, 2 * maxCombinedChunks} {
		splits, err := Combine(files, maxSize)
		check(t, err)
		var chunks []int
		for _, split := range splits {
			chunks = append(chunks, len(split.GetChunks()))
		}
		if want := []int{maxCombinedChunks, maxCombinedChunks, 1}; !slices.Equal(chunks, want) {
			t.Errorf("at most %d bytes: splits of %d files, want %d", maxSize, chunks, want)
		}
	}
}

func TestAFileThatIsNamedTwice(t *testing.T) {
	tree(t, map[string]string{"d/r1.txt": "a\n"})
	for _, again := range []string{"d/r1.txt", "d/r1*", "d", "./d/../d/r1.txt", "d/r1.txt,d/r?.txt"} {
		once, err := list(t, ListOptions{}, "d/r1.txt", again)
		if err != nil || len(once.Files) != 1 || len(once.Warnings) > 0 {
			t.Errorf("%s: got %v, %v", again, once, err)
		}
		kept, err := list(t, ListOptions{KeepRepeats: true}, "d/r1.txt", again)
		if err != nil || len(kept.Files) < 2 || len(kept.Warnings) != 1 || !strings.Contains(kept.Warnings[0], "r1.txt: the inputs name") {
			t.Errorf("%s, with repeats: got %v, %v", again, kept, err)
		}
	}
}

func TestTablesThatWouldBeMisreadAreRefused(t *testing.T) {
	tree(t, map[string]string{
		"delta/_delta_log/0.json": "x", "delta/d=1/a": "x", "lake/hudi/.hoodie/p": "x", "ice/metadata/v1.metadata.json": "x",
		"ice/data/a": "x", "plain/metadata/a": "x", "t/day=2026-01-02/a": "x", "mixed/day=1/a": "x", "mixed/stray": "x",
	})
	for _, c := range [][3]string{
		{"delta", "", "Delta"}, {"delta/d=1/a", "", "Delta"}, {"lake", "", "Hudi"}, {"ice", "", "Iceberg"}, {"ice/data", "", "Iceberg"},
		{"plain", "", ""}, {"t,plain", "day>=2026-01-01", ""}, {"mixed", "day=2", "stray"}, {"mixed/*", "day=1", "stray"},
		{"t", "day<2026-1-2", "2026-01-02"}, {"t", "day<=20260102", "2026-01-02"}, {"t", "day!=2026-1-2", "2026-01-02"},
		{"t", "day>='2026-01-02'", "quotes"}, {"t", "day>=2026-01-02 and day<2026-01-03", "each condition"},
		{"mixed/day=1", "day>2026-01-01", "spell"},
	} {
		options := ListOptions{Recursive: true}
		if c[1] != "" {
			options.Partitions = c[1:2]
		}
		if _, err := list(t, options, c[0]); (err == nil) != (c[2] == "") || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
	for _, start := range []string{"\xff\xfe\x00\x00a\x00\x00\x00", "\x00\x00\xfe\xff\x00\x00\x00a"} {
		if _, err := recognize([]byte(start)); err == nil || !strings.Contains(err.Error(), "UTF-32") {
			t.Errorf("%q: got %v", start, err)
		}
	}
}
