package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/csvfile"
)

// fixture returns a file that another program wrote. Call it before tree.
func fixture(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	check(t, err)
	return string(data)
}

func TestCompressedTextIsReadOnceWhateverItsName(t *testing.T) {
	var want []string
	for i := range 300 {
		want = append(want, fmt.Sprint("line ", i))
	}
	text := strings.Join(want, "\n") + "\n"
	files := map[string]string{
		"app.log.1": gzipped(t, text), "zstd": compressed(t, ".zst", text), "bzip2": compressed(t, ".bz2", text),
		"zlib": compressed(t, ".deflate", text), "lines.xz": fixture(t, "lines.xz"), "xz": fixture(t, "lines.xz"),
		"misnamed.bz2": gzipped(t, text), "twice.gz": gzipped(t, gzipped(t, text)), "twice.bz2": compressed(t, ".bz2", gzipped(t, text)),
	}
	tree(t, files)
	for name := range files {
		for _, maps := range []int{1, 7} {
			splits, err := Hadoop(locate(t, name), maps, 0)
			check(t, err)
			if got, err := read(t, splits...); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s in %d maps: got %d lines, %v", name, maps, len(got), err)
			}
		}
		if _, err := NLines(t.Context(), disk, locate(t, name), 10); err == nil || !strings.Contains(err.Error(), "compressed") {
			t.Errorf("%s, split by lines: got %v", name, err)
		}
	}
}

func TestCompressedCSVWithNoSuffixHasEachRowOnce(t *testing.T) {
	tree(t, map[string]string{"rows": gzipped(t, "a,b\n1,2\n3,4\n")})
	splits, err := Hadoop(locate(t, "rows"), 3, 0)
	check(t, err)
	var got []string
	for _, split := range splits {
		source, err := Open(t.Context(), disk, split.GetChunks()[0])
		check(t, err)
		rows, err := source.CSV(csvfile.Options{Columns: []string{"a", "b"}}, func(string) {})
		for err == nil {
			var batch *csvfile.Batch
			batch, err = rows.Next()
			for i := 0; err == nil && i < len(batch.Faults); i++ {
				text, _ := batch.Row(i)
				got = append(got, strings.TrimSpace(string(text)))
			}
		}
		if err := source.Finish(err); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}
	if !slices.Equal(got, []string{"1,2", "3,4"}) {
		t.Errorf("got %q", got)
	}
}

func TestXZThatIsCutShortFails(t *testing.T) {
	whole := fixture(t, "lines.xz")
	for n := 1; n < len(whole); n++ {
		for _, before := range []string{"", whole} {
			if _, err := io.ReadAll(codec.XZ.NewReader(strings.NewReader(before + whole[:n]))); !errors.Is(err, codec.ErrCorrupt) {
				t.Errorf("%d bytes and %d of %d: got %v", len(before), n, len(whole), err)
			}
		}
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	content := fstest.MapFS{"words": {Data: []byte("apple\n")}}
	var tarred, zipped bytes.Buffer
	tw, zw := tar.NewWriter(&tarred), zip.NewWriter(&zipped)
	check(t, errors.Join(tw.AddFS(content), tw.Close(), zw.AddFS(content), zw.Close()))
	cases := map[string]struct{ content, want string }{
		"a.tar": {tarred.String(), "tar"}, "a.tgz": {gzipped(t, tarred.String()), "tar"}, "a.tar.gz": {gzipped(t, tarred.String()), "tar"},
		"zipped": {zipped.String(), "zip"}, "words.lzo": {"\x89LZO\x00\r\n\x1a\n\x10\x40", "LZO"},
		"sequence": {"SEQ\x06\x19org.apache.hadoop.io.Text", "SequenceFile"},
		"7z":       {"7z\xbc\xaf\x27\x1c\x00\x04", "7z"}, "rar": {"Rar!\x1a\x07\x01\x00", "RAR"},
		"xls": {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + strings.Repeat("\x00", 600), ".xls"}, "sqlite": {"SQLite format 3\x00\x10\x00", "SQLite"},
	}
	for name, want := range map[string]string{
		"t.parquet": "Parquet", "t.orc": "ORC", "t.zlib.orc": "ORC", "t.arrow": "Arrow", "t.avro": "Avro", "t.lz4": "LZ4", "t.lzma": "LZMA",
	} {
		cases[name] = struct{ content, want string }{fixture(t, name), want}
	}
	for name, c := range cases {
		tree(t, map[string]string{name: c.content})
		splits, err := Hadoop(locate(t, name), 2, 0)
		check(t, err)
		for _, split := range splits {
			lines, err := read(t, split)
			if !errors.Is(err, ErrNotText) || !IsPermanent(err) || !strings.Contains(strings.SplitN(err.Error(), "it is", 2)[1], c.want) {
				t.Errorf("%s: got %q, %v, want a refusal with %q", name, lines, err, c.want)
			}
		}
		if _, err := NLines(t.Context(), disk, locate(t, name), 1); !errors.Is(err, ErrNotText) {
			t.Errorf("%s, split by lines: got %v", name, err)
		}
	}
}

func TestTextThatStartsLikeASignatureStaysText(t *testing.T) {
	for _, line := range []string{
		"BZh", "BZh9 is a word", "PAR1", "PAR1\x01x", "ORC", "ORCHID\x011", "SEQ\x011", "Obj\x01name", "LZIP\x011", "RCF\x012", "PK", "x\x01y",
		"x^2\x01y", "x \x01", "MZ", "BM", "GIF89a", "%PDF-1.4", "070707", "!<arch>", "Rar!", "7z", "ARROW1", "SQLite format 3",
		"\x1b[31mred\x1b[0m", "a\x00b", "caf\xe9", strings.Repeat(" ", 257) + "ustar" + strings.Repeat(" ", 300),
	} {
		tree(t, map[string]string{"words.zip": line + "\nnext\n"})
		if got, err := read(t, Pack(locate(t, "words.zip"), 1<<20)...); err != nil || !slices.Equal(got, []string{line, "next"}) {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
}

func TestFixedLengthRecordsMayStartLikeAnything(t *testing.T) {
	tree(t, map[string]string{"records": "\x1f\x8b\x08\x00"})
	source, err := Open(t.Context(), disk, Pack(locate(t, "records"), 100)[0].GetChunks()[0])
	check(t, err)
	if records := source.Fixed(4); !records.Next() || string(records.Bytes()) != "\x1f\x8b\x08\x00" {
		t.Errorf("got %q, %v", records.Bytes(), records.Err())
	}
	check(t, source.Finish(nil))
}
