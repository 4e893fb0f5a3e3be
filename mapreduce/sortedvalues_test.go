package mapreduce_test

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/mapreduce"
)

// emitting is a source of the given pairs.
func emitting[K, V any](pairs ...mapreduce.Pair[K, V]) mapreduce.Source[K, V] {
	return mapreduce.MapFrom(mapreduce.Rows(int64(len(pairs))), func(_ *mapreduce.Task, rows iter.Seq[int64], emit func(K, V)) error {
		for row := range rows {
			emit(pairs[row].Key, pairs[row].Value)
		}
		return nil
	})
}

func pair[K, V any](key K, value V) mapreduce.Pair[K, V] {
	return mapreduce.Pair[K, V]{Key: key, Value: value}
}

func TestStructsSortCombineAndPrintByField(t *testing.T) {
	type key struct {
		name []byte
		age  time.Duration `heddle:"desc"`
	}
	type total struct{ n, sum int }
	r := mustRun(t, mapreduce.Job[key, total]{
		Source: emitting(
			pair(key{[]byte("ab"), 0}, total{1, 1}), pair(key{[]byte("a"), -time.Second}, total{1, 2}),
			pair(key{[]byte("a"), time.Hour}, total{1, 3}), pair(key{[]byte("ab"), 0}, total{1, 4})),
		Combine: func(a, b total) total { return total{a.n + b.n, a.sum + b.sum} },
	}, "", "--split-size=200B")
	equal(t, r.output(), "a\t1h0m0s\t1\t3\na\t-1s\t1\t2\nab\t0s\t2\t5\n")
}

type plainCodec struct{}

func (plainCodec) Append(dst []byte, s string) []byte { return append(dst, s...) }
func (plainCodec) Decode(data []byte) (string, error) { return string(data), nil }

func TestSortedValuesStayWithTheirKey(t *testing.T) {
	type job = mapreduce.Job[string, int]
	random := rand.New(rand.NewPCG(4, 4))
	var pairs []mapreduce.Pair[string, int]
	values := map[string][]int{}
	for range 2000 {
		// Each key is the start of another, and so could be taken for it with a value.
		key, value := "a\x00\x01\x80\xff\x00b"[:random.IntN(8)], random.IntN(1000)-500
		if len(key) == 7 {
			key += strings.Repeat("k", 240+random.IntN(10)) // around the length that needs more than a byte
		}
		pairs, values[key] = append(pairs, pair(key, value)), append(values[key], value)
	}
	var want []string
	for key, list := range values {
		want = append(want, fmt.Sprintf("%s\t%v\n", key, slices.Sorted(slices.Values(list))))
	}
	slices.Sort(want)

	for name, j := range map[string]job{
		"hash":        {},
		"total order": {TotalOrder: true},
		"own order":   {TotalOrder: true, Order: descending},
		"own codec":   {KeyCodec: plainCodec{}, Partition: func(key string, n int) int { return len(key) % n }},
	} {
		j.Source, j.SortValues = emitting(pairs...), true
		j.Sink = mapreduce.ReduceTo(mapreduce.Output[string, []int]{},
			func(_ *mapreduce.Task, groups iter.Seq2[string, iter.Seq[int]], emit func(string, []int)) error {
				for key, values := range groups {
					emit(key, slices.Collect(values))
				}
				return nil
			})
		if got := mustRun(t, j, "", "--reducers=3", "--split-size=50KiB").sortedLines(); !slices.Equal(got, want) {
			t.Errorf("%s: got %.200q", name, got)
		}
	}
	slices.SortFunc(pairs, func(a, b mapreduce.Pair[string, int]) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), a.Value-b.Value)
	})
	var all strings.Builder
	for _, p := range pairs {
		fmt.Fprintf(&all, "%s\t%d\n", p.Key, p.Value)
	}
	slices.Reverse(pairs)
	equal(t, mustRun(t, job{Source: emitting(pairs...), SortValues: true, TotalOrder: true}, "", "--reducers=3").output(), all.String())
}
