// Package streaming_test runs streaming jobs through the real binary. Under the
// integration tag it compares them with Hadoop's.
package streaming_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stream runs a job into "out". In line only spaces and quotes are special.
func stream(s *harness.Sandbox, line string, more ...string) harness.Result {
	s.T.Helper()
	return s.Run(append(append([]string{"mr", "streaming", "-output", "out"}, pipe.Split(line)...), more...)...)
}

// succeeds returns a job's output, and takes it out of the next job's way.
func succeeds(s *harness.Sandbox, line string, more ...string) (output string, result harness.Result) {
	s.T.Helper()
	result = stream(s, line, more...)
	if result.Code != 0 {
		s.T.Fatalf("%s: %s", line, result)
	}
	output = s.Output("out")
	check(s.T, os.RemoveAll(s.Path("out")))
	return output, result
}

// fails returns what a job that must fail and leave nothing has said.
func fails(s *harness.Sandbox, line string, more ...string) string {
	s.T.Helper()
	result := stream(s, line, more...)
	if result.Code != 1 || s.Exists("out") {
		s.T.Fatalf("%s: want exit code 1 and no output, got %s", line, result)
	}
	return result.Stderr
}

func mentions(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func mentionsOnce(t testing.TB, text, want string) {
	t.Helper()
	if n := strings.Count(text, want); n != 1 {
		t.Errorf("%q is %d times in:\n%s", want, n, text)
	}
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.500q, want %.500q", got, want)
	}
}

// asMapred returns the sandbox with the binary called by that name of Hadoop's.
func asMapred(s *harness.Sandbox) *harness.Sandbox {
	link := filepath.Join(s.T.TempDir(), "mapred")
	check(s.T, os.Symlink(s.Binary, link))
	return s.WithBinary(link)
}
