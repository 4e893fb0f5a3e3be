//go:build integration

package stores

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// S3 has no owners, replicas or appends. The comparison with Hadoop covers HDFS.
func TestHadoopFSOnS3(t *testing.T) {
	r := s3(t)
	s, p := asHadoop(r.in(newSandbox(t))), r.place(t)
	s.Write("a", "one\n")
	s.Write("tree/b", "two\n")
	for _, test := range []struct {
		line string
		code int
		said string
	}{
		{"-put -p a DIR/a", 0, ""},
		{"-moveFromLocal tree DIR/tree", 0, ""},
		{"-touch DIR/new", 0, ""},
		{"-touch DIR/a", 0, "nothing changes"},
		{"-chown -R etl:staff DIR", 0, "keeps no owners"},
		{"-setrep -w 3 DIR", 0, "keeps no replicas"},
		{"-appendToFile a DIR/a", 1, "cannot be appended to"},
		{"-rmdir DIR/tree", 1, "Directory is not empty"},
		{"-mkdir DIR/empty", 0, ""},
		{"-rmdir DIR/empty", 0, ""},
		{"-test -e DIR/empty", 1, ""},
		{"-find DIR -name b", 0, "/tree/b\n"},
		{"-df -h DIR", 0, "8.0 E"},
	} {
		result := s.Run(strings.Fields("fs " + strings.ReplaceAll(test.line, "DIR", p.Dir.String()))...)
		said := result.Stdout + result.Stderr
		if result.Code != test.code || !strings.Contains(said, test.said) || test.said == "" && said != "" {
			t.Errorf("%s: want exit code %d and %q, got %v", test.line, test.code, test.said, result)
		}
	}
	p.WantFiles(map[string]string{"a": "one\n", "tree/b": "two\n", "new": ""})
	if s.Exists("tree") {
		t.Error("what was moved is still here")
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
