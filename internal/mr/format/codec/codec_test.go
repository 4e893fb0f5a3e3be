package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func compress(t testing.TB, c *Codec, plain []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := c.NewWriter(&out)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(plain); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func sample(n int) []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	var b []byte
	for len(b) < n {
		b = fmt.Appendf(b, "line %d\n", rng.IntN(1000))
	}
	return b[:n]
}

func eachCodec(t *testing.T, test func(*testing.T, *Codec)) {
	for _, c := range codecs {
		t.Run(c.name, func(t *testing.T) { test(t, c) })
	}
}

func TestConcatenatedStreamsRoundTrip(t *testing.T) {
	eachCodec(t, func(t *testing.T, c *Codec) {
		r := c.NewReader(nil)
		var plain, packed []byte
		for _, n := range []int{0, 1, 0, writtenChunk + 1, 100} {
			plain = append(plain, sample(n)...)
			packed = append(packed, compress(t, c, sample(n))...)
			r.Reset(bytes.NewReader(packed))
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, plain) {
				t.Fatalf("read %d bytes of %d: %v", len(got), len(plain), err)
			}
		}
	})
}

func TestNoBytesAreAnEmptyStream(t *testing.T) {
	eachCodec(t, func(t *testing.T, c *Codec) {
		if got, err := io.ReadAll(c.NewReader(strings.NewReader(""))); err != nil || len(got) > 0 {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestEveryTruncationIsCorrupt(t *testing.T) {
	eachCodec(t, func(t *testing.T, c *Codec) {
		one := compress(t, c, sample(120))
		two := slices.Concat(one, one)
		r := c.NewReader(nil)
		for n := 1; n < len(two); n++ {
			r.Reset(bytes.NewReader(two[:n]))
			if _, err := io.ReadAll(r); errors.Is(err, ErrCorrupt) == (n == len(one)) {
				t.Errorf("%d bytes of two %d-byte streams: %v", n, len(one), err)
			}
		}
	})
}

func TestPlainTextIsCorrupt(t *testing.T) {
	eachCodec(t, func(t *testing.T, c *Codec) {
		if _, err := io.ReadAll(c.NewReader(bytes.NewReader(sample(100)))); !errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	})
}

func TestStoreFailureIsNotCorruption(t *testing.T) {
	eachCodec(t, func(t *testing.T, c *Codec) {
		lost := errors.New("connection lost")
		packed := compress(t, c, sample(1000))
		_, err := io.ReadAll(c.NewReader(io.MultiReader(bytes.NewReader(packed[:50]), iotest.ErrReader(lost))))
		if !errors.Is(err, lost) || errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	})
}

func TestBlockOfSeveralChunks(t *testing.T) {
	for _, c := range []*Codec{ForPath(".snappy"), ForPath(".lz4")} {
		packed := slices.Concat([]byte{0, 0, 0, 11}, compress(t, c, []byte("hello "))[4:], compress(t, c, []byte("world"))[4:])
		if got, err := io.ReadAll(c.NewReader(bytes.NewReader(packed))); err != nil || string(got) != "hello world" {
			t.Errorf("%s: got %q, %v", c.name, got, err)
		}
	}
}

func TestByName(t *testing.T) {
	for name, want := range map[string]string{
		"gzip": ".gz", "BZip2Codec": ".bz2", classPackage + "DefaultCodec": ".deflate",
		classPackage + "DeflateCodec": ".deflate", classPackage + "ZStandardCodec": ".zst",
	} {
		if c, err := ByName(name); err != nil || c.Suffix() != want {
			t.Errorf("ByName(%q) = %v, %v", name, c, err)
		}
	}
	if _, err := ByName("com.hadoop.compression.lzo.LzoCodec"); err == nil {
		t.Error("LZO was accepted")
	}
}

func FuzzBlockFraming(f *testing.F) {
	framed := []*Codec{ForPath(".snappy"), ForPath(".lz4")}
	for _, c := range framed {
		f.Add(compress(f, c, sample(200)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, c := range framed {
			if _, err := io.Copy(io.Discard, c.NewReader(bytes.NewReader(data))); err != nil && !errors.Is(err, ErrCorrupt) {
				t.Errorf("%s: unclassified error %v", c.name, err)
			}
			if got, err := io.ReadAll(c.NewReader(bytes.NewReader(compress(t, c, data)))); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s: round trip gave %q, %v", c.name, got, err)
			}
		}
	})
}
