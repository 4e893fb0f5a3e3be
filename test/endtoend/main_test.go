// Package endtoend uses the built programs as their users do.
package endtoend

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// prose is seeded text in which a few words are common and most are rare.
func prose(lines int) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := rand.NewZipf(random, 1.2, 1, 5000)
	var text strings.Builder
	for range lines {
		for range random.IntN(9) {
			fmt.Fprintf(&text, "w%d%c", words.Uint64(), " \t"[random.IntN(2)])
		}
		text.WriteString("\n")
	}
	return text.String()
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func assertCounts(s *harness.Sandbox, output, input string) {
	s.T.Helper()
	counts := map[string]int{}
	for word := range strings.FieldsSeq(input) {
		counts[word]++
	}
	var want []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		want = append(want, fmt.Sprintf("%s\t%d\n", word, counts[word]))
	}
	if diff := cmp.Diff(want, sortedLines(s.Output(output))); diff != "" {
		s.T.Errorf("the counts in %s are wrong:\n%s", output, diff)
	}
}

// assertEnd checks a command's exit code, and that it said each thing exactly once.
func assertEnd(t testing.TB, result harness.Result, code int, says ...string) {
	t.Helper()
	if result.Code != code {
		t.Errorf("want exit %d, got %v", code, result)
	}
	for _, text := range says {
		if count := strings.Count(result.Stderr, text); count != 1 {
			t.Errorf("%q is said %d times: %v", text, count, result)
		}
	}
}

func assertAbsent(s *harness.Sandbox, output string) {
	s.T.Helper()
	if s.Exists(output) {
		s.T.Errorf("%s exists, with %q", output, s.Files(output))
	}
}

// listedApp has the fields of "app list --json" and "app status --json" that tests read.
type listedApp struct {
	ID, Name, State, Waiting string
	Attempt                  int
	Counters                 map[string]map[string]int64
}

// onBoth runs a test on the embedded cluster and on a development one.
func onBoth(t *testing.T, options harness.DevOptions, test func(*harness.Sandbox)) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		s := harness.New(t)
		test(s)
		s.AssertNoScratch()
	})
	t.Run("dev", func(t *testing.T) {
		t.Parallel()
		c := harness.New(t).StartDev(options)
		test(c.Sandbox)
		c.AwaitIdle()
		c.AssertNoScratch()
	})
}
