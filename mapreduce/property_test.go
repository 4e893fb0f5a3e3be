package mapreduce_test

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
)

// randomText has common and rare words, short and long, some with a long shared
// prefix and some that are not UTF-8. Its lines may be empty or repeated.
func randomText(random *rand.Rand, size int) string {
	var text strings.Builder
	for text.Len() < size {
		for i := range random.IntN(5) {
			if i > 0 {
				text.WriteString([]string{" ", "\t", "  "}[random.IntN(3)])
			}
			prefix := []string{"", "", "w", "\xff\x00", "https://example.com/a/long/shared/path/"}[random.IntN(5)]
			fmt.Fprintf(&text, "%s%x", prefix, random.IntN(1<<(1+random.IntN(22))))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func randomTuning(random *rand.Rand) []string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	return []string{
		fmt.Sprintf("--split-size=%dB", 20_000<<random.IntN(5)+random.IntN(1000)),
		"--sort-buffer=" + pick("512KiB", "700KiB", "16MiB"),
		"--merge-width=" + pick("2", "3", "100"),
		"--reducers=" + pick("1", "2", "3", "7"),
		"--compress-shuffle=" + pick("true", "false"),
	}
}

// tightest makes one map spill and merge in several passes.
var tightest = []string{"--split-size=1GiB", "--sort-buffer=512KiB", "--merge-width=2", "--reducers=2"}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
}

func eachWord[V any](value func(word string) V) func(*mapreduce.Task, []byte, func(string, V)) error {
	return func(_ *mapreduce.Task, line []byte, emit func(string, V)) error {
		for _, word := range words(string(line)) {
			emit(word, value(word))
		}
		return nil
	}
}

func descending(a, b string) int { return strings.Compare(b, a) }

func TestOutputDoesNotDependOnTuning(t *testing.T) {
	contents := []string{randomText(rand.New(rand.NewPCG(1, 1)), 600_000), "", randomText(rand.New(rand.NewPCG(1, 2)), 9000) + "unended"}
	input := folder(t, "a", contents[0], "b", contents[1], "c", contents[2])
	all := strings.Join(contents, "") + "\n"

	lines := strings.Split(strings.TrimSuffix(all, "\n"), "\n")
	slices.Sort(lines)
	counts := map[string]int{}
	for _, word := range words(all) {
		counts[word]++
	}
	var counted, tallied, initials []string
	byInitial := map[byte]int{}
	for word, n := range counts {
		counted = append(counted, fmt.Sprintf("%s\t%d\n", word, n))
		tallied = append(tallied, word+"\t"+strings.Repeat("|", n)+"\n")
		byInitial[word[0]] += n
	}
	for initial, n := range byInitial {
		initials = append(initials, fmt.Sprintf("%d\t%d\n", initial, n))
	}
	backwards := slices.SortedFunc(slices.Values(words(all)), descending)

	for number, c := range []struct {
		name    string
		program mapreduce.Program
		// set is the lines in any order, and sequence the parts in name order.
		set      []string
		sequence string
	}{
		{name: "sort", program: bundledJob("sort"), sequence: strings.Join(lines, "\n") + "\n"},
		{name: "folded in a table", program: bundledJob("wordcount"), set: counted},
		{name: "folded in the buffer", set: tallied, program: mapreduce.Job[string, []byte]{
			Map:     eachWord(func(string) []byte { return []byte("|") }),
			Combine: func(a, b []byte) []byte { return append(a, b...) },
		}},
		{name: "own order", sequence: strings.Join(backwards, "\n") + "\n", program: mapreduce.Job[string, nothing]{
			Map: eachWord(func(string) nothing { return nothing{} }), Order: descending, TotalOrder: true,
		}},
		{name: "own groups", set: initials, program: mapreduce.Job[string, int]{
			Map: eachWord(func(string) int { return 1 }), Combine: mapreduce.Sum[int], TotalOrder: true,
			Group: func(a, b string) int { return strings.Compare(a[:1], b[:1]) },
			Sink: mapreduce.ReduceTo(mapreduce.Output[byte, int]{},
				func(_ *mapreduce.Task, groups iter.Seq2[string, iter.Seq[int]], emit func(byte, int)) error {
					for first, counts := range groups {
						total := 0
						for n := range counts {
							total += n
						}
						emit(first[0], total)
					}
					return nil
				}),
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(2, uint64(number)))
			slices.Sort(c.set)
			for i, tuning := range [][]string{tightest, randomTuning(random), randomTuning(random), randomTuning(random)} {
				r := mustRun(t, c.program, input, tuning...)
				if c.set != nil && !slices.Equal(r.sortedLines(), c.set) || c.set == nil && r.output() != c.sequence {
					t.Errorf("wrong output with %q", tuning)
				}
				equal(t, r.engine(task.MapInputRecords), int64(len(lines)))
				if i == 0 && r.engine(task.SpilledRecords) <= r.engine(task.ReduceInputRecords) {
					t.Error("the tightest tuning did not spill")
				}
			}
		})
	}
}

func TestSamplingPassesOverALineTooLongForTheMaster(t *testing.T) {
	var input strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&input, "%0100d\n", i)
	}
	long := strings.Repeat("x", 3<<20) + "\n"
	r := mustRun(t, bundledJob("sort"), folder(t, "a", long, "b", input.String()), "--reducers=2")
	if share := float64(len(r.file("part-00000"))) / float64(input.Len()); share < 0.4 ||
		share > 0.6 || !strings.HasSuffix(r.file("part-00001"), long) {
		t.Errorf("the first part has %.2f of the short lines, or the long one is lost", share)
	}
}

func TestTotalOrderGivesEvenParts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for name, key := range map[string]func(i int) string{
		"random":        func(int) string { return fmt.Sprintf("%016x", random.Uint64()) },
		"sorted":        func(i int) string { return fmt.Sprintf("%016d", i) },
		"shared prefix": func(int) string { return fmt.Sprintf("%s%08x", strings.Repeat("/path", 20), random.Uint32()) },
	} {
		var input bytes.Buffer
		for i := range 20_000 {
			input.WriteString(key(i) + "\n")
		}
		r := mustRun(t, bundledJob("sort"), text(t, input.String()), "--reducers=4")
		for _, part := range r.names()[1:] {
			if share := float64(len(r.file(part))) / float64(input.Len()); share < 0.2 || share > 0.3 {
				t.Errorf("%s: %s has %.2f of the records", name, part, share)
			}
		}
	}
}

func TestTotalOrderDividesLongKeysEvenly(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	var input strings.Builder
	for i := range 1200 {
		// Half the keys are short, and sort before all the long ones.
		fmt.Fprintf(&input, "%s%08x\n", strings.Repeat("/path", i%2*200), random.Uint32())
	}
	for name, order := range map[string]func(a, b []byte) int{"by encoding": nil, "by Order": bytes.Compare} {
		r := mustRun(t, mapreduce.Job[[]byte, nothing]{Map: keyOnly, TotalOrder: true, Order: order}, text(t, input.String()), "--reducers=4")
		for _, part := range r.names()[1:] {
			if keys := strings.Count(r.file(part), "\n"); keys < 200 || keys > 400 {
				t.Errorf("%s: %s has %d of 1200 keys", name, part, keys)
			}
		}
	}
}
