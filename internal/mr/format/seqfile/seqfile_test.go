package seqfile

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/format/codec"
)

var compressions = []Compression{None, Record, Block}

// write makes a file of n records with markers every few of them.
func write(t testing.TB, compression Compression, suffix string, n int) (file []byte, records []string) {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, Header{Key: Text, Value: Bytes, Compression: compression, Codec: codec.ForPath(suffix)}, "test")
	if err != nil {
		t.Fatal(err)
	}
	w.interval = 100
	for i := range n {
		key, value := Text.AppendPayload(nil, fmt.Append(nil, i)), Bytes.AppendPayload(nil, bytes.Repeat([]byte{0xff}, i*7%40))
		if err := w.Append(key, value); err != nil {
			t.Fatal(err)
		}
		records = append(records, string(key)+"="+string(value))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), records
}

func read(file []byte, start, end int) (records []string, err error) {
	r, err := NewRangeReader(bytes.NewReader(file), int64(start), int64(end))
	if err != nil {
		return nil, err
	}
	for r.Next() {
		records = append(records, string(r.Key())+"="+string(r.Value()))
	}
	return records, r.Err()
}

func TestRoundTripWithEveryCodec(t *testing.T) {
	for _, suffix := range []string{".gz", ".bz2", ".deflate", ".zst", ".snappy", ".lz4"} {
		for _, compression := range compressions {
			for _, n := range []int{0, 9} {
				file, want := write(t, compression, suffix, n)
				if got, err := read(file, 0, len(file)); err != nil || !slices.Equal(got, want) {
					t.Errorf("%s, compression %d: got %q, %v", suffix, compression, got, err)
				}
			}
		}
	}
}

func TestRecordsDoNotDependOnSplitSize(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, compression := range compressions {
		file, want := write(t, compression, ".snappy", 20)
		for _, split := range []int{1, 19, 20, 21, 1 + rng.IntN(200), 1 + rng.IntN(len(file))} {
			var got []string
			for start := 0; start < len(file); start += split {
				records, err := read(file, start, start+split)
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, records...)
			}
			if !slices.Equal(got, want) {
				t.Errorf("compression %d in splits of %d: got %q", compression, split, got)
			}
		}
	}
}

// The format has no trailer, so a cut between records cannot be seen.
func TestTruncationInsideARecordIsCorrupt(t *testing.T) {
	for _, compression := range compressions {
		empty, _ := write(t, compression, ".snappy", 0)
		file, _ := write(t, compression, ".snappy", 1)
		for n := range file {
			between := n == len(empty) || compression == Block && n == len(empty)+len(syncEscape)+syncLength
			if _, err := read(file[:n], 0, len(file)); errors.Is(err, ErrCorrupt) == between {
				t.Errorf("compression %d, %d of %d bytes: %v", compression, n, len(file), err)
			}
		}
	}
}

func TestRecordLargerThanTheBuffer(t *testing.T) {
	var out bytes.Buffer
	value := strings.Repeat("v", 3*bufferSize)
	w, _ := NewWriter(&out, Header{Key: Null, Value: "Custom"}, "test")
	if err := errors.Join(w.Append(nil, []byte(value)), w.Close()); err != nil {
		t.Fatal(err)
	}
	if got, err := read(out.Bytes(), 0, out.Len()); err != nil || !slices.Equal(got, []string{"=" + value}) {
		t.Errorf("got %d records, %v", len(got), err)
	}
}

func TestAppendString(t *testing.T) {
	for _, c := range []struct {
		class            Writable
		serialized, want string
	}{
		{Text, "\x02hi", "hi"},
		{Bytes, "\x00\x00\x00\x02\x0a\xff", "0a ff"},
		{Null, "", "(null)"},
		{Boolean, "\x01", "true"},
		{Int, "\xff\xff\xff\xfe", "-2"},
		{Long, "\x00\x00\x00\x01\x00\x00\x00\x00", "4294967296"},
		{VLong, "\x8e\x01\x2c", "300"},
		{Float, "\x3d\xcc\xcc\xcd", "0.1"},
		{Double, "\x41\x63\x12\xd0\x00\x00\x00\x00", "1.0E7"},
		{Double, "\x3f\x1a\x36\xe2\xeb\x1c\x43\x2d", "1.0E-4"},
	} {
		if got, err := c.class.AppendString(nil, []byte(c.serialized)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v, want %q", c.class, got, err, c.want)
		}
	}
	for _, class := range []Writable{Text, Bytes, Int, "com.example.Custom"} {
		if _, err := class.AppendString(nil, []byte("\x05a")); err == nil {
			t.Errorf("%s accepted a bad value", class)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, compression := range compressions {
		file, _ := write(f, compression, ".snappy", 8)
		f.Add(file, uint16(0))
	}
	f.Fuzz(func(t *testing.T, file []byte, start uint16) {
		r, err := NewRangeReader(bytes.NewReader(file), int64(start), int64(len(file)))
		for last := int64(0); err == nil && r.Next(); last = r.Offset() {
			if r.Offset() < max(last, int64(start)) || r.Offset() >= int64(len(file)) {
				t.Fatalf("a record at offset %d follows one at %d", r.Offset(), last)
			}
			_, err = r.Header().Key.AppendString(nil, r.Key())
		}
	})
}
