package jobs

import (
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/harness"
)

func TestOverwrite(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "new\n")
	s.Write("out/part-00007", "old\n")
	s.Write("out/_SUCCESS", "")
	s.Write("photos/cat", "")
	for link, target := range map[string]string{"alias": "out", "out/.way-out.crc": "../in"} {
		if err := os.Symlink(target, s.Path(link)); err != nil {
			t.Fatal(err)
		}
	}
	for paths, want := range map[string]string{
		"in photos":            "has no _SUCCESS",
		"in photos/cat":        "it is a file",
		"out out":              "it holds the input",
		"out/part-* alias":     "it holds the input",
		"alias/part-00007 out": "it holds the input",
		"out/.way-out.crc out": "it holds the input",
	} {
		if result := s.Run(strings.Fields("mr sort --overwrite " + paths)...); result.Code != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want %q, got %v", paths, want, result)
		}
	}
	if result := s.Run(strings.Fields("mr streaming --overwrite -files out/part-00007 -input in -output out")...); !strings.Contains(result.Stderr, "it holds the input") {
		t.Errorf("a shipped file was not spared: %v", result)
	}
	s.Write("kept/p.yaml", "output: kept\nstages: [{name: a, input: in}]\n")
	s.Write("kept/_SUCCESS", "")
	if result := s.Run("mr", "pipeline", "--overwrite", "kept/p.yaml"); !strings.Contains(result.Stderr, "it holds the input") {
		t.Errorf("the pipeline's file was not spared: %v", result)
	}
	s.Write("broken.gz", "not gzip")
	if result := s.Run("mr", "sort", "--overwrite", "broken.gz", "out"); result.Code != 1 || s.Output("out") != "old\n" {
		t.Errorf("a job that failed left %q: %v", s.Files("out"), result)
	}
	s.MustRun("mr", "sort", "--overwrite", "in", "out")
	if got := s.Output("out"); got != "new\n" || s.Read("in") != "new\n" {
		t.Errorf("the output is %q", got)
	}
	s.AssertNoScratch()
}
