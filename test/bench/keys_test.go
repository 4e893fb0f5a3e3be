//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// TestAwkwardKeys races keys that defeat the engine's shortcuts against random
// ones, on as many bytes. No job waits for the disk, which would hide differences.
func TestAwkwardKeys(t *testing.T) {
	const random = "sort of random lines"
	whole := harness.New(t)
	writeRandomLines(whole, "random", sortLines)
	seeded := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(seeded, 1.2, 1, sortLines)

	for _, test := range []struct {
		name, title, job string
		// rewrite changes the nth random line in place.
		rewrite func(line []byte, n int)
	}{
		{"urls", "sort of URLs", "sort", toURL(seeded)},
		{"equal", "sort of equal lines", "sort", func(line []byte, _ int) { fill(line, []byte("all the same ")) }},
		{"sorted", "sort of sorted lines", "sort", func(line []byte, n int) { copy(line, fmt.Sprintf("%010d", n)) }},
		{"skewed", "sort of skewed lines", "sort", func(line []byte, _ int) {
			// A fifth of the lines are one line. The factor scatters the popular ones.
			fill(line, fmt.Appendf(nil, "%016x", (zipf.Uint64()+1)*0x9e3779b97f4a7c15))
		}},
		{"distinct", "count of distinct words", "wordcount", func([]byte, int) {}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := whole.For(t)
			writeRewritten(s, "in", "random", test.rewrite)
			defer os.Remove(s.Path("in"))

			plain := embedded(s, random, "sort", "--skip-sync", "random", "out")
			plain.check = holdsSorted(s, "random")
			awkward := embedded(s, test.title, test.job, "--skip-sync", "in", "out")
			if test.job == "sort" {
				awkward.check = holdsSorted(s, "in")
			} else {
				awkward.check = holds(s, tallyOf(linesOf(s, "in"), "\t1"))
			}
			result := race(s, "Awkward keys, 1 GB", plain, awkward)
			result.judge(fmt.Sprintf("Time of %s ÷ %s", test.title, random), ratio(result.median(test.title), result.median(random)), atMost(2.5))
		})
	}
}

func fill(line, pattern []byte) { copy(line, bytes.Repeat(pattern, len(line)/len(pattern)+1)) }

// toURL makes lines that share prefixes at several depths, so skipping a common one is not enough.
func toURL(seeded *rand.Rand) func(line []byte, n int) {
	return func(line []byte, _ int) {
		copy(line, fmt.Sprintf("https://www.example.com/catalogue/department-%d/products/by-reference/shelf-%02d/item?id=",
			seeded.IntN(4), seeded.IntN(20)))
	}
}

// writeRewritten copies the lines of a file, after rewrite has changed the nth in place.
func writeRewritten(s *harness.Sandbox, name, from string, rewrite func(line []byte, n int)) {
	writeLines(s, name, func(yield func([]byte) bool) {
		n := 0
		for line := range linesOf(s, from) {
			rewrite(line, n)
			if !yield(line) {
				return
			}
			n++
		}
	})
}
