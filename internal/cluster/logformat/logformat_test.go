package logformat

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestAReaderSeesEachByteOnceAndIsToldOfGaps(t *testing.T) {
	reached := Positions{}
	for _, step := range []struct {
		start      int64
		kept, want string
	}{
		{0, "abc", "abc"},
		{0, "abc", ""},
		{0, "abcde", "de"},
		{4, "efg", "fg"},
		{7, "h", "h"},
		{9, "jk", "[heddle: the first 9 bytes of this log were not kept]\njk"},
		{9, "jkl", "l"},
	} {
		got := ""
		stored := Tail{Start: step.start, Kept: strings.NewReader(step.kept)}.Stored()
		err := Load(ID{}, "node", stored).Send(reached[ID{}].GetOffset(), func(chunk *heddlev1.LogChunk) error {
			reached.Pass(chunk)
			got += string(chunk.GetData())
			return nil
		})
		if err != nil || got != step.want {
			t.Errorf("reading %q from %d showed %q, not %q: %v", step.kept, step.start, got, step.want, err)
		}
	}
}

func TestAPlaceInTheFileIsAPlaceInTheStream(t *testing.T) {
	for _, start := range []int64{0, 12345} {
		stored, _ := io.ReadAll(Tail{Start: start, Kept: strings.NewReader("abcde")}.Stored())
		if end := Load(ID{}, "node", bytes.NewReader(stored)).At(int64(len(stored)-2), nil); end.Start != start+3 {
			t.Errorf("the last two of five bytes from %d start at %d", start, end.Start)
		}
	}
}

func TestStoredNamesAreReadBack(t *testing.T) {
	for name, want := range map[string]ID{
		"12_a_b.c.stdout":                {Container: 12, Stream: heddlev1.LogStream_LOG_STREAM_STDOUT},
		"12_a_b.c.stderr":                {Container: 12, Stream: heddlev1.LogStream_LOG_STREAM_STDERR},
		"12_a_b.c=stderr.log":            {Container: 12, File: "stderr"},
		"12_a_b.c=a%2F..+%3D%3A.log.log": {Container: 12, File: "a/.. =:.log"},
	} {
		if id, node, ok := ParseStoredName(name); !ok || id != want || node != "a_b.c" || want.StoredName(node) != name {
			t.Errorf("%s reads as %v on %q, and %v is stored as %s", name, id, node, want, want.StoredName("a_b.c"))
		}
	}
	for _, name := range []string{"report-0000000001", "1_a.log", "1_a=%zz.log", "1_a=%1B.log", "1_a=%FF.log", "1_a=b.log.tmp"} {
		if id, _, ok := ParseStoredName(name); ok {
			t.Errorf("%s reads as %v", name, id)
		}
	}
}
