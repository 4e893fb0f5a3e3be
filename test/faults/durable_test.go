//go:build integration

package faults

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// A test cannot cut the power, so this one reads the order of the system calls.
func TestOutputIsSyncedBeforeTheClientIsTold(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("job/in", "one two three\nfour five six\n")
	s.WithBinary("strace").MustRun("--follow-forks", "--seccomp-bpf",
		"--decode-fds=path", "--string-limit=5000", "--signal=none", "--output=trace",
		"--trace=fsync,fdatasync,write,/^rename", s.Binary, "mr", "wordcount", "--reducers=2", "job/in", "job/out")
	calls := slices.Collect(strings.Lines(s.Read("trace")))
	find := func(from int, pattern string) (at int, match []string) {
		t.Helper()
		expression := regexp.MustCompile(pattern)
		at = slices.IndexFunc(calls[from:], expression.MatchString)
		if at < 0 {
			onJob := slices.DeleteFunc(calls, func(call string) bool { return !strings.Contains(call, s.Path("job")) })
			t.Fatalf("no call after the first %d matches %s; those on the job's files are:\n%s", from, pattern, strings.Join(onJob, ""))
		}
		return from + at, expression.FindStringSubmatch(calls[from+at])
	}
	// renamed finds how a file came by a name that ends so, and what it was called before.
	renamed := func(suffix string) (at int, before string) {
		at, match := find(0, `rename.*"(/[^"]+)",.*"[^"]*`+regexp.QuoteMeta(suffix)+`"`)
		return at, match[1]
	}
	synced := func(from int, path string) int {
		at, _ := find(from, `sync\(\d+<`+regexp.QuoteMeta(path)+`>`)
		return at
	}

	published, ready := renamed(s.Path("job/out"))
	files := s.Files("job/out")
	for _, name := range files {
		gathered, staged := renamed(filepath.Join(ready, name))
		_, written := renamed(staged)
		if synced(0, written) > published || synced(gathered, ready) > published {
			t.Errorf("%s was published before it was on disk", name)
		}
	}
	if told, _ := find(0, `write\(2<.* succeeded in `); len(files) != 3 || synced(published, s.Path("job")) > told {
		t.Errorf("the client was told of %q before they were on disk", files)
	}
}
