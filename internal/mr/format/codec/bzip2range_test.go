package codec

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/dsnet/compress/bzip2"
)

// bzip2Streams compresses each text as a stream with blocks of 100 kB.
func bzip2Streams(t testing.TB, texts ...[]byte) []byte {
	var file bytes.Buffer
	for _, text := range texts {
		w, err := bzip2.NewWriter(&file, &bzip2.WriterConfig{Level: 1})
		if err == nil {
			_, err = w.Write(text)
		}
		if err := errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
	}
	return file.Bytes()
}

// readInRanges joins what ranges of one size own.
func readInRanges(file []byte, size int) (text []byte, ranges int, err error) {
	for start := 0; start < len(file); start += size {
		z := NewBzip2Range(bytes.NewReader(file[start:]), int64(start), int64(start+size))
		var read []byte
		for err == nil && int64(len(read)) <= z.Owned() {
			read = slices.Grow(read, 4096)
			var n int
			n, err = z.Read(read[len(read):cap(read)])
			read = read[:len(read)+n]
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		read, err = read[:min(int64(len(read)), z.Owned())], nil
		text, ranges = append(text, read...), ranges+min(1, len(read))
	}
	return text, ranges, nil
}

func TestBzip2RangesTileTheFile(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	long := make([]byte, 320_000)
	for i := range long {
		long[i] = byte('a' + rng.IntN(3))
	}
	file := bzip2Streams(t, nil, long, []byte("short"), nil)
	text, ranges, err := readInRanges(file, len(file)/3)
	if err != nil || !bytes.Equal(text, append(long, "short"...)) || ranges < 3 {
		t.Errorf("got %d bytes from %d ranges, %v", len(text), ranges, err)
	}
	file = bzip2Streams(t, []byte("one"), nil, []byte("two"))
	for size := 1; size <= len(file); size++ {
		if text, _, err := readInRanges(file, size); err != nil || string(text) != "onetwo" {
			t.Errorf("by %d: got %q, %v", size, text, err)
		}
	}
}

// A block lists the bytes that it uses in rows of 16 bits, so the right choice
// of bytes puts a marker inside it.
func TestBzip2BlockMayHoldAFalseMarker(t *testing.T) {
	var text []byte
	for bit := range markerBits {
		if blockMarker>>(markerBits-1-bit)&1 == 1 {
			text = append(text, byte(64+bit))
		}
	}
	file := bzip2Streams(t, text)
	window := bitWindow{r: bytes.NewReader(file)}
	if second := window.findMarker(33); window.bits(second, markerBits) != blockMarker {
		t.Fatal("the block holds no false marker")
	}
	if got, _, err := readInRanges(file, len(file)); err != nil || !bytes.Equal(got, text) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBzip2RangesLoseNothingToDamage(t *testing.T) {
	first := bzip2Streams(t, []byte("one"))
	file := append(slices.Clone(first), bzip2Streams(t, []byte("two"))...)
	for i := 1; i < len(file); i++ {
		if _, _, err := readInRanges(file[:i], 30); i != len(first) && !errors.Is(err, ErrCorrupt) {
			t.Errorf("cut at %d: got %v", i, err)
		}
		flipped := slices.Clone(file)
		flipped[i] ^= 0x10
		if text, _, err := readInRanges(flipped, 30); string(text) != "onetwo" && !errors.Is(err, ErrCorrupt) {
			t.Errorf("flipped at %d: got %q, %v", i, text, err)
		}
	}
	broken := errors.New("broken store")
	_, err := io.ReadAll(NewBzip2Range(io.MultiReader(bytes.NewReader(first), iotest.ErrReader(broken)), 0, 99))
	if !errors.Is(err, broken) || errors.Is(err, ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func FuzzBzip2Range(f *testing.F) {
	f.Add(bzip2Streams(f, []byte("one"), nil, []byte("two")), uint8(20))
	f.Fuzz(func(t *testing.T, file []byte, size uint8) {
		got, _, err := readInRanges(file, 1+int(size))
		if err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
		if want, wholeErr := io.ReadAll(Bzip2.NewReader(bytes.NewReader(file))); err == nil && wholeErr == nil && !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
