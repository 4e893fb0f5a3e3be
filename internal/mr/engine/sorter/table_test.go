package sorter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/internal/mr/engine/arena"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

// A chain is a polynomial hash of a sequence. Joining chains is associative but
// not commutative, so it shows a value that is lost, doubled or out of order.
type chain struct{ hash, scale uint64 }

func (a chain) join(b chain) chain { return chain{a.hash*b.scale + b.hash, a.scale * b.scale} }

func link(i int) chain { return chain{uint64(i) + 1, 1000003} }

// foldAll runs keys through a table of V, which is some form of chain.
func foldAll[V any](t *testing.T, cfg Config, keys []string, wrap func(chain) V, unwrap func(V) chain) Output {
	t.Helper()
	table, err := NewTable(t.Context(), cfg, Folding[V]{
		Fold: func(a, b V) V { return wrap(unwrap(a).join(unwrap(b))) },
		Append: func(dst []byte, v V) []byte {
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, unwrap(v).hash), unwrap(v).scale)
		},
		Partition: func(key []byte) int { return partitionOf(string(key), cfg.Partitions) },
		Advanced:  new(atomic.Bool),
		Fail:      func(err error) { t.Fatal(err) },
	})
	runstest.Must(t, err)
	want := map[string]chain{}
	addBytes, addString := Adder[[]byte](table), Adder[string](table)
	var reused []byte
	for i, key := range keys {
		if i%2 == 0 {
			reused = append(reused[:0], key...)
			addBytes(reused, wrap(link(i)))
		} else {
			addString(key, wrap(link(i)))
		}
		want[key] = joinTo(want, key, link(i))
	}
	out, partitions := finish(t, cfg, table.Finish)

	got, count := map[string]chain{}, int64(0)
	for p, records := range partitions {
		for i, r := range records {
			if partitionOf(r.Key, cfg.Partitions) != p || i > 0 && records[i-1].Key > r.Key {
				t.Fatalf("key %.40q is out of place", r.Key)
			}
			v := []byte(r.Value)
			got[r.Key] = joinTo(got, r.Key, chain{binary.BigEndian.Uint64(v), binary.BigEndian.Uint64(v[8:])})
			count++
		}
	}
	for key := range want {
		if got[key] != want[key] {
			t.Fatalf("key %.40q folded to %v, want %v", key, got[key], want[key])
		}
	}
	s := out.Stats
	if len(got) != len(want) || s.Records != int64(len(keys)) || s.Records-s.CombineIn+s.CombineOut != count ||
		s.Bytes != int64(len(strings.Join(keys, "")))+16*count {
		t.Fatalf("%d keys in %d records, want %d keys from %d: %+v", len(got), count, len(want), len(keys), s)
	}
	return out
}

func joinTo(sofar map[string]chain, key string, next chain) chain {
	if c, ok := sofar[key]; ok {
		return c.join(next)
	}
	return next
}

func same(c chain) chain { return c }

// repeated makes keys that come in bursts, so that the table keeps paying.
func repeated(shape runstest.Shape, seed, n, repeats int) []string {
	r := runstest.Rand(seed)
	keys := make([]string, n)
	for i := range keys {
		if i > 100 && r.IntN(repeats) > 0 {
			keys[i] = keys[i-1-r.IntN(100)]
		} else {
			keys[i] = shape.Key(r, i)
		}
	}
	return keys
}

func TestTableMatchesModel(t *testing.T) {
	type wide struct {
		chain
		_ [1000]byte
	}
	for seed, shape := range runstest.Shapes() {
		t.Run(shape.Name, func(t *testing.T) {
			r := runstest.Rand(seed)
			keys := repeated(shape, seed, 12000, 1+seed%3)
			cfg := randomConfig(t, r)
			first := foldAll(t, cfg, keys, same, same)
			if again := foldAll(t, cfg, keys, same, same); again.Digest != first.Digest {
				t.Error("a rerun in the same memory has another digest")
			}
			keys = keys[:3000]
			foldAll(t, randomConfig(t, r), keys, func(c chain) wide { return wide{chain: c} }, func(w wide) chain { return w.chain })
		})
	}
}

func TestTableOfEverySize(t *testing.T) {
	cfg := smallConfig(t)
	keys := repeated(runstest.Shapes()[5], 1, 8000, 1)
	for n := 0; n < len(keys); n = 3*n/2 + 1 {
		foldAll(t, cfg, keys[:n], same, same)
	}
}

func TestTableFoldsWhileItPays(t *testing.T) {
	const n = 20000
	shape := runstest.Shapes()[4]
	if s := foldAll(t, smallConfig(t), repeated(shape, 1, n, 3), same, same).Stats; s.CombineIn != n || s.CombineOut > n/2 {
		t.Errorf("with repeats: %+v", s)
	}
	if s := foldAll(t, smallConfig(t), repeated(shape, 1, n, 1), same, same).Stats; s.CombineIn > n/4 {
		t.Errorf("with distinct keys: %+v", s)
	}
}

func TestTableRefusesValuesWithPointers(t *testing.T) {
	if _, err := NewTable(t.Context(), smallConfig(t), Folding[[1]struct{ text string }]{}); err == nil {
		t.Error("got no error")
	}
}

func TestTableWithLargeKeys(t *testing.T) {
	keys := []string{"a"}
	for i := range 12 {
		keys = append(keys, fmt.Sprint(strings.Repeat("k", 5000*i), i%2), "a")
	}
	foldAll(t, smallConfig(t), keys, same, same)

	cfg := smallConfig(t)
	table, err := NewTable(t.Context(), cfg, counting(1))
	runstest.Must(t, err)
	_ = table.Add(make([]byte, MinMemory), one)
	if _, err := table.Finish(filepath.Join(cfg.Dir, "out")); !errors.Is(err, runs.ErrRecordTooLarge) {
		t.Errorf("got %v", err)
	}
	runstest.Empty(t, cfg.Dir)
}

func TestAdderReportsProgressAndFailures(t *testing.T) {
	folding, failure := counting(1), error(nil)
	folding.Fail = func(err error) { failure = err }
	table, err := NewTable(t.Context(), smallConfig(t), folding)
	runstest.Must(t, err)
	add := Adder[string](table)
	for i := range 3 {
		add("word", one)
		if !folding.Advanced.Swap(false) || failure != nil {
			t.Fatalf("record %d was no sign of progress, or failed: %v", i, failure)
		}
	}
	table.Close()
	folding.Advanced.Store(true)
	add("word", one)
	if !errors.Is(failure, os.ErrClosed) {
		t.Errorf("after Close: %v", failure)
	}
}

func TestLongKeysWithEqualHashesStayApart(t *testing.T) {
	cfg := smallConfig(t)
	table, err := NewTable(t.Context(), cfg, counting(1))
	runstest.Must(t, err)
	for i, last := range "abab" {
		runstest.Must(t, table.Add([]byte("sixteen bytes or more "+string(last)), one))
		table.keys[i].lo = 7
	}
	_, got := finish(t, cfg, table.Finish)
	two := string(binary.AppendVarint(nil, 2))
	runstest.Equal(t, got[0], []runstest.Record{{Key: "sixteen bytes or more a", Value: two}, {Key: "sixteen bytes or more b", Value: two}})
}

func TestShortKeysBeforeAnUnreadablePage(t *testing.T) {
	page := os.Getpagesize()
	a, err := arena.New(2 * page)
	runstest.Must(t, err)
	defer a.Close()
	runstest.Must(t, unix.Mprotect(a.Bytes()[page:], unix.PROT_NONE))
	text := a.Bytes()[:page]
	copy(text, strings.Repeat("x", page))

	cfg := smallConfig(t)
	table, err := NewTable(t.Context(), cfg, counting(1))
	runstest.Must(t, err)
	add := Adder[[]byte](table)
	var want []runstest.Record
	for n := range 20 {
		add(text[:n], one)
		add(text[page-n:], one)
		want = append(want, runstest.Record{Key: string(text[:n]), Value: string(binary.AppendVarint(nil, 2))})
	}
	_, got := finish(t, cfg, table.Finish)
	runstest.Equal(t, got[0], want)
}
