package format

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

type record struct {
	Offset int64
	Text   string
}

type scanner interface {
	Next() bool
	Bytes() []byte
	Offset() int64
	Err() error
}

func collect(t testing.TB, s scanner) (records []record) {
	t.Helper()
	for s.Next() {
		records = append(records, record{s.Offset(), string(s.Bytes())})
	}
	if err := s.Err(); err != nil {
		t.Fatal(err)
	}
	return records
}

// A dribble returns few bytes a read, so that buffer edges fall everywhere.
type dribble struct {
	io.ReadSeeker
	most int
}

func (d dribble) Read(p []byte) (int, error) { return d.ReadSeeker.Read(p[:min(len(p), d.most)]) }

// naive is the specification: one pass over the whole text.
func naive(text string, opts TextOptions) (records []record) {
	terminators := []string{"\r\n", "\r", "\n"}
	if len(opts.Delimiter) > 0 {
		terminators = []string{string(opts.Delimiter)}
	}
	for start := 0; start < len(text); {
		at, width := start, 0
		for ; at < len(text); at++ {
			if i := slices.IndexFunc(terminators, func(s string) bool { return strings.HasPrefix(text[at:], s) }); i >= 0 {
				width = len(terminators[i])
				break
			}
		}
		line := text[start:at]
		if start == 0 {
			line = strings.TrimPrefix(line, utf8BOM)
		}
		if len(line)+width > 0 && (opts.MaxLength == 0 || at+width-start < opts.MaxLength) {
			records = append(records, record{int64(start), line})
		}
		start = at + width
	}
	return records
}

func checkTiling(t *testing.T, text string, opts TextOptions, split, read int) {
	t.Helper()
	var got []record
	for start := 0; start < len(text); start += split {
		open := func() *Text {
			return NewTextRange(dribble{strings.NewReader(text), read}, int64(start), int64(min(start+split, len(text))), opts)
		}
		records := collect(t, open())
		got = append(got, records...)

		var want, blocks []byte
		for _, r := range records {
			want = append(append(want, r.Text...), '\n')
		}
		count, bulk := 0, open()
		for block, n := bulk.NextBlock(); n > 0; block, n = bulk.NextBlock() {
			blocks, count = append(blocks, block...), count+n
		}
		if !bytes.Equal(blocks, want) || count != len(records) {
			t.Fatalf("%q %+v from %d by %d: blocks hold %d records %q, want %q", text, opts, start, split, count, blocks, want)
		}
	}
	if want := naive(text, opts); !slices.Equal(want, got) {
		t.Fatalf("%q %+v in splits of %d:\n%s", text, opts, split, cmp.Diff(want, got))
	}
}

func TestLines(t *testing.T) {
	for text, want := range map[string][]record{
		"":                        nil,
		utf8BOM:                   nil,
		"a\nb\r\nc\rd":            {{0, "a"}, {2, "b"}, {5, "c"}, {7, "d"}},
		"\n\r\r\n":                {{0, ""}, {1, ""}, {2, ""}},
		utf8BOM + "a\n" + utf8BOM: {{0, "a"}, {5, utf8BOM}},
	} {
		if diff := cmp.Diff(want, collect(t, NewText(strings.NewReader(text), TextOptions{}))); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func TestLineAtTheEdgeBelongsToTheEarlierRange(t *testing.T) {
	got := collect(t, NewTextRange(strings.NewReader("ab\ncd\nef\ngh\n"), 3, 6, TextOptions{}))
	if diff := cmp.Diff([]record{{6, "ef"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecordsDoNotDependOnSplitSize(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "a", "b", "\n", "\n", "\r", "ab", utf8BOM}
	delimiters := []string{"", "", "", "a", "ab", "aa", "aaa", "aba", "abab", "\n\n", "\r\n"}
	for range 2000 {
		var text strings.Builder
		for range rng.IntN(30) {
			text.WriteString(pieces[rng.IntN(len(pieces))])
		}
		opts := TextOptions{Delimiter: []byte(delimiters[rng.IntN(len(delimiters))])}
		if rng.IntN(4) == 0 {
			opts.MaxLength, opts.SkipLong = 1+rng.IntN(8), true
		}
		checkTiling(t, text.String(), opts, 1+rng.IntN(20), 1<<rng.IntN(7))
	}
}

func TestLinesLongerThanTheBuffer(t *testing.T) {
	long := strings.Repeat("x", bufferSize+1)
	checkTiling(t, "a\n"+long+"\r\nb\n", TextOptions{}, bufferSize/2, bufferSize)
}

func FuzzText(f *testing.F) {
	f.Add("a\r\nb\rc\n", "", uint8(2), uint8(0), uint8(0))
	f.Add("xaaaaayaa", "aa", uint8(1), uint8(3), uint8(4))
	f.Fuzz(func(t *testing.T, text, delimiter string, split, read, limit uint8) {
		checkTiling(t, text, TextOptions{Delimiter: []byte(delimiter), MaxLength: int(limit), SkipLong: true}, int(split)+1, int(read)+1)
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestEndlessLineFailsWithItsOffset(t *testing.T) {
	r := NewText(io.MultiReader(strings.NewReader("ok\n"), endless{}), TextOptions{MaxLength: 1 << 20})
	if !r.Next() || r.Next() || !errors.Is(r.Err(), ErrTooLong) || !strings.Contains(r.Err().Error(), "offset 3") {
		t.Errorf("got %v", r.Err())
	}
}

func TestSkippingKeepsMemoryBounded(t *testing.T) {
	r := NewText(io.MultiReader(io.LimitReader(endless{}, 8<<20), strings.NewReader("\nok")), TextOptions{MaxLength: 100, SkipLong: true})
	if got := collect(t, r); len(got) != 1 || got[0].Text != "ok" || r.Skipped() != 1 || cap(r.buf) > bufferSize {
		t.Errorf("got %v, skipped %d, buffer %d", got, r.Skipped(), cap(r.buf))
	}
}

func TestReadFailureYieldsNoPartialLine(t *testing.T) {
	r := NewText(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(io.ErrUnexpectedEOF)), TextOptions{})
	if !r.Next() || r.Next() || !errors.Is(r.Err(), io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", r.Bytes(), r.Err())
	}
}

func TestCutKey(t *testing.T) {
	for n, want := range map[int][2]string{1: {"a", "b::"}, 2: {"a::b", ""}, 3: {"a::b::", ""}} {
		if k, v := CutKey([]byte("a::b::"), []byte("::"), n); string(k) != want[0] || string(v) != want[1] {
			t.Errorf("%d fields: got %q, %q", n, k, v)
		}
	}
}

func TestFixed(t *testing.T) {
	const text = "aaabbbcccddd"
	want := []record{{0, "aaa"}, {3, "bbb"}, {6, "ccc"}, {9, "ddd"}}
	for split := int64(1); split <= 12; split++ {
		var got []record
		for start := int64(0); start < 12; start += split {
			got = append(got, collect(t, NewFixedRange(dribble{strings.NewReader(text), 7}, start, start+split, 3))...)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("splits of %d:\n%s", split, diff)
		}
	}
	if r := NewFixed(strings.NewReader("aaab"), 3); !r.Next() || r.Next() || !errors.Is(r.Err(), ErrPartialRecord) {
		t.Errorf("partial record: %v", r.Err())
	}
}

func BenchmarkText(b *testing.B) {
	text := bytes.Repeat([]byte(strings.Repeat("x", 39)+"\n"), 100_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		lines := 0
		for r := NewText(bytes.NewReader(text), TextOptions{}); r.Next(); {
			lines++
		}
		if lines != 100_000 {
			b.Fatalf("read %d lines", lines)
		}
	}
}
