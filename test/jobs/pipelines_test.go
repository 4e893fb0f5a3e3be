//go:build integration

package jobs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// numbersOf reads lines of tab-separated fields, as the number in one field
// under those before it.
func numbersOf(t *testing.T, text string, field int) map[string]float64 {
	numbers := map[string]float64{}
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		number, err := strconv.ParseFloat(fields[field], 64)
		key := filepath.Base(strings.Join(fields[:field], " "))
		if _, again := numbers[key]; err != nil || again {
			t.Fatalf("the line %q is malformed or repeated", line)
		}
		numbers[key] = number
	}
	return numbers
}

func wantClose(t *testing.T, got, want map[string]float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d numbers, want %d", len(got), len(want))
	}
	for key, number := range want {
		if found, ok := got[key]; !ok || !(math.Abs(found-number) <= tolerance) {
			t.Fatalf("%s is %v, want %v", key, found, number)
		}
	}
}

func TestJoinAgreesWithNestedLoops(t *testing.T) {
	s := sandboxOf(t, "mapreduce/examples/join")
	random := rand.New(rand.NewPCG(1, 1))
	var customers, orders strings.Builder
	buyers, cents := make([]int, 3000), make([]int, 3000)
	for i := range buyers {
		buyers[i], cents[i] = 50+random.IntN(400), random.IntN(10_000)-100
		fmt.Fprintf(&orders, "%d\t%d\n", buyers[i], cents[i])
	}
	var want []string
	for id := range 300 {
		fmt.Fprintf(&customers, "%d\tcustomer no. %d\n", id, id)
		count, sum := 0, 0
		for i, buyer := range buyers {
			if buyer == id {
				count, sum = count+1, sum+cents[i]
			}
		}
		want = append(want, fmt.Sprintf("customer no. %d\t%d\t%d\n", id, count, sum))
	}
	s.Write("customers", customers.String())
	s.Write("orders/a", orders.String())
	result := s.MustRun("--reducers=3", "--split-size=8KiB", "orders=orders/*", "customers=customers", "out")
	if got := slices.Sorted(strings.Lines(s.Output("out"))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q", got)
	}
	if !strings.Contains(result.Stderr, "map:customers, map:orders") || !strings.Contains(result.Stderr, "Orders of unknown customers") {
		t.Errorf("the summary lacks the graph or the counter: %v", result)
	}
	if help := s.MustRun("--help").Stdout; !strings.Contains(help, "customers=IN... orders=IN... OUT") {
		t.Errorf("the help is %s", help)
	}
	if result := s.Run("customers=customers", "orders=nowhere", "new"); result.Code == 0 || strings.Contains(result.Stderr, "Submitted") {
		t.Errorf("a missing input is not refused before the job starts: %v", result)
	}
}

func TestTFIDFAgreesWithTheFormula(t *testing.T) {
	s := sandboxOf(t, "mapreduce/examples/tfidf")
	words := rand.NewZipf(rand.New(rand.NewPCG(2, 2)), 1.2, 1, 500)
	documents := make([][]string, 12)
	for i := range documents {
		for range 50 + 40*i {
			documents[i] = append(documents[i], fmt.Sprint("w", words.Uint64()))
		}
		s.Write(fmt.Sprint("in/d", i), strings.Join(documents[i], "\n"))
	}
	idf, weights := map[string]float64{}, map[string]float64{}
	for i, document := range documents {
		for _, word := range document {
			holders := slices.DeleteFunc(slices.Clone(documents), func(other []string) bool { return !slices.Contains(other, word) })
			idf[word] = math.Log(float64(len(documents)) / float64(len(holders)))
			weights[fmt.Sprintf("d%d %s", i, word)] += idf[word]
		}
	}
	s.MustRun("--reducers=3", "--split-size=1KiB", "in", "out")
	wantClose(t, numbersOf(t, s.Parts("out/idf"), 1), idf, 1e-9)
	wantClose(t, numbersOf(t, s.Parts("out/weights"), 2), weights, 1e-9)
}

// The reference solves the linear system outright, so it shares no method with the job.
func TestPageRankConvergesToTheSolution(t *testing.T) {
	const pages, damping = 60, 0.85
	s := sandboxOf(t, "mapreduce/examples/pagerank")
	random := rand.New(rand.NewPCG(3, 3))
	var links strings.Builder
	// system is I - damping·M, with the constants in a last column.
	var system [pages][pages + 1]float64
	for from := range pages {
		system[from][from]++
		system[from][pages] = 1 - damping
		// A chain reaches every page, and is slow to settle. The last has no links.
		targets := []int{from + 1, random.IntN(from + 1)}[:1+from%7/6]
		for _, to := range targets[:min(len(targets), pages-1-from)] {
			fmt.Fprintf(&links, "p%d p%d\n", from, to)
			system[to][from] -= damping / float64(min(len(targets), pages-1-from))
		}
	}
	for pivot := range pages {
		for row := range pages {
			if factor := system[row][pivot] / system[pivot][pivot]; row != pivot {
				for column := range pages + 1 {
					system[row][column] -= factor * system[pivot][column]
				}
			}
		}
	}
	want := map[string]float64{}
	for page := range pages {
		want[fmt.Sprint("p", page)] = system[page][pages] / system[page][page]
	}
	last := strings.TrimSpace(s.MustRun(s.Write("links", links.String()), "ranks", "--reducers=2").Stdout)
	if last == "ranks/round-1" {
		t.Error("one round was enough, so resuming went untested")
	}
	wantClose(t, numbersOf(t, s.Output(last), 1), want, 1e-4)
	s.AssertNoScratch()
}
