package sorter

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

func TestOnlyTheStartOfARunOfOneKeyIsPacked(t *testing.T) {
	long := "\x01" + strings.Repeat("v", 126)
	repeated := func(n int, key, value string) []runstest.Record {
		return slices.Repeat([]runstest.Record{{Key: key, Value: value}}, n)
	}
	cfg := smallConfig(t)
	s, err := New(t.Context(), cfg)
	runstest.Must(t, err)
	s.Pack()
	added := slices.Concat(repeated(2, "a", "\x00l"), repeated(maxPacked+3, "a", "\x01r"), repeated(2, "b", long),
		repeated(2, "long key 1", "\x01x"), repeated(2, "long key 2", "\x01y"))
	runstest.Must(t, addAll(s, added))
	out, got := finish(t, cfg, s.Finish)
	runstest.Equal(t, got[0], slices.Concat(
		repeated(2, "a", "\x00l"), repeated(1, "a", "\x08r"+strings.Repeat("\x01r", 7)), repeated(3, "a", "\x01r"), repeated(2, "b", long),
		repeated(1, "long key 1", "\x02x\x01x"), repeated(1, "long key 2", "\x02y\x01y")))
	if want := int64(len(added)); out.Stats.Records != want || out.Stats.SpilledRecords != want {
		t.Errorf("of %d records, it counted %+v", want, out.Stats)
	}
}

// A partitioner may spread the values of one key, as for a skewed join.
func TestValuesForDifferentPartitionsAreNotPacked(t *testing.T) {
	cfg := smallConfig(t)
	cfg.Partitions = 3
	s, err := New(t.Context(), cfg)
	runstest.Must(t, err)
	s.Pack()
	for partition := range cfg.Partitions {
		runstest.Must(t, s.Add(partition, []byte("a"), []byte("\x01r")))
	}
	_, got := finish(t, cfg, s.Finish)
	for partition := range cfg.Partitions {
		runstest.Equal(t, got[partition], []runstest.Record{{Key: "a", Value: "\x01r"}})
	}
}
