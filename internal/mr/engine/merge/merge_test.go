package merge_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

// A list is an iterator that overwrites each record with the next, as a real
// one may, and that ends with err.
type list struct {
	records []runstest.Record
	buffer  []byte
	err     error
}

func (l *list) Next() (key, value []byte, ok bool) {
	clear(l.buffer)
	if len(l.records) == 0 {
		return nil, nil, false
	}
	r := l.records[0]
	l.records = l.records[1:]
	l.buffer = append(append(l.buffer[:0], r.Key...), r.Value...)
	return l.buffer[:len(r.Key)], l.buffer[len(r.Key):], true
}

func (l *list) Err() error { return l.err }

func keys(text string) *list {
	l := &list{}
	for i, key := range strings.Split(text, " ") {
		l.records = append(l.records, runstest.Record{Key: key, Value: fmt.Sprint(i)})
	}
	return l
}

func TestTreeIsAStableSort(t *testing.T) {
	for seed := range 64 {
		r := runstest.Rand(seed)
		compare := runstest.Pick(r, nil, nil, runstest.Backwards)
		all := runstest.Shapes()[seed%8].Records(r, r.IntN(500))
		var sources []runs.Iterator
		for rest := all; len(rest) > 0; {
			n := min(len(rest), r.IntN(2+4*seed))
			sources = append(sources, &list{records: runstest.Sorted(rest[:n], compare)})
			rest = rest[n:]
		}
		got, err := runstest.Collect(merge.New(sources, compare))
		runstest.Must(t, err)
		runstest.Equal(t, got, runstest.Sorted(all, compare))
	}
}

// FuzzTree merges files, whose keys differ around the edges of columns and beyond the last offset.
func FuzzTree(f *testing.F) {
	f.Add("a,,abcdefghijk,abcdefghijk\x00,abcdefghijkl,abcdefghijklmnopqrstuv,abcdefghijklmnopqrstuvw,a,abcdefghijk", uint16(0), uint8(3))
	f.Add("a,,abcdefghijklm,b,abcdefghijk\xff,abcdefghijkl,,ab,abcdefghijklm,abcdefghijklmnopqrstuvwxyz,aa", uint16(2790), uint8(4))
	f.Fuzz(func(t *testing.T, keys string, shared uint16, width uint8) {
		parts := make([][]runstest.Record, 1+width%9)
		for i, key := range strings.Split(strings.Repeat(keys[:min(len(keys), 200)]+",", 7), ",") {
			record := runstest.Record{Key: strings.Repeat("s", int(shared%3000)) + key, Value: fmt.Sprint(i)}
			parts[i%len(parts)] = append(parts[i%len(parts)], record)
		}
		list := merge.NewRunList(merge.Config{Dir: t.TempDir(), Partitions: 1})
		for _, part := range parts {
			spill(t, list, runstest.Sorted(part, nil))
		}
		pass, err := list.Open(t.Context(), make([]byte, list.Len()*70<<10))
		runstest.Must(t, err)
		defer pass.Close()
		records, err := pass.Partition(0)
		runstest.Must(t, err)
		got, err := runstest.Collect(records)
		runstest.Must(t, err)
		runstest.Equal(t, got, runstest.Sorted(slices.Concat(parts...), nil))
	})
}

func TestGroupsByPrefix(t *testing.T) {
	groups := merge.NewGroups(keys("a.1 a.22 ab.1 long-enough-1.x long-enough-1.y long-enough-2. z.1"), nil)
	groups.ByPrefix(func(key []byte) int { return slices.Index(key, '.') + 1 })
	var got []string
	for first, ok := groups.NextGroup(); ok; first, ok = groups.NextGroup() {
		records, err := runstest.Collect(groups)
		runstest.Must(t, err)
		got = append(got, fmt.Sprint(string(first), len(records)))
	}
	if diff := cmp.Diff([]string{"a.2", "ab.1", "long-enough-1.2", "long-enough-2.1", "z.1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTreeStopsAtTheFirstFailure(t *testing.T) {
	broken := keys("b")
	broken.err = errors.New("boom")
	it := merge.New([]runs.Iterator{keys("a c d"), broken}, nil)
	got, err := runstest.Collect(it)
	if _, _, more := it.Next(); len(got) != 2 || more || !errors.Is(err, broken.err) {
		t.Errorf("got %v, then %v", got, err)
	}
}

func spill(t *testing.T, list *merge.RunList, partitions ...[]runstest.Record) {
	runstest.Must(t, list.Spill(t.Context(), func(w *runs.Writer, p int) error { return runstest.AddAll(w, partitions[p]) }))
}

func TestPileMergesWithinWidthAndMemory(t *testing.T) {
	for seed := range 12 {
		r := runstest.Rand(seed)
		cfg := merge.Config{
			Dir: t.TempDir(), Partitions: 2, Width: runstest.Pick(r, 2, 3, 7, 100), Compression: runstest.Pick(r, runs.On, runs.Off),
		}
		memory := runstest.Pick(r, 140<<10, 1<<20)
		list := merge.NewRunList(cfg)
		var want [2][]runstest.Record
		for i := range r.IntN(30) {
			var run [2][]runstest.Record
			for p := range run {
				for range r.IntN(40) {
					run[p] = append(run[p], runstest.Record{Key: runstest.Text(r, 1), Value: strings.Repeat(fmt.Sprint(i), 300)})
				}
				want[p] = append(want[p], run[p]...)
				run[p] = runstest.Sorted(run[p], nil)
			}
			spill(t, list, run[:]...)
		}
		pass, err := list.Open(t.Context(), make([]byte, memory))
		runstest.Must(t, err)
		if files, _ := os.ReadDir(cfg.Dir); len(files) != list.Len() || len(files) > cfg.Width {
			t.Fatalf("%d files for %d runs at width %d", len(files), list.Len(), cfg.Width)
		}
		for p := range want {
			records, err := pass.Partition(p)
			runstest.Must(t, err)
			got, err := runstest.Collect(records)
			runstest.Must(t, err)
			runstest.Equal(t, got, runstest.Sorted(want[p], nil))
		}
		pass.Close()
		list.Remove()
		runstest.Empty(t, cfg.Dir)
	}
}

func TestPileRewritesNoMoreThanItMust(t *testing.T) {
	list := merge.NewRunList(merge.Config{Dir: t.TempDir(), Partitions: 1, Width: 4})
	defer list.Remove()
	for _, n := range []int{50, 50, 2, 3, 50} {
		spill(t, list, make([]runstest.Record, n))
	}
	before := list.Written()
	pass, err := list.Open(t.Context(), make([]byte, 1<<20))
	runstest.Must(t, err)
	defer pass.Close()
	if n := list.Written() - before; n != 5 {
		t.Errorf("rewrote %d records, want the 5 of the two small runs", n)
	}
}

func TestPileFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		memory int
		damage func(path string) error
		want   error
	}{
		"records too large": {150000, func(string) error { return nil }, runs.ErrRecordTooLarge},
		"spill cut short":   {1 << 20, func(path string) error { return os.Truncate(path, 1000) }, runs.ErrCorrupt},
		"spill removed":     {1 << 20, os.Remove, os.ErrNotExist},
	} {
		dir := t.TempDir()
		list := merge.NewRunList(merge.Config{Dir: dir, Partitions: 1, Width: 2})
		for range 3 {
			spill(t, list, []runstest.Record{{Value: strings.Repeat("v", 100000)}})
		}
		paths, _ := filepath.Glob(filepath.Join(dir, "*"))
		runstest.Must(t, errors.Join(tc.damage(paths[0]), tc.damage(paths[1])))
		if _, err := list.Open(t.Context(), make([]byte, tc.memory)); !errors.Is(err, tc.want) {
			t.Errorf("%s: %v", name, err)
		}
		list.Remove()
		runstest.Empty(t, dir)
	}
}

func TestGroups(t *testing.T) {
	for _, tc := range []struct {
		keys    string
		compare runs.Compare
		read    int // records of each group
		want    []string
		heavy   string
	}{
		{" a a b ba ca ca ca", nil, 9, []string{":0", "a:a1,a2", "b:b3", "ba:ba4", "ca:ca5,ca6,ca7"}, "ca"},
		{"a a a b c c", nil, 1, []string{"a:a0", "b:b3", "c:c4"}, "a"},
		{"a b b c", nil, 0, []string{"a:", "b:", "c:"}, "b"},
		{"bx by ax ay az", runstest.Backwards, 9, []string{"bx:bx0,by1", "ax:ax2,ay3,az4"}, "ax"},
	} {
		source := keys(tc.keys)
		total := len(source.records)
		groups := merge.NewGroups(source, tc.compare)
		var got []string
		for first, ok := groups.NextGroup(); ok; first, ok = groups.NextGroup() {
			var records []string
			for range tc.read {
				if key, value, ok := groups.Next(); ok {
					records = append(records, string(key)+string(value))
				}
			}
			got = append(got, string(first)+":"+strings.Join(records, ","))
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%q:\n%s", tc.keys, diff)
		}
		if s := groups.Stats(); s.Groups != int64(len(tc.want)) || s.Records != int64(total) || string(s.HeaviestKey) != tc.heavy {
			t.Errorf("%q: %+v", tc.keys, s)
		}
	}
}

// BenchmarkMerge merges and groups 16 files of 100-byte records.
func BenchmarkMerge(b *testing.B) {
	const count, size, width = 1 << 20, 100, 16
	for _, shape := range runstest.Shapes()[:6] {
		b.Run(shape.Name, func(b *testing.B) {
			r := runstest.Rand(1)
			all := shape.Records(r, count)
			for i := range all {
				all[i].Value = runstest.Text(r, size-len(all[i].Key))
			}
			list := merge.NewRunList(merge.Config{Dir: b.TempDir(), Partitions: 1})
			for run := range slices.Chunk(all, count/width) {
				runstest.Must(b, list.Spill(b.Context(), func(w *runs.Writer, _ int) error {
					return runstest.AddAll(w, runstest.Sorted(run, nil))
				}))
			}
			memory := make([]byte, 8<<20)
			b.SetBytes(count * size)
			for b.Loop() {
				pass, err := list.Open(b.Context(), memory)
				runstest.Must(b, err)
				records, err := pass.Partition(0)
				runstest.Must(b, err)
				groups := merge.NewGroups(records, nil)
				for _, ok := groups.NextGroup(); ok; {
					_, ok = groups.NextGroup()
				}
				runstest.Must(b, groups.Err())
				pass.Close()
			}
		})
	}
}
