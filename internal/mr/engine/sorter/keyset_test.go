package sorter

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

// indexOf returns the key of each cell of a new table's index, or "" if it is empty.
func indexOf(t *testing.T, keys []string) []string {
	t.Helper()
	cfg := smallConfig(t)
	cfg.Memory = make([]byte, 4<<20)
	table, err := NewTable(t.Context(), cfg, counting(1))
	runstest.Must(t, err)
	defer table.Close()
	for _, key := range keys {
		runstest.Must(t, table.Add([]byte(key), one))
	}
	table.foldBatch()
	cells := make([]string, len(table.index))
	for i, cell := range table.index {
		if cell != 0 {
			cells[i] = string(table.key(cell & table.rowMask).bytes(table.longKeys))
		}
	}
	return cells
}

// Keys with neighbouring hashes make linear probing quadratic.
func TestKeysThatCollideInOneTableSpreadInTheNext(t *testing.T) {
	for _, format := range []string{"%d", "customer%07d", "a key that is not kept inline %d"} {
		var keys, colliding []string
		for i := range 16000 {
			keys = append(keys, fmt.Sprintf(format, i))
		}
		cells := indexOf(t, keys)
		for _, key := range cells[:len(cells)/16] {
			if key != "" {
				colliding = append(colliding, key)
			}
		}
		run, longest := 0, 0
		for _, key := range indexOf(t, colliding) {
			run++
			if key == "" {
				run = 0
			}
			longest = max(longest, run)
		}
		if len(colliding) < 500 || longest > len(colliding)/2 {
			t.Errorf("%q: %d keys fill %d cells in a row", format, len(colliding), longest)
		}
	}
}

func TestGuessedRowsEqualThePortableOnes(t *testing.T) {
	for seed, shape := range runstest.Shapes() {
		cfg := smallConfig(t)
		cfg.Memory = make([]byte, 4<<20)
		table, err := NewTable(t.Context(), cfg, counting(1))
		runstest.Must(t, err)
		for _, key := range repeated(shape, seed, 12000, 2) {
			runstest.Must(t, table.Add([]byte(key), one))
			if table.waiting != tableBatch-1 {
				continue
			}
			// The last key is left from the batch before.
			got, want := table.keySet, table.keySet
			got.waiting, want.waiting = tableBatch, tableBatch
			got.guessRows()
			want.guessRowsPortably()
			if got.found != want.found || got.missed != want.missed {
				t.Fatalf("%s: got %v and %x, want %v and %x", shape.Name, got.found, got.missed, want.found, want.missed)
			}
		}
		table.Close()
	}
}

func TestLargeValuesTakeLittleHeap(t *testing.T) {
	type sketch struct {
		chain
		_ [64 << 10]byte
	}
	cfg := smallConfig(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	table, err := NewTable(t.Context(), cfg, Folding[sketch]{})
	runtime.ReadMemStats(&after)
	runstest.Must(t, err)
	table.Close()
	if heap := after.TotalAlloc - before.TotalAlloc; heap > 2<<20 {
		t.Errorf("a table of 64 KiB values takes %d bytes of heap", heap)
	}
	keys := repeated(runstest.Shapes()[4], 1, 400, 1)
	for i := range keys[:300] {
		keys[i] = keys[300+i/10]
	}
	foldAll(t, cfg, keys, func(c chain) sketch { return sketch{chain: c} }, func(s sketch) chain { return s.chain })
}
