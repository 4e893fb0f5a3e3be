package sorter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

// dirtyMemory is neither zeroed nor aligned.
func dirtyMemory(size int) []byte { return bytes.Repeat([]byte{0xa5}, size+3)[3:] }

func smallConfig(t *testing.T) Config {
	return Config{Memory: dirtyMemory(MinMemory), Dir: t.TempDir(), Partitions: 1}
}

func randomConfig(t *testing.T, r *rand.Rand) Config {
	return Config{
		Memory:      dirtyMemory(runstest.Pick(r, MinMemory, MinMemory+r.IntN(MinMemory), 8<<20)),
		Dir:         t.TempDir(),
		Partitions:  runstest.Pick(r, 1, 1, 3, 40),
		Compression: runstest.Pick(r, runs.Auto, runs.Thrifty, runs.On, runs.Off),
		MergeWidth:  runstest.Pick(r, 0, 2, 3),
	}
}

func partitionOf(key string, partitions int) int {
	return int(xxh3.HashString(key) % uint64(partitions))
}

// finish returns the output's partitions and checks that no spill is left.
func finish(t *testing.T, cfg Config, finish func(string) (Output, error)) (Output, [][]runstest.Record) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	out, err := finish(path)
	runstest.Must(t, err)
	runstest.Empty(t, cfg.Dir)
	if info, err := os.Stat(path); err != nil || info.Size() != out.Size {
		t.Fatalf("the output claims %d bytes: %v, %v", out.Size, info, err)
	}
	partitions := make([][]runstest.Record, cfg.Partitions)
	for p := range partitions {
		partitions[p] = runstest.ReadPartition(t, path, p, out.Digest)
	}
	return out, partitions
}

func addAll(s *Sorter, records []runstest.Record) error {
	for _, r := range records {
		if err := s.Add(partitionOf(r.Key, s.cfg.Partitions), []byte(r.Key), []byte(r.Value)); err != nil {
			return err
		}
	}
	return nil
}

func sortAll(t *testing.T, cfg Config, records []runstest.Record) (Output, [][]runstest.Record) {
	t.Helper()
	s, err := New(t.Context(), cfg)
	runstest.Must(t, err)
	runstest.Must(t, addAll(s, records))
	return finish(t, cfg, s.Finish)
}

func checkAgainstModel(t *testing.T, cfg Config, got [][]runstest.Record, records []runstest.Record) {
	t.Helper()
	want := make([][]runstest.Record, cfg.Partitions)
	for _, r := range runstest.Sorted(records, cfg.Compare) {
		p := partitionOf(r.Key, cfg.Partitions)
		want[p] = append(want[p], r)
	}
	for p := range want {
		runstest.Equal(t, got[p], want[p])
	}
}

func TestSortMatchesModel(t *testing.T) {
	shapes := runstest.Shapes()
	for seed := range 3 * len(shapes) {
		shape := shapes[seed%len(shapes)]
		t.Run(fmt.Sprint(shape.Name, " ", seed), func(t *testing.T) {
			r := runstest.Rand(seed)
			records := shape.Records(r, []int{r.IntN(100), 12000, 5000}[seed/len(shapes)])
			cfg := randomConfig(t, r)
			if seed >= 2*len(shapes) || seed < len(shapes) && seed%2 == 0 {
				cfg.Compare = runstest.Backwards
			}
			out, got := sortAll(t, cfg, records)
			checkAgainstModel(t, cfg, got, records)

			other := randomConfig(t, r)
			other.Partitions, other.Compare = cfg.Partitions, cfg.Compare
			if again, _ := sortAll(t, other, records); again.Digest != out.Digest {
				t.Error("the digest depends on memory, merge width or compression")
			}
		})
	}
}

// FuzzSort takes the keys from a fuzzer, which is good at finding shared prefixes.
func FuzzSort(f *testing.F) {
	f.Add("a,,abcdefg,abcdefg\x00,abcdefgh,abcdefghijklmn,abcdefghijklmno", uint8(30))
	f.Fuzz(func(t *testing.T, keys string, copies uint8) {
		var records []runstest.Record
		for key := range strings.SplitSeq(strings.Repeat(keys[:min(len(keys), 1000)]+",", int(copies)), ",") {
			records = append(records, runstest.Record{Key: key, Value: strconv.Itoa(len(records))})
		}
		cfg := smallConfig(t)
		_, got := sortAll(t, cfg, records)
		checkAgainstModel(t, cfg, got, records)
	})
}

func TestEmptyOutput(t *testing.T) {
	cfg := smallConfig(t)
	cfg.Partitions = 3
	_, got := sortAll(t, cfg, nil)
	checkAgainstModel(t, cfg, got, nil)
}

func TestLargestRecordsMergeInManyPasses(t *testing.T) {
	r := runstest.Rand(1)
	cfg := smallConfig(t)
	const limit = MinMemory/4 - cacheLine
	var records []runstest.Record
	for range 60 {
		size := runstest.Pick(r, limit, limit, 30000, 10)
		key := runstest.Text(r, runstest.Pick(r, 5, size))
		records = append(records, runstest.Record{Key: key, Value: strings.Repeat("v", size-len(key))})
	}
	cfg.Compression = runs.On
	out, got := sortAll(t, cfg, records)
	checkAgainstModel(t, cfg, got, records)
	if out.Stats.SpilledRecords <= 2*out.Stats.Records {
		t.Errorf("no intermediate pass: %+v", out.Stats)
	}
}

func TestRefusalsAreStickyAndLeaveNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		partition, size int
		want            string
	}{
		"large record":       {0, MinMemory/4 + 1, "give the task more memory"},
		"negative partition": {-1, 1, "partition -1"},
		"high partition":     {1, 1, "partition 1, outside 0 to 0"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := smallConfig(t)
			s, err := New(t.Context(), cfg)
			runstest.Must(t, err)
			runstest.Must(t, addAll(s, runstest.Shapes()[0].Records(runstest.Rand(1), 6000)))
			first := s.Add(tc.partition, nil, make([]byte, tc.size))
			if first == nil || !strings.Contains(first.Error(), tc.want) {
				t.Fatalf("got %v, want %q", first, tc.want)
			}
			if err := s.Add(0, nil, nil); !errors.Is(err, first) {
				t.Errorf("a later Add: %v", err)
			}
			if _, err := s.Finish(filepath.Join(cfg.Dir, "out")); !errors.Is(err, first) {
				t.Errorf("Finish: %v", err)
			}
			runstest.Empty(t, cfg.Dir)
		})
	}
}

func TestCancellationAtEveryStepLeavesNothing(t *testing.T) {
	records := runstest.Shapes()[0].Records(runstest.Rand(1), 10000)
	stop := errors.New("stop")
	for _, compare := range []runs.Compare{nil, runstest.Backwards} {
		for step := 0; ; step += 3 {
			ctx, cancel := context.WithCancelCause(t.Context())
			cfg, calls := smallConfig(t), 0
			cfg.MergeWidth, cfg.Compare = 2, compare
			cfg.Progress = func() {
				calls++
				if calls > step {
					cancel(stop)
				}
			}
			s, err := New(ctx, cfg)
			runstest.Must(t, err)
			_ = addAll(s, records) // Finish repeats the error
			_, err = s.Finish(filepath.Join(cfg.Dir, "out"))
			cancel(nil)
			if err == nil && step > 9 {
				break
			}
			if !errors.Is(err, stop) || calls > step+3 {
				t.Fatalf("canceled at step %d, went on to %d: %v", step, calls, err)
			}
			runstest.Empty(t, cfg.Dir)
		}
	}
}

// sumValues adds up decimal values. Like streaming's combiner, it emits from
// another goroutine than it reads in.
func sumValues(records runs.Iterator, emit func(key, value []byte) error) error {
	sums := make(chan runstest.Record, 1024)
	go func() {
		defer close(sums)
		groups := merge.NewGroups(records, nil)
		for key, ok := groups.NextGroup(); ok; key, ok = groups.NextGroup() {
			sum := 0
			for _, value, ok := groups.Next(); ok; _, value, ok = groups.Next() {
				n, _ := strconv.Atoi(string(value))
				sum += n
			}
			sums <- runstest.Record{Key: string(key), Value: strconv.Itoa(sum)}
		}
	}()
	var err error
	for r := range sums {
		err = emit([]byte(r.Key), []byte(r.Value))
	}
	return err
}

func TestCombinerRunsOnSpillsAndOnTheirMerge(t *testing.T) {
	for _, count := range []int{100, 25000} {
		cfg := smallConfig(t)
		cfg.Partitions, cfg.Combine = 3, sumValues
		records := runstest.Shapes()[5].Records(runstest.Rand(1), count)
		out, got := sortAll(t, cfg, records)

		sums := map[string]int{}
		for i, r := range records {
			sums[r.Key] += i
		}
		var want []runstest.Record
		for key, sum := range sums {
			want = append(want, runstest.Record{Key: key, Value: strconv.Itoa(sum)})
		}
		checkAgainstModel(t, cfg, got, want)
		if s := out.Stats; s.Records != int64(count) || s.CombineIn-s.CombineOut != int64(count-len(want)) || s.SpilledRecords != s.CombineOut {
			t.Errorf("%d records with %d keys gave %+v", count, len(want), s)
		}
	}
}

func TestCombinerSkipsEmptyPartitionsAndCanFail(t *testing.T) {
	cfg, calls, boom := smallConfig(t), 0, errors.New("boom")
	cfg.Partitions = 5
	cfg.Combine = func(records runs.Iterator, _ func(_, _ []byte) error) error {
		calls++
		if _, _, ok := records.Next(); ok {
			return boom
		}
		return nil
	}
	s, err := New(t.Context(), cfg)
	runstest.Must(t, err)
	runstest.Must(t, s.Add(3, []byte("k"), nil))
	if _, err := s.Finish(filepath.Join(cfg.Dir, "out")); !errors.Is(err, boom) || calls != 1 {
		t.Errorf("%d calls: %v", calls, err)
	}
	runstest.Empty(t, cfg.Dir)
}

func TestAddDoesNotAllocate(t *testing.T) {
	cfg := smallConfig(t)
	s, err := New(t.Context(), cfg)
	runstest.Must(t, err)
	defer s.Close()
	table, err := NewTable(t.Context(), smallConfig(t), counting(1))
	runstest.Must(t, err)
	defer table.Close()
	short, long := []byte("word"), []byte("a key that is not kept inline")
	add := Adder[[]byte](table)
	allocs := testing.AllocsPerRun(1000, func() {
		runstest.Must(t, s.Add(0, short, long))
		add(short, one)
		add(long, one)
	})
	if allocs > 0 {
		t.Errorf("%v allocations a record", allocs)
	}
}
