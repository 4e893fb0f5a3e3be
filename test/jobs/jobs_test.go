// Package jobs runs Go jobs, the examples among them, as real processes.
package jobs

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func sandboxOf(t *testing.T, folder string) *harness.Sandbox {
	t.Parallel()
	return harness.New(t).WithBinary(harness.Build(t, folder))
}

func TestJourneysExample(t *testing.T) {
	s := sandboxOf(t, "mapreduce/examples/journeys")
	s.Write("in/a", "ann\t300 /pay\nbo\t5 /home\nann\t20 /cart\nnonsense\n")
	s.Write("in/b", "ann\t1000 /bye\nann\t3 /home\n")
	result := s.MustRun("-steps", "3", "--reducers=2", "--split-size=16B", "in", "out")
	got, want := slices.Sorted(strings.Lines(s.Output("out"))), []string{"ann\t[/home /cart /pay]\n", "bo\t[/home]\n"}
	if !slices.Equal(got, want) || !strings.Contains(result.Stderr, "Malformed lines") {
		t.Errorf("got %q, want %q and a counter: %v", got, want, result)
	}

	if help := s.MustRun("--help").Stdout; !strings.Contains(help, "journeys IN... OUT") || !strings.Contains(help, "--steps") {
		t.Errorf("the help is %s", help)
	}
	for _, args := range [][]string{{"in"}, {"--steps=many", "in", "new"}, {"--reducers=0", "in", "new"}} {
		if result := s.Run(args...); result.Code != 2 || s.Exists("new") {
			t.Errorf("%q is not refused as bad usage: %v", args, result)
		}
	}
}

func TestTopWordsExample(t *testing.T) {
	s := sandboxOf(t, "mapreduce/examples/topwords")
	s.Write("in", "b a c\nb c c\n")
	result := s.MustRun("in", "counts", "ranking")
	if got := s.Output("ranking"); got != "3\tc\n2\tb\n1\ta\n" || result.Stdout != "read 2 records\nread 3 records\n" || result.Stderr != "" {
		t.Errorf("got %q: %v", got, result)
	}
	s.AssertNoScratch()
}

func TestHandleTellsFailureFromKill(t *testing.T) {
	s := sandboxOf(t, "test/jobs/testdata/killer")
	said := s.MustRun(s.Write("in", "line\n"), s.Path("marker")).Stdout
	failed, killed, _ := strings.Cut(said, "failed=false killed=true")
	if !strings.HasPrefix(failed, "failed=true killed=false") || !strings.Contains(killed, "was killed") || s.Exists("out") {
		t.Errorf("the handles said %s", said)
	}
	for _, once := range []string{"panic: no marker", "killer/main.go:", "in, offset 0"} {
		if strings.Count(failed, once) != 1 {
			t.Errorf("want %q once in %s", once, failed)
		}
	}
}
