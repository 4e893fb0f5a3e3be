//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

const (
	// A gigabyte to sort is so many lines of so many bytes.
	sortLines, lineBytes = 10_000_000, 100
	// dictionaryCopies make 1.04 GB.
	dictionaryCopies = 26
)

var tallySeed = maphash.MakeSeed()

// A tally stands for some lines, in whatever order.
type tally struct {
	lines int
	sum   uint64
}

func (t *tally) add(line []byte) {
	t.lines++
	t.sum += maphash.Bytes(tallySeed, line)
}

// tallyOf is for the lines with a suffix added to each.
func tallyOf(lines iter.Seq[[]byte], suffix string) (all tally) {
	var whole []byte
	for line := range lines {
		whole = append(append(whole[:0], line...), suffix...)
		all.add(whole)
	}
	return all
}

// linesOf reads a file, or else a directory's parts in name order.
func linesOf(s *harness.Sandbox, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		paths, err := filepath.Glob(s.Path(name, "part-*"))
		must(s.T, err)
		if len(paths) == 0 {
			paths = []string{s.Path(name)}
		}
		for _, path := range paths {
			file, err := os.Open(path)
			must(s.T, err)
			lines, more := bufio.NewScanner(file), true
			lines.Buffer(make([]byte, 1<<20), 0)
			for more && lines.Scan() {
				more = yield(lines.Bytes())
			}
			must(s.T, errors.Join(lines.Err(), file.Close()))
			if !more {
				return
			}
		}
	}
}

func writeLines(s *harness.Sandbox, name string, lines iter.Seq[[]byte]) {
	file, err := os.Create(s.Path(name))
	must(s.T, err)
	w := bufio.NewWriterSize(file, 1<<20)
	for line := range lines {
		_, _ = w.Write(line) // Flush has any error.
		_ = w.WriteByte('\n')
	}
	must(s.T, errors.Join(w.Flush(), file.Close()))
}

// holds returns a check that "out" has these lines.
func holds(s *harness.Sandbox, want tally) func() {
	return func() {
		if got := tallyOf(linesOf(s, "out"), ""); got != want {
			s.T.Fatalf("the result is wrong: its lines tally %+v, not %+v", got, want)
		}
	}
}

// holdsSorted returns a check that "out" has the lines of input, in order.
func holdsSorted(s *harness.Sandbox, input string) func() {
	holdsAll := holds(s, tallyOf(linesOf(s, input), ""))
	return func() {
		assertSorted(s, "out")
		holdsAll()
	}
}

func assertSorted(s *harness.Sandbox, name string) {
	var previous []byte
	for line := range linesOf(s, name) {
		if bytes.Compare(previous, line) > 0 {
			s.T.Fatalf("the result is wrong: %q comes before %q", previous, line)
		}
		previous = append(previous[:0], line...)
	}
}

// writeRandomLines writes input for a sort, and returns its size.
func writeRandomLines(s *harness.Sandbox, name string, fullLines int) int {
	must(s.T, peers.WriteSortInput(s.Path(name), scaled(fullLines)))
	return scaled(fullLines) * lineBytes
}

// dictionary has '?' for the three bytes that are not UTF-8, which DuckDB would
// refuse and the JVM would replace. Its only white space is spaces and newlines.
func dictionary(s *harness.Sandbox) []byte {
	text, err := peers.Dictionary()
	must(s.T, err)
	return bytes.ToValidUTF8(text, []byte("?"))
}

// writeProse writes input for a word count, and returns its size and the result.
func writeProse(s *harness.Sandbox, name string) (int, tally) {
	text := append(dictionary(s), '\n')
	total := scaled(dictionaryCopies * len(text))
	copies, rest := total/len(text), text[:total%len(text)]
	rest = rest[:bytes.LastIndexByte(rest, '\n')+1]
	whole := append(bytes.Repeat(text, copies), rest...)
	must(s.T, os.WriteFile(s.Path(name), whole, 0o666))
	counts := wordCounts{}
	counts.add(text, copies)
	counts.add(rest, 1)
	return len(whole), counts.tally()
}

type wordCounts map[string]int

func (c wordCounts) add(text []byte, times int) {
	if times > 0 {
		for word := range bytes.FieldsSeq(text) {
			c[string(word)] += times
		}
	}
}

func (c wordCounts) tally() (all tally) {
	for word, count := range c {
		all.add(fmt.Appendf(nil, "%s\t%d", word, count))
	}
	return all
}
