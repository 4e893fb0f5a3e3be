// Package runstest has the records and the naive model that the engine's tests
// and benchmarks share.
package runstest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// A Record is a key and its value.
type Record struct {
	Key, Value string
}

// A Shape makes the i-th key of some kind.
type Shape struct {
	Name string
	Key  func(r *rand.Rand, i int) string
}

// Shapes lists ordinary keys and those that defeat the engine's shortcuts.
func Shapes() []Shape {
	const site = "https://www.example.com/catalogue/products/"
	return []Shape{
		{"random", func(r *rand.Rand, _ int) string { return Text(r, 10+r.IntN(20)) }},
		{"shared prefix", func(r *rand.Rand, _ int) string { return site + Text(r, 1) + "/reviews/by-date/" + Text(r, 6) }},
		{"equal", func(*rand.Rand, int) string { return site }},
		{"sorted", func(_ *rand.Rand, i int) string { return fmt.Sprintf("%020d", i) }},
		{"descending", func(_ *rand.Rand, i int) string { return fmt.Sprintf("%012d", 1<<30-i) }},
		{"skewed", func(r *rand.Rand, _ int) string { return fmt.Sprint("key-", r.IntN(1<<r.IntN(20))) }},
		{"ladder", func(r *rand.Rand, _ int) string { return strings.Repeat("a", r.IntN(400)) }},
		{"extreme bytes", func(r *rand.Rand, _ int) string {
			key := make([]byte, r.IntN(19))
			for i := range key {
				key[i] = "\x00\x00\x00\xff"[r.IntN(4)]
			}
			return string(key)
		}},
	}
}

// Records makes n records whose values tell their order.
func (s Shape) Records(r *rand.Rand, n int) []Record {
	records := make([]Record, n)
	for i := range records {
		records[i] = Record{s.Key(r, i), fmt.Sprint(i)}
	}
	return records
}

// Text returns n random letters and digits.
func Text(r *rand.Rand, n int) string {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

// Rand returns a seeded generator.
func Rand(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// Pick returns one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Backwards is a custom order. It ignores a key's last byte, so that different
// keys tie.
func Backwards(a, b []byte) int {
	return bytes.Compare(b[:max(0, len(b)-1)], a[:max(0, len(a)-1)])
}

// Sorted is the model: a stable sort of a copy.
func Sorted(records []Record, compare runs.Compare) []Record {
	if compare == nil {
		compare = bytes.Compare
	}
	keys, order := make([][]byte, len(records)), make([]int, len(records))
	for i, r := range records {
		keys[i], order[i] = []byte(r.Key), i
	}
	slices.SortFunc(order, func(i, j int) int {
		if c := compare(keys[i], keys[j]); c != 0 {
			return c
		}
		return i - j
	})
	sorted := make([]Record, len(records))
	for to, from := range order {
		sorted[to] = records[from]
	}
	return sorted
}

// Collect reads an iterator to its end.
func Collect(it runs.Iterator) ([]Record, error) {
	var records []Record
	for {
		key, value, ok := it.Next()
		if !ok {
			return records, it.Err()
		}
		records = append(records, Record{string(key), string(value)})
	}
}

// Equal fails the test at the first difference.
func Equal(tb testing.TB, got, want []Record) {
	tb.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			tb.Fatalf("record %d is %.80q, want %.80q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		tb.Fatalf("got %d records, want %d", len(got), len(want))
	}
}

// AddAll writes records to the open partition of w.
func AddAll(w *runs.Writer, records []Record) error {
	for _, r := range records {
		if err := w.Add([]byte(r.Key), []byte(r.Value)); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile writes a file with the given partitions.
func WriteFile(tb testing.TB, path string, compression runs.Compression, partitions ...[]Record) runs.Summary {
	tb.Helper()
	file, err := os.Create(path)
	Must(tb, err)
	w := runs.NewWriter(tb.Context(), file, runs.WriterOptions{Partitions: len(partitions), Compression: compression})
	for _, records := range partitions {
		Must(tb, AddAll(w, records))
		Must(tb, w.EndPartition())
	}
	summary, err := w.Finish()
	Must(tb, err)
	return summary
}

// ReadPartition returns the records of one partition of a file.
func ReadPartition(tb testing.TB, path string, partition int, digest uint64) []Record {
	tb.Helper()
	file, err := os.Open(path)
	Must(tb, err)
	defer file.Close()
	segment, err := runs.ReadEntry(file, partition, digest)
	Must(tb, err)
	records, err := Collect(runs.NewReader(tb.Context(), file, segment, nil))
	Must(tb, err)
	return records
}

// Empty fails the test if dir holds anything.
func Empty(tb testing.TB, dir string) {
	tb.Helper()
	left, err := os.ReadDir(dir)
	if err != nil || len(left) > 0 {
		tb.Fatalf("left behind: %v (%v)", left, err)
	}
}

// Must fails the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
