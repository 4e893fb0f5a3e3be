package blocks

import (
	"bytes"
	"runtime"
	"testing"
)

func TestResultsOutliveTheirSourceAndLaterResults(t *testing.T) {
	var (
		strings  Strings
		values   Values[int]
		texts    []string
		pointers []*int
	)
	textOf := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i%(MaxShared+3)) }
	for i := range 1000 {
		text := textOf(i)
		texts, pointers = append(texts, strings.String(text)), append(pointers, values.New(i))
		clear(text)
	}
	for i := range texts {
		if texts[i] != string(textOf(i)) || *pointers[i] != i {
			t.Fatalf("result %d became %q and %d", i, texts[i], *pointers[i])
		}
	}
}

func TestAKeptStringHoldsOnlyItsBlock(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var strings Strings
	kept := make([]string, 2000)
	before := heap()
	for i := range 1000 * len(kept) {
		kept[i/1000] = strings.String([]byte("ten bytes."))
	}
	if each := (heap() - before) / int64(len(kept)); each > 300 {
		t.Errorf("each string holds %d bytes", each)
	}
	runtime.KeepAlive(kept)
}
