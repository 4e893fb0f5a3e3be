//go:build integration

package stores

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/test/internal/harness"
)

// shellUser gives a user a home in HDFS, local files, and the commands to run.
func shellUser(t *testing.T, user string) (s *harness.Sandbox, commands string) {
	s = asHadoop(hdfs(t).in(newSandbox(t)))
	s.MustRun("fs", "-mkdir", "-p", "/user")
	s.MustRun("fs", "-chmod", "777", "/user")
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte("unpacked\n")))(t)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"a.txt": "one\n", "b.txt": "two two\n", "zero": "", "z.gz": packed.String(),
		"tree/deep/c.txt": "three\n", "tree/e.txt": "four\n", "big": strings.Repeat("0123456789abcde\n", 100_000),
	} {
		s.Write(name, content)
	}
	commands = string(must(os.ReadFile("testdata/commands.txt"))(t))
	return s.WithEnv("HADOOP_USER_NAME=" + user), strings.NewReplacer("USER", user, "LOCAL", s.Dir).Replace(commands)
}

func TestHadoopFSPrintsAndExitsAsHadoopDoes(t *testing.T) {
	neutral := func(transcript string, s *harness.Sandbox, user string) []string {
		transcript = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d`).ReplaceAllString(transcript, "TIME")
		return strings.Split(strings.NewReplacer(s.Dir, "LOCAL", user, "USER").Replace(transcript), "\n")
	}

	s, commands := shellUser(t, "theirs")
	java := must(startHDFS())(t).Hadoop.Java(t.Context(), must(filepath.Abs("testdata/Commands.java"))(t), s.Write("commands", commands))
	java.Dir, java.Env = s.Dir, s.Env
	want := neutral(string(must(java.Output())(t)), s, "theirs")

	s, commands = shellUser(t, "heddle")
	var transcript strings.Builder
	for line := range strings.Lines(commands) {
		result := s.Run(append([]string{"fs"}, strings.Fields(line)...)...)
		fmt.Fprintf(&transcript, "$ %s%sexit %d\n", line, result.Stdout, result.Code)
	}
	if diff := cmp.Diff(want, neutral(transcript.String(), s, "heddle")); diff != "" {
		t.Errorf("-Hadoop +Heddle:\n%s", diff)
	}
}

func TestHeddleFS(t *testing.T) {
	onBoth(t, func(t *testing.T, r remote) {
		s, p := r.in(newSandbox(t)), r.place(t)
		dir := p.Dir.Join("made/here").String()
		s.Write("tree/a", "one\n")
		s.Write("tree/sub/b", "two\n")
		s.MustRun("fs", "mkdir", "-p", dir)
		s.MustRun("fs", "put", "tree", dir)
		s.MustRun("fs", "mv", dir+"/tree", dir+"/moved")
		p.WantFiles(map[string]string{"made/here/moved/a": "one\n", "made/here/moved/sub/b": "two\n"})

		type entry struct{ Bytes int }
		if got := harness.JSON[[]entry](s, "fs", "ls", "-r", dir); len(got) != 4 {
			t.Errorf("ls gives %v", got)
		}
		if got := harness.JSON[[]entry](s, "fs", "du", "-s", dir); len(got) != 1 || got[0].Bytes != 8 {
			t.Errorf("du gives %v", got)
		}
		s.MustRun("fs", "get", dir+"/moved", "back")
		if got := s.MustRun("fs", "cat", dir+"/*/a", "back/sub/b").Stdout; got != "one\ntwo\n" {
			t.Errorf("cat gives %q", got)
		}
		s.MustRun("fs", "rm", "-r", dir)
		p.WantFiles(nil)
	})
}
