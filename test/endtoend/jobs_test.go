package endtoend

import (
	"bytes"
	"compress/gzip"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestBundledJobs(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{Nodes: 2}, func(s *harness.Sandbox) {
		text := prose(20_000)
		s.Write("in/prose.txt", text)
		lines := sortedLines(text)

		result := s.MustRun("mr", "wordcount", "in", "counts", "--split-size=64KiB", "--reducers=3")
		assertCounts(s, "counts", text)
		assertEnd(s.T, result, 0, "Map input records", "succeeded in")
		if result.Stdout != "" || !strings.HasPrefix(result.Stderr, "Running on ") || strings.Contains(result.Stderr, "\x1b") {
			s.T.Errorf("want plain lines on stderr alone, the first saying where the job runs: %v", result)
		}

		s.MustRun("mr", "sort", "in", "sorted", "--split-size=64KiB", "--reducers=3")
		want := slices.SortedFunc(slices.Values(lines), func(a, b string) int { return strings.Compare(a[:len(a)-1], b[:len(b)-1]) })
		if s.Output("sorted") != strings.Join(want, "") {
			s.T.Error("the parts in name order are not the sorted input")
		}

		result = s.MustRun("mr", "grep", "--quiet", "w4[0-9]{2}", "in", "matches")
		if result.Stderr != "" {
			s.T.Errorf("--quiet printed %q", result.Stderr)
		}
		pattern := regexp.MustCompile("w4[0-9]{2}")
		if want := slices.DeleteFunc(lines, func(line string) bool { return !pattern.MatchString(line) }); len(want) == 0 ||
			!slices.Equal(sortedLines(s.Output("matches")), want) {
			s.T.Errorf("grep did not give the %d matching lines", len(want))
		}
	})
}

func TestTextAsUsersSaveIt(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	const text = "one two\nnaïve two\n"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, zipErr := zipper.Write([]byte(text))
	wide, wideErr := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err := errors.Join(zipErr, zipper.Close(), wideErr); err != nil {
		t.Fatal(err)
	}
	forms := map[string]string{
		"windows.txt":          strings.ReplaceAll(text, "\n", "\r\n"),
		"marked.txt":           "\ufeff" + text,
		"no last newline, too": strings.TrimSuffix(text, "\n"),
		"wide.txt":             wide,
		"zipped.gz":            zipped.String(),
	}
	for name, content := range forms {
		s.Write("my texts/"+name, content)
	}
	s.Write("my texts/empty", "")
	s.Write("my texts/.hidden", "never read")
	s.MustRun("mr", "wordcount", "my texts", "new/folder/my counts")
	assertCounts(s, "new/folder/my counts", strings.Repeat(text, len(forms)))
}

func TestAJobInAModuleOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		job := newProbe(s, "job", "one", "two", "one")
		assertEnd(s.T, job.start().Wait(), 0, "Probe")
		job.assertOutput()
	})
}

func TestAPanicIsShownOnceAndLeavesNothing(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		job := newProbe(s, "job", "fine", "boom")
		result := job.start().Wait()
		assertEnd(s.T, result, 1, "the probe blew up", "main.count\n", "1-boom", "Full logs: ")
		assertAbsent(s, job.output)

		_, hint, _ := strings.Cut(strings.TrimSpace(result.Stderr), "Full logs: heddle ")
		logs := s.MustRun(append(strings.Fields(hint), "--failed")...).Stdout
		if !strings.Contains(logs, "the probe blew up") {
			s.T.Errorf("the full logs lack the panic:\n%s", logs)
		}
	})
}

func TestTimeoutFailsTheJob(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		job := newProbe(s, "job", "hold")
		assertEnd(s.T, job.start("--timeout=500ms").Wait(), 1, "500ms")
		assertAbsent(s, job.output)
	})
}
