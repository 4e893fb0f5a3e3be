package sorter

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/arena"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

func benchConfig(b *testing.B) Config {
	a, err := arena.New(160 << 20)
	runstest.Must(b, err)
	a.UseHugePages()
	b.Cleanup(func() { runstest.Must(b, a.Close()) })
	return Config{Memory: a.Bytes(), Dir: b.TempDir(), Partitions: 4}
}

func finishAndRemove(b *testing.B, finish func(string) (Output, error), dir string) {
	path := filepath.Join(dir, "out")
	_, err := finish(path)
	runstest.Must(b, err)
	runstest.Must(b, os.Remove(path))
}

// BenchmarkSort runs a map task over 100-byte records.
func BenchmarkSort(b *testing.B) {
	for _, shape := range runstest.Shapes()[:6] {
		b.Run(shape.Name, func(b *testing.B) { benchSort(b, shape, nil) })
	}
	b.Run("comparator", func(b *testing.B) { benchSort(b, runstest.Shapes()[0], runstest.Backwards) })
}

func benchSort(b *testing.B, shape runstest.Shape, compare runs.Compare) {
	const count, size = 1 << 20, 100
	r := runstest.Rand(1)
	input, keySizes := make([]byte, 0, count*size), make([]uint8, count)
	for i := range count {
		key := shape.Key(r, i)
		input = append(append(input, key...), runstest.Text(r, size-len(key))...)
		keySizes[i] = uint8(len(key))
	}
	cfg := benchConfig(b)
	cfg.Compare = compare
	b.SetBytes(count * size)
	b.ReportAllocs()
	for b.Loop() {
		s, err := New(b.Context(), cfg)
		runstest.Must(b, err)
		for i, n := range keySizes {
			record := input[i*size:][:size]
			_ = s.Add(int(record[0])%cfg.Partitions, record[:n], record[n:])
		}
		finishAndRemove(b, s.Finish, cfg.Dir)
	}
}

const one int64 = 1

func counting(partitions int) Folding[int64] {
	return Folding[int64]{
		Fold:      func(a, b int64) int64 { return a + b },
		Append:    binary.AppendVarint,
		Partition: func(key []byte) int { return len(key) % partitions },
		Advanced:  new(atomic.Bool),
		Fail:      func(err error) { panic(err) },
	}
}

// BenchmarkTable counts words. The common case follows Zipf's law and has about
// as many distinct words as 100 MB of English.
func BenchmarkTable(b *testing.B) {
	zipf := rand.NewZipf(runstest.Rand(1), 1.1, 2, 1<<20)
	word := func(rank uint64) string {
		return runstest.Text(runstest.Rand(int(rank)), 2+len(fmt.Sprint(rank))+int(rank%4))
	}
	b.Run("words", func(b *testing.B) { benchTable(b, func(int) string { return word(zipf.Uint64()) }) })
	b.Run("urls", func(b *testing.B) {
		benchTable(b, func(int) string { return "https://www.example.com/" + word(zipf.Uint64()) })
	})
	b.Run("distinct", func(b *testing.B) { benchTable(b, func(i int) string { return word(uint64(i)) }) })
}

func benchTable(b *testing.B, word func(i int) string) {
	var text []byte
	var sizes []uint8
	for i := 0; len(text) < 100<<20; i++ {
		w := word(i)
		text, sizes = append(text, w...), append(sizes, uint8(len(w)))
	}
	cfg := benchConfig(b)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		t, err := NewTable(b.Context(), cfg, counting(cfg.Partitions))
		runstest.Must(b, err)
		rest, add := text, Adder[[]byte](t)
		for _, n := range sizes {
			add(rest[:n], one)
			rest = rest[n:]
		}
		finishAndRemove(b, t.Finish, cfg.Dir)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(sizes)), "ns/word")
}

// BenchmarkTinyTask shows that a task's fixed cost does not follow its memory.
func BenchmarkTinyTask(b *testing.B) {
	cfg := benchConfig(b)
	key := []byte("word")
	b.ReportAllocs()
	for b.Loop() {
		t, err := NewTable(b.Context(), cfg, counting(cfg.Partitions))
		runstest.Must(b, err)
		_ = t.Add(key, one)
		finishAndRemove(b, t.Finish, cfg.Dir)
	}
}
