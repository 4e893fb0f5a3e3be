package runs_test

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

var compressions = []runs.Compression{runs.Auto, runs.Thrifty, runs.On, runs.Off}

func write(tb testing.TB, compression runs.Compression, partitions ...[]runstest.Record) ([]byte, runs.Summary) {
	path := filepath.Join(tb.TempDir(), "run")
	summary := runstest.WriteFile(tb, path, compression, partitions...)
	data, err := os.ReadFile(path)
	runstest.Must(tb, err)
	return data, summary
}

// read reads a segment in all three ways, which must agree on whether it is sound.
func read(t *testing.T, file []byte, s runs.Segment) ([]runstest.Record, error) {
	stored := file[min(int(s.Offset), len(file)):min(int(s.Offset+s.Size), len(file))]
	fromFile, err := runstest.Collect(runs.NewReader(t.Context(), bytes.NewReader(file), s, nil))
	fromMemory, memoryErr := runstest.Collect(runs.NewMemoryReader(t.Context(), stored, s, nil))
	v := runs.NewVerifier(s)
	var verifyErr error
	for piece := range slices.Chunk(stored, 5+len(stored)/7) {
		verifyErr = cmp.Or(verifyErr, v.Add(piece))
	}
	verifyErr = cmp.Or(verifyErr, v.Finish())
	if (err == nil) != (memoryErr == nil) || (err == nil) != (verifyErr == nil) {
		t.Fatalf("file: %v; memory: %v; verifier: %v", err, memoryErr, verifyErr)
	}
	if err == nil {
		runstest.Equal(t, fromMemory, fromFile)
	}
	return fromFile, err
}

func readPartition(t *testing.T, file []byte, partition int, digest uint64) ([]runstest.Record, error) {
	segment, err := runs.ReadEntry(bytes.NewReader(file), partition, digest)
	if err != nil {
		return nil, err
	}
	return read(t, file, segment)
}

func TestRoundTrip(t *testing.T) {
	for seed := range 6 {
		r := runstest.Rand(seed)
		noise := runstest.Text(r, 70000)
		partitions := make([][]runstest.Record, 1+r.IntN(4))
		for p := range partitions {
			for range runstest.Pick(r, 0, 1, 60, 60) {
				field := func() string {
					return runstest.Pick(r, noise, strings.Repeat("z", len(noise)))[:runstest.Pick(r, 0, 1, 127, 128, 900, 32740+r.IntN(30), 70000)]
				}
				partitions[p] = append(partitions[p], runstest.Record{Key: field(), Value: field()})
			}
		}
		_, plain := write(t, runs.Off, partitions...)
		file, summary := write(t, compressions[seed%4], partitions...)
		if summary.Size != int64(len(file)) || summary.Digest != plain.Digest || summary.RawSize != plain.RawSize {
			t.Fatalf("%d bytes: %+v, uncompressed %+v", len(file), summary, plain)
		}
		for p, want := range partitions {
			got, err := readPartition(t, file, p, summary.Digest)
			runstest.Must(t, err)
			runstest.Equal(t, got, want)
		}
	}
}

func TestIndexLargerThanTheWriteBuffer(t *testing.T) {
	partitions := make([][]runstest.Record, 8000)
	partitions[7999] = []runstest.Record{{Key: "k"}}
	file, summary := write(t, runs.Auto, partitions...)
	got, err := readPartition(t, file, 7999, summary.Digest)
	runstest.Must(t, err)
	runstest.Equal(t, got, partitions[7999])
}

func TestDigestTellsContentsApart(t *testing.T) {
	type part = []runstest.Record
	a, b := runstest.Record{Key: "a", Value: "b"}, runstest.Record{Key: "ab"}
	large := strings.Repeat("x", 40000)
	seen := map[uint64]int{}
	for i, partitions := range [][]part{
		{{}}, {{}, {}}, {{{}}}, {{a}}, {{b}}, {{a, b}}, {{b, a}}, {{a, a}}, {{a}, {}}, {{}, {a}}, {{a}, {b}}, {{a, b}, {}},
		{{{Key: large}}}, {{{Value: large}}}, {{{Value: large[1:] + "y"}}},
	} {
		_, summary := write(t, runs.Off, partitions...)
		if j, ok := seen[summary.Digest]; ok {
			t.Errorf("files %d and %d have one digest", j, i)
		}
		seen[summary.Digest] = i
	}
}

// damageable has several blocks in few bytes.
func damageable() [][]runstest.Record {
	long := runstest.Record{Key: "k", Value: strings.Repeat("v", 20000)}
	return [][]runstest.Record{{{Key: "a", Value: "1"}, long, long, long}, nil, {{Key: "b", Value: "2"}, {}}}
}

func TestEveryFlippedByteAndEveryCutIsDetected(t *testing.T) {
	want := damageable()
	file, summary := write(t, runs.On, want...)
	check := func(what string, at int, damaged []byte) {
		var failure error
		for p := range want {
			got, err := readPartition(t, damaged, p, summary.Digest)
			runstest.Equal(t, got, want[p][:len(got)])
			failure = cmp.Or(failure, err)
		}
		if !errors.Is(failure, runs.ErrCorrupt) {
			t.Fatalf("%s at %d of %d: %v", what, at, len(file), failure)
		}
	}
	for at := range file {
		check("a cut", at, file[:at])
		for _, bits := range []byte{0x01, 0x80} {
			damaged := bytes.Clone(file)
			damaged[at] ^= bits
			check("a flip", at, damaged)
		}
	}
}

func TestMisplacedDataIsDetected(t *testing.T) {
	block := func(c string) runstest.Record { return runstest.Record{Key: c, Value: strings.Repeat(c, 20000)} }
	records := []runstest.Record{block("a"), block("b"), block("c")}
	file, summary := write(t, runs.Off, records, records)
	other, otherSummary := write(t, runs.Off, []runstest.Record{block("a"), block("b"), block("d")}, records)
	segment, err := runs.ParseEntry(file[:runs.EntrySize], 0, summary.Digest)
	runstest.Must(t, err)
	index, n := file[:segment.Offset], segment.Size/3
	blocks := slices.Collect(slices.Chunk(file[segment.Offset:], int(n)))

	for name, damaged := range map[string][]byte{
		"another file":                other,
		"another file's segment":      slices.Concat(index, other[segment.Offset:]),
		"another partition's entry":   file[runs.EntrySize:],
		"another partition's segment": slices.Concat(index, file[segment.Offset+segment.Size:]),
		"swapped blocks":              slices.Concat(index, blocks[1], blocks[0], blocks[2]),
		"a missing block":             slices.Concat(index, blocks[0], blocks[2], blocks[3]),
		"a missing last block":        slices.Concat(index, blocks[0], blocks[1]),
		"zeros":                       make([]byte, len(file)),
	} {
		if _, err := readPartition(t, damaged, 0, summary.Digest); !errors.Is(err, runs.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := readPartition(t, file, 1, otherSummary.Digest); !errors.Is(err, runs.ErrCorrupt) {
		t.Errorf("another digest: %v", err)
	}
}

func TestCompressionFollowsTheData(t *testing.T) {
	r := runstest.Rand(1)
	// Records of which one part in so many is noise.
	records := func(n, parts int) (list []runstest.Record) {
		for range n {
			list = append(list, runstest.Record{Key: runstest.Text(r, 1000/parts), Value: strings.Repeat(" ", 1000-1000/parts)})
		}
		return list
	}
	for name, tc := range map[string]struct {
		records []runstest.Record
		shrinks []runs.Compression
	}{
		"noise":             {records(300, 1), nil},
		"half noise":        {records(300, 2), []runs.Compression{runs.Thrifty, runs.On}},
		"padding":           {records(300, 100), []runs.Compression{runs.Auto, runs.Thrifty, runs.On}},
		"noise and padding": {append(records(40, 1), records(600, 100)...), []runs.Compression{runs.Auto, runs.Thrifty, runs.On}},
	} {
		for _, mode := range compressions {
			_, s := write(t, mode, tc.records)
			if shrank := s.Size < s.RawSize*2/3; shrank != slices.Contains(tc.shrinks, mode) {
				t.Errorf("%s in mode %d: %d bytes stored as %d", name, mode, s.RawSize, s.Size)
			}
		}
	}
}

func TestPrefixesOrderAsKeysDo(t *testing.T) {
	r := runstest.Rand(1)
	shape := runstest.Shapes()[7]
	for range 20000 {
		a, b := []byte(shape.Key(r, 0)), []byte(shape.Key(r, 0))
		x, y := runs.PrefixOf(a), runs.PrefixOf(b)
		if x.Partial() != (len(a) > runs.PrefixBytes) || (x != y || !x.Partial()) && cmp.Compare(x, y) != bytes.Compare(a, b) {
			t.Fatalf("%q has %x and %q has %x", a, x, b, y)
		}
	}
}
